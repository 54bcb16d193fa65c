"""A restored dump and a standby behave as the table that they were made from."""

import json
import random
import re
import time

from harness import TableTest, lines

NODES = [f"n{number}" for number in range(6)]
APPS = ["a", "b", "c"]
IDS = [f"id{number}" for number in range(14)]
GENERATED_ID = re.compile(r'"c\d+-\d+x*"')
HOUR_MS = 3_600_000


class Writer:
    """Random operations whose replies leave nothing to a scheduler's seed.

    Each node has a rank of its own to score by, and each container a precedence of its own.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.placements = []

    def some(self, **fields):
        return {name: value for name, value in fields.items() if self.random.random() < 0.3}

    def node(self):
        name = self.pick(NODES)
        return {
            "op": "node", "name": name, "rack": self.pick(["/r0", "/r1"]),
            "capacity": {"cpu": self.pick([4, 8]), "rank": NODES.index(name)},
            **self.some(labels={"disk": self.pick(["ssd", "hdd"])},
                        devices=self.pick([{"gpu": 2}, None]),
                        taints=self.pick([[{"key": "t", "effect": "NoSchedule"}], None, None])),
        }

    def container(self, name):
        return {
            "app": self.pick(APPS), "resources": {"cpu": self.pick([1, 2]), **self.some(gpu=0.5)},
            "precedence": 1 + IDS.index(name), "score": "capacity(rank)",
            **self.some(tags=["x"], labels={"v": self.pick("12")}, expression="notin,node,all/x",
                        selector=self.pick(["disk=ssd", {"matchLabels": {"disk": "hdd"}}]),
                        tolerations=[{"key": "t", "operator": "Exists"}], guard=True),
        }

    def place(self):
        name = self.pick(IDS)
        options = self.some(evict=[name])
        if self.random.random() < 0.3:
            options |= {"node": self.pick(NODES), "may_evict": self.random.sample(IDS, 7)}
            options |= self.some(within="rack")
        self.placements.append({"op": "place", "ids": [name], **self.container(name), **options})
        return self.placements[-1]

    def repeat(self):
        return self.pick(self.placements[-4:]) if self.placements else self.place()

    def allocate(self):
        name = self.pick(IDS)
        times = self.some(started_ms=self.pick([1, 2]), lease_expiry_ms=8_000_000_000_000)
        return {"op": "allocate", "id": name, "node": self.pick(NODES), **self.container(name),
                **times}

    def ask(self):
        entry = {"name": "*", "count": self.pick([0, 3, 9]), "resources": {"cpu": "100m"}}
        return {"op": "ask", "app": self.pick(APPS), "requests": [entry]}

    def schedule(self):
        return {"op": "schedule", "node": self.pick(NODES), "limit": self.pick([1, 2])}

    def other(self):
        name, app, node = self.pick(IDS), self.pick(APPS), self.pick(NODES)
        return self.pick([
            {"op": "release", "id": name},
            {"op": "confirm", "id": name},
            {"op": "update", "id": name, "labels": {"v": "3"}},
            {"op": "move", "id": name},
            {"op": "sync", "node": node, "allocations": []},
            {"op": "remove_node", "name": node},
            {"op": "remove_app", "id": app},
            {"op": "app", "id": app, "tags": self.pick([[], ["team"]])},
            {"op": "quota", "name": "q", "app_tag": "team", "resources": {"cpu": 6}},
            {"op": "budget", "name": "b", "target": "x", "min_running": 2, "strict": True},
            {"op": "constraint", "app": app, "expression": self.pick(["in,rack,disk=ssd", None])},
            {"op": "list", "violating": True},
        ])

    def operations(self, count):
        kinds = [self.node, self.place, self.repeat, self.allocate, self.ask, self.schedule,
                 self.other]
        return [kind() for kind in self.random.choices(kinds, [3, 4, 4, 1, 2, 3, 3], k=count)]


def comparable(line):
    """Without what counts a table's own history: its versions, and the ids that it makes up."""
    reply = json.loads(GENERATED_ID.sub('"generated"', line))
    reply.pop("version", None)
    for reason in reply.get("reasons", []):
        reason.pop("blockers", None)  # any ten will do
    return reply


