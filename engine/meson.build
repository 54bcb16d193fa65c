engine_externals = [dependency('libhwy'), dependency('tbb')]

# Each folder sees the headers of those above it in this list, and no others. Its sources are
# compiled together, so their own names must differ.
engine_folders = {
  'plan': [
    'merge.cpp', 'plan.cpp', 'planner.cpp', 'policies.cpp', 'query.cpp', 'resolver.cpp',
    'shared_parts.cpp',
  ],
  'scan': [
    'count_range.cpp', 'counter.cpp', 'evaluator.cpp', 'filters.cpp', 'follower.cpp',
    'operand.cpp', 'region.cpp', 'runner.cpp',
  ],
  'rank': [
    'chooser.cpp', 'node_columns.cpp', 'ranker.cpp', 'scorer.cpp', 'waste.cpp', 'workload.cpp',
  ],
  'explain': [
    'allowance_checks.cpp', 'explain.cpp', 'hints.cpp', 'violations.cpp',
  ],
  'commit': ['commit.cpp', 'held_room.cpp'],
  'place/gang': [
    'domain_capacity.cpp', 'domain_search.cpp', 'gang.cpp', 'gang_bounds.cpp', 'search.cpp',
    'sizing.cpp',
  ],
  'place/preempt': [
    'cost_estimator.cpp', 'eviction_trial.cpp', 'gang_victims.cpp', 'legal_victims.cpp',
    'occupancy.cpp', 'preemptor.cpp', 'room_trial.cpp', 'victim_filter.cpp', 'victim_selector.cpp',
  ],
  'place': [
    'placer.cpp', 'repeat.cpp',
  ],
  'queue': [
    'blocking.cpp', 'granter.cpp', 'intake.cpp', 'job_pass.cpp', 'job_queue.cpp', 'job_starter.cpp',
    'locality.cpp', 'mapper.cpp', 'pending.cpp', 'reservation_planner.cpp', 'room.cpp',
    'scheduling_queue.cpp', 'share_order.cpp',
  ],
  'roles': [
    'assignment.cpp', 'draft_site.cpp', 'incumbents.cpp', 'role_planner.cpp', 'settling.cpp',
  ],
  'moves': [
    'drain.cpp', 'mending.cpp', 'move_planner.cpp', 'mover.cpp', 'packing.cpp',
    'violation_checker.cpp',
  ],
}
# Each of these includes itself again for each instruction set, so it is compiled alone.
kernel_sources = {'scan': 'kernels.cpp', 'rank': 'arithmetic.cpp'}

engine_includes = []
engine_libs = []
foreach folder, names : engine_folders
  engine_includes += include_directories(folder)
  units = {folder.underscorify(): names}
  if folder in kernel_sources
    units += {folder + '_kernels': [kernel_sources[folder]]}
  endif
  foreach unit, its_names : units
    sources = []
    foreach name : its_names
      sources += folder / name
    endforeach
    engine_libs += static_library(
      unit,
      sources,
      include_directories: engine_includes,
      implicit_include_directories: false,
      dependencies: [compiler_dep, table_dep, engine_externals],
      kwargs: folder in ['explain', 'queue', 'roles', 'moves'] ? warm_layer_options : hot_layer_options,
    )
  endforeach
endforeach

engine_dep = declare_dependency(
  link_with: engine_libs,
  include_directories: engine_includes,
  dependencies: [compiler_dep, table_dep, engine_externals],
)
