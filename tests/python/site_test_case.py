import tempfile
import unittest
from pathlib import Path

import berth

ROOT = Path(__file__).resolve().parents[2]


class SiteTest(unittest.TestCase):
    """Four nodes in two racks, with 1 to 4 cpu."""

    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.scratch / "table"
        self.table = berth.Table.create(self.path)
        self.producer, self.scheduler = berth.Producer(self.table), berth.Scheduler(self.table)
        for number in range(1, 5):
            room = {"cpu": number, "memory": "1Gi"}
            self.producer.put_node(f"n{number}", rack=f"/r{number % 2}", capacity=room)
        self.small = self.scheduler.prepare(app="a", tags=["t"], resources={"cpu": 1})

    def raises(self, code, pattern=""):
        caught = self.assertRaisesRegex(berth.Error, pattern)
        self.addCleanup(lambda: self.assertEqual(caught.exception.code, code))
        return caught

    def ids(self):
        return [each.id for each in self.table.allocations()]
