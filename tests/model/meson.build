test(
  'model',
  executable(
    'model_test',
    'quantity_test.cpp',
    dependencies: test_main_dep,
    kwargs: test_options,
  ),
)
