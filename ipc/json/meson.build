# Written on the public classes: it sees nothing of the table or the engine.
json_lib = static_library(
  'json',
  'decode.cpp',
  'encode.cpp',
  'operations.cpp',
  include_directories: [compiler_public, ipc_public],
  dependencies: [model_dep, fmt_dep, simdjson_dep],
  kwargs: layer_options,
)
