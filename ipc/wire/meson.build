# Written on the public classes: it sees nothing of the table or the engine.
wire_lib = static_library(
  'wire',
  'decode.cpp',
  'dispatch.cpp',
  'encode.cpp',
  'encode_answers.cpp',
  'encode_operations.cpp',
  'reader.cpp',
  'request_cache.cpp',
  'writer.cpp',
  include_directories: ipc_public,
  dependencies: [model_dep, document_dep, fmt_dep, json_dep, simdjson_dep],
  kwargs: layer_options,
)

wire_dep = declare_dependency(
  link_with: wire_lib,
  include_directories: [ipc_public, include_directories('.')],
  dependencies: [model_dep, simdjson_dep],
)
