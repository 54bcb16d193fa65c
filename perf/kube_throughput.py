#!/usr/bin/env python3
"""Pods a second on a real control plane: berth-kube beside kube-scheduler, or behind it.

Each round starts a new scheduler on a queue of waiting pods, and is timed from the first tenth of
them to the last. The set-ups take turns, so that a change in the machine's load touches them all.
kube-scheduler's node sampling is the default, and its limit on requests a second is lifted.
"""

import argparse
import contextlib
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
NODES_IN_A_RACK = 40
CLIENTS = 32  # as many as berth-kube has Bindings in flight
REPLICAS = 50
# The first of each is what the others are compared with.
SUITES = {
    "scheduler": {
        "kube": "kube-scheduler",
        "berth": "`berth-kube --scheduler-name`",
        "bare": "a client that only posts Bindings",
    },
    "extender": {
        "off": "no extender",
        "plain": "extender, pods without annotations",
        "rules": "extender, each pod with an at-most rule",
    },
}


@dataclass
class Round:
    pods_per_s: float
    cpu_ms: float  # for each pod, of the scheduler and its extender
    peak_mib: float = 0  # likewise of both


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="an optimised build folder")
    parser.add_argument("--suite", choices=SUITES, default="scheduler")
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=2000, help="in each round")
    parser.add_argument("--rounds", type=int, default=3, help="of each set-up")
    parser.add_argument("--docs", action="store_true", help="rewrite the figures in docs/")
    chosen = parser.parse_args()
    if chosen.nodes < NODES_IN_A_RACK or chosen.rounds < 1:
        parser.error(f"it needs {NODES_IN_A_RACK} nodes and a round")
    if not 10 <= chosen.pods <= 50 * chosen.nodes:
        parser.error("it needs 10 pods, and no more than 50 for each node")
    return chosen


def cpu_seconds(process: Any) -> float:
    fields = Path(f"/proc/{process.child.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(process: Any) -> float:
    status = Path(f"/proc/{process.child.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def configure(config: str, setup: str) -> str:
    # At its default of 50 requests a second, the client's own limit is all that would be measured.
    config = config.replace("  kubeconfig:", "  qps: 5000\n  burst: 5000\n  kubeconfig:")
    config = config.replace("    prioritizeVerb: prioritize\n", "")
    if setup in ("plain", "rules"):
        return config
    return config[: config.index("extenders:")] + config[config.index("leaderElection:") :]


class Benchmark:
    def __init__(self, cluster: Any, objects: Any, nodes: int, pods: int) -> None:
        self.cluster, self.objects, self.pods = cluster, objects, pods
        self.nodes, self.racks = nodes, nodes // NODES_IN_A_RACK
        self.port = cluster.reserve_port()
        self.post([("nodes", self.node(number)) for number in range(nodes)])

    def post(self, things: list[tuple[str, object]], token: str | None = None) -> None:
        def send(share: list[tuple[str, object]]) -> None:
            with self.cluster.connect() as connection:
                for path, thing in share:
                    status, text = self.cluster.send(
                        connection, "POST", "/api/v1/" + path, thing, token
                    )
                    assert status == 201, text

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(send, (things[first::CLIENTS] for first in range(CLIENTS))))

    def node(self, number: int) -> Any:
        name, rack = f"n{number}", number % self.racks
        labels = {self.objects.HOST: name, self.objects.ZONE: f"z{rack % 3}"}
        return self.objects.node(name, f"r{rack}", labels)

    def pod(self, number: int, setup: str) -> Any:
        name, make = f"p{number:06}", self.objects
        containers = [make.container(cpu="100m", memory="128Mi")]
        if setup in SUITES["scheduler"]:
            app = f"app{number // REPLICAS}"
            spec = {
                "containers": containers,
                "topologySpreadConstraints": make.spread(make.ZONE, app=app),
            }
            return make.loner(
                name, app, schedulerName="default-scheduler" if setup == "kube" else "berth", **spec
            )
        # Each group takes half of the places that its rule allows, so the rule does refuse nodes.
        tag = f"group{number // self.racks}"
        rules = {"tags": tag, "constraint": f"at-most,rack,{tag},2"} if setup == "rules" else {}
        return make.pod(name, spec={"containers": containers}, **rules)

    def binding(self, number: int) -> tuple[str, object]:
        name = f"p{number:06}"
        target = {"kind": "Node", "name": f"n{number % self.nodes}"}
        return f"{PODS}/{name}/binding", {"metadata": {"name": name}, "target": target}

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
        processes = []
        if setup in ("plain", "rules"):
            processes.append(stack.enter_context(self.cluster.start_berth_kube(self.port)))
        scheduler = self.cluster.start_scheduler(self.port, lambda config: configure(config, setup))
        return [*processes, stack.enter_context(scheduler)]

    def round(self, setup: str) -> Round:
        cluster = self.cluster
        self.post([(PODS, self.pod(number, setup)) for number in range(self.pods)])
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


def report(suite: str, results: dict[str, Round], docs: bool) -> None:
    first = next(iter(results.values()))

    def row(title: str, seen: Round) -> Row:
        costs = (
            [f"{number(seen.cpu_ms)} ms", f"{seen.peak_mib:.0f} MiB"] if seen.peak_mib else [""] * 2
        )
        return [title, f"{seen.pods_per_s:.0f}", number(seen.pods_per_s / first.pods_per_s), *costs]

    text = table(
        ["set-up", "pods/s", "× the first", "CPU a pod", "peak memory"],
        (row(title, results[setup]) for setup, title in SUITES[suite].items()),
    )
    print(text)
    if docs:
        publish(suite, text)
    if docs and suite == "scheduler":
        rates = results["berth"].pods_per_s, first.pods_per_s
        publish_headline(suite, "{:.0f}, beside kube-scheduler's {:.0f}".format(*rates))


def main() -> None:
    chosen = read_arguments()
    # The control plane is the integration test's.
    os.environ["BERTH_BUILD"] = str(chosen.build)
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(ROOT / "tests/kube"))
    import control_plane  # type: ignore[import]
    import objects  # type: ignore[import]

    titles = SUITES[chosen.suite]
    rounds: dict[str, list[Round]] = {setup: [] for setup in titles}
    with control_plane.ControlPlane() as cluster:
        benchmark = Benchmark(cluster, objects, chosen.nodes, chosen.pods)
        print(f"{chosen.nodes} nodes, {chosen.pods} pods a round, {os.cpu_count()} cores")
        for setup in [*titles] * chosen.rounds:
            rounds[setup].append(benchmark.round(setup))
            print(f"{setup:6}{rounds[setup][-1].pods_per_s:6.0f} pods/s", flush=True)
    report(chosen.suite, {setup: middle(each) for setup, each in rounds.items()}, chosen.docs)


if __name__ == "__main__":
    main()
