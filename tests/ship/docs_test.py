"""Runs the examples in the README and the manual, and follows their links to the headings.

In a `console` block each command must print what follows it, where `...` stands for any text. Each
page starts afresh, and has an empty table `prod` unless it creates that itself. A block whose first
line is a comment such as `# nodes.csv` is that file.

An `sh` block needs root or a cluster, or never ends. Its subcommands and options must exist.
"""

import collections
import functools
import json
import os
import re
import signal
import subprocess
import time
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

# The files that the examples in --help name, beside those that the pages show.
HELP_FILES = {
    "nodes.json": '{"kind": "Node", "metadata": {"name": "n17"}}',
    "operations.jsonl": '{"op":"query"}',
    "new.json": (ROOT / "examples/queues/rules.json").read_text(),
    **{path.name: path.read_text() for path in ROOT.glob("examples/queues/*.xml")},
}


def blocks(page, language):
    """The page's code blocks whose language matches that pattern."""
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for name, text in found if re.fullmatch(language, name)]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """What GitHub names the page's headings. A name that is taken gets a number: `c`, `c-1`."""
    uses = collections.Counter()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        name = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{name}-{uses[name]}" if uses[name] else name
        uses[name] += 1


def field_tables():
    """Each table of fields.hpp by name, with the names that its fields have in JSON."""
    source = (ROOT / "shm/model/fields.hpp").read_text()
    tables = re.findall(r"(?:BERTH_FIELDS\(|std::tuple )(\w+)(.*?);", source, re.DOTALL)
    assert sum(rows.count("BERTH_FIELD(") for _, rows in tables) == source.count("BERTH_FIELD(")
    for table, rows in tables:
        fields = set()
        for member, options in re.findall(r"BERTH_FIELD\((\w+)([^)]*)", rows):
            # A flattened field has no name in JSON, and its own fields have a table.
            if "flattened" not in options:
                renamed = re.search(r'\.name = "(\w+)"', options)
                fields.add(renamed[1] if renamed else member)
        yield table, fields


def names_in_code(text):
    """The names that stand alone in backticks, as `rack?` does, or in a list: `{scope, tag}`."""
    spans = [span for span in re.findall(r"`([^`]+)`", text) if re.fullmatch(r"\w+\??|{.*}", span)]
    return set(re.findall(r"\w+", " ".join(spans)))


@functools.cache
def help_text(program, *words):
    return subprocess.check_output([BUILD / "tools" / program, *words, "--help"], text=True)


def help_section(heading, *command):
    found = re.search(rf"^{heading}:\n((?:  .*\n?)+)", help_text(*command), re.MULTILINE)
    return [line.strip() for line in found[1].splitlines()] if found else []


def subcommands(*command):
    return [line.split()[0] for line in help_section("Subcommands", *command)]


def commands(*command):
    """The command and every one under it."""
    yield command
    for name in subcommands(*command):
        yield from commands(*command, name)


def exchanges(block):
    """Each command, with its here-document or continuation lines, and its output."""
    pattern = r"^\$ (.*<<'END'.*\n(?:.*\n)*?END\n|(?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)"
    return re.findall(pattern, block, re.MULTILINE)