class Copies(TableTest):
    def copies(self):
        """A restored dump and a standby, with the table first."""
        version = self.json("stat", self.table)["version"]
        watcher = self.start("watch", self.table, "--from", 0)
        changes = "".join(watcher.stdout.readline() for _ in range(version))
        watcher.kill()
        made = [self.table]
        dump = self.berth("dump", self.table).stdout
        for name, operations in (("restored", dump), ("standby", changes)):
            made.append(self.scratch / name)
            made[-1].unlink(missing_ok=True)
            self.berth("create", made[-1], "--journal-size", "1Mi")
            self.berth("apply", made[-1], stdin=operations)
            self.assertEqual(self.berth("dump", made[-1]).stdout, dump)
        return made

    def replies(self, table, operations):
        process = self.start("apply", table)
        return [comparable(line) for line in process.communicate(lines(operations))[0].splitlines()]

    def test_after_any_operations_they_give_the_same_later_replies(self):
        replaced_again = turns_that_mattered = 0
        for seed in range(12):
            writer = Writer(seed)
            for _ in range(4):
                self.replies(self.table, writer.operations(40))
                again = writer.placements[-4:]
                later = again + [writer.schedule()] + writer.operations(20)
                first, *others = (self.replies(table, later) for table in self.copies())
                for other in others:
                    self.assertEqual(first, other, f"seed {seed}")
                replaced_again += json.dumps(first[: len(again)]).count("replaced_itself")
                granted = first[len(again)].get("allocations", [])
                turns_that_mattered += bool(granted) and granted[0]["app"] != APPS[0]
        self.assertGreater(min(replaced_again, turns_that_mattered), 3)

    def test_a_locality_wait_goes_on_where_it_was(self):
        self.apply({"op": "node", "name": "full", "rack": "/r"},
                   {"op": "node", "name": "free", "rack": "/other", "capacity": {"cpu": 1}})
        entries = [{"name": name, "count": 1, "resources": {"cpu": 1}} for name in ("/r", "*")]
        entries[0]["locality_wait_ms"] = HOUR_MS
        self.op("ask", app="a", requests=entries)
        self.assertEqual(self.op("schedule")["allocations"], [])
        time.sleep(0.01)  # so that a copy's own clock would differ
        self.copies()
        entries[1]["asked_ms"] = int(time.time() * 1000) - HOUR_MS - 1
        self.op("ask", app="a", requests=entries)
        for table in self.copies():
            self.assertEqual(len(self.replies(table, [{"op": "schedule"}])[0]["allocations"]), 1)

    def test_a_repair_keeps_the_turns_too(self):
        self.op("node", name="n", capacity={"cpu": 9})
        for app in APPS:
            self.op("ask", app=app, requests=[{"name": "*", "count": 3}])
        self.op("schedule", limit=2)
        stored = bytearray(self.table.read_bytes())
        stored[12:48] = b"0" * 36  # another boot
        self.table.unlink()
        self.table.write_bytes(stored)
        self.assertTrue(self.json("check", self.table, "--repair")["repaired"])
        self.assertEqual([each["app"] for each in self.op("schedule", limit=3)["allocations"]],
                         ["c", "a", "b"])

    def test_the_largest_records_are_restored(self):
        self.op("node", name="n", capacity={"cpu": 20_001},
                labels={f"k{number}": "\x7f" * 1000 for number in range(3000)})
        self.op("place", count=20_000, resources={"cpu": 1})
        self.op("place", resources={"cpu": 1})
        large = self.op("place", ids=["large"], resources={"cpu": 20_001}, precedence=1,
                        preempt=True)
        self.assertEqual(len(large["evicted"]), 20_001)
        dump = self.berth("dump", self.table).stdout
        self.assertGreater(max(map(len, dump.splitlines())), 16 << 20)
        self.berth("create", self.scratch / "restored")
        self.berth("apply", self.scratch / "restored", stdin=dump)
        self.assertTrue(self.berth("dump", self.scratch / "restored").stdout == dump)
