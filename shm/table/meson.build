table_lib = static_library(
  'table',
  'allocations.cpp',
  'apps.cpp',
  'audit.cpp',
  'cells.cpp',
  'change_log.cpp',
  'columns.cpp',
  'footprint.cpp',
  'guards.cpp',
  'jobs.cpp',
  'leases.cpp',
  'nodes.cpp',
  'policies.cpp',
  'queues.cpp',
  'resources.cpp',
  'shared_table.cpp',
  'slots.cpp',
  'topology.cpp',
  dependencies: store_dep,
  kwargs: layer_options,
)

table_dep = declare_dependency(link_with: table_lib, dependencies: store_dep)
