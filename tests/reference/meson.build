# It is given no dependency, so it cannot share code with what it judges.
reference_dep = declare_dependency(
  link_with: static_library(
    'reference',
    'cluster.cpp',
    'gang.cpp',
    'request.cpp',
    'score.cpp',
    kwargs: warm_layer_options,
  ),
)
