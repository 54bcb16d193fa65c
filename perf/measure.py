"""Runs the benchmark programs, and collects their figures."""

import json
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
    f"query_as_json/{NODES}",
    f"place_release/first_fit/{NODES}",
    "place_thousand/10000/1000",
]
MIXES = ["q", "pq", "p", "pp", "s", "ss"]
ROUNDS = 5


@dataclass
class Figures:
    context: dict[str, Any]
    nanoseconds: dict[str, float]
    memory: dict[str, Any]
    loads: dict[str, dict[str, dict[str, float]]]  # by mix, then by the kind of process
    allocators: dict[str, dict[str, float]]


def benchmarks(build: Path, allocator: str, names: list[str]) -> dict[str, Any]:
    """Repetitions are shuffled together, so that a noisy spell hits every figure alike."""
    library = ALLOCATORS[allocator]
    command = [
        str(build / "perf/benchmarks"),
        "--benchmark_format=json",
        "--benchmark_min_time=0.15",
        f"--benchmark_repetitions={ROUNDS}",
        "--benchmark_enable_random_interleaving",
        "--benchmark_filter=" + ("|".join(f"^{name}$" for name in names) or "."),
    ]
    output = subprocess.check_output(command, env={**os.environ, "LD_PRELOAD": library})
    result: dict[str, Any] = json.loads(output)
    if result["context"]["allocator"] != library:
        raise SystemExit(f"wanted {library}, but malloc is in {result['context']['allocator']}")
    for run in result["benchmarks"]:
        if run.get("error_occurred"):
            raise SystemExit(f"{run['name']}: {run['error_message']}")
    return result


def medians(result: dict[str, Any]) -> dict[str, float]:
    runs = result["benchmarks"]
    return {r["run_name"]: r["real_time"] for r in runs if r.get("aggregate_name") == "median"}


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


def loads(build: Path, table: str) -> dict[str, dict[str, dict[str, float]]]:
    command = [str(build / "perf/load"), table, str(NODES), "1", *MIXES * ROUNDS]
    runs = [json.loads(line) for line in subprocess.check_output(command).splitlines()]

    def middle(mix: str, kind: str) -> dict[str, float]:
        rounds = [run[kind] for run in runs if run["mix"] == mix]
        return {figure: median(each[figure] for each in rounds) for figure in rounds[0]}

    return {mix: {kind: middle(mix, kind) for kind in sorted(set(mix))} for mix in MIXES}


def measure(build: Path) -> Figures:
    main = benchmarks(build, "mimalloc", [])
    nanoseconds = medians(main)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        load = loads(build, f"{folder}/table")
        nanoseconds["apply"] = apply_nanoseconds(build, f"{folder}/table")
    return Figures(
        context=main["context"],
        nanoseconds=nanoseconds,
        memory=next(run for run in main["benchmarks"] if run["name"].startswith("memory/")),
        loads=load,
        allocators={name: medians(benchmarks(build, name, ALLOCATING)) for name in ALLOCATORS},
    )
