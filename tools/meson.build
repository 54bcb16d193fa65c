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
subdir('kube/model')

# These two wrap large header-only libraries, whose speed does not matter here.
tools_frame = static_library(
  'frame',
  'json.cpp',
  'main.cpp',
  cpp_args: version_argument,
  dependencies: [berth_dep, document_dep, fmt_dep, json_dep, dependency('CLI11')],
  override_options: ['optimization=0'],
)

terminal_lib = static_library('terminal', 'terminal.cpp', dependencies: [berth_dep, fmt_dep])

# Each subcommand's file registers it: see command.hpp.
cold_commands = static_library(
  'commands',
  'check.cpp',
  'command.cpp',
  'compile.cpp',
  'create.cpp',
  'demo.cpp',
  'destroy.cpp',
  'dump.cpp',
  'explain.cpp',
  'input.cpp',
  'load.cpp',
  'ls.cpp',
  'moves.cpp',
  'place.cpp',
  'query.cpp',
  'queues.cpp',
  'roles.cpp',
  'saved_cluster.cpp',
  'stat.cpp',
  'table_command.cpp',
  'top.cpp',
  'upgrade.cpp',
  dependencies: [berth_dep, fmt_dep, inventory_dep, json_dep, kube_model_dep],
  kwargs: cold_options,
)

berth_command = executable(
  'berth',
  'apply.cpp',
  'demo_workload.cpp',
  'watch.cpp',
  link_whole: [tools_frame, cold_commands],
  link_with: terminal_lib,
  dependencies: [allocator_dep, berth_dep, fmt_dep, inventory_dep, json_dep, threads_dep],
  install: true,
)

if get_option('kube')
  subdir('kube')
  berth_kube = executable(
    'berth-kube',
    kube_sources,
    link_whole: kube_main,
    link_with: terminal_lib,
    dependencies: [allocator_dep, kube_deps],
    kwargs: cold_options,
    install: true,
  )
endif
