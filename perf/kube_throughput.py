#!/usr/bin/env python3
"""Pods a second on a real control plane: berth-kube beside kube-scheduler.

Each round starts a new scheduler on a queue of waiting pods, and is timed from the first tenth of
them to the last. The set-ups take turns, so that a change in the machine's load touches them all.
kube-scheduler's node sampling is the default, and its limit on requests a second is lifted.
"""

import argparse
import contextlib
import json
import os
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from pages import ROOT, Row, number, publish, publish_headline, table

PODS = "namespaces/default/pods"
CORE = "/api/v1/"
DEVICES = "/apis/resource.k8s.io/v1/"
CLAIMS = DEVICES + "namespaces/default/resourceclaims"
DEVICES_IN_A_NODE = 8
ZONES = 3
ATTACH_LIMIT = 25
NODES_IN_A_RACK = 40
CLIENTS = 32  # as many as berth-kube has Bindings in flight
REPLICAS = 50
# The first of each is what the others are compared with.
SUITES = {
    "scheduler": {
        "bare": "a client that only posts Bindings",
        "berth": "`berth-kube`",
        "kube": "kube-scheduler",
    },
    "devices": {"kube": "kube-scheduler", "berth": "`berth-kube`"},
}
WORKLOADS = {
    "scheduler": {
        "plain": "plain Deployments",
        "rules": "anti-affinity and spread",
        "volumes": "bound zonal volumes",
    },
    "devices": {"claims": ""},
}


@dataclass
class Round:
    pods_per_s: float
    cpu_ms: float  # for each pod
    peak_mib: float = 0


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="an optimised build folder")
    parser.add_argument("--suite", choices=SUITES, default="scheduler")
    parser.add_argument("--only", choices=WORKLOADS["scheduler"], help="one workload of the three")
    parser.add_argument("--nodes", type=int, help="5000, or 1000 with devices")
    parser.add_argument("--pods", type=int, default=2000, help="in each round")
    parser.add_argument("--rounds", type=int, default=3, help="of each set-up")
    parser.add_argument("--docs", action="store_true", help="rewrite the figures in docs/")
    chosen = parser.parse_args()
    has_devices = chosen.suite == "devices"
    if chosen.nodes is None:
        chosen.nodes = 1000 if has_devices else 5000
    if chosen.nodes < NODES_IN_A_RACK or chosen.rounds < 1:
        parser.error(f"it needs {NODES_IN_A_RACK} nodes and a round")
    most = DEVICES_IN_A_NODE if has_devices else 50
    if not 10 <= chosen.pods <= most * chosen.nodes:
        parser.error(f"it needs 10 pods, and no more than {most} for each node")
    if chosen.only and (chosen.docs or chosen.suite != "scheduler"):
        parser.error("--only is for the scheduler's suite, without --docs")
    return chosen


