# For every executable that we ship or measure. Nothing names a symbol of the allocator's own, so
# the linker has to be told to keep it.
allocator = get_option('allocator')
allocator_dep = []
if allocator != 'system' and get_option('b_sanitize') == 'none'
  cpp.find_library(allocator)
  allocator_dep = declare_dependency(
    link_args: '-Wl,--push-state,--no-as-needed,-l@0@,--pop-state'.format(allocator),
  )
endif

subdir('inventory')

# These two wrap large header-only libraries, whose speed does not matter here.
tools_frame = static_library(
  'frame',
  'json.cpp',
  'main.cpp',
  cpp_args: version_argument,
  dependencies: [berth_dep, fmt_dep, json_dep, dependency('CLI11')],
  override_options: ['optimization=0'],
)

tools_helpers = files(
  'command.cpp',
  'input.cpp',
  'table_command.cpp',
  'terminal.cpp',
)

# Each file registers its own subcommand: see command.hpp.
subcommands = files(
  'apply.cpp',
  'check.cpp',
  'compile.cpp',
  'create.cpp',
  'demo.cpp',
  'demo_workload.cpp',
  'destroy.cpp',
  'dump.cpp',
  'explain.cpp',
  'load.cpp',
  'ls.cpp',
  'place.cpp',
  'query.cpp',
  'queues.cpp',
  'stat.cpp',
  'top.cpp',
  'watch.cpp',
  'roles.cpp',
)

berth_command = executable(
  'berth',
  tools_helpers,
  subcommands,
  link_whole: tools_frame,
  dependencies: [allocator_dep, berth_dep, fmt_dep, inventory_dep, json_dep, threads_dep],
  install: true,
)

if get_option('kube')
  subdir('kube')
  berth_kube = executable(
    'berth-kube',
    kube_sources,
    objects: berth_command.extract_objects('terminal.cpp'),
    link_whole: kube_main,
    dependencies: [allocator_dep, kube_deps],
    install: true,
  )
endif
