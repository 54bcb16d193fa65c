test(
  'constraint',
  executable(
    'constraint_test',
    'expression_test.cpp',
    'meaning_test.cpp',
    'optimiser_test.cpp',
    'score_test.cpp',
    'selector_test.cpp',
    dependencies: [test_main_dep, compiler_dep, rapidcheck_dep],
    kwargs: test_options,
  ),
)
