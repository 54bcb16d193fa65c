compiler_libs += static_library(
  'role_groups',
  'role_groups.cpp',
  'stackable.cpp',
  dependencies: [model_dep, fmt_dep],
  kwargs: compiler_options + cold_options,
)
