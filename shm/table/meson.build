table_lib = static_library(
  'table',
  'audit/audit.cpp', 'audit/classes.cpp', 'bulk_work.cpp',
  'formats/format1.cpp', 'index/cells.cpp', 'index/classes.cpp', 'index/columns.cpp',
  'index/devices.cpp', 'index/guards.cpp', 'index/resources.cpp', 'index/selection.cpp',
  'index/terms.cpp', 'index/topology.cpp', 'level_work.cpp', 'log/change_log.cpp',
  'records/allocations.cpp', 'records/allowances.cpp', 'records/apps.cpp', 'records/asks.cpp',
  'records/description.cpp', 'records/jobs.cpp', 'records/leases.cpp', 'records/nodes.cpp',
  'records/policies.cpp', 'records/queues.cpp', 'records/shares.cpp', 'records/sync.cpp',
  'shared_table.cpp',
  dependencies: store_dep,
  kwargs: hot_layer_options,
)

table_dep = declare_dependency(link_with: table_lib, dependencies: store_dep)
