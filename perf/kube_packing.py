#!/usr/bin/env python3
"""GPUs allocated on a real control plane, by berth-kube and by kube-scheduler with MostAllocated.

The nodes are those of Alibaba's openb trace. The pods are those of its default list that ask for
whole GPUs, in order, and none ends. They do not fill the cluster, so the list is then repeated.
"""

import argparse
import csv
import itertools
import os
import sys
from pathlib import Path
from typing import Any

from pages import ROOT, publish, table

GPU = "nvidia.com/gpu"
PODS = "namespaces/default/pods"
DEMAND = 1.3  # Pods arrive until they ask for this many times the cluster's GPUs.
Row = dict[str, str]
MOST_ALLOCATED = {
    "type": "MostAllocated",
    "resources": [{"name": name, "weight": 1} for name in ("cpu", "memory", GPU)],
}
PROFILE = {
    "schedulerName": "berth",
    "percentageOfNodesToScore": 100,
    "pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": MOST_ALLOCATED}}],
}


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def amounts(row: Row, gpus: str) -> dict[str, str]:
    return {"cpu": row["cpu_milli"] + "m", "memory": row["memory_mib"] + "Mi", GPU: row[gpus]}


def node(row: Row) -> Any:
    room = amounts(row, "gpu") | {"pods": "110"}
    return {"metadata": {"name": row["sn"]}, "status": {"capacity": room, "allocatable": room}}


def pod(number: int, row: Row) -> Any:
    resources = {"requests": amounts(row, "num_gpu"), "limits": {GPU: row["num_gpu"]}}
    containers = [{"name": "main", "image": "none", "resources": resources}]
    spec = {"schedulerName": "berth", "containers": containers}
    return {"metadata": {"name": f"p{number:06}"}, "spec": spec}


def arrivals(listed: list[Row], gpus: int) -> list[Row]:
    totals = itertools.accumulate(int(row["num_gpu"]) for row in itertools.cycle(listed))
    count = next(i for i, total in enumerate(totals) if total > DEMAND * gpus)
    return list(itertools.islice(itertools.cycle(listed), max(count, len(listed))))


def replay(cluster: Any, is_berth: bool, nodes: list[Row], pods: list[Row]) -> list[bool]:
    """Says of each pod whether it is bound. One client makes them, to keep their order."""
    things = [("nodes", node(row)) for row in nodes]
    things += [(PODS, pod(number, row)) for number, row in enumerate(pods)]
    with cluster.connect() as connection:
        for path, thing in things:
            status, text = cluster.send(connection, "POST", "/api/v1/" + path, thing)
            assert status == 201, text
    is_bound: dict[str, bool] = {}
    with cluster.watch(PODS, "") as events:
        if is_berth:
            cluster.start_berth_scheduler("table", "--leader-elect=false")
        else:
            cluster.start_kube_scheduler(profiles=[PROFILE])
        while len(is_bound) < len(pods):
            seen = next(events)["object"]
            if seen["status"].get("conditions"):
                is_bound[seen["metadata"]["name"]] = "nodeName" in seen["spec"]
    return [is_bound[name] for name in sorted(is_bound)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder")
    parser.add_argument("folder", type=Path, help="it has the trace's CSV files")
    parser.add_argument("--docs", action="store_true", help="rewrite the figures in docs/")
    chosen = parser.parse_args()
    nodes = read_rows(chosen.folder / "openb_node_list_all_node.csv")
    listed = read_rows(chosen.folder / "openb_pod_list_default.csv")
    listed = [row for row in listed if row["num_gpu"] != "0" and row["gpu_milli"] == "1000"]
    gpus = sum(int(row["gpu"]) for row in nodes)
    pods = arrivals(listed, gpus)

    # The control plane is the integration test's.
    os.environ["BERTH_BUILD"] = str(chosen.build)
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(ROOT / "tests/kube"))
    import control_plane  # type: ignore[import]

    def row(title: str, counted: list[bool]) -> list[str]:
        each = [int(its["num_gpu"]) * is_counted for its, is_counted in zip(pods, counted)]
        return [title, str(sum(each[: len(listed)])), str(sum(each))]

    rows = [row("asked for", [True] * len(pods))]
    for title, is_berth in ("`berth-kube`", True), ("kube-scheduler, `MostAllocated`", False):
        with control_plane.ControlPlane() as cluster:
            rows.append(row(title, replay(cluster, is_berth, nodes, pods)))
        print(*rows[-1], flush=True)
    text = table([f"of {gpus} GPUs", f"the list's {len(listed)} pods", f"{len(pods)} pods"], rows)
    print(text)
    if chosen.docs:
        publish("kube-packing", text)


if __name__ == "__main__":
    main()
