# It links the store alone, so that it is quick to build under ThreadSanitizer.
test(
  'store',
  executable(
    'store_test',
    'journal_test.cpp',
    'long_read_test.cpp',
    'segment_test.cpp',
    'structures_test.cpp',
    dependencies: [test_main_dep, store_dep],
    kwargs: test_options,
  ),
  timeout: 300,
)
