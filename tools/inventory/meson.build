inventory_lib = static_library(
  'inventory',
  'delimited.cpp',
  'inventory.cpp',
  'kubernetes.cpp',
  'loader.cpp',
  'topology.cpp',
  dependencies: [common_dep, document_dep, fmt_dep, cpp.find_library('csv'), dependency('re2')],
  kwargs: warm_options,
)

inventory_dep = declare_dependency(
  link_with: inventory_lib,
  include_directories: include_directories('..'),
  dependencies: [common_dep, document_dep, fmt_dep],
)
