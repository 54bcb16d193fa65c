# The store again, with its crash points. It comes first, so the linker takes nothing of the other.
crashing_store = static_library(
  'crashing_store',
  store_sources,
  cpp_args: '-DBERTH_CRASH_POINTS',
  dependencies: [model_dep, store_externals],
  kwargs: warm_layer_options,
)

unpacked_fixtures = []
unpack = 'import lzma, sys; open(sys.argv[2], "wb").write(lzma.open(sys.argv[1]).read())'
foreach format : [1, 2]
  foreach name : ['killed-writer', 'remove-app']
    unpacked_fixtures += custom_target(
      input: f'../fixtures/format-@format@-interrupted/@name@.table.xz',
      output: f'@name@-@format@.table',
      command: [python, '-c', unpack, '@INPUT@', '@OUTPUT@'],
    )
  endforeach
endforeach

crash_dep = declare_dependency(
  link_whole: crashing_store,
  sources: unpacked_fixtures,
  compile_args: [
    '-DBERTH_CRASH_POINTS',
    '-DBERTH_UNPACKED_FIXTURES="@0@"'.format(meson.current_build_dir()),
  ],
)
