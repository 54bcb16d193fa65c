#!/usr/bin/python3
"""What Python adds to a query and to a placement: the same loops as perf/python_baseline.cpp.

Usage: perf/python_overhead.py BUILD [--docs]
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from pages import duration, publish, table

NODES = 5000
STEPS = 20_000
ROUNDS = 15


def nanoseconds(loop: Callable[[], None]) -> float:
    start = time.perf_counter_ns()
    loop()
    return (time.perf_counter_ns() - start) / STEPS


def measure(build: Path, path: Path) -> dict[str, dict[str, float]]:
    sys.path.insert(0, str(build / "ipc/python"))
    import berth

    table = berth.Table.create(path)
    producer, scheduler = berth.Producer(table), berth.Scheduler(table, seed=1)
    for number in range(NODES):
        producer.put_node(f"n{number}", rack=f"/r{number // 40}", capacity={"cpu": 32})
    request = scheduler.prepare(
        app="a", tags=["t"], expression="notin,node,t", resources={"cpu": 1}
    )
    scheduler.place(request, count=NODES // 2)

    def query() -> None:
        for _ in range(STEPS):
            scheduler.query(request)

    def place() -> None:
        for _ in range(STEPS):
            producer.release(scheduler.place(request).allocations[0].id)

    rounds = []
    for _ in range(ROUNDS):
        native = subprocess.check_output([build / "perf/python_baseline", path, str(STEPS)])
        rounds.append(
            (json.loads(native), {"query": nanoseconds(query), "place": nanoseconds(place)})
        )
    return {
        language: {work: min(each[side][work] for each in rounds) for work in ("query", "place")}
        for side, language in enumerate(("c++", "python"))
    }


def main() -> None:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        costs = measure(Path(sys.argv[1]), Path(folder, "table"))
    works = {"query": "query", "place": "place, read the id, and release"}
    text = table(
        ["work", "C++", "Python"],
        (
            [title, *(duration(each[work]) for each in costs.values())]
            for work, title in works.items()
        ),
    )
    print(text)
    if "--docs" in sys.argv:
        publish("python", text)


if __name__ == "__main__":
    main()
