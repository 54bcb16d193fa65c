model_public = include_directories('include')

model_lib = static_library(
  'model',
  'answer.cpp',
  'error.cpp',
  'names.cpp',
  'quantity.cpp',
  'requirement.cpp',
  'resource_request.cpp',
  'taints.cpp',
  include_directories: model_public,
  kwargs: layer_options,
)

model_dep = declare_dependency(
  link_with: model_lib,
  include_directories: [model_public, include_directories('.')],
)
