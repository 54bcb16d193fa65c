# berth-kube in kube-scheduler's place, for /etc/kubernetes/manifests on each control-plane node.
# The kubelet starts it, since no scheduler is left to. Its rights are in default-scheduler.yaml.
apiVersion: v1
kind: Pod
metadata:
  name: berth-default-scheduler
  namespace: kube-system
  labels: {component: berth-default-scheduler, tier: control-plane}
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  containers:
    - name: scheduler
      image: berth  # wherever you have pushed what tools/image builds
      command: [berth-kube, /run/berth/table]
      args: [--scheduler-name=default-scheduler, --kubeconfig=/etc/kubernetes/berth.conf, "--listen=127.0.0.1:8888"]
      livenessProbe:
        httpGet: {path: /healthz, host: 127.0.0.1, port: 8888}
      readinessProbe:
        httpGet: {path: /readyz, host: 127.0.0.1, port: 8888}
      resources:
        requests: {cpu: 100m, memory: 256Mi}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: table, mountPath: /run/berth}
        - {name: kubeconfig, mountPath: /etc/kubernetes/berth.conf, readOnly: true}
  volumes:
    - {name: table, emptyDir: {medium: Memory}}
    - {name: kubeconfig, hostPath: {path: /etc/kubernetes/berth.conf, type: File}}
