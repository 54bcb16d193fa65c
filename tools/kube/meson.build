# CLI11 is large, and its speed does not matter.
kube_main = static_library(
  'kube_main',
  'main.cpp',
  cpp_args: version_argument,
  dependencies: [inventory_dep, dependency('CLI11')],
  override_options: ['optimization=0'],
)

kube_sources = files(
  'address.cpp',
  'api.cpp',
  'connection.cpp',
  'deadlines.cpp',
  'extender.cpp',
  'follower.cpp',
  'listener.cpp',
  'mirror.cpp',
  'monitor.cpp',
  'objects.cpp',
  'replies.cpp',
  'server.cpp',
  'service.cpp',
)

kube_deps = [
  dependency('libcrypto'),
  dependency('libcurl', version: '>=7.82'),
  dependency('libmicrohttpd', version: '>=0.9.75'),
  fmt_dep,
  inventory_dep,
  json_dep,
  simdjson_dep,
  threads_dep,
]
