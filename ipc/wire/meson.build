# Written on the public classes: it sees nothing of the table or the engine.
wire_lib = static_library(
  'wire',
  'asking.cpp',
  'decode.cpp',
  'dispatch.cpp',
  'encode.cpp',
  'encode_answers.cpp',
  'encode_operations.cpp',
  'encode_role_plan.cpp',
  'placing.cpp',
  'reader.cpp',
  'request_cache.cpp',
  'telling.cpp',
  include_directories: [compiler_public, ipc_public],
  dependencies: [model_dep, fmt_dep, simdjson_dep],
  kwargs: layer_options,
)

wire_dep = declare_dependency(
  link_with: wire_lib,
  include_directories: [compiler_public, ipc_public, include_directories('.')],
  dependencies: [model_dep, simdjson_dep],
)
