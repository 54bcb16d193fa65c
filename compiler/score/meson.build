compiler_libs += static_library(
  'formula',
  'bytecode.cpp',
  'compile.cpp',
  'optimiser.cpp',
  'parser.cpp',
  'printer.cpp',
  dependencies: [model_dep, fmt_dep],
  kwargs: compiler_options,
)
