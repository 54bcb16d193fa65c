# Some of these load the library into programs that no sanitizer knows about.
foreach name : get_option('b_sanitize') == 'none' ? ['docs', 'examples', 'install'] : []
  test(
    name,
    python,
    args: ['-B', '-m', 'unittest', name + '_test'],
    workdir: meson.current_source_dir(),
    env: {
      'BERTH': berth_command.full_path(),
      'LDFLAGS': ' '.join(older_gcc_link_args),
      'PYTHONPATH': meson.current_source_dir() / '../command',
    },
    depends: [berth_command, examples, manual_page],
    timeout: 300,
  )
endforeach
