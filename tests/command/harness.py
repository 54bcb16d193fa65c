"""Runs the berth command, named by $BERTH, as a user would."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BERTH = str(Path(os.environ.get("BERTH", ROOT / "build/tools/berth")).resolve())
BUILD = Path(BERTH).parents[1]
TIMEOUT_S = 60


def lines(operations):
    return "".join(json.dumps(operation) + "\n" for operation in operations)


class CommandTest(unittest.TestCase):
    """Each test has a scratch folder."""

    maxDiff = None

    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def berth(self, *words, status=0, stdin="", **options):
        """Runs the command and checks its exit status. Bytes in give bytes out."""
        done = subprocess.run(
            [BERTH, *map(str, words)],
            input=stdin,
            capture_output=True,
            encoding="utf-8" if isinstance(stdin, str) else None,
            timeout=TIMEOUT_S,
            **options,
        )
        self.assertEqual(done.returncode, status, (words, done.stdout[-2000:], done.stderr))
        return done

    def json(self, *words, **options):
        return json.loads(self.berth(*words, "--json", **options).stdout)

    def error(self, *words, **options):
        """The message of a run that must fail."""
        return self.berth(*words, status=2, **options).stderr

    def start(self, *words, **options):
        """A process with pipes, killed when the test ends."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen([BERTH, *map(str, words)], text=True, **pipes | options)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def file(self, name, content):
        path = self.scratch / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path


class TableTest(CommandTest):
    """Each test also has an empty table."""

    def setUp(self):
        super().setUp()
        self.table = self.scratch / "table"
        self.berth("create", self.table)

    def apply(self, *operations, status=0):
        """The replies, one for each operation."""
        done = self.berth("apply", self.table, stdin=lines(operations), status=status)
        replies = [json.loads(line) for line in done.stdout.split("\n")[:-1]]
        self.assertEqual(len(replies), len(operations))
        return replies

    def op(self, op, /, **fields):
        """The reply to one operation that must succeed."""
        return self.apply({"op": op, **fields})[0]

    def assert_dump_and_feed_rebuild_it(self):
        version, dump = self.json("stat", self.table)["version"], self.berth("dump", self.table)
        watcher = self.start("watch", self.table, "--from", 0)
        changes = "".join(watcher.stdout.readline() for _ in range(version))
        for name, operations in (("restored", dump.stdout), ("standby", changes)):
            self.berth("create", self.scratch / name)
            self.berth("apply", self.scratch / name, stdin=operations)
            self.assertEqual(self.berth("dump", self.scratch / name).stdout, dump.stdout)
            self.berth("check", self.scratch / name)

    def refused(self, op, /, **fields):
        """The reply to one operation that must fail and change nothing."""
        look = {"op": "query", "count_only": True}
        before, reply, after = self.apply(look, {"op": op, **fields}, look, status=2)
        self.assertFalse(reply["ok"])
        self.assertEqual(before, after)
        return reply
