"""Formats figures, and writes them into the manual."""

import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

Row = list[str]
ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def duration(nanoseconds: float) -> str:
    scale, unit = (1e6, "ms") if nanoseconds >= 1e6 else (1e3, "µs")
    return f"{number(nanoseconds / scale)} {unit}"


def table(heading: Row, rows: Iterable[Row]) -> str:
    body = [heading, *rows]
    widths = [max(len(row[column]) for row in body) for column in range(len(heading))]
    body.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in body)


def plot(script: list[str], path: Path) -> None:
    """The script starts a multiplot."""
    opening = f'set terminal svg size 900,380 font "sans,13" background "white"; set out "{path}"'
    lines = [opening, *script, "unset multiplot"]
    subprocess.run(["gnuplot"], input="\n".join(lines), text=True, check=True)


def replace(page: Path, name: str, text: str) -> None:
    before, _, after = re.split(f"<!-- /?{name} -->", page.read_text())
    page.write_text(f"{before}<!-- {name} -->{text}<!-- /{name} -->{after}")


def publish(name: str, text: str) -> None:
    replace(DOCS / "performance.md", name, f"\n{text}\n")


def publish_headline(name: str, text: str) -> None:
    replace(ROOT / "README.md", name, text)
