test(
  'queues',
  executable(
    'queues_test',
    'convert_test.cpp',
    'files_test.cpp',
    'rules_test.cpp',
    'settings_test.cpp',
    'table_test.cpp',
    dependencies: [test_main_dep, internals_dep],
    kwargs: test_options,
  ),
)
