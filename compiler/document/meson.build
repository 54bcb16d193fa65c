# Role groups in the library and inventories in the command are both YAML or JSON. This folder needs
# nothing but Berth's public headers, so each links it as it would an outside dependency.
yaml_dep = dependency('yaml-cpp')

document_lib = static_library(
  'document',
  'builder.cpp',
  'document.cpp',
  'json.cpp',
  'yaml.cpp',
  include_directories: model_public,
  dependencies: [fmt_dep, json_dep, yaml_dep],
  kwargs: layer_options,
)

document_dep = declare_dependency(
  link_with: document_lib,
  include_directories: include_directories('.'),
)

compiler_libs += document_lib
compiler_externals += yaml_dep
