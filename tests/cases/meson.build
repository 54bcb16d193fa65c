# They start hundreds of processes, and under a sanitizer each takes a fifth of a second.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

foreach theme : ['files', 'full-cluster', 'jobs', 'kube', 'kube-gangs', 'pod-rules']
  test('cases ' + theme, python, args: [files('run.py'), berth_command, theme], timeout: 300)
endforeach
