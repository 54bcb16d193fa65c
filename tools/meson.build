# For every executable that we ship or measure. Nothing names a symbol of the allocator's own, so
# the linker has to be told to keep it.
allocator = get_option('allocator')
allocator_dep = []
if allocator != 'system' and get_option('b_sanitize') == 'none'
  cpp.find_library(allocator)
  allocator_dep = declare_dependency(
    link_args: '-Wl,--push-state,--no-as-needed,-l@0@,--pop-state'.format(allocator),
  )
endif

subdir('common')
subdir('inventory')
subdir('kube')
subdir('cli')

berth_command = executable(
  'berth',
  cli_sources,
  link_whole: [tools_frame, cold_commands],
  dependencies: [allocator_dep, berth_dep, fmt_dep, inventory_dep, threads_dep],
  install: true,
)

if get_option('kube')
  berth_kube = executable(
    'berth-kube',
    kube_sources,
    link_whole: kube_main,
    dependencies: [allocator_dep, kube_deps],
    install: true,
    kwargs: warm_options,
  )
endif
