"""Tables that cannot be used as they are, permissions, limits, and awkward names."""

import json
import os
import resource
import stat
import struct
import unittest
from pathlib import Path

from harness import BERTH, TableTest, lines

FORMAT_OFFSET, BOOT_ID_OFFSET, LOCK_OFFSET = 8, 12, 128
NOBODY = 65534
# AddressSanitizer cannot start under a cap on memory.
SANITIZED = b"__asan_init" in Path(BERTH).read_bytes()


def limited(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


def cap():
    limited(resource.RLIMIT_CPU, 30)()
    if not SANITIZED:
        limited(resource.RLIMIT_DATA, 1 << 30)()


def names(count):
    return [f"x{i}" for i in range(count)]


class Files(TableTest):
    def setUp(self):
        super().setUp()
        self.apply({"op": "node", "name": "n1"},
                   {"op": "allocate", "id": "c", "app": "a", "node": "n1"})

    def overwrite(self, offset, content):
        with open(self.table, "r+b") as table:
            table.seek(offset)
            table.write(content)

    def test_unknown_format_says_what_to_do(self):
        self.overwrite(FORMAT_OFFSET, struct.pack("<I", 99))
        for words in (["stat"], ["check", "--repair"]):
            self.assertRegex(self.error(*words, self.table), "format version 99.*upgrade")

    def test_truncated_table_says_what_to_do(self):
        for size in (self.table.stat().st_size - 1, 5000, 20):
            os.truncate(self.table, size)
            for words in (["query"], ["check", "--repair"]):
                self.assertRegex(self.error(*words, self.table), "truncated.*dump")

    def test_table_of_another_boot_is_refused_until_it_is_adopted(self):
        before = self.berth("dump", self.table).stdout
        self.table.chmod(0o640)
        self.overwrite(BOOT_ID_OFFSET, b"x")
        self.overwrite(LOCK_OFFSET, struct.pack("<II", 2, os.getpid()))
        for subcommand in ("query", "apply", "check", "dump"):
            self.assertIn("check --repair", self.error(subcommand, self.table))
        link = self.scratch / "link"
        link.symlink_to(self.table)
        reply = self.json("check", link, "--repair")
        self.assertEqual((reply["ok"], reply["repaired"], reply["version"]), (True, True, 2))
        self.assertEqual(self.berth("dump", self.table).stdout, before)
        self.assertEqual(stat.S_IMODE(self.table.stat().st_mode), 0o640)
        self.assertEqual(sorted(os.listdir(self.scratch)), ["link", "table"])

    def test_repair_leaves_a_sound_table_as_it_is(self):
        before = self.table.read_bytes()
        self.assertFalse(self.json("check", self.table, "--repair")["repaired"])
        self.assertTrue(self.table.read_bytes() == before)

    def test_limit_on_file_size_is_an_error(self):
        cap = limited(resource.RLIMIT_FSIZE, self.table.stat().st_size)
        reply = self.json("create", self.scratch / "large", "--journal-size", "32Mi", status=2,
                          preexec_fn=cap)
        self.assertEqual(reply["code"], "no_space")
        large = {"op": "node", "name": "n2", "labels": dict.fromkeys(names(500), "v" * 1000)}
        done = self.berth("apply", self.table, stdin=lines([large]), status=2, preexec_fn=cap)
        self.assertEqual(json.loads(done.stdout)["code"], "no_space")
        self.assertEqual(self.json("check", self.table)["version"], 2)

    @unittest.skipUnless(os.geteuid() == 0, "needs the privilege to become another user")
    def test_user_who_may_only_read_can_query(self):
        # The build may be where that user cannot go, so the command and its library are copied.
        for built in (Path(BERTH), Path(BERTH).parents[1] / "ipc/libberth.so.0"):
            self.file(built.name, built.read_bytes()).chmod(0o755)
        self.scratch.chmod(0o755)
        other = {"user": NOBODY, "group": NOBODY, "extra_groups": [],
                 "executable": self.scratch / "berth", "env": {"LD_LIBRARY_PATH": self.scratch}}
        self.assertEqual(self.json("query", self.table, status=2, **other)["code"], "permission")
        self.table.chmod(0o644)
        self.assertEqual(self.json("query", self.table, **other)["nodes"], ["n1"])
        self.berth("dump", self.table, **other)
        reply = self.json("place", self.table, "x(1)", "--app", "a", status=2, **other)
        self.assertEqual(reply["code"], "permission")


class Limits(TableTest):
    def test_aliases_of_aliases_are_refused_within_a_cap_on_memory_and_time(self):
        rows = [f"l{i}: &l{i} [{', '.join([f'*l{i - 1}'] * 9)}]" for i in range(1, 30)]
        document = self.file("laughs.yaml", "\n".join(["l0: &l0 ha", *rows]))
        for words in (["load", self.table, document],
                      ["roles", "apply", self.table, document, "--app", "a"]):
            self.assertEqual(self.json(*words, status=2, preexec_fn=cap)["code"], "limit")
        self.assertEqual(self.json("check", self.table)["version"], 0)

    def test_each_limit_is_refused_within_a_cap_on_memory_and_time(self):
        node, query = {"op": "node", "name": "n"}, {"op": "query"}
        levels = [{"op": "level", "name": name, "label": "z"} for name in names(7)]
        self.apply(node, *levels[:6])
        rules = {"rules": [{"type": "user", "matches": "*", "policy": "reject"}] * 10_001}
        past = {
            "tag_bytes": query | {"tags": ["t" * 256]},
            "name_bytes": node | {"name": "n" * 1025},
            "expression_bytes": query | {"expression": "in,node,a" + " " * 2**20},
            "expression_depth": query | {"expression": "and(" * 9999 + "a=b" + ")" * 9999},
            "expression_terms": query | {"expression": ":".join(["a=b"] * 16_385)},
            "tags": query | {"tags": names(257)},
            "labels": node | {"labels": dict.fromkeys(names(4097), "v")},
            "resources": node | {"capacity": dict.fromkeys(names(257), 1)},
            "preferences": {"op": "place", "prefer": [{"expression": "a=b"}] * 65},
            "levels": levels[6],
            "gang_members": {"op": "place", "count": 20_001},
            "gang_members in a spec": {"op": "place", "app": "a", "spec": "x(2000000000)"},
            "batch_operations": {"op": "batch", "ops": [query] * 100_001},
            "line_bytes": node | {"rack": "r" * 2**26},
            "answer_bytes": {"op": "place", "count": 20_000,
                             "labels": dict.fromkeys(names(256), "v" * 1000)},
            "queue_file_bytes": {"op": "queues", "config": "<allocations/>" + " " * 2**23},
            "queue_rules": {"op": "queues", "config": "<configuration/>",
                            "rules": json.dumps(rules)},
            "queue_depth": {"op": "queues", "config": "<allocations>" + '<queue name="q">' * 65
                            + "</queue>" * 65 + "</allocations>"},
            "queues": {"op": "queues", "config": "<allocations/>", "created": names(100_001)},
        }
        done = self.berth("apply", self.table, stdin=lines(past.values()), status=2, preexec_fn=cap)
        codes = [json.loads(line).get("code") for line in done.stdout.splitlines()]
        self.assertEqual(dict(zip(past, codes)), dict.fromkeys(past, "limit"), done.stdout)
        self.assertEqual(self.json("check", self.table)["version"], 7)


class Names(TableTest):
    def test_control_characters_stay_text(self):
        name = 'a\x1b[2J\x07\r\n\x9b"\\'
        self.apply({"op": "node", "name": name, "rack": name, "labels": {name: name}},
                   {"op": "app", "id": name, "user": name},
                   {"op": "allocate", "id": name, "app": name, "node": name},
                   {"op": "constraint", "app": name, "name": name, "expression": "in,rack,all/*"})
        self.assertEqual(self.json("query", self.table)["nodes"], [name])
        for words in (["ls"], ["ls", "--apps"], ["ls", "--allocations"], ["ls", "--constraints"],
                      ["query"], ["query", "--all"], ["explain", "--app", name, "--node", name],
                      ["place", "x(1)", "--app", name]):
            text = self.berth(words[0], self.table, *words[1:], stdin=b"").stdout.decode()
            self.assertIn(r"\x1b", text, words)
            self.assertNotRegex(text, "[\x1b\x07\r\x9b]", words)

    def test_an_unknown_name_cannot_forge_a_line(self):
        name = "a\nerror: forged\x1b[2J"
        self.op("node", name="n")
        for words in (["release", name], ["confirm", name], ["move", name], ["drain", name],
                      ["query", "--app", name], ["explain", "--node", name]):
            said = self.start(words[0], self.table, *words[1:]).communicate()
            self.assertNotRegex("".join(said), "\nerror: forged|\x1b", words)

    def test_json_has_no_raw_control_character(self):
        name = "a\x1b\x7f\x80\x9b\x9f\xa0"
        self.op("node", name=name)
        for words, stdin in [(["apply"], lines([{"op": "query"}])), (["query", "--json"], ""),
                             (["ls", "--json"], ""), (["dump"], "")]:
            text = self.berth(words[0], self.table, *words[1:], stdin=stdin).stdout
            self.assertIn("a\\u001b\\u007f\\u0080\\u009b\\u009f\xa0", text, words)
            self.assertNotRegex(text, "[\x1b\x7f-\x9f]", words)

    def test_names_that_print_alike_are_distinct_series(self):
        racks = ["/\x01", r"/\x01", r"/\x5cx01", "/\\\x01", r"/\\x01", "/\x9b", r"/\x9b"]
        self.apply(*({"op": "node", "name": f"n{i}", "rack": rack} for i, rack in enumerate(racks)))
        metrics = self.berth("stat", self.table, "--prometheus").stdout.splitlines()
        series = {line for line in metrics if line.startswith("berth_rack_containers{")}
        self.assertEqual(len(series), len(racks))

    def test_bytes_that_are_not_utf8_are_refused_in_utf8(self):
        self.op("node", name="n1")
        words = ("place", self.table, "x(1)", "--app", os.fsdecode(b"caf\xe9"))
        self.assertRegex(self.error(*words), r"caf\\xe9.*not UTF-8")
        self.assertIn("not UTF-8", self.json(*words, status=2)["error"])