def cpu_seconds(process: Any) -> float:
    fields = Path(f"/proc/{process.child.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(process: Any) -> float:
    status = Path(f"/proc/{process.child.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


class Benchmark:
    def __init__(self, cluster: Any, objects: Any, nodes: int, pods: int) -> None:
        self.cluster, self.objects, self.pods = cluster, objects, pods
        self.nodes, self.racks = nodes, nodes // NODES_IN_A_RACK
        self.post([(CORE + "nodes", self.node(number)) for number in range(nodes)])

    def post(self, things: list[tuple[str, object]], token: str | None = None) -> None:
        def send(share: list[tuple[str, object]]) -> None:
            with self.cluster.connect() as connection:
                for path, thing in share:
                    status, text = self.cluster.send(connection, "POST", path, thing, token)
                    assert status == 201, text

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(send, (things[first::CLIENTS] for first in range(CLIENTS))))

    def node(self, number: int) -> Any:
        name, rack = f"n{number}", number % self.racks
        labels = {self.objects.HOST: name, self.objects.ZONE: f"z{rack % ZONES}"}
        return self.objects.node(name, f"r{rack}", labels)

    def add_replica_sets(self) -> None:
        """No controller runs, but kube-scheduler reads them to spread their pods."""
        sets: list[tuple[str, object]] = []
        for first in range(0, self.pods, REPLICAS):
            template = self.pod(first, "plain", "kube")
            labels = template["metadata"]["labels"]
            template["metadata"] = {"labels": labels}
            spec = {"selector": {"matchLabels": labels}, "template": template}
            made = {"metadata": {"name": labels["app"]}, "spec": spec}
            sets.append(("/apis/apps/v1/namespaces/default/replicasets", made))
        self.post(sets)

    def add_volumes(self) -> None:
        """Each pod has a claim that is bound in one zone, and each node an attach limit."""
        make = self.objects
        limits = (make.attach_limit(f"n{each}", ATTACH_LIMIT) for each in range(self.nodes))
        things = [("/apis/storage.k8s.io/v1/csinodes", each) for each in limits]
        for each in range(self.pods):
            volume = make.volume(f"v{each}", f"z{each % ZONES}", make.ZONE)
            claim, volume = make.bound(make.claim(f"c{each}"), volume)
            things.append((CORE + "namespaces/default/persistentvolumeclaims", claim))
            things.append((CORE + "persistentvolumes", volume))
        self.post(things)

    def add_devices(self) -> None:
        """As with a real driver, no two devices are the same."""
        make = self.objects
        of_driver = make.device_class("gpu", f"device.driver == '{make.GPU_DRIVER}'")
        things = [(DEVICES + "deviceclasses", of_driver)]
        memory = {"memory": {"value": "80Gi"}}
        for each in range(self.nodes):
            made = make.gpus(f"n{each}", DEVICES_IN_A_NODE, capacity=memory)
            for device in made["spec"]["devices"]:
                device["attributes"]["uuid"] = {"string": f"n{each}-{device['name']}"}
            things.append((DEVICES + "resourceslices", made))
        self.post(things)

    def renew_claims(self) -> None:
        """No controller runs to take the finalizers off the last round's claims."""
        with self.cluster.connect() as connection:
            for each in json.loads(self.cluster.send(connection, "GET", CLAIMS)[1])["items"]:
                path = f"{CLAIMS}/{each['metadata']['name']}"
                each["metadata"] |= {"finalizers": []}
                status, text = self.cluster.send(connection, "PUT", path, each)
                assert status == 200, text
            self.cluster.send(connection, "DELETE", CLAIMS)
        make = self.objects
        large = f"device.capacity['{make.GPU_DRIVER}'].memory.isGreaterThan(quantity('40Gi'))"
        self.post([(CLAIMS, make.gpu_claim(f"c{each}", large)) for each in range(self.pods)])

    def pod(self, number: int, workload: str, setup: str) -> Any:
        name, app, make = f"p{number:06}", f"app{number // REPLICAS}", self.objects
        containers = [make.container(cpu="100m", memory="128Mi")]
        scheduler = "default-scheduler" if setup == "kube" else "berth"
        spec = {"containers": containers, "schedulerName": scheduler}
        if workload == "plain":
            made = make.ours(name, labels={"app": app, "pod-template-hash": "h"}, **spec)
            owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app}
            made["metadata"]["ownerReferences"] = [owner | {"controller": True}]
            return made
        if workload == "rules":
            even = make.spread(make.ZONE, app=app)
            return make.loner(name, app, topologySpreadConstraints=even, **spec)
        if workload == "volumes":
            return make.ours(name, labels={"app": app}, volumes=make.mounts(f"c{number}"), **spec)
        return make.claimant(name, f"c{number}", labels={"app": app}, **spec)

    def binding(self, number: int) -> tuple[str, object]:
        name = f"p{number:06}"
        target = {"kind": "Node", "name": f"n{number % self.nodes}"}
        return f"{CORE}{PODS}/{name}/binding", {"metadata": {"name": name}, "target": target}

    def start(self, setup: str, stack: contextlib.ExitStack) -> list[Any]:
        """Returns the processes."""
        if setup == "bare":
            bindings = [self.binding(number) for number in range(self.pods)]
            stack.enter_context(ThreadPoolExecutor(1)).submit(
                self.post, bindings, self.cluster.scheduler_token
            )
            return []
        if setup == "berth":
            (self.cluster.folder / "own").unlink(missing_ok=True)
            alone = "--leader-elect=false"  # or each round would wait out the last one's Lease
            return [stack.enter_context(self.cluster.start_berth_scheduler("own", alone))]
        return [stack.enter_context(self.cluster.start_kube_scheduler())]

    def round(self, workload: str, setup: str) -> Round:
        cluster = self.cluster
        if workload == "claims":
            self.renew_claims()
        self.post([(CORE + PODS, self.pod(each, workload, setup)) for each in range(self.pods)])
        with contextlib.ExitStack() as stack:
            bound = stack.enter_context(cluster.watch(PODS, "spec.nodeName!="))
            started = self.start(setup, stack)
            result = self.measure(bound, started)
            result.peak_mib = sum(map(peak_mib, started))
        cluster.api("DELETE", PODS + "?gracePeriodSeconds=0")
        return result

    def measure(self, bound: Any, processes: list[Any]) -> Round:
        def after(pods: int) -> tuple[float, float]:
            while pods:
                pods -= next(bound)["type"] == "ADDED"
            return time.monotonic(), sum(map(cpu_seconds, processes))

        timed = self.pods - self.pods // 10
        start, cpu_before = after(self.pods - timed)
        end, cpu_after = after(timed)
        return Round(timed / (end - start), 1000 * (cpu_after - cpu_before) / timed)


