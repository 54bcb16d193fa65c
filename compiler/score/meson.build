compiler_libs += static_library(
  'formula',
  'bytecode.cpp',
  'optimiser.cpp',
  'parser.cpp',
  dependencies: [model_dep, fmt_dep],
  kwargs: compiler_options,
)
