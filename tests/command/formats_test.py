"""Every table and dump that a release has stored must open, whole, for ever.

A new format version adds a pair of files to tests/fixtures. No pair is ever changed or removed.
"""

import json
import lzma
import re
from pathlib import Path

from harness import ROOT, TableTest

FIXTURES = ROOT / "tests/fixtures"
BOOT_ID = slice(12, 48)  # of the header


class FormatOne(TableTest):
    def setUp(self):
        super().setUp()
        self.stored = bytearray(lzma.decompress((FIXTURES / "format-1.table.xz").read_bytes()))
        self.dump = (FIXTURES / "format-1.jsonl").read_text(encoding="utf-8")

    def assert_whole(self):
        self.berth("check", self.table)
        dumped = self.berth("dump", self.table).stdout
        dumped = re.sub(r',"asked_ms":\d+', "", dumped)  # which that release's dump did not keep
        self.assertEqual(*([*map(json.loads, text.splitlines())] for text in (dumped, self.dump)))
        for request, nodes in [
            ({"expression": "cardinality,node,all/small,260,260"}, ["n007"]),
            ({"expression": "in,node,app-tag/prod/db"}, ["n005"]),
            ({"selector": "java>10"}, ["n000"]),
            ({"partition": "gpu"}, ["n001"]),
            ({"tags": ["batch"], "expression": "host=n000,n004"}, ["n004"]),
            ({"expression": "AND(notin,zone,all/db:host=n003,n004,n006)"}, ["n006"]),
            ({"resources": {"cpu": 7}, "expression": "host=n002,n005,n008,n009"}, ["n009"]),
        ]:
            self.assertEqual(self.op("query", **request)["nodes"], nodes, request)
        self.assertEqual(len(self.op("remove_app", id="shop")["released"]), 3)
        self.berth("check", self.table)

    def test_the_table_opens_as_it_is(self):
        self.stored[BOOT_ID] = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
        self.table.write_bytes(self.stored)
        self.assert_whole()

    def test_the_table_is_adopted_from_another_boot(self):
        self.stored[BOOT_ID] = b"0" * 36
        self.table.write_bytes(self.stored)
        self.berth("check", self.table, "--repair")
        self.assert_whole()

    def test_the_dump_applies(self):
        self.berth("apply", self.table, stdin=self.dump)
        self.assert_whole()
