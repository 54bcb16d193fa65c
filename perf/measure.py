"""Runs the benchmark programs, and collects their figures."""

import json
import math
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

NODES = 100_000
MIXED = "AND(notin,node,all/t{}:cardinality,rack,all/t{},0,12:OR(in,node,all/t{}:in,rack,all/t{}))"
ALLOCATORS = {"mimalloc": "libmimalloc.so.2", "jemalloc": "libjemalloc.so.2", "system": "libc.so.6"}
# The paths that allocate most: a query itself allocates nothing.
ALLOCATING = [
    f"prepare_and_query/{NODES}",
    f"place_release/first_fit/{NODES}",
    "place_thousand/10000/1000",
]
MIXES = ["q", "pq", "p"]
VIEWED_NODES = 10_000
VIEW_MIXES = ["v", "sv"]

ROUNDS = 9

Loads = dict[str, dict[str, dict[str, float]]]  # by mix, then by the kind of process


@dataclass
class Figures:
    context: dict[str, Any]
    nanoseconds: dict[str, float]
    counters: dict[str, dict[str, float]]
    loads: Loads
    views: Loads
    allocators: dict[str, dict[str, float]]


def benchmarks(
    program: Path, allocator: str, names: list[str], rounds: int = ROUNDS
) -> dict[str, Any]:
    """Repetitions are shuffled together, so that a noisy spell hits every figure alike."""
    library = ALLOCATORS[allocator]
    command = [
        str(program),
        "--benchmark_format=json",
        "--benchmark_min_time=0.08",
        f"--benchmark_repetitions={rounds}",
        "--benchmark_enable_random_interleaving",
        "--benchmark_filter=" + ("|".join(f"^{name}(/iterations.*)?$" for name in names) or "."),
    ]
    output = subprocess.check_output(command, env={**os.environ, "LD_PRELOAD": library})
    result: dict[str, Any] = json.loads(output)
    if result["context"]["allocator"] != library:
        raise SystemExit(f"wanted {library}, but malloc is in {result['context']['allocator']}")
    for run in result["benchmarks"]:
        if run.get("error_occurred"):
            raise SystemExit(f"{run['name']}: {run['error_message']}")
    return result


def fastest(result: dict[str, Any]) -> dict[str, float]:
    """Other tenants of the machine only ever add time, and for seconds on end."""
    best: dict[str, float] = {}
    for run in result["benchmarks"]:
        if run["run_type"] == "iteration":
            best[run["run_name"]] = min(run["real_time"], best.get(run["run_name"], math.inf))
    return best


def counters_of(result: dict[str, Any]) -> dict[str, dict[str, float]]:
    counting = ("memory", "gang_outcomes", "violations_found", "packing", "preempting", "long_work")
    runs = (run for run in result["benchmarks"] if run["name"].startswith(counting))
    # Of one that is repeated, the last to be listed is the median.
    kept = (run for run in runs if run.get("aggregate_name", "median") == "median")
    return {run["name"].partition("/")[0]: run for run in kept}


def default_allocator(build: Path) -> str:
    options = json.loads((build / "meson-info/intro-buildoptions.json").read_text())
    return str(next(option["value"] for option in options if option["name"] == "allocator"))


def apply_nanoseconds(build: Path, table: str) -> float:
    """What one mixed query costs through the command, pipes and start-up included."""
    count = 100_000
    with tempfile.TemporaryFile("w+") as lines:
        for turn in range(count):
            expression = MIXED.format(*((turn * 4 + turn // 16 + i) % 64 for i in range(4)))
            print(
                json.dumps({"op": "query", "expression": expression, "count_only": True}),
                file=lines,
            )
        lines.seek(0)
        start = time.perf_counter()
        subprocess.check_output([build / "tools/berth", "apply", table], stdin=lines)
        return (time.perf_counter() - start) * 1e9 / count


def loads(build: Path, table: str, nodes: int, mixes: list[str]) -> Loads:
    command = [str(build / "perf/load"), table, str(nodes), "0.5", *mixes * ROUNDS]
    runs = [json.loads(line) for line in subprocess.check_output(command).splitlines()]

    def middle(mix: str, kind: str) -> dict[str, float]:
        rounds = [run[kind] for run in runs if run["mix"] == mix]
        return {figure: median(each[figure] for each in rounds) for figure in rounds[0]}

    return {mix: {kind: middle(mix, kind) for kind in sorted(set(mix))} for mix in mixes}


def measure(build: Path) -> Figures:
    program, allocator = build / "perf/benchmarks", default_allocator(build)
    main = benchmarks(program, allocator, [])
    nanoseconds = fastest(main)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        load = loads(build, f"{folder}/table", NODES, MIXES)
        views = loads(build, f"{folder}/viewed", VIEWED_NODES, VIEW_MIXES)
        nanoseconds["apply"] = min(apply_nanoseconds(build, f"{folder}/table") for _ in range(3))
    return Figures(
        context=main["context"],
        nanoseconds=nanoseconds,
        counters=counters_of(main),
        loads=load,
        views=views,
        allocators={name: fastest(benchmarks(program, name, ALLOCATING)) for name in ALLOCATORS},
    )
