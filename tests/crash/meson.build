# The store again, with its crash points. It comes first, so the linker takes nothing of the other.
crashing_store = static_library(
  'crashing_store',
  store_sources,
  cpp_args: '-DBERTH_CRASH_POINTS',
  dependencies: [model_dep, store_externals],
  kwargs: hot_layer_options,
)

crash_test = executable(
  'crash_test',
  'containers_test.cpp',
  'hardship_test.cpp',
  'points_test.cpp',
  'rig.cpp',
  'storm_test.cpp',
  link_whole: crashing_store,
  dependencies: [test_main_dep, internals_dep],
  kwargs: test_options,
)

# The longest tests of all, so they start first.
foreach part : ['containers', 'hardship', 'points', 'storm']
  test(
    'crash ' + part,
    crash_test,
    args: '--source-file=*/@0@_test.cpp'.format(part),
    priority: 1,
    timeout: 900,
  )
endforeach
