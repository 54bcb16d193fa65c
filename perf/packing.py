#!/usr/bin/env python3
"""Measures how much of a cluster each strategy fills, on Alibaba's openb trace.

FOLDER has the trace's CSV files. Build the program first: ninja -C build perf/replay
"""

import argparse
import csv
import random
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, count
from pathlib import Path
from statistics import mean, quantiles
from typing import NamedTuple

from pages import DOCS, Row, plot, publish, publish_headline, table

LISTS = ["default", "gpuspec33", "gpushare60"]
STRATEGIES = {"first-fit": 0, "pack": 1, "least-waste": 3}  # as berth::Strategy
SEEDS = range(42, 52)
CHURN_SEEDS = range(3)
MEBIBYTE = 1000 << 20  # in thousandths


class Size(NamedTuple):
    cpu: int
    memory: int
    gpu: int
    models: str


class Answer(NamedTuple):
    placed: int
    nanoseconds: int


class Filling(NamedTuple):
    allocated: list[float]  # percent, when 1, 2 ... 130 percent have arrived
    answers: list[Answer]


def read_sizes(path: Path) -> list[Size]:
    """Of nodes or of pods."""
    with path.open(newline="") as file:
        return [
            Size(
                int(row["cpu_milli"]),
                int(row["memory_mib"]) * MEBIBYTE,
                int(row.get("gpu") or row["num_gpu"]) * int(row.get("gpu_milli", 1000)),
                row.get("model") or row.get("gpu_spec") or "",
            )
            for row in csv.DictReader(file)
        ]


def splitmix64(seed: int) -> Iterator[int]:
    for step in count(1):
        value = (seed + step * 0x9E3779B97F4A7C15) % 2**64
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            value = (value ^ value >> shift) * factor % 2**64
        yield value ^ value >> 31


def arrivals(pods: list[Size], seed: int) -> Iterator[Size]:
    """The list, shuffled; and then samples of it, without end."""
    numbers, shuffled = splitmix64(seed), list(pods)
    for last in reversed(range(1, len(pods))):
        other = next(numbers) % (last + 1)
        shuffled[last], shuffled[other] = shuffled[other], shuffled[last]
    yield from shuffled
    yield from (pods[number % len(pods)] for number in numbers)


