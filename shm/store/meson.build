# The crash tests compile these again, with their crash points switched on.
store_sources = files(
  'arena.cpp',
  'boot.cpp',
  'draft.cpp',
  'event_ring.cpp',
  'hash_index.cpp',
  'journal.cpp',
  'long_read.cpp',
  'segment.cpp',
  'snapshot.cpp',
  'staged_file.cpp',
  'store.cpp',
  'system.cpp',
  'transaction.cpp',
  'writer_lock.cpp',
)
store_externals = [
  dependency('boost', version: '>=1.74'),  # Interprocess, which is only headers
  dependency('libxxhash').partial_dependency(compile_args: true, includes: true),
  fmt_dep,
  threads_dep,
]

store_lib = static_library(
  'store',
  store_sources,
  dependencies: [model_dep, store_externals],
  kwargs: hot_layer_options,
)

store_dep = declare_dependency(
  link_with: store_lib,
  include_directories: shm_private,
  dependencies: [model_dep, fmt_dep, threads_dep],
)
