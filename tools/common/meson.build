common_deps = [berth_dep, text_dep]

common_dep = declare_dependency(
  link_with: static_library('common', 'input.cpp', dependencies: common_deps, kwargs: cold_options),
  include_directories: include_directories('.'),
  dependencies: common_deps,
)
