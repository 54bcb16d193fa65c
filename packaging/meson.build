# What `meson install` gives beside the library and the commands.

foreach folder : ['shm/model', 'compiler', 'ipc']
  install_subdir('..' / folder / 'include/berth', install_dir: get_option('includedir'))
endforeach
install_subdir('../docs', install_dir: get_option('datadir') / 'doc/berth', strip_directory: true)
install_subdir('../deploy', install_dir: get_option('datadir') / 'berth')
install_subdir(
  '../examples',
  install_dir: get_option('datadir') / 'doc/berth',
  exclude_files: ['meson.build'],
)

import('pkgconfig').generate(
  name: 'berth',
  description: 'A shared-memory placement engine',
  libraries: ['-L${libdir}', '-lberth'],
  install_dir: get_option('libdir') / 'pkgconfig',
)

if find_program('cmake', required: false).found()
  cmake = import('cmake')
  cmake.write_basic_package_version_file(name: 'berth', version: meson.project_version())
  cmake.configure_package_config_file(
    name: 'berth',
    input: 'berthConfig.cmake.in',
    configuration: {
      'includedir': get_option('includedir'),
      'libdir': get_option('libdir'),
      'version': meson.project_version(),
    },
  )
endif

manual_page = custom_target(
  input: 'manual.py',
  output: 'berth.1',
  command: [find_program('python3'), '@INPUT@', berth_command],
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)

install_data(
  'completion.bash',
  rename: 'berth',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
