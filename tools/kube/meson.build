# CLI11 is large, and its speed does not matter.
kube_main = static_library(
  'kube_main',
  'main.cpp',
  cpp_args: version_argument,
  dependencies: [inventory_dep, dependency('CLI11')],
  override_options: ['optimization=0'],
)

kube_sources = files(
  'access.cpp',
  'address.cpp',
  'api.cpp',
  'binder.cpp',
  'calls.cpp',
  'connection.cpp',
  'deadlines.cpp',
  'extender.cpp',
  'follower.cpp',
  'kubeconfig.cpp',
  'listener.cpp',
  'monitor.cpp',
  'replies.cpp',
  'scheduler/courier.cpp',
  'scheduler/election.cpp',
  'scheduler/lane.cpp',
  'scheduler/nomination.cpp',
  'scheduler/pod_scheduler.cpp',
  'scheduler/waiting_room.cpp',
  'server.cpp',
  'service.cpp',
  'writes.cpp',
)

kube_deps = [
  dependency('libcrypto'),
  dependency('libcurl', version: '>=7.82'),
  dependency('libmicrohttpd', version: '>=0.9.75'),
  fmt_dep,
  inventory_dep,
  kube_model_dep,
  simdjson_dep,
  threads_dep,
]
