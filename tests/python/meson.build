foreach name : python_package.length() > 0 ? ['interface', 'safety'] : []
  test(
    'python ' + name,
    interpreter,
    args: ['-B', '-m', 'unittest', name + '_test'],
    workdir: meson.current_source_dir(),
    env: {'PYTHONPATH': meson.project_build_root() / 'ipc/python'},
    depends: python_package,
    timeout: 300,
  )
endforeach
