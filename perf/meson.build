# Built on demand: `ninja perf/benchmarks`, and likewise the others. The first links no allocator, so
# that perf/run can give it each one in turn.
cluster_lib = static_library(
  'cluster',
  'cluster.cpp',
  dependencies: [berth_dep, fmt_dep],
  build_by_default: false,
)

executable(
  'benchmarks',
  'full_cluster.cpp',
  'gangs.cpp',
  'jobs.cpp',
  'labels.cpp',
  'long_work.cpp',
  'main.cpp',
  'queries.cpp',
  'references.cpp',
  'requests.cpp',
  'scores.cpp',
  'walk.cpp',
  'writes.cpp',
  link_with: cluster_lib,
  dependencies: [berth_dep, fmt_dep, dependency('benchmark'), dependency('dl')],
  override_options: ['optimization=3', 'unity=off'],
  build_by_default: false,
)

executable(
  'live',
  'live.cpp',
  link_with: [
    cluster_lib,
    # The floor is given all that the compiler can do for it.
    static_library(
      'live_floor',
      'live_floor.cpp',
      dependencies: berth_dep,
      cpp_args: cpp.get_supported_arguments('-march=native', '-ffast-math'),
      override_options: ['optimization=3'],
      build_by_default: false,
    ),
  ],
  dependencies: [berth_dep, fmt_dep, allocator_dep],
  build_by_default: false,
)

executable(
  'load',
  'load.cpp',
  include_directories: '../tools/common',
  link_with: cluster_lib,
  dependencies: [berth_dep, fmt_dep, allocator_dep],
  build_by_default: false,
)

executable(
  'replay',
  'replay.cpp',
  link_with: cluster_lib,
  dependencies: [berth_dep, fmt_dep, allocator_dep],
  build_by_default: false,
)

executable(
  'python_baseline',
  'python_baseline.cpp',
  dependencies: [berth_dep, fmt_dep],
  build_by_default: false,
)
