common_dep = declare_dependency(
  link_with: static_library('common', 'input.cpp', dependencies: berth_dep, kwargs: cold_options),
  include_directories: include_directories('.'),
  dependencies: [berth_dep, text_dep],
)
