#!/usr/bin/env python3
"""Times the whole decision on a live cluster, beside its floor and beside other processes."""

import argparse
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from pages import Row, duration, number, publish, publish_headline, table

ROUNDS = 7
SIZES = [5_000, 50_000]
ALONE = {"decide": "spreading", "decide_packing": "packing", "decide_unscored": "with no score"}
# Each is a mix, what it is, and the mix that it is held to.
TOGETHER = [
    ("decide_while_nodes_change", "a decision, while nodes change", "decide"),
    ("decide_beside_producer", "a decision, beside a producer", "decide"),
    *(
        (f"{mix}_{count}", f"{count} {work}", mix)
        for mix, work in [
            ("decide", "schedulers deciding"),
            ("first_fit", "first-fit schedulers"),
            ("produce", "producers"),
        ]
        for count in (2, 8)
    ),
]


class Rounds:
    def __init__(self, build: Path, nodes: int, mixes: list[str]) -> None:
        self.nanoseconds: dict[str, list[float]] = defaultdict(list)
        self.shares: dict[str, list[float]] = defaultdict(list)
        command = [str(build / "perf/live"), str(nodes), str(ROUNDS), *mixes]
        for line in subprocess.check_output(command, text=True).splitlines():
            mix, microseconds, share = line.split()
            self.nanoseconds[mix].append(float(microseconds) * 1e3)
            self.shares[mix].append(float(share))

    def cost(self, mix: str) -> float:
        return min(self.nanoseconds[mix])

    def rate(self, mix: str, base: str) -> float:
        pairs = zip(self.nanoseconds[base], self.nanoseconds[mix])
        return median(before / after for before, after in pairs)


def alone_rows(runs: dict[int, Rounds]) -> Iterator[Row]:
    for nodes, run in runs.items():
        floor = run.cost("floor")
        for mix, work in ALONE.items():
            cost = run.cost(mix)
            yield [f"{nodes:,}", work, duration(cost), duration(floor), number(cost / floor)]


def together_rows(run: Rounds) -> Iterator[Row]:
    for mix, work, base in TOGETHER:
        share = number(median(run.shares[mix])) if mix[-1].isdigit() else ""
        yield [work, duration(run.cost(base)), number(run.rate(mix, base)), share]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--docs", action="store_true", help="rewrite the figures in docs/")
    arguments = parser.parse_args()
    small, large = SIZES
    runs = {
        small: Rounds(arguments.build, small, []),
        large: Rounds(arguments.build, large, ["floor", *ALONE]),
    }
    together = ["work", "a step of one, alone", "× that rate", "the slowest's share"]
    sections = {
        "decision": table(["nodes", "decision", "cost", "floor", "× the floor"], alone_rows(runs)),
        "together": table(together, together_rows(runs[small])),
    }
    print("\n\n".join(sections.values()))
    if not arguments.docs:
        return
    for name, text in sections.items():
        publish(name, text)
    for name, mix in [("decision", "decide"), ("floor", "floor")]:
        costs = (f"{duration(run.cost(mix))} at {nodes:,} nodes" for nodes, run in runs.items())
        publish_headline(name, ", ".join(costs))


if __name__ == "__main__":
    main()
