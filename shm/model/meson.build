model_public = include_directories('include')

# Names, messages and JSON text. It keeps no state and exports nothing, so the commands link a copy.
text_lib = static_library(
  'text',
  'json_reader.cpp',
  'json_writer.cpp',
  'names.cpp',
  'taints.cpp',
  'text.cpp',
  include_directories: model_public,
  dependencies: [fmt_dep, simdjson_dep],
  kwargs: layer_options,
)

text_dep = declare_dependency(
  link_with: text_lib,
  include_directories: [model_public, include_directories('.')],
  dependencies: fmt_dep,
)

model_lib = static_library(
  'model',
  'printing.cpp',
  'progress.cpp',
  'quantity.cpp',
  'requirement.cpp',
  'resource_request.cpp',
  dependencies: text_dep,
  kwargs: layer_options,
)

model_dep = declare_dependency(link_with: model_lib, dependencies: text_dep)
