# The store again, with its crash points. It comes first, so the linker takes nothing of the other.
crashing_store = static_library(
  'crashing_store',
  store_sources,
  cpp_args: '-DBERTH_CRASH_POINTS',
  dependencies: [model_dep, store_externals],
  kwargs: hot_layer_options,
)

unpacked_fixtures = []
foreach name : ['killed-writer', 'remove-app']
  unpacked_fixtures += custom_target(
    input: '../fixtures/format-1-interrupted' / name + '.table.xz',
    output: '@BASENAME@',
    command: [
      python,
      '-c',
      'import lzma, sys; open(sys.argv[2], "wb").write(lzma.open(sys.argv[1]).read())',
      '@INPUT@',
      '@OUTPUT@',
    ],
  )
endforeach
unpacked_fixtures_dep = declare_dependency(
  sources: unpacked_fixtures,
  compile_args: '-DBERTH_UNPACKED_FIXTURES="@0@"'.format(meson.current_build_dir()),
)

crash_test = executable(
  'crash_test',
  'containers_test.cpp',
  'crash_point.cpp',
  'exhaustion_test.cpp',
  'hardship_test.cpp',
  'migration_test.cpp',
  'points_test.cpp',
  'rig.cpp',
  'storm_test.cpp',
  link_whole: crashing_store,
  dependencies: [test_main_dep, internals_dep, unpacked_fixtures_dep],
  kwargs: test_options,
)

# The longest tests of all, so they start first.
foreach part : ['containers', 'exhaustion', 'hardship', 'migration', 'points', 'storm']
  test(
    'crash ' + part,
    crash_test,
    args: '--source-file=*/@0@_test.cpp'.format(part),
    priority: 1,
    timeout: 900,
  )
endforeach
