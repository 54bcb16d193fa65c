ipc_public = include_directories('include')

subdir('wire')

libberth = library(
  'berth',
  link_whole: [model_lib, compiler_libs],
  dependencies: [compiler_externals, threads_dep],
)

# All that a program outside the library sees.
berth_dep = declare_dependency(
  link_with: libberth,
  include_directories: [model_public, compiler_public, ipc_public],
)
