"""Kubernetes objects, as small as the API server accepts."""

RACK = "topology.kubernetes.io/rack"
ZONE = "topology.kubernetes.io/zone"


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
