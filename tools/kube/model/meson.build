# Kubernetes' objects and their translation, for both `berth kube` and berth-kube.
kube_model_lib = static_library(
  'kube_model',
  'applicants.cpp',
  'manifests.cpp',
  'mirror.cpp',
  'mirror_pods.cpp',
  'objects.cpp',
  'pod.cpp',
  'requests.cpp',
  'rules.cpp',
  'selector.cpp',
  'simulation.cpp',
  'translation.cpp',
  dependencies: [fmt_dep, inventory_dep, simdjson_dep],
  kwargs: cold_options,
)

kube_model_dep = declare_dependency(link_with: kube_model_lib, dependencies: inventory_dep)
