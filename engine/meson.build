engine_private = include_directories('.')
engine_externals = [dependency('libhwy'), dependency('tbb')]

# The sources of each are compiled together, so their own names must differ.
engine_parts = {
  'place': [
    'place/chooser.cpp',
    'place/commit.cpp',
    'place/cover.cpp',
    'place/domain_search.cpp',
    'place/gang.cpp',
    'place/outlook.cpp',
    'place/placer.cpp',
    'place/proof.cpp',
    'place/repeat.cpp',
    'place/search.cpp',
    'place/sizing.cpp',
    'place/survey.cpp',
    'place/symmetry.cpp',
    'place/waitlist.cpp',
  ],
  'moves': [
    'place/moves/hop.cpp',
    'place/moves/itinerary.cpp',
    'place/moves/mover.cpp',
    'place/moves/neighbourhood.cpp',
    'place/moves/packing.cpp',
    'place/moves/violation_checker.cpp',
  ],
  'preempt': [
    'place/preempt/appraiser.cpp',
    'place/preempt/cheapest_node.cpp',
    'place/preempt/clearing.cpp',
    'place/preempt/gang_victims.cpp',
    'place/preempt/preemptor.cpp',
    'place/preempt/reprieve.cpp',
    'place/preempt/tenancy.cpp',
  ],
  'requests': [
    'place/requests/agenda.cpp',
    'place/requests/barrier.cpp',
    'place/requests/diagnosis.cpp',
    'place/requests/granter.cpp',
    'place/requests/intake.cpp',
    'place/requests/locality.cpp',
    'place/requests/pending.cpp',
    'place/requests/walk.cpp',
  ],
  'roles': [
    'place/roles/assignment.cpp',
    'place/roles/draft_site.cpp',
    'place/roles/incumbents.cpp',
    'place/roles/planner.cpp',
    'place/roles/roster.cpp',
    'place/roles/settling.cpp',
    'place/roles/shape.cpp',
  ],
  'query': [
    'query/budget_check.cpp',
    'query/census.cpp',
    'query/count_range.cpp',
    'query/counter.cpp',
    'query/evaluator.cpp',
    'query/explain.cpp',
    'query/filters.cpp',
    'query/gatherer.cpp',
    'query/guard_terms.cpp',
    'query/hints.cpp',
    'query/follower.cpp',
    'query/kept_rules.cpp',
    'query/merge.cpp',
    'query/operand.cpp',
    'query/parallel.cpp',
    'query/plan.cpp',
    'query/planner.cpp',
    'query/policies.cpp',
    'query/query.cpp',
    'query/quota_check.cpp',
    'query/region.cpp',
    'query/resolver.cpp',
    'query/shared_parts.cpp',
    'query/violations.cpp',
    'queues/mapper.cpp',
  ],
  'rank': [
    'rank/columns.cpp',
    'rank/count_reader.cpp',
    'rank/explain_score.cpp',
    
    'rank/keys.cpp',
    'rank/ranker.cpp',
    'rank/room_search.cpp',
    'rank/score_plan.cpp',
    'rank/scorer.cpp',
    'rank/waste.cpp',
    'rank/workload.cpp',
  ],
  # Each of these includes itself again for each instruction set.
  'kernels': ['query/kernels.cpp'],
  'arithmetic': ['rank/arithmetic.cpp'],
}

engine_libs = []
foreach name, sources : engine_parts
  engine_libs += static_library(
    name,
    sources,
    dependencies: [compiler_dep, table_dep, engine_externals],
    kwargs: hot_layer_options,
  )
endforeach

engine_dep = declare_dependency(
  link_with: engine_libs,
  include_directories: engine_private,
  dependencies: [compiler_dep, table_dep, engine_externals],
)
