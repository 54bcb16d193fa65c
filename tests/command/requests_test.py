"""The `ask` and `schedule` operations, and `berth ls --pending`."""

from harness import TableTest

SIZE = {"cpu": 2}


def entry(name, count=1, **fields):
    return {"name": name, "count": count, "resources": SIZE, **fields}


class RequestsTest(TableTest):
    def setUp(self):
        super().setUp()
        self.apply(
            {"op": "partition", "name": "gpu", "exclusive": True},
            {"op": "node", "name": "h1", "rack": "/r1", "capacity": SIZE},
            {"op": "node", "name": "h2", "rack": "/r1", "capacity": SIZE},
        )

    def test_one_process_asks_another_grants_and_the_first_collects(self):
        requests = [entry(name, priority=3, id=7) for name in ("*", "/r1", "h2")]
        asked = self.op("ask", app="a", requests=requests)
        self.assertEqual(
            asked["outstanding"],
            [{"priority": 3, "id": 7, "name": name, "count": 1} for name in ("*", "/r1", "h2")],
        )
        [grant] = self.op("schedule")["allocations"]
        self.assertEqual(
            [grant[key] for key in ("node", "locality", "priority", "request_id")],
            ["h2", "NODE_LOCAL", 3, 7],
        )
        self.assertEqual(self.op("list", app="a", since=asked["version"])["allocations"], [grant])

    def test_a_bad_entry_is_named_and_changes_nothing(self):
        for bad in (
            entry("*", resources={"cpu": -1}),
            entry("*", -1),
            entry("h1", partition="gpu"),
            entry("*", partition="gpu&&ssd"),
            entry("*", partition="ssd"),
            entry("*", execution_type="SOMETIMES"),
            entry("*", colour="red"),
            {"name": "*"},
        ):
            with self.subTest(bad):
                reply = self.refused("ask", app="a", requests=[entry("*", id=1), bad])
                self.assertIn("requests[1]", reply["error"])

    def test_an_ask_without_an_any_entry_is_accepted_with_a_warning(self):
        [warning] = self.op("ask", app="a", requests=[entry("h1")])["warnings"]
        self.assertIn("no '*' entry", warning)

    def test_ls_says_what_is_pending_and_why(self):
        self.op("ask", app="a", requests=[entry("*", 5)])
        self.op("schedule")
        [pending] = self.json("ls", self.table, "--pending")["pending"]
        self.assertEqual([pending[key] for key in ("app", "count", "why")], ["a", 3, "no_node"])
        self.assertIn("rejects 2 of 2", self.berth("ls", self.table, "--pending").stdout)
        self.assertEqual(self.json("ls", self.table, "--pending", "--app", "b")["pending"], [])
        self.assertIn("--app alone", self.error("ls", self.table, "--pending", "--node", "h1"))
        self.assertEqual(self.json("stat", self.table)["pending"], 3)
