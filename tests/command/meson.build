# One test for each NAME_test.py.
command_tests = [
  'apply',
  'compile',
  'demo',
  'feed',
  'formats',
  'full_cluster',
  'labels',
  'merging',
  'operations',
  'placing',
  'load',
  'queues',
  'queues_load',
  'requests',
  'roles',
  'safety',
  'scores',
  'table',
  'top',
  'upgrade',
  'usage',
]

foreach name : command_tests
  test(
    'command ' + name,
    python,
    args: ['-B', '-m', 'unittest', name + '_test'],
    workdir: meson.current_source_dir(),
    env: {'BERTH': berth_command.full_path()},
    depends: berth_command,
    timeout: 300,
  )
endforeach