class DocsTest(CommandTest):
    def setUp(self):
        super().setUp()
        (self.scratch / "examples").symlink_to(ROOT / "examples")
        self.suffix = "-" + uuid.uuid4().hex
        self.environment = os.environ | {"PATH": f"{BUILD}/tools:{os.environ['PATH']}"}
        self.addCleanup(self.destroy_tables)

    def destroy_tables(self):
        self.shell(f"rm -f /dev/shm/*{self.suffix}")

    def private(self, text):
        return re.sub(r"\b(prod2?|standby|restored|copy)(?![\w.-])", r"\1" + self.suffix, text)

    def shell(self, script):
        done = subprocess.run(
            ["bash", "-c", script],
            cwd=self.scratch,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=TIMEOUT_S,
        )
        return done.stdout.replace(self.suffix, "")

    def write_files(self, page):
        for block in blocks(page, "csv|yaml|"):
            if name := re.match(r"# (\w+\.\w+)\n", block):
                self.file(name[1], block)

    def check_words(self, text):
        """Each `berth` or `berth-kube` in the text has only subcommands and options that exist."""
        start = r"(?:^|[|&] |ssh \w+ )"
        for line in re.findall(start + r"(berth(?:-kube)? [^|&;#\n]*)", text, re.MULTILINE):
            words = line.split()
            command = [words.pop(0)]
            while words and words[0].isalpha() and words[0].islower() and subcommands(*command):
                self.assertIn(words[0], subcommands(*command), line)
                command.append(words.pop(0))
            for option in re.findall(r"(?<=[ \[])--?[a-z][a-z-]*", line):
                self.assertRegex(help_text(*command), rf"(?m)^  (-\w,)?{option}[ ,]", line)

    def run_session(self, page):
        self.destroy_tables()
        self.write_files(page)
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

    def test_each_command_that_is_not_run_names_real_subcommands_and_options(self):
        for page in PAGES:
            with self.subTest(page.name):
                for text in blocks(page, "sh") + re.findall(r"`([^`]+)`", prose(page)):
                    self.check_words(text)

    def test_each_standby_catches_up(self):
        scripts = [text for text in blocks(ROOT / "docs/running.md", "sh") if "watch" in text]
        self.assertTrue(scripts)
        self.shell(self.private("berth create prod && berth load prod examples/nodes.csv"))
        original = self.berth("dump", self.private("prod")).stdout
        for script in map(self.private, scripts):
            copy = re.search(r"berth apply (\S+)", script)[1]
            with subprocess.Popen(
                ["bash", "-ec", 'ssh() { "${@:2}"; }\n' + script],
                env=self.environment,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            ) as pipeline:
                try:
                    deadline = time.monotonic() + TIMEOUT_S
                    while self.shell(f"berth dump {copy}") != original:
                        self.assertIsNone(pipeline.poll(), script)
                        self.assertLess(time.monotonic(), deadline, script)
                        time.sleep(0.02)
                finally:
                    if pipeline.poll() is None:
                        os.killpg(pipeline.pid, signal.SIGTERM)

    def test_each_help_has_an_example_that_works(self):
        for page in PAGES:
            self.write_files(page)
        for name, content in HELP_FILES.items():
            self.file(name, content)
        for command in [*commands("berth"), ("berth-kube",)]:
            examples = help_section("Example", *command)
            self.assertTrue(examples, command)
            self.destroy_tables()
            if not any("berth create prod" in example for example in examples):
                self.shell(self.private("berth create prod"))
                self.shell(self.private("berth load prod examples/nodes.csv nodes.json"))
                web = '{"op":"allocate","id":"web-3","app":"shop","node":"n1"}'
                self.berth("apply", self.private("prod"), stdin=web)
            for example in examples:
                self.check_words(example)
                # These take seconds, never end, or need a cluster or root.
                if not re.search(r"demo|--interval|--follow|watch|kube|/run/", example):
                    output = self.shell(self.private(example) + "; echo status $?")
                    self.assertRegex(output, r"status [01]\n$", example)

    def test_each_selector_compiles(self):
        for selector in blocks(ROOT / "docs/expressions.md", "json"):
            self.berth("compile", "--selector", selector)

    def test_each_format_of_queue_rules_gives_the_same_queue(self):
        resolve = ["queues", "resolve", ROOT / "examples/queues/capacity-scheduler.xml", "--strict"]
        for text in blocks(ROOT / "docs/queues.md", "json|"):
            rules = self.file("rules", text)
            answer = self.json(*resolve, "--rules", rules, "--user", "ann", "--groups", "devs")
            self.assertEqual(answer["queue"], "root.users.devs.ann", text)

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

    def test_each_link_leads_to_a_file_and_its_heading(self):
        for page in [*PAGES, ROOT / "CHANGELOG.md"]:
            for link in re.findall(r"\]\((?!http)([^)]+)", prose(page)):
                with self.subTest(page.name, link=link):
                    path, _, anchor = link.partition("#")
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, list(anchors(target)))

    def test_the_operations_page_has_every_field(self):
        # Many records have a `name` or a `node`, so one paragraph or table must have all of a
        # record's fields.
        text = prose(ROOT / "docs/operations.md")
        passages = [names_in_code(passage) for passage in text.split("\n\n")]
        tables = dict(field_tables())
        # An allocation has every field of a container but this one, which only a request has.
        tables["container_fields"].remove("ignore_cordon")
        tables["Request"] = {"ignore_cordon"}
        for table, fields in tables.items():
            with self.subTest(table):
                missing = min((fields - passage for passage in passages), key=len)
                self.assertEqual(missing, set())
