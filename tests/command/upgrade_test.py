"""Tables that a release left in mid-write, and what becomes of its processes at an upgrade.

Each table in tests/fixtures/format-N-interrupted was left by a writer that was killed. Beside it
are that release's own dumps: as a reader saw the table then, and after the next write.
"""

import fcntl
import json
import struct
import time

from fixtures import ANOTHER_BOOT, THIS_BOOT, FixtureTest, parsed, read
from harness import lines

HEAD_OFFSET, COMMITTED_OFFSET, RETIRED_OFFSET = 192, 256, 340
LEAST_JOURNAL_BYTES = 64 << 10  # of a migrated table


class AnyFormat:
    """A subclass gives the facts of its fixtures."""

    def fixture(self, name):
        return f"format-{self.format}-interrupted/{name}"

    def restore(self, name="killed-writer", boot_id=THIS_BOOT):
        return self.restore_table(self.fixture(name), boot_id)

    def recorded(self, name, state):
        return parsed(read(f"{self.fixture(name)}.{state}.jsonl"))

    def assert_settles(self, name):
        self.op("release", id="nothing")
        self.assertEqual(self.json("stat", self.table)["format"], 3)
        self.assert_dump_is(self.recorded(name, "settled"))
        self.berth("check", self.table)
        guarded_node, request = self.guard
        self.assertIn(guarded_node, self.op("query", **request)["nodes"])
        self.assertNotIn(guarded_node, self.op("query", **request, tags=["batch"])["nodes"])

    def test_the_killed_writer_left_half_a_transaction(self):
        stored = self.restore()
        head, committed = (stored[at : at + 8] for at in (HEAD_OFFSET, COMMITTED_OFFSET))
        self.assertNotEqual(head, committed)

    def test_a_reader_sees_what_it_saw_and_changes_nothing(self):
        for name in self.names:
            with self.subTest(name):
                stored = self.restore(name)
                self.assert_dump_is(self.recorded(name, "seen"))
                self.assertIn("berth upgrade", self.berth("query", self.table).stderr)
                self.assertEqual(self.json("stat", self.table)["format"], self.format)
                self.assertFalse(self.json("check", self.table, "--repair")["repaired"])
                self.assertTrue(self.table.read_bytes() == stored)

    def test_a_writer_migrates_it_and_finishes_its_work(self):
        for name in self.names:
            with self.subTest(name):
                self.restore(name)
                self.assert_settles(name)

    def test_one_of_another_boot_is_migrated_by_repair_alone(self):
        for name in self.names:
            with self.subTest(name):
                self.restore(name, boot_id=ANOTHER_BOOT)
                self.assertIn("check --repair", self.error("upgrade", self.table))
                self.assertTrue(self.json("check", self.table, "--repair")["repaired"])
                self.assert_settles(name)

    def test_versions_totals_and_mode_carry_over(self):
        self.restore()
        self.table.chmod(0o640)
        before = self.json("stat", self.table)
        reply = self.json("upgrade", self.table)
        self.assertEqual((reply["upgraded"], reply["format"]), (True, 3))
        after = self.json("stat", self.table)
        for figure in ("version", "placements", "leases", "pending"):
            self.assertEqual(after[figure], before[figure], figure)
        self.assertEqual(before["journal_bytes"], self.journal_bytes)
        self.assertEqual(after["journal_bytes"], LEAST_JOURNAL_BYTES)
        self.assertEqual(after["max_bytes"],
                         before["max_bytes"] + LEAST_JOURNAL_BYTES - self.journal_bytes)
        self.assertEqual(self.table.stat().st_mode & 0o777, 0o640)
        newest_id, versions_ago = self.newest
        newest = self.op("list", since=before["version"] - versions_ago)["allocations"]
        self.assertEqual([each["id"] for each in newest], [newest_id])
        self.assertIn("format 3 already", self.berth("upgrade", self.table).stdout)

    def test_only_upgrade_cuts_off_a_writer_of_the_earlier_release(self):
        stored = self.restore()
        with open(self.table, "r+b") as old:
            fcntl.lockf(old, fcntl.LOCK_EX, 1, 77)  # its token
            self.assertIn("berth upgrade", self.error("apply", self.table))
            self.assertTrue(old.read() == stored)
            self.berth("upgrade", self.table)
            old.seek(RETIRED_OFFSET)
            self.assertEqual(old.read(4), struct.pack("<I", 1))
        self.assert_settles("killed-writer")

    def test_a_copy_stops_answering_once_the_table_has_changed(self):
        self.restore()
        reader = self.start("apply", self.table, "--read-only")
        watcher = self.start("watch", self.table)
        self.assertIn("copy", watcher.stderr.readline())

        def ask():
            print(lines([{"op": "query"}]), end="", file=reader.stdin, flush=True)
            return json.loads(reader.stdout.readline())

        self.assertTrue(ask()["ok"])
        time.sleep(1.1)
        self.assertTrue(ask()["ok"])
        with open(self.table, "r+b") as table:  # the dead writer's transaction commits after all
            table.seek(HEAD_OFFSET)
            head = table.read(8)
            table.seek(COMMITTED_OFFSET)
            table.write(head)
        self.assertEqual(ask()["code"], "bad_table")
        self.assertEqual(watcher.wait(timeout=30), 2)
        self.assertIn("berth upgrade", watcher.stderr.read())


class FormatOne(AnyFormat, FixtureTest):
    format = 1
    names = ["killed-writer", "remove-app", "remove-node", "level", "app-tags"]
    journal_bytes = 16 << 10
    guard = "n4", {"partition": "gpu"}
    newest = "g1", 2

    def recorded(self, name, state):
        """With the one thing that a migration adds."""
        operations = super().recorded(name, state)
        for each in operations:
            if each["op"] == "allocate" and each["node"] == "n4":
                each["partition"] = "gpu"
        return operations


class FormatTwo(AnyFormat, FixtureTest):
    format = 2
    names = ["killed-writer", "remove-app", "remove-node", "level", "column"]
    journal_bytes = 64 << 10
    guard = "gpu2", {"tolerations": [{"operator": "Exists"}]}
    newest = "in-queue", 10

    def assert_settles(self, name):
        super().assert_settles(name)
        self.assert_history(self.fixture(name))
