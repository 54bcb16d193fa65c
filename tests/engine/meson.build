# Each NAME_test.cpp runs in a process of its own, so the one that forks has started no thread.
engine_tests = [
  'cost',
  'devices',
  'gang',
  'labels',
  'moving',
  'moving_property',
  'placement',
  'preemption',
  'preemption_property',
  'query',
  'quota',
  'race',
  'ranking',
  'reuse',
  'scarcity',
  'selector',
  'shortcuts',
  'together',
  'together_property',
  'waste',
]

engine_test_sources = ['generator.cpp', 'mirror.cpp', 'site.cpp']
foreach name : engine_tests
  engine_test_sources += name + '_test.cpp'
endforeach

engine_test = executable(
  'engine_test',
  '../support/counted_heap.cpp',
  engine_test_sources,
  dependencies: [test_main_dep, internals_dep, reference_dep],
  kwargs: test_options,
)

foreach name : engine_tests
  test('engine ' + name, engine_test, args: '--source-file=*/' + name + '_test.cpp', timeout: 300)
endforeach

# A program of its own, since it and cost_test.cpp each replace operator new.
test(
  'engine growth',
  executable(
    'growth_test',
    'growth_test.cpp',
    '../support/counted_heap.cpp',
    dependencies: [test_main_dep, internals_dep],
    kwargs: test_options,
  ),
  timeout: 300,
)
