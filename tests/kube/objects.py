"""Kubernetes objects, as small as the API server accepts."""

RACK = "topology.kubernetes.io/rack"
ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
DRIVER = "disk.example.com"
GPU_DRIVER = "gpu.example.com"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def node(name, rack=None, labels=(), **spec):
    room = {"cpu": "32", "memory": "128Gi", "pods": "110"}
    return {
        "metadata": {"name": name, "labels": dict(labels) | ({RACK: rack} if rack else {})},
        "spec": spec,
        "status": {"capacity": room, "allocatable": room},
    }


def container(name="main", **requests):
    return {"name": name, "image": "none", "resources": {"requests": requests}}


def pod(name, on=None, namespace="default", spec=(), **annotations):
    """Each further keyword is an annotation under berth/."""
    return {
        "metadata": {
            "name": name,
            "namespace": namespace,
            "annotations": {"berth/" + key: value for key, value in annotations.items()},
        },
        "spec": {"containers": [container()]} | ({"nodeName": on} if on else {}) | dict(spec),
    }


def zk(name, **more):
    return pod(name, tags="zk", constraint="at-most,rack,zk,2", **more)


def host(name, rack="a", **labels):
    """A node with the labels that real ones have."""
    return node(name, rack, {HOST: name, ZONE: rack} | labels)


def ours(name, cpu="1", on=None, labels=(), **spec):
    """A pod for the scheduler named berth."""
    made = pod(name, on, spec={"schedulerName": "berth", "containers": [container(cpu=cpu)]} | spec)
    made["metadata"]["labels"] = dict(labels)
    return made


def many(count):
    """So many labels."""
    return {f"k{i}": "x" for i in range(count)}


def affinity(kind, key, **labels):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": labels}}
    return {kind: {REQUIRED: [term]}}


def spread(key, **labels):
    selector = {"labelSelector": {"matchLabels": labels}}
    return [{"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"} | selector]


def loner(name, app="db", **more):
    rule = affinity("podAntiAffinity", HOST, app=app)
    return ours(name, labels={"app": app}, affinity=rule, **more)


def gang(name, size, within=None, **more):
    members = [ours(f"{name}{i}", labels={"berth/gang": name}, **more) for i in range(size)]
    for each in members:
        each["metadata"]["annotations"]["berth/gang-size"] = str(size)
        each["metadata"]["annotations"] |= {"berth/within": within} if within else {}
    return members


def storage_class(name, provisioner="kubernetes.io/no-provisioner", **more):
    made = {"kind": "StorageClass", "metadata": {"name": name}, "provisioner": provisioner}
    return made | {"volumeBindingMode": "WaitForFirstConsumer"} | more


def claim(name, of_class="local", size="1Gi", mode="ReadWriteOnce"):
    spec = {"storageClassName": of_class, "accessModes": [mode]}
    return {
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": "default", "annotations": {}},
        "spec": spec | {"resources": {"requests": {"storage": size}}},
    }


def volume(name, at, key=HOST, of_class="local", size="1Gi"):
    """A free volume, for the nodes that have the value `at` in the label `key`."""
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [at]}]}
    spec = {"storageClassName": of_class, "accessModes": ["ReadWriteOnce"]}
    spec |= {"capacity": {"storage": size}, "csi": {"driver": DRIVER, "volumeHandle": name}}
    return {
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": spec | {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
        "status": {"phase": "Available"},
    }


def bound(its_claim, its_volume):
    """Both, as Kubernetes leaves them once it has bound them."""
    its_claim["metadata"]["annotations"]["pv.kubernetes.io/bind-completed"] = "yes"
    its_claim["spec"]["volumeName"] = its_volume["metadata"]["name"]
    reference = {"namespace": "default", "name": its_claim["metadata"]["name"]}
    its_volume["spec"].setdefault("claimRef", reference)
    its_claim["status"] = its_volume["status"] = {"phase": "Bound"}
    return its_claim, its_volume


def attach_limit(name, count):
    driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": count}}
    return {"kind": "CSINode", "metadata": {"name": name}, "spec": {"drivers": [driver]}}


def mounts(*claims):
    return [{"name": each, "persistentVolumeClaim": {"claimName": each}} for each in claims]


def stateful_set(replicas, **classes):
    """It is named kafka. Each keyword is a claim's template, with its class."""
    labels = {"app": "kafka"}
    spec = {"replicas": replicas, "podManagementPolicy": "Parallel"}
    spec |= {"selector": {"matchLabels": labels}, "template": ours("", "10m", labels=labels)}
    spec["volumeClaimTemplates"] = [claim(*each) for each in classes.items()]
    return {"kind": "StatefulSet", "metadata": {"name": "kafka"}, "spec": spec}


def condition(thing, kind="PodScheduled"):
    conditions = thing.get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] == kind), {})


def device_class(name="gpu", *selectors, **spec):
    spec["selectors"] = [{"cel": {"expression": each}} for each in selectors]
    return {"kind": "DeviceClass", "metadata": {"name": name}, "spec": spec}


def gpus(on, count, **fields):
    """A node's slice. Its devices are named g0, g1 and so on, and have the attribute `index`."""
    devices = [{"name": f"g{i}", "attributes": {"index": {"int": i}}} for i in range(count)]
    pool = {"name": on, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": GPU_DRIVER, "nodeName": on, "pool": pool}
    spec["devices"] = [each | fields for each in devices]
    return {"kind": "ResourceSlice", "metadata": {"name": on}, "spec": spec}


def gpu_claim(name, *selectors, **exactly):
    exactly |= {"selectors": [{"cel": {"expression": each}} for each in selectors]}
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu"} | exactly}
    metadata = {"name": name, "namespace": "default"}
    spec = {"devices": {"requests": [request]}}
    return {"kind": "ResourceClaim", "metadata": metadata, "spec": spec}


def claimant(name, *claims, **more):
    """A pod that uses these resource claims, or else the one of its own name."""
    uses = [{"name": each, "resourceClaimName": each} for each in claims or [name]]
    return ours(name, resourceClaims=uses, **more)


def devices_of(its_claim):
    """POOL/DEVICE for each that it has been allocated."""
    allocation = its_claim.get("status", {}).get("allocation") or {"devices": {"results": []}}
    return ["{pool}/{device}".format(**each) for each in allocation["devices"]["results"]]


def pod_group(version, name="g", **spec):
    metadata = {"name": name, "namespace": "default"}
    return {"apiVersion": version, "kind": "PodGroup", "metadata": metadata, "spec": spec}


def coscheduled(name, group="g", **more):
    return ours(name, labels={"scheduling.x-k8s.io/pod-group": group}, **more)
