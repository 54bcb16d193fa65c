"""Tables that release 1 left in mid-write, and what becomes of its processes at an upgrade.

Each of tests/fixtures/format-1-interrupted was left by a writer of release 1 that was killed.
Beside it are that release's own dumps: as a reader saw it then, and after the next write.
"""

import fcntl
import json
import lzma
import struct
import time
from pathlib import Path

from harness import ROOT, TableTest, lines

FIXTURES = ROOT / "tests/fixtures/format-1-interrupted"
NAMES = ["killed-writer", "remove-app", "remove-node", "level", "app-tags"]
BOOT_ID = slice(12, 48)
HEAD_OFFSET, COMMITTED_OFFSET, RETIRED_OFFSET = 192, 256, 340
THIS_BOOT = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()


def recorded(name, state):
    """With the one thing that a migration adds."""
    text = (FIXTURES / f"{name}.{state}.jsonl").read_text()
    operations = [json.loads(line) for line in text.splitlines()]
    for each in operations:
        if each["op"] == "allocate" and each["node"] == "n4":
            each["partition"] = "gpu"
    return operations


class Upgrade(TableTest):
    def restore(self, name="killed-writer", boot_id=THIS_BOOT):
        stored = bytearray(lzma.decompress((FIXTURES / f"{name}.table.xz").read_bytes()))
        stored[BOOT_ID] = boot_id
        self.table.unlink()
        self.table.write_bytes(stored)
        return bytes(stored)

    def dump(self):
        return [json.loads(line) for line in self.berth("dump", self.table).stdout.splitlines()]

    def assert_settles(self, name):
        self.op("release", id="nothing")
        self.assertEqual(self.json("stat", self.table)["format"], 3)
        self.assertEqual(self.dump(), recorded(name, "settled"))
        self.berth("check", self.table)
        self.assertNotIn("n4", self.op("query", tags=["batch"], partition="gpu")["nodes"])

    def test_the_killed_writer_left_half_a_transaction(self):
        stored = self.restore()
        head, committed = (stored[at : at + 8] for at in (HEAD_OFFSET, COMMITTED_OFFSET))
        self.assertNotEqual(head, committed)

    def test_a_reader_sees_what_it_saw_and_changes_nothing(self):
        for name in NAMES:
            with self.subTest(name):
                stored = self.restore(name)
                self.assertEqual(self.dump(), recorded(name, "seen"))
                self.assertIn("berth upgrade", self.berth("query", self.table).stderr)
                self.assertEqual(self.json("stat", self.table)["format"], 1)
                self.assertFalse(self.json("check", self.table, "--repair")["repaired"])
                self.assertTrue(self.table.read_bytes() == stored)

    def test_a_writer_migrates_it_and_finishes_its_work(self):
        for name in NAMES:
            with self.subTest(name):
                self.restore(name)
                self.assert_settles(name)

    def test_one_of_another_boot_is_migrated_by_repair_alone(self):
        for name in NAMES:
            with self.subTest(name):
                self.restore(name, boot_id=b"0" * 36)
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
        self.assertEqual((before["journal_bytes"], after["journal_bytes"]), (16 << 10, 64 << 10))
        self.assertEqual(after["max_bytes"], before["max_bytes"] + (48 << 10))
        self.assertEqual(self.table.stat().st_mode & 0o777, 0o640)
        newest = self.op("list", since=before["version"] - 2)["allocations"]
        self.assertEqual([each["id"] for each in newest], ["g1"])
        self.assertIn("format 3 already", self.berth("upgrade", self.table).stdout)

    def test_only_upgrade_cuts_off_a_writer_of_release_1(self):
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
