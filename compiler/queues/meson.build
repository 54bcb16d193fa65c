pugixml_dep = dependency('pugixml')

compiler_externals += pugixml_dep
compiler_libs += static_library(
  'queues',
  'block_reader.cpp',
  'capacity_reader.cpp',
  'config.cpp',
  'convert.cpp',
  'fair_reader.cpp',
  'fields.cpp',
  'json_reader.cpp',
  'lint.cpp',
  'resolve.cpp',
  'rules.cpp',
  'string_reader.cpp',
  'text.cpp',
  'tree.cpp',
  'xml.cpp',
  dependencies: [model_dep, fmt_dep, json_dep, pugixml_dep],
  kwargs: compiler_options,
)
