engine_private = include_directories('.')
engine_externals = [dependency('libhwy'), dependency('tbb')]

engine_lib = static_library(
  'engine',
  'place/chooser.cpp',
  'place/gang.cpp',
  'place/placer.cpp',
  'place/proof.cpp',
  'place/roles/assignment.cpp',
  'place/roles/draft_site.cpp',
  'place/roles/incumbents.cpp',
  'place/roles/planner.cpp',
  'place/roles/roster.cpp',
  'place/roles/shape.cpp',
  'place/requests/agenda.cpp',
  'place/requests/barrier.cpp',
  'place/requests/granter.cpp',
  'place/requests/intake.cpp',
  'place/requests/locality.cpp',
  'place/requests/pending.cpp',
  'place/requests/walk.cpp',
  'place/search.cpp',
  'place/symmetry.cpp',
  'query/count_range.cpp',
  'query/evaluator.cpp',
  'query/explain.cpp',
  'query/kernels.cpp',
  'query/merge.cpp',
  'query/operand.cpp',
  'query/parallel.cpp',
  'query/plan.cpp',
  'query/query.cpp',
  'query/violations.cpp',
  'queues/mapper.cpp',
  dependencies: [compiler_dep, table_dep, engine_externals],
  kwargs: hot_layer_options,
)

engine_dep = declare_dependency(
  link_with: engine_lib,
  include_directories: engine_private,
  dependencies: [compiler_dep, table_dep, engine_externals],
)
