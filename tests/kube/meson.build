if not get_option('kube')
  subdir_done()
endif

# Against a mock API server. `integration` needs the real one, so only .ci/run calls it.
foreach name : [
  'access',
  'devices',
  'gangs',
  'mirror',
  'packing',
  'saved_pods',
  'scheduler',
  'score',
  'serving',
  'transport',
  'volumes',
]
  test(
    'kube ' + name,
    python,
    args: ['-B', '-m', 'unittest', name + '_test'],
    workdir: meson.current_source_dir(),
    env: {'BERTH_BUILD': meson.project_build_root()},
    depends: [berth_command, berth_kube],
    priority: 2,  # they mostly wait, so they start first and others run meanwhile
    timeout: 300,
  )
endforeach
