#!/usr/bin/env python3
"""Measures how long jobs wait, by replaying a log in the Standard Workload Format."""

import argparse
import heapq
import json
import subprocess
import tempfile
from collections import deque
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from pages import Row, number, publish, publish_headline, table

# With no time to wait before it is overdue, every job takes its turn by age.
ORDERS: dict[str, dict[str, int]] = {
    "the default": {},
    "oldest first, by `overdue_ms` 0": {"overdue_ms": 0},
}


class Job(NamedTuple):
    submit_s: int
    run_s: int
    limit_s: int
    processors: int


def read_log(path: Path) -> tuple[int, list[Job]]:
    """Returns the machine's processors, and the jobs that have a size, a run and a limit."""
    machine, jobs = 0, []
    for line in path.read_text().splitlines():
        if line.startswith("; MaxProcs:"):
            machine = int(line.split(":")[1])
        elif line.strip() and not line.startswith(";"):
            _, submit, _, run, given, _, _, asked, limit = (int(float(x)) for x in line.split()[:9])
            job = Job(submit, min(run, limit), limit, asked if asked > 0 else given)
            if submit >= 0 and min(job[1:]) > 0 and max(asked, given) <= machine:
                jobs.append(job)
    return machine, sorted(jobs, key=lambda job: job.submit_s)


def call(berth: subprocess.Popen[str], **operation: Any) -> Any:
    assert berth.stdin and berth.stdout
    print(json.dumps(operation), file=berth.stdin, flush=True)
    reply = json.loads(berth.stdout.readline())
    if not reply["ok"]:
        raise SystemExit(f"{operation}: {reply}")
    return reply


def waits_of(berth: subprocess.Popen[str], jobs: list[Job], order: dict[str, int]) -> list[int]:
    """At each instant, jobs end, others arrive, and then the scheduler runs once."""
    arrivals = deque(enumerate(jobs))
    ends: list[tuple[int, int]] = []
    waits: dict[int, int] = {}
    while arrivals or ends:
        next_arrival = [arrivals[0][1].submit_s] if arrivals else []
        now = min(next_arrival + [end for end, _ in ends[:1]])
        while ends and ends[0][0] == now:
            call(berth, op="release", job=str(heapq.heappop(ends)[1]))
        while arrivals and arrivals[0][1].submit_s == now:
            name, job = arrivals.popleft()
            call(berth, op="submit", job=str(name), app="batch", count=job.processors,
                 resources={"cpu": 1}, limit_ms=1000 * job.limit_s, submitted_ms=1000 * now)
        for started in call(berth, op="schedule", now_ms=1000 * now, **order).get("started", []):
            name = int(started["job"])
            waits[name] = now - jobs[name].submit_s
            heapq.heappush(ends, (now + jobs[name].run_s, name))
    return [waits[name] for name in range(len(jobs))]


def replay(command: Path, machine: int, jobs: list[Job], order: dict[str, int]) -> Row:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        subprocess.check_output([command, "create", f"{folder}/table"])
        with subprocess.Popen([command, "apply", f"{folder}/table"], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as berth:
            for node in range(machine):
                call(berth, op="node", name=f"n{node}", capacity={"cpu": 1})
            waits = waits_of(berth, jobs, order)
    slowdowns = (max(1, (wait + job.run_s) / max(job.run_s, 10)) for wait, job in zip(waits, jobs))
    return [f"{fmean(waits) / 60:.0f} min", f"{max(waits) / 3600:.0f} h", number(fmean(slowdowns))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("log", type=Path)
    parser.add_argument("--docs", action="store_true", help="rewrite the figures in docs/")
    arguments = parser.parse_args()
    machine, jobs = read_log(arguments.log)
    command = arguments.build / "tools/berth"
    rows = [[name, *replay(command, machine, jobs, order)] for name, order in ORDERS.items()]
    heading = f"order of {len(jobs):,} jobs on {machine} processors"
    text = table([heading, "mean wait", "longest wait", "bounded slowdown"], rows)
    print(text)
    if arguments.docs:
        publish("waiting", text)
        usual, by_age = (row[1] for row in rows)
        publish_headline("waiting", f"{usual}, against {by_age} when the oldest goes first")


if __name__ == "__main__":
    main()
