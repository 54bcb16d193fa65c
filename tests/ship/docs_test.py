"""Runs the examples in the README and the manual, and follows their links.

In a `console` block each command must print what follows it, where `...` stands for any text. Each
page starts afresh, and has an empty table `prod` unless it creates that itself.
"""

import json
import os
import re
import subprocess
import uuid

from harness import BUILD, ROOT, TIMEOUT_S, CommandTest

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
INCLUDES = [f"-I{ROOT}/{folder}/include" for folder in ("shm/model", "compiler", "ipc")]

# What a fragment of C++ may take for granted.
SURROUNDINGS = """#include <berth/berth.hpp>
#include <algorithm>
#include <iostream>
using namespace std::chrono_literals;
extern berth::Table table;
extern berth::Producer producer;
extern berth::Scheduler scheduler;
extern berth::PreparedRequest request;
extern std::string text;
void start(auto...) {}
void restart(auto...) {}
double score(const berth::NodeState&);
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def exchanges(block):
    """Each command, with its here-document or continuation lines, and its output."""
    pattern = r"^\$ (.*<<'END'.*\n(?:.*\n)*?END\n|(?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)"
    return re.findall(pattern, block, re.MULTILINE)


class DocsTest(CommandTest):
    def setUp(self):
        super().setUp()
        (self.scratch / "examples").symlink_to(ROOT / "examples")
        self.suffix = "-" + uuid.uuid4().hex
        self.addCleanup(self.destroy_tables)

    def destroy_tables(self):
        self.shell(f"rm -f /dev/shm/*{self.suffix}")

    def private(self, text):
        return re.sub(r"\b(prod|standby)(?![\w.-])", r"\1" + self.suffix, text)

    def shell(self, script):
        done = subprocess.run(
            ["bash", "-c", script],
            cwd=self.scratch,
            env=os.environ | {"PATH": f"{BUILD}/tools:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=TIMEOUT_S,
        )
        return done.stdout.replace(self.suffix, "")

    def run_session(self, page):
        self.destroy_tables()
        session = [each for block in blocks(page, "console") for each in exchanges(block)]
        if not any("berth create prod" in command for command, _ in session):
            self.berth("create", self.private("prod"))
        for command, expected in session:
            pattern = ".*".join(map(re.escape, expected.split("...")))
            output = self.shell(self.private(command))
            self.assertTrue(re.fullmatch(pattern, output, re.DOTALL), f"$ {command}{output}")

    def test_each_command_prints_what_its_page_shows(self):
        for page in PAGES:
            with self.subTest(page.name):
                self.run_session(page)

    def test_the_readmes_program_places_three_containers(self):
        self.run_session(PAGES[0])
        source = self.file("first.cpp", self.private(blocks(PAGES[0], "cpp")[0]))
        library = [f"-L{BUILD}/ipc", f"-Wl,-rpath,{BUILD}/ipc", "-lberth"]
        command = ["c++", "-std=c++20", *INCLUDES, source, *library]
        subprocess.run(command, cwd=self.scratch, check=True)
        self.assertRegex(self.shell("./a.out"), r"^7 nodes fit\n(n\d\n){3}$")

    def test_each_fragment_of_cpp_compiles(self):
        fragments = [block for page in PAGES[1:] for block in blocks(page, "cpp")]
        functions = [f"void fragment{i}() {{\n{code}}}\n" for i, code in enumerate(fragments)]
        source = self.file("fragments.cpp", SURROUNDINGS + "".join(functions))
        subprocess.run(["c++", "-std=c++20", "-fsyntax-only", *INCLUDES, source], check=True)

    def test_each_operation_is_accepted(self):
        for page in PAGES:
            lines = [line for block in blocks(page, "json") for line in block.splitlines()]
            table = self.scratch / page.name
            self.berth("create", table)
            self.berth("load", table, ROOT / "examples/nodes.csv")
            for line in filter(re.compile(r'\{"op":.*\}$').match, lines):
                self.assertTrue(json.loads(self.berth("apply", table, stdin=line).stdout)["ok"])

    def test_each_link_leads_somewhere(self):
        for page in PAGES:
            prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
            for target in re.findall(r"\]\((?!http)([^)#]+)", prose):
                self.assertTrue((page.parent / target).exists(), f"{page.name}: {target}")
