"""Every table and dump that a release has stored must open, whole, for ever.

A new format version adds files to tests/fixtures, and a class here. No file is ever changed or
removed.
"""

import json
import re

from fixtures import ANOTHER_BOOT, FixtureTest, parsed, read, without
from harness import lines

# Berth's wording may change from one release to the next.
WORDING = {"error", "hints", "reason", "reasons", "warnings"}


def comparable(reply):
    """Without what tells a table's own history or the time, and with lists of names in order."""
    reply = json.loads(re.sub(r'"c\d+-\d+"', '"generated"', json.dumps(reply)))
    for field in ("nodes", "released"):
        if all(isinstance(each, str) for each in reply.get(field, [None])):
            reply[field].sort()
    return without({"version", "blockers", "detail"}, reply)


def cut_to(recorded, reply):
    """The reply with only the recorded one's fields, since a later release may add others."""
    if isinstance(recorded, dict) and isinstance(reply, dict):
        return {name: cut_to(recorded[name], reply[name]) for name in recorded if name in reply}
    if isinstance(recorded, list) and isinstance(reply, list) and len(recorded) == len(reply):
        return [cut_to(*pair) for pair in zip(recorded, reply)]
    return reply


class AnyFormat:
    """A subclass names its fixture, and gives later operations with that release's replies."""

    def later_replies(self, table):
        operations = lines(operation for operation, _ in self.exchanges())
        replies = parsed(self.start("apply", table).communicate(operations)[0])
        self.berth("check", table)
        return [*map(comparable, replies)]

    def assert_whole(self):
        self.berth("check", self.table)
        self.assert_dump_is(parsed(read(f"{self.name}.jsonl")))
        replies = self.later_replies(self.table)
        for (operation, recorded), reply in zip(self.exchanges(), replies, strict=True):
            recorded = without(WORDING, comparable(recorded))
            self.assertEqual(cut_to(recorded, reply), recorded, operation)

    def test_the_table_opens_as_it_is(self):
        self.restore_table(self.name)
        self.assert_whole()

    def test_the_table_is_adopted_from_another_boot(self):
        self.restore_table(self.name, ANOTHER_BOOT)
        self.berth("check", self.table, "--repair")
        self.assert_whole()

    def test_the_dump_applies(self):
        self.berth("apply", self.table, stdin=read(f"{self.name}.jsonl"))
        self.assert_whole()

    def test_the_table_and_its_restored_dump_give_the_same_later_replies(self):
        self.restore_table(self.name)
        restored = self.scratch / "restored"
        self.berth("create", restored)
        self.berth("apply", restored, stdin=read(f"{self.name}.jsonl"))
        self.assertEqual(self.later_replies(self.table), self.later_replies(restored))


class FormatOne(AnyFormat, FixtureTest):
    format, name = 1, "format-1"

    def exchanges(self):
        queries = [
            ({"expression": "cardinality,node,all/small,260,260"}, ["n007"]),
            ({"expression": "in,node,app-tag/prod/db"}, ["n005"]),
            ({"selector": "java>10"}, ["n000"]),
            ({"partition": "gpu"}, ["n001"]),
            ({"tags": ["batch"], "expression": "host=n000,n004"}, ["n004"]),
            ({"expression": "AND(notin,zone,all/db:host=n003,n004,n006)"}, ["n006"]),
            ({"resources": {"cpu": 7}, "expression": "host=n002,n005,n008,n009"}, ["n009"]),
        ]
        return [
            *(({"op": "query", **request}, {"nodes": nodes}) for request, nodes in queries),
            ({"op": "remove_app", "id": "shop"}, {"released": ["c490-1", "db", "leased"]}),
        ]


class FormatTwo(AnyFormat, FixtureTest):
    format, name = 2, "format-2"

    def exchanges(self):
        return parsed(read("format-2.later.jsonl"))

    def test_the_table_keeps_its_history(self):
        self.restore_table(self.name)
        self.assert_history(self.name)
