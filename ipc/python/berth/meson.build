# The library is linked in, so that the package needs no libberth beside it.
python_package = [
  interpreter.extension_module(
    '_native',
    '../batch.cpp',
    '../module.cpp',
    '../results.cpp',
    '../scheduler.cpp',
    '../table.cpp',
    cpp_args: version_argument,
    link_args: '-Wl,--exclude-libs,ALL',
    dependencies: [internals_dep, pybind11_dep, python_dep, simdjson_dep],
    override_options: ['optimization=1'],
    install: get_option('wheel'),
    subdir: 'berth',
  ),
]

python_sources = [
  '__init__.py',
  '_native.pyi',
  '_operations.py',
  '_producer.py',
  '_records.py',
  '_scheduler.py',
  '_table.py',
  'py.typed',
]
if get_option('wheel')
  interpreter.install_sources(python_sources, subdir: 'berth')
else
  foreach name : python_sources
    python_package += import('fs').copyfile(name)
  endforeach
endif
