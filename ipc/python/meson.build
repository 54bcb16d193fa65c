# No sanitizer knows the interpreter, and a program that embeds Berth has no use for the package.
python_package = []
python_wanted = get_option('wheel') ? true : get_option('python').disable_auto_if(
  meson.is_subproject() or not get_option('tests') or get_option('b_sanitize') != 'none',
)
interpreter = import('python').find_installation(required: python_wanted, pure: false)
if not interpreter.found()
  subdir_done()
endif
python_dep = interpreter.dependency(required: python_wanted)
pybind11_dep = dependency('pybind11', required: python_wanted)
if python_dep.found() and pybind11_dep.found()
  subdir('berth')
endif
