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
  'command.cpp',
  'demo.cpp',
  'load.cpp',
  'ls.cpp',
  'placement.cpp',
  'policies.cpp',
  'query.cpp',
  'queues.cpp',
  'roles.cpp',
  'saved_cluster.cpp',
  'status.cpp',
  'tables.cpp',
  'terminal.cpp',
  'updates.cpp',
  dependencies: [berth_dep, fmt_dep, inventory_dep, kube_model_dep],
  kwargs: cold_options,
)

# The speed of these two matters.
cli_sources = files('demo_workload.cpp', 'operations.cpp')
