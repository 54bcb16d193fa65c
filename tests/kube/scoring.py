"""kube-scheduler's default scores, worked out slowly, and seeded clusters to try them on.

Every node of a pod's pool is taken to pass. choice_test.py holds this model to the real scheduler.
"""

import collections
import math
import random

from objects import HOST, ZONE, host

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
MIB = 1 << 20
ASSUMED = {"cpu": 100, "memory": 200}
UNITS = {"cpu": "m", "memory": "Mi"}

# kube-scheduler rounds each plugin's points down, so its best node may lead by these and tie.
ROUNDING = 4

Merits = collections.namedtuple("Merits", "zones most_replicas most_used")


def asking(**amounts):
    """A container. Here cpu is always in thousandths, and memory in MiB."""
    requests = {name: f"{amount}{UNITS[name]}" for name, amount in amounts.items()}
    return {"name": "main", "image": "none", "resources": {"requests": requests}}


def sized(name, zone, cpu=4000, memory=8192, **labels):
    made = host(name, zone, **labels)
    room = asking(cpu=cpu, memory=memory)["resources"]["requests"] | {"pods": "110"}
    made["status"] = {"capacity": room, "allocatable": room}
    return made


def plain(name, container, labels=(), owner=None, **spec):
    """A pod, perhaps of a ReplicaSet."""
    metadata = {"name": name, "namespace": "default", "labels": dict(labels)}
    if owner:
        reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": owner}
        metadata["ownerReferences"] = [reference | {"controller": True}]
    return {"kind": "Pod", "metadata": metadata, "spec": {"containers": [container]} | spec}


def selecting(**labels):
    return {"labelSelector": {"matchLabels": labels}}


def soft_spread(key, skew=1, **labels):
    rule = {"topologyKey": key, "maxSkew": skew, "whenUnsatisfiable": "ScheduleAnyway"}
    return rule | selecting(**labels)


def preferring(kind, key, weight=100, **labels):
    term = {"topologyKey": key} | selecting(**labels)
    return {kind: {PREFERRED: [{"weight": weight, "podAffinityTerm": term}]}}


def preferring_nodes(**weights):
    """Each keyword is a label that is preferred."""
    terms = [
        {"weight": weight, "preference": {"matchExpressions": [{"key": key, "operator": "Exists"}]}}
        for key, weight in weights.items()
    ]
    return {"nodeAffinity": {PREFERRED: terms}}


def bound(pod, node):
    return pod | {"spec": pod["spec"] | {"nodeName": node}}


def given_to(scheduler, pod):
    return pod | {"spec": pod["spec"] | {"schedulerName": scheduler}}


def name_of(thing):
    return thing["metadata"]["name"]


def labels_of(thing):
    return thing["metadata"]["labels"]


def is_selected(pod, rule):
    return rule["labelSelector"]["matchLabels"].items() <= labels_of(pod).items()


def amount(amounts, resource, if_missing=0):
    return int(amounts.get(resource, str(if_missing)).removesuffix(UNITS[resource]))


def weighted_terms(pod):
    affinity = pod["spec"].get("affinity", {})
    for kind, sign in ("podAffinity", 1), ("podAntiAffinity", -1):
        for each in affinity.get(kind, {}).get(PREFERRED, []):
            yield each["podAffinityTerm"], sign * each["weight"]


