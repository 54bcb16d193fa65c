# They start thousands of processes, and under a sanitizer each takes a fifth of a second.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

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
