# NAME_fuzzer.cpp, and what it links. Its first inputs are in seeds/NAME.
fuzzers = {
  'cel': kube_model_dep,
  'expression': compiler_dep,
  'inventory': [inventory_dep, model_dep],
  'operation': [internals_dep],
  'quantity': model_dep,
  'queues': compiler_dep,
  'roles': compiler_dep,
  'score': compiler_dep,
  'selector': compiler_dep,
  'spec': compiler_dep,
}

# Without the option they are libraries that nothing builds, which lets the linter see them.
foreach name, dependencies : fuzzers
  build_target(
    name + '_fuzzer',
    name + '_fuzzer.cpp',
    target_type: get_option('fuzz') ? 'executable' : 'static_library',
    build_by_default: get_option('fuzz'),
    dependencies: dependencies,
    link_args: get_option('fuzz') ? ['-fsanitize=fuzzer'] : [],
  )
endforeach
