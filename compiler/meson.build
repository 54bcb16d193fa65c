compiler_public = include_directories('include')
compiler_private = include_directories('.')

# One static library a folder, and what the folders that use them link.
compiler_libs = []
compiler_externals = [fmt_dep]
compiler_options = layer_options + {'include_directories': [compiler_public, compiler_private]}

# The folders, each of which adds to the two lists.
subdir('constraint')
subdir('score')
subdir('document')
subdir('roles')
subdir('queues')

compiler_libs += static_library(
  'compile',
  'compile.cpp',
  dependencies: [model_dep, fmt_dep],
  kwargs: compiler_options,
)

compiler_dep = declare_dependency(
  link_with: compiler_libs,
  include_directories: [compiler_public, compiler_private],
  dependencies: [model_dep, compiler_externals],
)