def middle(rounds: list[Round]) -> Round:
    return Round(*(statistics.median(each) for each in zip(*map(astuple, rounds))))


def cells(title: str, seen: Round, against: Round) -> Row:
    costs = [f"{number(seen.cpu_ms)} ms", f"{seen.peak_mib:.0f} MiB"] if seen.peak_mib else [""] * 2
    return [title, f"{seen.pods_per_s:.0f}", number(seen.pods_per_s / against.pods_per_s), *costs]


def report(suite: str, results: dict[tuple[str, str], Round], docs: bool) -> None:
    titles = SUITES[suite]
    rows = [
        [WORKLOADS[suite][workload], *cells(titles[setup], seen, results[workload, [*titles][0]])]
        for (workload, setup), seen in results.items()
    ]
    heads = ["pods", "set-up", "pods/s", "× the first", "CPU a pod", "peak memory"]
    skipped = int(len(WORKLOADS[suite]) == 1)
    text = table(heads[skipped:], (row[skipped:] for row in rows))
    print(text)
    if docs:
        publish(suite, text)
    if docs and suite == "scheduler":
        rates = (results["rules", setup].pods_per_s for setup in ("berth", "kube"))
        publish_headline(suite, "{:.0f}, beside kube-scheduler's {:.0f}".format(*rates))


def main() -> None:
    chosen = read_arguments()
    # The control plane is the integration test's.
    os.environ["BERTH_BUILD"] = str(chosen.build)
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(ROOT / "tests/kube"))
    import control_plane  # type: ignore[import]
    import objects  # type: ignore[import]

    workloads = [chosen.only] if chosen.only else WORKLOADS[chosen.suite]
    results: dict[tuple[str, str], Round] = {}
    with control_plane.ControlPlane() as cluster:
        benchmark = Benchmark(cluster, objects, chosen.nodes, chosen.pods)
        print(f"{chosen.nodes} nodes, {chosen.pods} pods a round, {os.cpu_count()} cores")
        for workload in workloads:
            if workload == "plain":
                benchmark.add_replica_sets()
            if workload == "volumes":
                benchmark.add_volumes()
            if workload == "claims":
                benchmark.add_devices()
            rounds: dict[str, list[Round]] = {setup: [] for setup in SUITES[chosen.suite]}
            for setup in [*rounds] * chosen.rounds:
                rounds[setup].append(seen := benchmark.round(workload, setup))
                figures = f"{seen.pods_per_s:6.0f} pods/s {seen.cpu_ms:6.2f} ms a pod"
                print(f"{workload:10}{setup:6}{figures}, load {os.getloadavg()[0]:.1f}", flush=True)
            results |= {(workload, setup): middle(each) for setup, each in rounds.items()}
    report(chosen.suite, results, chosen.docs)


if __name__ == "__main__":
    main()
