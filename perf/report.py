"""Turns the benchmarks' figures into tables and charts. perf/run is the way to start it."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from measure import ALLOCATING, NODES, Figures, measure
from pages import DOCS, Row, duration, number, plot, publish, table

SIZES = [1_000, 10_000, 100_000, 1_000_000]
KINDS = {"p": "allocate and release", "q": "mixed query"}
GOAL_COLUMNS = ["work", "cost", "ratio", "value", "goal", "met"]


def at_most(work: str, cost: str, measure_: str, value: float, goal: float) -> Row:
    return [
        work,
        cost,
        measure_,
        number(value),
        f"≤ {goal:,}",
        "yes" if value <= goal else "**no**",
    ]


def at_least(work: str, cost: str, measure_: str, value: float, goal: float) -> Row:
    return [
        work,
        cost,
        measure_,
        number(value),
        f"≥ {goal:,}",
        "yes" if value >= goal else "**no**",
    ]


def compared(work: str, nanoseconds: float, measure_: str, value: float) -> Row:
    return [work, duration(nanoseconds), measure_, number(value), "", ""]


def query_goals(figures: Figures) -> Iterator[Row]:
    def of(name: str) -> float:
        return figures.nanoseconds[f"{name}/{NODES}"]

    def beats_walk(work: str, name: str) -> Row:
        cost = of(f"query/{name}")
        return compared(work, cost, "× faster than the walk", of(f"walk/{name}") / cost)

    notin, mixed = of("query/notin"), of("query/mixed")
    one, four = of("floor_bitmaps/one"), of("floor_bitmaps/four")
    yield at_most("`notin`", duration(notin), "× the floor, one bitmap", notin / one, 3)
    yield beats_walk("`notin`", "notin")
    yield beats_walk("`cardinality`", "cardinality")
    yield at_most("mixed", duration(mixed), "× the floor, four bitmaps", mixed / four, 15)
    yield beats_walk("mixed", "mixed")
    for name in ["self", "not_self", "app_tag", "zone"]:
        cost = of(f"query/{name}")
        yield at_most(
            f"mixed, `{name.replace('_', '-')}`", duration(cost), "× mixed", cost / mixed, 2
        )
    piped = figures.nanoseconds["apply"]
    yield at_most(
        "mixed, `berth apply`", duration(piped), "× the floor, four bitmaps", piped / four, 40
    )
    few, many = (figures.nanoseconds[f"query_stored/{NODES}/{count}"] for count in (4, 35_000))
    yield at_most(
        "35,000 stored constraints", duration(many), "× the 4 that apply", many / few, 1.2
    )
    for work, name, goal in [
        ("1,024 queries, two threads", f"query_batch/{NODES}", 1.7),
        ("mixed, 1,000,000 nodes, two threads", "query_threads/1000000", 1.5),
    ]:
        alone, together = (figures.nanoseconds[f"{name}/{threads}"] for threads in (1, 2))
        yield at_least(work, duration(together), "× faster than one", alone / together, goal)


def selector_goals(figures: Figures) -> Iterator[Row]:
    def ratio(work: str, name: str, measure_: str, other: str, goal: float) -> Row:
        cost = figures.nanoseconds[name]
        return at_most(work, duration(cost), measure_, cost / figures.nanoseconds[other], goal)

    notin, timed = f"query/notin/{NODES}", f"{NODES}/manual_time"
    for work, name, goal in [
        ("two labels, 200 containers", f"query_narrow/node/{NODES}", 3),
        ("the same at rack scope", f"query_narrow/rack/{NODES}", 3),
        ("100,000 containers, between writes", f"query_broad/{timed}", 5),
    ]:
        yield ratio(work, name, "× `notin`", notin, goal)
    tagged, mixed = (f"query_between_writes/{name}/{timed}" for name in ("app_tag", "mixed"))
    yield ratio("`app-tag`, between writes", tagged, "× mixed, likewise", mixed, 2)


def score_goals(figures: Figures) -> Iterator[Row]:
    for work, name, measure_, floor, goal in [
        ("the best node by a score", "score_best", "× the floor, in floats", "floor_score", 3),
        (
            "two resources, half fit",
            "query_resources",
            "× the floor, two arrays",
            "floor_resources",
            2,
        ),
    ]:
        cost, least = (figures.nanoseconds[f"{each}/{NODES}"] for each in (name, floor))
        yield at_most(work, duration(cost), measure_, cost / least, goal)


def gang_goals(figures: Figures) -> Iterator[Row]:
    for work, name, size, goal in [
        ("64 `within` a rack", "gang_in_rack/identical", 64, 3),
        ("the same, refused", "gang_in_rack/identical_refused", 64, 3),
        ("the same by `bootstrap`, placed", "gang_in_rack/tied", 64, 3),
        ("a leader and 64 `within` a rack", "gang_in_rack/led", 64, 5),
        ("the same, refused", "gang_in_rack/led_refused", 64, 5),
        ("1,024 `compact`, in the fewest racks", "gang_compact", 1024, 3),
    ]:
        cost = figures.nanoseconds[f"{name}/{NODES}"]
        singles = figures.nanoseconds[f"gang_singles/{NODES}/{size}"]
        yield at_most(work, duration(cost), f"× {size:,} singles", cost / singles, goal)
    seen = figures.counters["gang_outcomes"]
    solvable = f"% `gave_up`, of {seen['solvable']:.0f} solvable"
    share = 100 * seen["gave_up"] / seen["solvable"]
    yield at_most("a leader and 64, of random sizes", "", solvable, share, 1)


def full_cluster_goals(figures: Figures) -> Iterator[Row]:
    def of(name: str) -> float:
        return figures.nanoseconds[f"{name}/manual_time"]

    usual, larger = of("preempt/usual/5000"), of("preempt/usual/50000")
    balance = of("crowd_balance/5000")
    yield at_most("preempt, 5,000 nodes", duration(usual), "× a `balance`", usual / balance, 20)
    yield at_most("the same at 50,000", duration(larger), "× at 5,000", larger / usual, 15)
    seen = figures.counters["violations_found"]
    ratio = seen["seconds"] / seen["allocating_seconds"]
    yield at_most("`violating`", duration(seen["seconds"] * 1e9), "× allocating them", ratio, 2)
    work, cost = f"mending {seen['violators']:.0f} of them", duration(seen["mending_seconds"] * 1e9)
    yield at_most(work, cost, "moves each", seen["moves"] / seen["violators"], 1)
    yield at_most(work, "", "left", seen["left"], 0)
    seen = figures.counters["packing_outcome"]
    work, excess = f"`pack`, {seen['moves']:,.0f} moves", 100 * (seen["used"] / seen["needed"] - 1)
    yield at_most(work, duration(seen["seconds"] * 1e9), "% more nodes than needed", excess, 5)
    seen = figures.counters["packing_under_caps"]
    work, cost = f"`pack` under caps, {seen['moves']:,.0f} moves", duration(seen["seconds"] * 1e9)
    excess = 100 * (seen["used"] / seen["needed"] - 1)
    yield at_most(work, cost, "% more nodes than needed", excess, 15)
    yield at_most(work, cost, "× placing them all", seen["seconds"] / seen["placing_seconds"], 10)
    gang = figures.nanoseconds["preempt/gang_with_devices"]
    ratio = gang / figures.nanoseconds["preempt/gang_without_devices"]
    yield at_most("a gang of 256 that preempts", duration(gang), "× without devices", ratio, 3)


def long_work_rows(figures: Figures) -> Iterator[Row]:
    for work, name in [
        ("that gang, while its victims change", "preempting_beside_a_writer"),
        ("removing an application of 100,000", "long_work_app"),
        ("declaring a level", "long_work_level"),
        ("releasing 100,000 ended leases", "long_work_leases"),
        ("a quota over 50,000 applications", "long_work_quota"),
    ]:
        seen = figures.counters[name]
        yield [work, duration(seen["seconds"] * 1e9), duration(seen["longest_wait"] * 1e9)]


def preemption_rows(figures: Figures) -> Iterator[Row]:
    for work, name in [
        ("a scheduler's first", "preempt/first"),
        ("for 40 to 48 cpu, more than the lowest precedence holds", "preempt/large"),
    ]:
        yield [work, duration(figures.nanoseconds[f"{name}/5000/manual_time"])]


def write_goals(figures: Figures) -> Iterator[Row]:
    def ratio(work: str, name: str, measure_: str, other: str, goal: float) -> Row:
        cost = figures.nanoseconds[f"{name}/{NODES}"]
        return at_most(work, duration(cost), measure_, cost / figures.nanoseconds[other], goal)

    fit = "place_release/first_fit"
    walk, own = f"walk_allocate_release/{NODES}", f"allocate_release/{NODES}"
    cost = figures.nanoseconds[own]
    yield compared("allocate and release", cost, "× the walk's", cost / figures.nanoseconds[walk])
    yield ratio("first-fit and release", fit, "× allocate and release", own, 3)
    yield ratio("first-fit and release", fit, "× at 10,000 nodes", f"{fit}/10000", 1.5)
    yield ratio("the same, 95% full", "place_release/crowded", "× not full", f"{fit}/{NODES}", 3)
    floor = f"floor_resources/{NODES}"
    yield ratio("`pack` and release", "place_release/pack", "× the floor, two arrays", floor, 2)
    few, many = (figures.nanoseconds[f"place_wide/{nodes}"] for nodes in (1000, 10_000))
    yield at_most("200 resources, 10,000 nodes", duration(many), "× at 1,000", many / few, 2)


def process_goals(figures: Figures) -> Iterator[Row]:
    loads = figures.loads

    def rate(work: str, mix: str, kind: str, measure_: str, goal: float) -> Row:
        steps = loads[mix][kind]["rate"]
        return at_least(
            work, f"{number(steps)}/s", measure_, steps / loads[kind][kind]["rate"], goal
        )

    busy = "mixed, beside a busy writer"
    yield rate(busy, "pq", "q", "× the idle rate", 0.5)
    tail = loads["pq"]["q"]["p99"]
    yield at_most(
        busy, f"p99 {duration(tail)}", "× the idle median", tail / loads["q"]["q"]["p50"], 5
    )
    idle, beside = (figures.views[mix]["v"]["p50"] for mix in ("v", "sv"))
    yield at_most(
        "a listing, beside a scheduler", duration(beside), "× its idle time", beside / idle, 3
    )


def memory_goals(figures: Figures) -> Iterator[Row]:
    standard, labelled = figures.counters["memory"], figures.counters["memory_with_labels"]
    yield at_most("memory", "", "bytes an allocation", standard["per_allocation"], 256)
    yield at_most("memory, ten labels", "", "bytes an allocation", labelled["per_allocation"], 128)
    yield at_most("memory", "", "bytes a node, empty table included", standard["per_node"], 1024)
    yield at_most("memory", "", "MB for an empty table", standard["empty"] / 1e6, 64)


def load_rows(figures: Figures) -> Iterator[Row]:
    for mix, kinds in figures.loads.items():
        for kind, seen in kinds.items():
            tails = [duration(seen[name]) for name in ("p50", "p99", "p999")]
            yield [f"`{mix}`", KINDS[kind], number(seen["rate"]), *tails]


def gang_rows(figures: Figures) -> Iterator[Row]:
    for work, name in [
        ("1,000 single placements", "place_thousand/10000/1"),
        ("one gang of 1,000", "place_thousand/10000/1000"),
        ("251 members for 250 racks, proved impossible", "prove_impossible/10000"),
    ]:
        yield [work, duration(figures.nanoseconds[name])]


def request_rows(figures: Figures) -> Iterator[Row]:
    for nodes in (10_000, NODES):
        names = (f"grant/{nodes}/{blocked}/iterations:2000" for blocked in (0, 10_000))
        costs = (figures.nanoseconds[name] for name in names)
        yield [f"{nodes:,}", *map(duration, costs)]


def job_goals(figures: Figures) -> Iterator[Row]:
    def ratio(work: str, name: str, measure_: str, other: str, goal: float) -> Row:
        cost = figures.nanoseconds[name]
        return at_most(work, duration(cost), measure_, cost / figures.nanoseconds[other], goal)

    small, after = "reserve_job/5000", "schedule_after_release/5000"
    yield ratio("a reservation, 5,000 nodes", small, "× placing the gang", "place_job/5000", 20)
    yield ratio("the same, 50,000 nodes", "reserve_job/50000", "× 5,000 nodes", small, 15)
    yield ratio("a release, 10,000 waiting", f"{after}/10000", "× 100 waiting", f"{after}/100", 5)


def sections(figures: Figures, with_goals: bool) -> dict[str, str]:
    """By their names in the manual."""

    def ratios(*groups: Iterator[Row]) -> str:
        width = len(GOAL_COLUMNS) - (0 if with_goals else 2)
        return table(GOAL_COLUMNS[:width], (row[:width] for rows in groups for row in rows))

    processor = re.findall(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[0]
    context = figures.context
    allocators = [
        [name, *(duration(costs[benchmark]) for benchmark in ALLOCATING)]
        for name, costs in figures.allocators.items()
    ]
    return {
        "machine": f"{context['num_cpus']} cores of an {processor}, {context['instruction_set']}.",
        "queries": ratios(query_goals(figures), selector_goals(figures), score_goals(figures)),
        "writes": ratios(write_goals(figures), memory_goals(figures)),
        "gangs": ratios(gang_goals(figures)),
        "large-gangs": table(["at 10,000 nodes", "cost"], gang_rows(figures)),
        "full-cluster": ratios(full_cluster_goals(figures)),
        "preemptions": table(["a dearer preemption", "cost"], preemption_rows(figures)),
        "long-work": table(["work", "cost", "another's longest wait"], long_work_rows(figures)),
        "requests": table(
            ["nodes", "nothing else asked", "10,000 requests blocked"], request_rows(figures)
        ),
        "jobs": ratios(job_goals(figures)),
        "processes": ratios(process_goals(figures)),
        "mixes": table(["mix", "step", "steps/s", "p50", "p99", "p99.9"], load_rows(figures)),
        "allocators": table(
            ["allocator", "prepare and query", "first-fit and release", "gang of 1,000"], allocators
        ),
    }


def draw(figures: Figures, path: Path) -> None:
    charts = [("notin,node,all/t1", "notin", "one"), ("mixed", "mixed", "four")]
    script = [
        "set multiplot layout 1,2; set logscale xy; set grid; set key top left reverse Left",
        'set xlabel "nodes"; set ylabel "microseconds a query"; set yrange [0.001:1e6]',
        'set xrange [700:1400000]; set xtics ("1,000" 1e3, "10,000" 1e4, "100,000" 1e5, "1M" 1e6)',
    ]
    for title, name, floor in charts:
        lines = {
            'lc "#c0392b" title "walk"': f"walk/{name}",
            'lc "#1f6fb2" title "Berth"': f"query/{name}",
            'lc "#808080" title "floor"': f"floor_bitmaps/{floor}",
        }
        script.append(f'set title "{title}"')
        script.append("plot " + ",".join(f'"-" with linespoints lw 2 pt 7 {key}' for key in lines))
        for benchmark in lines.values():
            script += [
                f"{size} {figures.nanoseconds[f'{benchmark}/{size}'] / 1e3}" for size in SIZES
            ]
            script.append("e")
    plot(script, path)


def publish_all(figures: Figures) -> None:
    draw(figures, DOCS / "performance.svg")
    for name, text in sections(figures, with_goals=False).items():
        publish(name, text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--docs", action="store_true", help="rewrite the figures in docs/")
    arguments = parser.parse_args()
    figures = measure(arguments.build)
    text = "\n\n".join(sections(figures, with_goals=True).values())
    print(text)
    (arguments.build / "perf/results.md").write_text(text + "\n")
    draw(figures, arguments.build / "perf/performance.svg")
    if arguments.docs:
        publish_all(figures)


if __name__ == "__main__":
    main()
