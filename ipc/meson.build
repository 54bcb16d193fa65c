ipc_public = include_directories('include')

subdir('json')

ipc_lib = static_library(
  'ipc',
  'answers.cpp',
  'c_interface.cpp',
  'feed.cpp',
  'opening.cpp',
  'producer.cpp',
  'records.cpp',
  'scheduler.cpp',
  'table.cpp',
  cpp_args: version_argument,
  include_directories: ipc_public,
  dependencies: [engine_dep, simdjson_dep],
  kwargs: layer_options,
)

# The same code with nothing hidden, for Python and for tests that reach inside.
internals_dep = declare_dependency(
  link_with: [json_lib, ipc_lib],
  include_directories: [ipc_public, include_directories('.')],
  dependencies: engine_dep,
)

subdir('python')
if get_option('wheel')
  subdir_done()
endif

libberth = shared_library(
  'berth',
  # The linker keeps the first copy of a template, so those that are partly cold come last.
  link_whole: [text_lib, model_lib, store_lib, table_lib, engine_libs, ipc_lib, json_lib, compiler_libs],
  dependencies: [compiler_externals, engine_externals, simdjson_dep, threads_dep],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  version: meson.project_version(),
  soversion: '0',  # for every release, since the C interface keeps its binary form
  install: true,
)

# All that a program outside the library sees.
berth_dep = declare_dependency(
  link_with: libberth,
  include_directories: [model_public, compiler_public, ipc_public],
)
meson.override_dependency('berth', berth_dep)
