conformance_suites = [
  'eval',
  'fair',
  'mapping',
  'locality',
  'merge',
  'parse',
  'selectors',
]

foreach name : conformance_suites
  test(
    'conformance ' + name,
    python,
    args: [files('run.py'), berth_command, name],
    timeout: 300,
  )
endforeach

test('conformance pods', python, args: [files('pods.py'), berth_command], timeout: 300)
