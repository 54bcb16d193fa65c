# CLI11 is large, and runs only as the command starts.
tools_frame = static_library(
  'frame',
  'main.cpp',
  cpp_args: version_argument,
  dependencies: [common_dep, fmt_dep, dependency('CLI11')],
  kwargs: light_options,
)

# Each subcommand's file registers it: see command.hpp.
cold_commands = static_library(
  'commands',
  'allocations.cpp',
  'check.cpp',
  'command.cpp',
  'compile.cpp',
  'create.cpp',
  'demo.cpp',
  'destroy.cpp',
  'dump.cpp',
  'explain.cpp',
  'load.cpp',
  'ls.cpp',
  'moves.cpp',
  'place.cpp',
  'policies.cpp',
  'progress_line.cpp',
  'query.cpp',
  'queues.cpp',
  'roles.cpp',
  'saved_cluster.cpp',
  'stat.cpp',
  'table_command.cpp',
  'terminal.cpp',
  'top.cpp',
  'topology.cpp',
  'upgrade.cpp',
  dependencies: [berth_dep, fmt_dep, inventory_dep, kube_model_dep],
  kwargs: cold_options,
)

cli_sources = files('apply.cpp', 'demo_workload.cpp', 'watch.cpp')
