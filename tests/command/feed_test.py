"""berth dump and berth watch."""

import json
import signal
import time

from harness import TableTest, lines

FAR_MS = 8_000_000_000_000
HISTORY = [
    {"op": "node", "name": "n2", "rack": "/r2", "partition": "gpu", "labels": {"z": "b"}},
    {"op": "node", "name": "n1", "labels": {"z": "a", "d": ["x", "y"]}, "capacity": {"cpu": 8.5}},
    {"op": "node", "name": "gone\n\x1b[2J\"é", "schedulable": False},
    {"op": "level", "name": "zone", "label": "z"},
    {"op": "partition", "name": "gpu", "exclusive": False},
    {"op": "app", "id": "db", "tags": ["prod"], "user": "u", "groups": ["b", "a"], "name": "x"},
    {"op": "app", "id": "idle"},
    {"op": "constraint", "name": "cap", "expression": "at-most,node,all/*,9"},
    {"op": "constraint", "app": "web", "source_tags": ["w"], "expression": "notin,zone,w"},
    {"op": "place", "app": "db", "tags": ["db"], "ids": ["db-0"], "node": "n1", "guard": True,
     "expression": "notin,zone,all/noisy", "selector": {"matchLabels": {"z": "a"}},
     "resources": {"cpu": "1500m"}},
    {"op": "allocate", "id": "w-0", "app": "web", "node": "n2", "lease_expiry_ms": FAR_MS},
    {"op": "allocate", "id": "w-1", "app": "web", "node": "n2", "locality": "RACK_LOCAL",
     "priority": 3, "request_id": 7},
]
UNDOING = [
    {"op": "node", "name": "n2", "partition": None, "labels": None, "rack": None},
    {"op": "confirm", "id": "w-0"},
    {"op": "app", "id": "db", "tags": ["test"]},
    {"op": "constraint", "name": "cap", "expression": None},
    {"op": "sync", "node": "n2", "allocations": [{"id": "w-0", "app": "web"},
                                                 {"id": "s", "app": "other"}]},
    {"op": "release", "id": "s"},
    {"op": "remove_node", "name": "n1"},
    {"op": "remove_app", "id": "idle"},
]


