# YAML, JSON and XML files as trees. This folder needs nothing but Berth's public headers and its text
# library, so the library and the command each link it as they would an outside dependency.
document_externals = [dependency('expat', version: '>=2.4'), dependency('yaml-0.1')]

document_lib = static_library(
  'document',
  'builder.cpp',
  'document.cpp',
  'json.cpp',
  'xml.cpp',
  'yaml.cpp',
  dependencies: [document_externals, fmt_dep, dependency('nlohmann_json'), text_dep],
  kwargs: layer_options,
)

document_dep = declare_dependency(
  link_with: document_lib,
  include_directories: include_directories('.'),
  dependencies: text_dep,
)

compiler_libs += document_lib
compiler_externals += document_externals