class Model:
    """`nodes` are one pool, of a cluster that has `total` nodes. Its images are its own."""

    def __init__(self, nodes, running, total=None):
        self.nodes = {name_of(each): each for each in nodes}
        self.running = list(running)
        self.total = total or len(nodes)

    def scores(self, pod):
        plugins = self.least_allocated, self.balance, self.images
        totals = {name: sum(each(pod, name) for each in plugins) for name in self.nodes}
        weighted = (self.taints, 3), (self.node_affinity, 2), (self.spread, 2), (self.affinity, 2)
        for plugin, weight in weighted:
            for name, points in plugin(pod).items():
                totals[name] += weight * points
        return totals

    def beside(self, name, key):
        """The running pods of the node's domain."""
        value = labels_of(self.nodes[name]).get(key)
        mates = {each for each, node in self.nodes.items() if labels_of(node).get(key) == value}
        return [pod for pod in self.running if value and pod["spec"]["nodeName"] in mates]

    def usage(self, pods, name, resource, if_missing=0):
        """What those pods and the node's own request, and what the node has."""
        pods = pods + self.beside(name, HOST)
        containers = [each for pod in pods for each in pod["spec"]["containers"]]
        used = sum(amount(c["resources"]["requests"], resource, if_missing) for c in containers)
        return used, amount(self.nodes[name]["status"]["allocatable"], resource)

    def least_allocated(self, pod, name):
        usage = [self.usage([pod], name, *each) for each in ASSUMED.items()]
        return sum(100 * max(whole - used, 0) // whole for used, whole in usage) // 2

    def balance(self, pod, name):
        if not any(each["resources"]["requests"] for each in pod["spec"]["containers"]):
            return 0
        cpu, memory = (used / whole for used, whole in (self.usage([pod], name, r) for r in UNITS))
        return int(100 * (1 - abs(cpu - memory) / 2))

    def images(self, pod, name):
        def size(node, image):
            held = node["status"].get("images", [])
            return sum(each["sizeBytes"] for each in held if image + ":latest" in each["names"])

        def share(image):
            return sum(size(each, image) > 0 for each in self.nodes.values()) / self.total

        images = [each["image"] for each in pod["spec"]["containers"]]
        held = sum(int(size(self.nodes[name], each) * share(each)) for each in images)
        least, most = 23 * MIB, 1000 * MIB * len(images)
        return 100 * (min(max(held, least), most) - least) // (most - least)

    def taints(self, pod):
        tolerated = {each["key"] for each in pod["spec"].get("tolerations", [])}
        counts = {
            name: sum(each["key"] not in tolerated for each in node["spec"].get("taints", []))
            for name, node in self.nodes.items()
        }
        return {name: 100 - 100 * n // max(1, *counts.values()) for name, n in counts.items()}

    def node_affinity(self, pod):
        terms = pod["spec"].get("affinity", {}).get("nodeAffinity", {}).get(PREFERRED, [])
        weights = {t["preference"]["matchExpressions"][0]["key"]: t["weight"] for t in terms}
        sums = {
            name: sum(weights.get(key, 0) for key in labels_of(node))
            for name, node in self.nodes.items()
        }
        return {name: 100 * weight // max(1, *sums.values()) for name, weight in sums.items()}

    def spread(self, pod):
        rules = pod["spec"].get("topologySpreadConstraints", [])
        keys = {rule["topologyKey"] for rule in rules}
        judged = {name: labels_of(node) for name, node in self.nodes.items()}
        judged = {name: labels for name, labels in judged.items() if keys <= set(labels)}
        if not rules and "ownerReferences" in pod["metadata"]:
            rules = [soft_spread(HOST, 3, **labels_of(pod)), soft_spread(ZONE, 5, **labels_of(pod))]
        sums = dict.fromkeys(judged, 0.0)
        for rule in rules:
            key = rule["topologyKey"]
            weight = math.log(len({labels.get(key) for labels in judged.values()}) + 2)
            for name in (each for each in judged if key in judged[each]):
                mates = [p for p in self.beside(name, key) if p["spec"]["nodeName"] in judged]
                count = sum(is_selected(each, rule) for each in mates)
                sums[name] += weight * count + rule["maxSkew"] - 1
        rounded = {name: int(each + 0.5) for name, each in sums.items()}
        least, most = min(rounded.values()), max(rounded.values())
        return {n: 100 * (most + least - s) // most if most else 100 for n, s in rounded.items()}

    def affinity(self, pod):
        sums = dict.fromkeys(self.nodes, 0)
        for name in self.nodes:
            for term, weight in weighted_terms(pod):
                mates = self.beside(name, term["topologyKey"])
                sums[name] += weight * sum(is_selected(each, term) for each in mates)
            for other in self.running:
                for term, weight in weighted_terms(other):
                    if is_selected(pod, term) and other in self.beside(name, term["topologyKey"]):
                        sums[name] += weight
        least, most = min(sums.values()), max(sums.values())
        return {name: int(100 * ((s - least) / max(1, most - least))) for name, s in sums.items()}


class Pool:
    """Some nodes that are unevenly used, and the replicas of a workload that is to join them."""

    def __init__(self, seed):
        self.random, self.name = random.Random(seed), f"pool{seed}"
        self.nodes = [self.node(number) for number in range(self.random.randint(5, 9))]
        self.running = [self.tenant(node, number) for node in self.nodes for number in range(2)]
        spec, container = self.rules(), self.container(50, 250) | {"image": self.name}
        self.replicas = [
            plain(f"{self.name}-web{i}", container, {"app": self.name}, self.name, **spec)
            for i in range(self.random.randint(3, 7))
        ]

    def one_in(self, number):
        return self.random.randrange(number) == 0

    def node(self, number):
        labels = {"pool": self.name} | {key: "" for key in ("ssd", "new") if self.one_in(3)}
        cpu = self.random.randrange(4001, 8000, 2)
        made = sized(f"{self.name}-{number}", "abc"[number % 3], cpu, 2 * cpu + 1, **labels)
        keys = [key for key in ("old", "spot") if self.one_in(7)]
        made["spec"]["taints"] = [{"key": key, "effect": "PreferNoSchedule"} for key in keys]
        if self.one_in(2):
            made["status"]["images"] = [{"names": [self.name + ":latest"], "sizeBytes": 900 * MIB}]
        return made

    def container(self, least, most):
        asked = [name for name in UNITS if not self.one_in(4)]
        return asking(**{name: self.random.randrange(least + 1, most, 2) for name in asked})

    def pod_preference(self, app):
        kind = self.random.choice(["podAffinity", "podAntiAffinity"])
        key = self.random.choice([HOST, ZONE])
        return preferring(kind, key, self.random.randint(1, 100), app=app)

    def tenant(self, node, number):
        spec = {"affinity": self.pod_preference(self.name)} if self.one_in(25) else {}
        labels = {"app": f"{self.name}-db"} if self.one_in(4) else {}
        made = plain(f"{name_of(node)}-{number}", self.container(0, 1100), labels, **spec)
        return bound(made, name_of(node))

    def rules(self):
        spec = {"nodeSelector": {"pool": self.name}, "affinity": {}}
        if self.one_in(3):
            rules = [soft_spread(k, self.random.randint(1, 2), app=self.name) for k in (ZONE, HOST)]
            spec["topologySpreadConstraints"] = rules[: self.random.randint(1, 2)]
        if self.one_in(4):
            spec["affinity"] |= preferring_nodes(ssd=30, new=self.random.randint(1, 100))
        if self.one_in(4):
            app = self.random.choice([self.name, f"{self.name}-db"])
            spec["affinity"] |= self.pod_preference(app)
        if self.one_in(3):
            spec["tolerations"] = [{"key": "spot", "operator": "Exists"}]
        return spec

    def model(self, places, total=None):
        """With the first replicas on those nodes."""
        return Model(self.nodes, self.running + list(map(bound, self.replicas, places)), total)

    def regrets(self, places, total=None):
        """For each replica in turn, the points by which the best node beat its own."""
        for number, (pod, place) in enumerate(zip(self.replicas, places, strict=True)):
            scores = self.model(places[:number], total).scores(pod)
            yield max(scores.values()) - scores[place]

    def outcomes(self, total=None):
        """Every way in which kube-scheduler may place the replicas, as sorted nodes."""
        found = {()}
        for pod in self.replicas:
            choices = {places: self.model(places, total).scores(pod) for places in found}
            found = {
                tuple(sorted([*places, name]))
                for places, scores in choices.items()
                for name in scores
                if scores[name] == max(scores.values())
            }
        return found

    def merits(self, places):
        model = self.model(places)
        usage = (model.usage([], name, *each) for name in model.nodes for each in ASSUMED.items())
        return Merits(
            zones=len({labels_of(model.nodes[name])[ZONE] for name in places}),
            most_replicas=max(map(places.count, places)),
            most_used=max(used / whole for used, whole in usage),
        )
