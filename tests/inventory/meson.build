test(
  'inventory',
  executable(
    'inventory_test',
    'document_test.cpp',
    'readers_test.cpp',
    dependencies: [test_main_dep, inventory_dep],
    kwargs: test_options,
  ),
)
