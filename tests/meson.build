doctest_dep = dependency('doctest')
rapidcheck_dep = dependency('rapidcheck', method: 'cmake', modules: 'rapidcheck')
python = find_program('python3')

test_arguments = ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS']
if get_option('b_sanitize') != 'none'
  test_arguments += '-DBERTH_SANITIZED'
elif get_option('optimization') in ['2', '3']
  test_arguments += '-DBERTH_OPTIMISED'
endif

# Tests spend their time in the library, so their own code is not worth optimising. Each file is
# compiled alone, so that its helpers' names are its own.
test_options = {
  'override_options': ['optimization=0', 'unity=off'],
  'cpp_pch': meson.current_source_dir() / '../pch/tests.hpp',
  'cpp_args': test_arguments,
}

test_main_dep = declare_dependency(
  link_with: static_library(
    'test_main',
    'support/main.cpp',
    dependencies: doctest_dep,
    kwargs: test_options + {'cpp_pch': []},  # it configures doctest.h before including it
  ),
  include_directories: include_directories('.'),
  dependencies: [doctest_dep, fmt_dep, model_dep],
)

subdir('model')
subdir('compiler')
subdir('fuzz')
subdir('queues')
subdir('command')
subdir('conformance')
subdir('cases')
subdir('inventory')
subdir('kube')
subdir('roles')
subdir('reference')
subdir('engine')
subdir('requests')
subdir('store')
subdir('crash')
subdir('ship')
subdir('python')
