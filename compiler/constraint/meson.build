compiler_externals += simdjson_dep
compiler_libs += static_library(
  'constraint',
  'bytecode.cpp',
  'compile.cpp',
  'expression_parser.cpp',
  'label_rules.cpp',
  'optimiser.cpp',
  'printer.cpp',
  'scanner.cpp',
  'selector_json.cpp',
  'selector_parser.cpp',
  'tree.cpp',
  dependencies: [model_dep, fmt_dep, simdjson_dep],
  kwargs: compiler_options,
)
