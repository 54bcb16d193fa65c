compiler_externals += simdjson_dep
compiler_libs += static_library(
  'constraint',
  'bytecode.cpp',
  'expression_parser.cpp',
  'optimiser.cpp',
  'printer.cpp',
  'scanner.cpp',
  'selector_parser.cpp',
  dependencies: [model_dep, fmt_dep, simdjson_dep],
  kwargs: compiler_options,
)
