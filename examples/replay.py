#!/usr/bin/env python3
"""Replays a trace of jobs under three strategies and a NumPy score, and plots what each admits.

    examples/replay.py examples/nodes.csv examples/trace.csv --plot replay.svg

The nodes have `name`, `cpu` and `memory`; the jobs `start`, `end`, `cpu` and `memory`. A job that
fits nowhere when it starts is lost.
"""

import argparse
import csv
import heapq
import tempfile
from collections.abc import Callable
from pathlib import Path

import berth
import numpy as np

RESOURCES = "cpu", "memory"
Row = dict[str, str]
Policy = Callable[[berth.Scheduler, Row], berth.Outcome]


def built_in(strategy: str) -> Policy:
    def place(scheduler: berth.Scheduler, needs: Row) -> berth.Outcome:
        return scheduler.place(scheduler.prepare(resources=needs, strategy=strategy))

    return place


def evenly_used(scheduler: berth.Scheduler, needs: Row) -> berth.Outcome:
    """Takes a full node whose cpu and memory are in step, so that neither strands the other."""
    request = scheduler.prepare(resources=needs)
    view = scheduler.view(request)
    if not view:
        return scheduler.place(request)  # the refusal, with its reasons
    left = np.array([view.free[name] / view.capacity[name] for name in RESOURCES])
    cost = left.mean(axis=0) + left.std(axis=0)
    return scheduler.place(request, node=view.nodes[cost.argmin()])


POLICIES = {name: built_in(name) for name in ("first-fit", "pack", "balance")}
POLICIES["evenly used"] = evenly_used


def replay(table: berth.Table, nodes: list[Row], jobs: list[Row], policy: Policy) -> list[bool]:
    """Whether each job was admitted."""
    producer, scheduler = berth.Producer(table), berth.Scheduler(table, seed=1)
    for node in nodes:
        producer.put_node(node["name"], capacity={name: node[name] for name in RESOURCES})
    admitted = []
    running: list[tuple[float, str]] = []
    for job in jobs:
        while running and running[0][0] <= float(job["start"]):
            producer.release(heapq.heappop(running)[1])
        outcome = policy(scheduler, {name: job[name] for name in RESOURCES})
        admitted.append(outcome.placed)
        if outcome.placed:
            heapq.heappush(running, (float(job["end"]), outcome.allocations[0].id))
    return admitted


def plot(jobs: list[Row], results: dict[str, list[bool]], path: Path) -> None:
    from matplotlib.figure import Figure  # type: ignore

    figure = Figure()
    axes = figure.subplots()
    for name, admitted in results.items():
        lost = np.cumsum(np.logical_not(admitted))
        axes.step([float(job["start"]) for job in jobs], lost, where="post", label=name)
    axes.set(xlabel="time", ylabel="jobs lost")
    axes.legend()
    figure.savefig(path)


def read(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("nodes", type=Path)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--plot", type=Path, help="an image to write; it needs Matplotlib")
    chosen = parser.parse_args()
    nodes = read(chosen.nodes)
    jobs = sorted(read(chosen.trace), key=lambda job: float(job["start"]))
    results = {}
    for name, policy in POLICIES.items():
        with tempfile.TemporaryDirectory() as folder:
            results[name] = replay(berth.Table.create(Path(folder, "table")), nodes, jobs, policy)
        print(f"{name:12}{sum(results[name])} of {len(jobs)} jobs admitted")
    if chosen.plot:
        plot(jobs, results, chosen.plot)


if __name__ == "__main__":
    main()
