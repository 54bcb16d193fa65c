# One test for each NAME_test.py.
command_tests = [
  'apply',
  'compile',
  'copies',
  'demo',
  'encoding',
  'feed',
  'foreign_files',
  'formats',
  'full_cluster',
  'kubernetes_rules',
  'labels',
  'merging',
  'operations',
  'placing',
  'load',
  'queues',
  'queues_load',
  'repeats',
  'requests',
  'roles',
  'safety',
  'saved_cluster',
  'scores',
  'stackable',
  'table',
  'top',
  'upgrade',
  'usage',
  'verbs',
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
