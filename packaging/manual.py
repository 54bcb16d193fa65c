"""Prints the manual page, made from the command's own --help: manual.py path/to/berth"""

import re
import subprocess
import sys
from collections.abc import Iterator

INTRODUCTION = r""".SH NAME
berth \- place containers on a cluster's nodes, from a table in shared memory
.SH SYNOPSIS
.B berth
.IR SUBCOMMAND " [" OPTIONS "] " ARGUMENTS
.SH DESCRIPTION
Berth keeps a cluster's nodes and containers in a table that producer processes update and
scheduler processes query.
.I TABLE
is the name of a POSIX shared-memory object or, if it has a slash, a file's path.
.SH SUBCOMMANDS"""

ENDING = r""".SH EXIT STATUS
0 when done; 1 for a clean no, such as nothing fitting or a table that fails its check; 2 for an
error.
.SH ENVIRONMENT
.TP
.B NO_COLOR
If set, there is no colour even on a terminal.
.SH SEE ALSO
The manual's other pages are installed in
.IR share/doc/berth ."""


def output(*command: str) -> str:
    return subprocess.check_output(command, encoding="utf-8")


def escaped(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")


def section(help_text: str, heading: str) -> list[str]:
    found = re.search(rf"^{heading}:\n((?:  .*\n)+)", help_text + "\n", re.MULTILINE)
    return re.split(r"\n  (?=\S)", found[1].strip()) if found else []


def describe(program: str, words: list[str]) -> Iterator[str]:
    help_text = output(program, *words, "--help")
    subcommands = [entry.split()[0] for entry in section(help_text, "Subcommands")]
    for name in subcommands:
        yield from describe(program, [*words, name])
    if subcommands:
        return
    summary, usage = help_text.splitlines()[:2]
    yield from [f".SS {escaped(usage.removeprefix('Usage: '))}", escaped(summary + ".")]
    for entry in section(help_text, "Positionals") + section(help_text, "Options")[1:]:
        name, *meaning = re.split(r"\s{2,}", entry)
        yield from [".TP", f".B {escaped(name)}", escaped(" ".join(meaning))]
    yield from [".PP", ".EX", *map(escaped, section(help_text, "Example")), ".EE"]


def main(program: str) -> None:
    print(f'.TH BERTH 1 "" "{output(program, "--version").strip()}"')
    print(INTRODUCTION, *describe(program, []), ENDING, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])
