test(
  'roles',
  executable(
    'roles_test',
    'assignment_test.cpp',
    'role_groups_test.cpp',
    '../../engine/place/roles/assignment.cpp',
    include_directories: '../../engine',
    dependencies: [test_main_dep, compiler_dep],
    kwargs: test_options,
  ),
)
