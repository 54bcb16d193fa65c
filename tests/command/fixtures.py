"""Reads tests/fixtures, and holds a table to what an earlier release recorded there."""

import json
import lzma
from pathlib import Path

from harness import ROOT, TableTest

BOOT_ID = slice(12, 48)  # of the header
THIS_BOOT = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
ANOTHER_BOOT = b"0" * 36


def read(name):
    path = ROOT / "tests/fixtures" / name
    if path.exists():
        return path.read_bytes()
    return lzma.decompress(Path(f"{path}.xz").read_bytes())


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def without(fields, value):
    """The value with none of those fields, at any depth."""
    if isinstance(value, dict):
        return {name: without(fields, each) for name, each in value.items() if name not in fields}
    return [without(fields, each) for each in value] if isinstance(value, list) else value


class FixtureTest(TableTest):
    def restore_table(self, name, boot_id=THIS_BOOT):
        """Makes that fixture the test's table, and returns its bytes."""
        stored = bytearray(read(f"{name}.table"))
        stored[BOOT_ID] = boot_id
        self.table.unlink()
        self.table.write_bytes(stored)
        return bytes(stored)

    def dump(self):
        return parsed(self.berth("dump", self.table).stdout)

    def assert_dump_is(self, recorded):
        """Leaves out what the dumps of the subclass's `format` did not keep."""
        dumped = without({"asked_ms"}, self.dump())
        if self.format == 2:  # assert_history checks these
            dumped = [without({"replaced_itself"}, op) for op in dumped if op["op"] != "served"]
        self.assertEqual(dumped, recorded)

    def assert_history(self, name):
        """The table still has what only the table, and not its dump, could tell."""
        history = json.loads(read(f"{name}.history.json"))
        self.assert_versions(history["versions"])
        turns = self.op("schedule", node="n1", limit=len(history["turns"]), dry_run=True)
        self.assertEqual([each["app"] for each in turns["allocations"]], history["turns"])
        self.assertEqual(self.json("stat", self.table)["placements"], history["placements"])

        dump = self.dump()
        replaced = [each["id"] for each in dump if each.get("replaced_itself")]
        self.assertEqual(replaced, history["replaced_itself"])
        [waiting] = [each for each in dump if each["op"] == "ask" and each["app"] == "waiting"]
        earliest, latest = history["asked_between"]
        for entry in waiting["requests"]:
            self.assertTrue(earliest <= entry["asked_ms"] <= latest, entry)

    def assert_versions(self, versions):
        # An application's own allocations are found in another way than the whole table's.
        app_of = {each["id"]: each["app"] for each in self.op("list")["allocations"]}
        self.assertEqual(app_of.keys(), versions.keys())
        questions = [{"since": version - back, **scope}
                     for name, version in versions.items() if app_of[name] != "bulk"
                     for back in (0, 1) for scope in ({}, {"app": app_of[name]})]
        replies = self.apply(*({"op": "list", **fields} for fields in questions))
        for fields, reply in zip(questions, replies):
            expected = {name for name, version in versions.items()
                        if version > fields["since"] and fields.get("app") in (None, app_of[name])}
            self.assertEqual({each["id"] for each in reply["allocations"]}, expected, fields)
