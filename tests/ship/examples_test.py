"""Runs the examples, as built in the tree."""

import os
import subprocess
import sys

from harness import BUILD, ROOT, TIMEOUT_S, TableTest


class ExamplesTest(TableTest):
    def setUp(self):
        super().setUp()
        self.assertEqual(self.example("producer"), "6 nodes in 3 racks\n")

    def example(self, name):
        command = [BUILD / "examples" / name, self.table]
        return subprocess.check_output(command, text=True, timeout=TIMEOUT_S)

    def test_the_scheduler_scores_nodes_itself(self):
        self.assertIn(self.example("scheduler"), ["placed on node2\n", "placed on node4\n"])

    def test_the_scheduler_sleeps_until_there_is_room(self):
        self.op("place", app="filler", count=6, resources={"cpu": 5})
        command = [BUILD / "examples/scheduler", self.table]
        scheduler = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.addCleanup(scheduler.kill)
        self.assertEqual(scheduler.stdout.readline(), "waiting for room\n")
        self.op("sync", node="node3", allocations=[])
        self.assertEqual(scheduler.stdout.readline(), "placed on node3\n")

    def test_one_more_region_server_is_refused_by_the_cap(self):
        placed, refusal = self.example("zookeeper_hbase").split("One more?\n")
        self.assertEqual((placed.count("zk on"), placed.count("hbase on")), (3, 6))
        self.assertRegex(refusal, r"global +rejects 6  at-most,rack,all/hbase,2")

    def test_c_places_a_container(self):
        self.assertRegex(self.example("place"), r"^placed on node\d\n$")

    def test_python_places_through_the_c_interface(self):
        command = [sys.executable, ROOT / "examples/place.py", self.table]
        environment = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "ipc")}
        output = subprocess.check_output(command, text=True, env=environment, timeout=TIMEOUT_S)
        self.assertRegex(output, r"^placed on node\d node\d\n$")
