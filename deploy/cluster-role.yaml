# What berth-kube may do in the whole cluster, whichever way it is deployed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: berth-scheduler}
rules:
  - {apiGroups: [""], resources: [nodes, pods, namespaces, services], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch, patch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices]
    verbs: [list, watch]
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [list, watch, patch, create]}
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]  # Kubernetes 1.36 asks for both.
    verbs: [patch]
  - apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io, scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch]
  - {apiGroups: [scheduling.k8s.io], resources: [workloads], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}  # to preempt
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
