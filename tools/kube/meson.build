# The folders, each of which includes only those before it: model, volumes, devices, mirror,
# client, scheduler, serve. The first four need no network, and `berth kube` uses them too.
kube_model_lib = static_library(
  'kube_model',
  'devices/allocator.cpp',
  'devices/cel.cpp',
  'devices/cel_values.cpp',
  'devices/device_filter.cpp',
  'devices/device_ledger.cpp',
  'mirror/claim_ledger.cpp',
  'mirror/claim_placement.cpp',
  'mirror/mirror.cpp',
  'mirror/mirror_pods.cpp',
  'mirror/prepared_pods.cpp',
  'mirror/simulation.cpp',
  'mirror/simulation_placing.cpp',
  'model/admission.cpp',
  'model/controllers.cpp',
  'model/devices.cpp',
  'model/fast_reading.cpp',
  'model/gangs.cpp',
  'model/manifests.cpp',
  'model/objects.cpp',
  'model/pod.cpp',
  'model/requests.cpp',
  'model/score.cpp',
  'model/selector.cpp',
  'model/storage.cpp',
  'model/translation.cpp',
  'volumes/volume_filter.cpp',
  'volumes/volume_ledger.cpp',
  dependencies: [compiler_dep, fmt_dep, inventory_dep, dependency('re2'), simdjson_dep],
  kwargs: warm_options,
)

kube_model_dep = declare_dependency(link_with: kube_model_lib, dependencies: inventory_dep)

if not get_option('kube')
  subdir_done()
endif

# CLI11 is large, and its speed does not matter.
kube_main = static_library(
  'kube_main',
  'serve/main.cpp',
  cpp_args: version_argument,
  dependencies: [inventory_dep, dependency('CLI11')],
  override_options: ['optimization=0'],
)

kube_sources = files(
  'client/api.cpp',
  'client/authenticator.cpp',
  'client/client_config.cpp',
  'client/connection.cpp',
  'client/plugin.cpp',
  'client/reflector.cpp',
  'client/writes.cpp',
  'monitor.cpp',
  'scheduler/api_dispatcher.cpp',
  'scheduler/claim_binder.cpp',
  'scheduler/held_room.cpp',
  'scheduler/leader_elector.cpp',
  'scheduler/pod_scheduler.cpp',
  'scheduler/pod_scheduler_placing.cpp',
  'scheduler/scheduling_queue.cpp',
  'serve/probes.cpp',
  'serve/service.cpp',
)

kube_deps = [
  dependency('libcrypto'),
  dependency('libcurl', version: '>=7.82'),
  dependency('libmicrohttpd', version: '>=0.9.75'),
  fmt_dep,
  kube_model_dep,
  simdjson_dep,
  threads_dep,
]