class FeedTest(TableTest):
    def dump(self, table=None):
        return self.berth("dump", table or self.table).stdout

    def restored(self, text, name="copy"):
        copy = self.scratch / name
        self.berth("create", copy)
        self.berth("apply", copy, stdin=text)
        return copy

    def read_until(self, watch, version):
        """The operations that a `watch --versions` prints up to that version."""
        text = ""
        for line in watch.stdout:
            mark = json.loads(line).get("version")
            if mark is None:
                text += line
            elif mark >= version:
                return text
        self.fail(watch.stderr.read())

    def changes(self, after):
        watch = self.start("watch", self.table, "--from", after, "--versions")
        return self.read_until(watch, self.op("show", what="stats")["version"])

    def test_a_dump_applied_and_dumped_is_the_same_text(self):
        self.apply(*HISTORY)
        text = self.dump()
        self.assertEqual(len(text.splitlines()), len(HISTORY))
        self.assertEqual(self.dump(self.restored(text)), text)

    def test_a_restored_table_keeps_guards_leases_and_undeclared_applications(self):
        self.apply(*HISTORY)
        before = self.op("list")["allocations"]
        self.table = self.restored(self.dump())
        self.assertEqual(self.op("list")["allocations"], before)
        self.assertEqual(before[1]["lease_expiry_ms"], FAR_MS)
        self.assertEqual(self.op("query", app="x", tags=["noisy"])["nodes"], ["n2"])
        declared = [op["id"] for op in map(json.loads, self.dump().splitlines())
                    if op["op"] == "app"]
        self.assertEqual(declared, ["db", "idle"])

    def test_queues_are_in_the_dump_and_in_the_changes(self):
        self.apply(*HISTORY)
        rules = """<allocations><queuePlacementPolicy><rule name="user"/>
                   </queuePlacementPolicy></allocations>"""
        self.berth("queues", "load", self.table, self.file("fair-scheduler.xml", rules))
        self.assertEqual(self.op("app", id="late", user="ann")["queue"], "root.ann")
        text = self.dump()
        self.assertIn('"created":["root.ann"]', text)
        self.assertEqual(self.dump(self.restored(text)), text)
        self.assertEqual(self.dump(self.restored(self.changes(0), "standby")), text)

    def test_outstanding_requests_are_in_the_dump_and_in_the_changes(self):
        self.apply(*HISTORY)
        self.op("ask", app="job", requests=[
            {"name": "n1", "count": 9, "resources": {"cpu": 3}},
            {"name": "/default-rack", "count": 9, "relax_locality": False},
            {"name": "*", "count": 3, "relax_locality": False, "locality_wait_ms": 5,
             "partition": "", "tags": ["t"], "expression": "notin,zone,u"},
            {"name": "/r2", "count": 3, "priority": -2, "id": 4},
            {"name": "*", "count": 1, "priority": -2, "id": 4, "partition": "gpu",
             "execution_type": "OPPORTUNISTIC"},
            *({"name": f"host-{i:0100}", "count": 1, "id": 9} for i in range(2000))])
        self.op("ask", app="idle", requests=[{"name": "*", "count": 2}])
        self.op("remove_app", id="idle")
        self.assertEqual(len(self.op("schedule")["allocations"]), 3)
        text = self.dump()
        self.assertEqual(text.count('"op":"ask"'), 2)
        self.assertIn('"name":"n1","count":7', text)
        self.assertEqual(self.dump(self.restored(text)), text)
        self.assertEqual(self.dump(self.restored(self.changes(0), "standby")), text)

    def test_a_dump_does_not_depend_on_the_order_of_history(self):
        nodes = [{"op": "node", "name": f"n{i}"} for i in range(50)]
        self.apply(*nodes)
        self.assertEqual(self.dump(self.restored(lines(reversed(nodes)))), self.dump())

    def test_the_changes_from_the_start_rebuild_the_table(self):
        self.apply(*HISTORY, *UNDOING)
        self.assertEqual(self.dump(self.restored(self.changes(0))), self.dump())

    def test_a_version_with_several_changes_is_one_batch(self):
        self.op("node", name="n1")
        self.op("place", app="a", count=3)
        (line,) = self.changes(1).splitlines()
        self.assertEqual([op["op"] for op in json.loads(line)["ops"]], ["allocate"] * 3)

    def test_a_version_too_long_for_a_line_is_several_batches(self):
        self.table = self.scratch / "roomy"
        self.berth("create", self.table, "--change-log-size", "32Mi")
        self.op("node", name="n1")
        self.op("place", app="\x01" * 1000, count=12_000)  # six bytes each in JSON
        text = self.changes(0)
        self.assertEqual(len(text.splitlines()), 3)
        self.assertEqual(self.dump(self.restored(text)), self.dump())

    def test_initial_leaves_no_gap_beside_a_busy_writer(self):
        self.apply(*HISTORY)
        work = [{"op": "allocate", "id": f"c{i}", "app": f"a{i % 7}", "node": "n1"}
                for i in range(3000)]
        start = self.op("list")["version"]
        writer = self.start("apply", self.table, self.file("work", lines(work)))
        writer.stdout.readline()  # it has begun, and cannot end before its replies are read
        watch = self.start("watch", self.table, "--initial", "--versions")
        first = watch.stdout.readline()
        writer.communicate()
        text = first + self.read_until(watch, start + len(work))
        self.assertEqual(len(text.splitlines()), len(HISTORY) + len(work))
        self.assertEqual(self.dump(self.restored(text)), self.dump())

    def test_a_standby_that_let_a_lease_expire_still_gets_what_was_confirmed(self):
        self.op("node", name="n1")
        self.apply({"op": "place", "app": "a", "ids": ["kept", "dropped"], "lease_ms": 1000},
                   {"op": "confirm", "id": "kept"}, {"op": "release", "id": "dropped"})
        text = self.changes(0)
        time.sleep(1.05)
        self.assertIn('"kept"', self.dump())
        self.assertEqual(self.dump(self.restored(text)), self.dump())

    def test_a_watcher_that_falls_behind_says_so(self):
        self.table = self.scratch / "small"
        self.berth("create", self.table, "--change-log-size", "4Ki")
        self.op("node", name="n")
        watch = self.start("watch", self.table, "--initial")
        watch.stdout.readline()
        watch.send_signal(signal.SIGSTOP)
        self.apply(*({"op": "node", "name": f"n{i}"} for i in range(500)))
        watch.send_signal(signal.SIGCONT)
        self.assertIn("fell behind", watch.communicate()[1])
        self.assertEqual(watch.returncode, 2)
        self.assertIn("fell behind", self.error("watch", self.table, "--from", 1))

    def test_a_version_still_to_come_is_refused(self):
        self.assertIn("no version 5", self.error("watch", self.table, "--from", 5))

    def test_a_watcher_ends_when_its_reader_does(self):
        watch = self.start("watch", self.table)
        watch.stdout.close()
        self.assertEqual(watch.wait(timeout=30), 0)
