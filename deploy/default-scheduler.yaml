# The rights of berth-kube in kube-scheduler's place. Apply cluster-role.yaml with it.
# A static pod can have no service account, so the rights go to a user.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: berth-default-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-scheduler}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: berth-default-scheduler}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: berth-default-scheduler, namespace: kube-system}
rules:
  # The Lease is kube-scheduler's own, so the two never bind at once. RBAC cannot limit `create` by name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, update], resourceNames: [kube-scheduler]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: berth-default-scheduler, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-default-scheduler}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: berth-default-scheduler}]