class Replayer(NamedTuple):
    program: Path
    nodes: list[Size]
    strategy: str

    def play(self, pods: list[Size], leaving: dict[int, list[int]]) -> list[Answer]:
        lines = [
            f"node n{i} {cpu} {memory} {gpu // 1000} {model or 'none'}"
            for i, (cpu, memory, gpu, model) in enumerate(self.nodes)
        ]
        strategy = STRATEGIES[self.strategy]
        for i, (cpu, memory, gpu, models) in enumerate(pods):
            lines += (f"release p{other}" for other in leaving.get(i, []))
            selector = models and f"model in ({models.replace('|', ',')})"
            lines.append(f'place p{i} {strategy} {cpu} {memory} {gpu} "{selector}"')
        output = subprocess.check_output([self.program], input="\n".join(lines), text=True)
        return [Answer(*map(int, line.split())) for line in output.splitlines()]

    def fill(self, pods: list[Size], seed: int) -> Filling:
        """Pods never leave, and come until they want 130% of the GPUs."""
        percent = sum(node.gpu for node in self.nodes) / 100
        source, coming, wanted = arrivals(pods, seed), [], 0
        reached: list[int] = []
        while len(reached) < 130:
            coming.append(next(source))
            wanted += coming[-1].gpu
            reached += [len(coming) - 1] * (int(wanted / percent) - len(reached))
        answers = self.play(coming, {})
        held = list(accumulate(pod.gpu * each.placed for pod, each in zip(coming, answers)))
        return Filling([held[i] / percent for i in reached[:130]], answers)

    def churn(self, pods: list[Size], resource: int, seed: int) -> float:
        """The percent of the resource in use, on average, when those that stay want all of it."""
        capacity = sum(int(node[resource]) for node in self.nodes)
        lifetime = capacity / mean(int(pod[resource]) for pod in pods)
        chance, steps = random.Random(seed), int(6 * lifetime)
        coming = chance.choices(pods, k=steps)
        leaving = defaultdict(list)
        for i in range(steps):
            leaving[i + 1 + int(chance.expovariate(1 / lifetime))].append(i)
        answers = self.play(coming, leaving)
        held = [int(pod[resource]) * each.placed for pod, each in zip(coming, answers)]
        use = list(accumulate(held[i] - sum(held[j] for j in leaving[i]) for i in range(steps)))
        return 100 * sum(use[steps // 2:]) / (steps - steps // 2) / capacity


def curve(runs: list[Filling]) -> list[float]:
    return [mean(points) for points in zip(*(run.allocated for run in runs))]


def cost(runs: list[Filling]) -> str:
    times = [each.nanoseconds / 1e3 for run in runs for each in run.answers if each.placed]
    return f"{mean(times):.0f} µs / {quantiles(times, n=100)[-1]:.0f} µs"


def filling_rows(fillings: dict[tuple[str, str], list[Filling]]) -> Iterator[Row]:
    for strategy in STRATEGIES:
        curves = (curve(fillings[strategy, name]) for name in LISTS)
        yield [f"`{strategy}`", *(f"{each[-1]:.2f} / {each[99]:.2f}" for each in curves)]
    costs = (cost(fillings["least-waste", name]) for name in LISTS)
    yield ["a `least-waste` placement: mean / p99", *costs]


def churn_rows(program: Path, nodes: list[Size], pods: dict[str, list[Size]]) -> Iterator[Row]:
    def without_gpus(sizes: list[Size]) -> list[Size]:
        return [size._replace(gpu=0, models="") for size in sizes]

    cpu, gpu = Size._fields.index("cpu"), Size._fields.index("gpu")
    works = [(f"GPU, `{name}`", nodes, pods[name], gpu) for name in LISTS]
    works.append(("cpu, with no GPUs", without_gpus(nodes), without_gpus(pods["default"]), cpu))
    for work, its_nodes, its_pods, resource in works:
        replayers = (Replayer(program, its_nodes, strategy) for strategy in STRATEGIES)
        shares = (mean(each.churn(its_pods, resource, seed) for seed in CHURN_SEEDS)
                  for each in replayers)
        yield [work, *(f"{share:.2f}" for share in shares)]


def draw(fillings: dict[tuple[str, str], list[Filling]], path: Path) -> None:
    script = [
        "set multiplot layout 1,3; set grid; set key bottom right; set xtics 20",
        'set xlabel "% of GPUs arrived"; set ylabel "% allocated"',
        "set xrange [70:130]; set yrange [65:100]",
    ]
    for name in LISTS:
        keys = zip(STRATEGIES, ("#808080", "#c0392b", "#1f6fb2"))
        plots = (f'"-" with lines lw 2 lc "{colour}" title "{each}"' for each, colour in keys)
        script += [f'set title "{name}"', "plot " + ",".join(plots)]
        for strategy in STRATEGIES:
            script += [*(f"{x} {y}" for x, y in enumerate(curve(fillings[strategy, name]), 1)), "e"]
    plot(script, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--program", type=Path, default=DOCS.parent / "build/perf/replay")
    parser.add_argument("--docs", action="store_true", help="rewrite the figures in docs/")
    arguments = parser.parse_args()
    every_node = read_sizes(arguments.folder / "openb_node_list_all_node.csv")
    nodes = [node for node in every_node if node.gpu]
    pods = {name: read_sizes(arguments.folder / f"openb_pod_list_{name}.csv") for name in LISTS}
    fillings = {
        (strategy, name): [
            Replayer(arguments.program, nodes, strategy).fill(pods[name], seed) for seed in SEEDS
        ]
        for strategy in STRATEGIES
        for name in LISTS
    }
    text = "\n\n".join([
        table(["% of GPUs: at the end / at 100% arrived", *(f"`{name}`" for name in LISTS)],
              filling_rows(fillings)),
        table(["% in use, when pods also leave", *(f"`{name}`" for name in STRATEGIES)],
              churn_rows(arguments.program, nodes, pods)),
    ])
    print(text)
    if arguments.docs:
        draw(fillings, DOCS / "packing.svg")
        publish("packing", text)
        ends = {name: f"{curve(fillings[name, 'default'])[-1]:.1f}%" for name in STRATEGIES}
        publish_headline("packing", "{least-waste}, against {pack} by `pack`".format_map(ends))


if __name__ == "__main__":
    main()
