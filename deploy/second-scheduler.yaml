# berth-kube as a second scheduler, for the pods that have `schedulerName: berth`.
# Apply cluster-role.yaml with it.
apiVersion: v1
kind: ServiceAccount
metadata: {name: berth-scheduler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: berth-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-scheduler}
subjects: [{kind: ServiceAccount, name: berth-scheduler, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: berth-scheduler, namespace: kube-system}
rules:
  # The Lease has the scheduler's name. RBAC cannot limit `create` by name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, update], resourceNames: [berth]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: berth-scheduler, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-scheduler}
subjects: [{kind: ServiceAccount, name: berth-scheduler, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: berth-scheduler, namespace: kube-system}
spec:
  replicas: 2
  selector:
    matchLabels: {app: berth-scheduler}
  template:
    metadata:
      labels: {app: berth-scheduler}
    spec:
      serviceAccountName: berth-scheduler
      priorityClassName: system-cluster-critical
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: berth-scheduler}
      containers:
        - name: scheduler
          image: berth  # wherever you have pushed what tools/image builds
          command: [berth-kube, /run/berth/table]
          args: [--scheduler-name=berth, "--listen=:8888"]
          ports: [{name: http, containerPort: 8888}]
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts: [{name: table, mountPath: /run/berth}]
      volumes:
        - {name: table, emptyDir: {medium: Memory}}
