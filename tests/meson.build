doctest_dep = dependency('doctest')
rapidcheck_dep = dependency('rapidcheck', method: 'cmake', modules: 'rapidcheck')
python = find_program('python3')

test_arguments = ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS']
if get_option('b_sanitize') != 'none'
  test_arguments += '-DBERTH_SANITIZED'
elif get_option('optimization') in ['2', '3']
  test_arguments += '-DBERTH_OPTIMISED'
endif

# A program's sources are compiled together, as a library's are. A source whose helpers' names clash
# with another's takes a namespace of its own, such as berth::test::query_test.
test_options = light_options + {'cpp_args': test_arguments}
if get_option('unity') == 'off'
  test_options += {'cpp_pch': meson.current_source_dir() / '../pch/tests.hpp'}
endif

test_main_dep = declare_dependency(
  link_with: static_library(
    'test_main',
    'support/main.cpp',
    dependencies: doctest_dep,
    override_options: ['optimization=0'],
  ),
  include_directories: include_directories('.'),
  dependencies: [doctest_dep, fmt_dep, model_dep],
)

# It is compiled alone, or the compiler would inline its operator new and see malloc.
counted_heap_dep = declare_dependency(
  link_whole: static_library('counted_heap', 'support/counted_heap.cpp', kwargs: light_options),
)

subdir('reference')

# A test is the cases of some sources, each FOLDER/NAME_test.cpp. It runs in a process of its own, so
# one that forks has started no thread.
compiler_tests = {
  'model': ['model/fields', 'model/quantity'],
  'constraint': [
    'compiler/expression',
    'compiler/meaning',
    'compiler/optimiser',
    'compiler/score',
    'compiler/selector',
  ],
  'queues': ['queues/convert', 'queues/files', 'queues/rules', 'queues/settings', 'queues/table'],
  'roles': ['roles/assignment', 'roles/planner', 'roles/role_groups'],
}

engine_tests = {}
foreach name : [
  'cost',
  'devices',
  'gang',
  'growth',
  'labels',
  'moving',
  'moving_property',
  'placement',
  'preemption',
  'preemption_property',
  'query',
  'quota',
  'race',
  'ranking',
  'recheck',
  'reuse',
  'scarcity',
  'selector',
  'shortcuts',
  'together',
  'together_property',
  'waste',
]
  engine_tests += {'engine ' + name: ['engine' / name]}
endforeach
engine_tests += {
  'requests': ['requests/asking', 'requests/granting', 'requests/sharing'],
  'requests growth': ['requests/growth'],
  'store': [
    'store/journal',
    'store/long_read',
    'store/pacer',
    'store/segment',
    'store/structures',
  ],
}

crash_tests = {}
foreach name : ['containers', 'exhaustion', 'hardship', 'migration', 'pauses', 'points', 'storm']
  crash_tests += {'crash ' + name: ['crash' / name]}
endforeach
subdir('crash')

public_tests = {
  'c interface': ['ship/c_interface'],
  'cel': ['kube/cel'],
  'failed writes': ['kube/failed_writes'],
  'inventory': ['inventory/document', 'inventory/readers'],
  'jobs': ['jobs/backfill', 'jobs/reclaim'],
}

# There is one program for each way of linking. The slowest to compile comes first, to start first.
programs = {
  # It replaces operator new, to count what is taken from the heap.
  'engine_test': {
    'tests': engine_tests,
    'helpers': [
      'engine/generator.cpp',
      'engine/mirror.cpp',
      'engine/site.cpp',
      'support/counted_blocks.cpp',
    ],
    'dependencies': [counted_heap_dep, internals_dep, reference_dep],
  },
  # It leaves operator new alone, for AddressSanitizer to check.
  'compiler_test': {'tests': compiler_tests, 'dependencies': [internals_dep, rapidcheck_dep]},
  # Its store has crash points.
  'crash_test': {
    'tests': crash_tests,
    'helpers': ['crash/rig.cpp'],
    'dependencies': [crash_dep, internals_dep],
  },
  # It links the shared library, as a user's program does.
  'public_test': {
    'tests': public_tests,
    'dependencies': [kube_model_dep, declare_dependency(compile_args: version_argument)],
  },
}

# The growth tests count basic blocks: see support/counted_blocks.hpp. Valgrind must neither join
# blocks nor unroll loops.
valgrind = find_program('valgrind', required: false)
can_count_blocks = valgrind.found() and get_option('b_sanitize') == 'none'
valgrind_arguments = [
  '--quiet',
  '--tool=none',
  '--log-file=%q{BERTH_VALGRIND_LOG}',
  '--vex-guest-chase=no',
  '--vex-iropt-unroll-thresh=0',
]

foreach program_name, program : programs
  sources = []
  foreach name, stems : program['tests']
    foreach stem : stems
      sources += stem + '_test.cpp'
    endforeach
  endforeach
  built = executable(
    program_name,
    sources + program.get('helpers', []),
    dependencies: [test_main_dep, program['dependencies']],
    kwargs: test_options,
  )
  foreach name, stems : program['tests']
    filter = '--source-file=*/@0@_test.cpp'.format('_test.cpp,*/'.join(stems))
    # The longest tests are among these, so they start before the command's.
    options = {'priority': 1, 'timeout': name in crash_tests ? 900 : 300}
    if name.endswith(' growth') and can_count_blocks
      log = {'BERTH_VALGRIND_LOG': meson.current_build_dir() / name.underscorify() + '.log'}
      test(name, valgrind, args: [valgrind_arguments, built, filter], env: log, kwargs: options)
    else
      test(name, built, args: filter, kwargs: options)
    endif
  endforeach
endforeach

subdir('cases')
subdir('command')
subdir('conformance')
subdir('fuzz')
subdir('kube')
subdir('python')
subdir('ship')
