inventory_lib = static_library(
  'inventory',
  'delimited.cpp',
  'inventory.cpp',
  'kubectl_table.cpp',
  'kubernetes.cpp',
  'loader.cpp',
  'topology.cpp',
  dependencies: [berth_dep, document_dep, fmt_dep, cpp.find_library('csv')],
)

inventory_dep = declare_dependency(
  link_with: inventory_lib,
  include_directories: include_directories('..'),
  dependencies: [common_dep, document_dep],
)
