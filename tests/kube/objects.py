"""Kubernetes objects, as small as the API server accepts."""

RACK = "topology.kubernetes.io/rack"
ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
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


def condition(thing, kind="PodScheduled"):
    conditions = thing.get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] == kind), {})
