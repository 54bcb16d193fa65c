pugixml_dep = dependency('pugixml')

compiler_externals += pugixml_dep
compiler_libs += static_library(
  'queues',
  'resolve.cpp',
  'rules.cpp',
  'tree.cpp',
  dependencies: [model_dep, fmt_dep],
  kwargs: compiler_options,
)
compiler_libs += static_library(
  'queue_readers',
  'block_reader.cpp',
  'capacity_reader.cpp',
  'config.cpp',
  'convert.cpp',
  'fair_reader.cpp',
  'fields.cpp',
  'json_reader.cpp',
  'lint.cpp',
  'string_reader.cpp',
  'text.cpp',
  'xml.cpp',
  dependencies: [model_dep, fmt_dep, json_dep, pugixml_dep],
  kwargs: compiler_options + cold_options,
)
