test(
  'roles',
  executable(
    'roles_test',
    'assignment_test.cpp',
    'planner_test.cpp',
    'role_groups_test.cpp',
    dependencies: [test_main_dep, internals_dep],
    kwargs: test_options,
  ),
)
