test(
  'requests',
  executable(
    'requests_test',
    'asking_test.cpp',
    'granting_test.cpp',
    'growth_test.cpp',
    '../support/counted_heap.cpp',
    'sharing_test.cpp',
    dependencies: [test_main_dep, internals_dep],
    kwargs: test_options,
  ),
  timeout: 300,
)
