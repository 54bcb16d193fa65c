"""The subcommands that stand for one operation, hints, and progress."""

import os
import pty

from harness import TableTest

ZONE = "topology.kubernetes.io/zone"


class VerbTest(TableTest):
    def setUp(self):
        super().setUp()
        room = {"cpu": 4, "memory": "8Gi", "nvidia.com/gpu": 1}
        for name, zone in ("n1", "a"), ("n2", "a"), ("n3", "b"):
            self.op("node", name=name, labels={ZONE: zone, "disk": name}, capacity=room)
        self.op("place", app="hbase", ids=["x", "y"], node="n1", tags=["db"], lease_ms=600_000)

    def run_verb(self, verb, *words, **options):
        return self.berth(*verb.split(), self.table, *words, **options)

    def allocations(self):
        return {each["id"]: each for each in self.op("list")["allocations"]}

    def fitting(self, **request):
        return sorted(self.op("query", **request)["nodes"])


class Verbs(VerbTest):
    def test_release_and_confirm(self):
        self.assertIn("'z'", self.error("confirm", self.table, "x", "z"))
        self.assertIn("lease_expiry_ms", self.allocations()["x"])
        self.assertEqual(self.run_verb("confirm", "x", "y").stdout, "Confirmed 2 containers\n")
        self.assertNotIn("lease_expiry_ms", self.allocations()["x"])
        done = self.run_verb("release", "x", "z")
        self.assertEqual(done.stdout, "Released 1 container\n")
        self.assertIn("no allocation 'z'", done.stderr)
        self.assertEqual(self.json("release", self.table, "y")["released"], ["y"])

    def test_update_replaces_only_what_it_is_given(self):
        self.run_verb("update", "x", "--labels", "a=1,b=2", "--precedence", "-3")
        found = self.allocations()["x"]
        self.assertEqual(
            (found["labels"], found["precedence"], found["tags"]),
            ({"a": "1", "b": "2"}, -3, ["db"]),
        )
        self.run_verb("update", "x", "--tags", "")
        self.assertEqual(self.allocations()["x"]["tags"], [])

    def test_cordon_makes_no_node_and_is_all_or_none(self):
        self.assertIn("no node 'n9'", self.error("cordon", self.table, "n1", "n9"))
        self.assertEqual(self.fitting(), ["n1", "n2", "n3"])
        self.run_verb("cordon", "n1", "n2")
        self.run_verb("uncordon", "n2")
        self.assertEqual(self.fitting(), ["n2", "n3"])
        self.assertEqual(self.run_verb("query", "--ignore-cordon", "--count").stdout, "3\n")

    def test_nodes_are_selected_and_show_their_devices_and_taints(self):
        self.op(
            "node", name="n2", devices={"gpu": 2}, taints=[{"key": "k", "effect": "NoSchedule"}]
        )
        listed = self.json("nodes", self.table, "-l", ZONE + "=a")["nodes"]
        self.assertEqual([each["name"] for each in listed], ["n1", "n2"])
        self.assertRegex(
            self.run_verb("nodes", "n2").stdout, r"DEVICES +TAINTS\nn2 .* gpu=2 +k:NoSchedule\n$"
        )

    def test_level_partition_and_constraint(self):
        self.run_verb("level", "zone", ZONE)
        self.run_verb("partition", "gpu", "--shared")
        self.assertEqual(
            self.op("show", what="partitions")["partitions"], [{"name": "gpu", "exclusive": False}]
        )
        self.assertEqual(
            self.op("show", what="levels")["levels"], [{"name": "zone", "label": ZONE}]
        )
        key = "--app", "shop", "--source-tags", "web", "--name", "shy"
        self.assertFalse(self.json("constraint", self.table, "notin,zone,all/db", *key)["replaced"])
        self.assertEqual(self.fitting(app="shop", tags=["web"]), ["n3"])
        self.assertIn(
            "either an expression or --remove", self.error("constraint", self.table, *key)
        )
        self.assertIn("cannot be empty", self.error("constraint", self.table, "a=b", "--app", ""))
        self.assertTrue(self.json("constraint", self.table, *key, "--remove")["removed"])
        self.assertEqual(self.op("show", what="constraints")["constraints"], [])

    def test_quota_and_budget(self):
        self.run_verb("quota", "q", "--app", "hbase", "--resources", "cpu=1")
        self.run_verb("place", "db(2)", "--app", "hbase", "--resources", "cpu=1", status=1)
        self.assertIn("--min-running", self.error("budget", self.table, "b", "db"))
        self.run_verb("budget", "b", "db", "--min-running", "2", "--strict")
        self.run_verb("move", "x", status=1)
        self.assertEqual(self.op("show", what="budgets")["budgets"][0]["running"], 2)
        self.run_verb("quota", "q", "--remove")
        self.run_verb("budget", "b", "--remove")
        self.assertEqual(self.op("show", what="quotas")["quotas"], [])
        self.run_verb("move", "x")

    def test_remove(self):
        self.run_verb("place", "web(2)", "--app", "shop", "--ids", "v,w", "--node", "n3")
        self.assertEqual(
            sorted(self.json("remove", "node", self.table, "n3")["released"]), ["v", "w"]
        )
        self.assertEqual(self.run_verb("remove app", "hbase").stdout, "Released 2 containers\n")

    def test_show_and_check_answer_as_the_subcommands_do(self):
        self.assertEqual(self.op("show", what="stats"), self.json("stat", self.table))
        self.assertEqual(self.op("show", what="apps"), self.json("ls", self.table, "--apps"))
        self.assertEqual(self.op("show", what="pending", app="a")["pending"], [])
        self.assertEqual(self.op("check")["problems"], [])
        self.assertIn("one of apps", self.refused("show", what="things")["error"])


class Hints(VerbTest):
    def test_a_name_that_is_like_a_known_one(self):
        for words, meant in [
            (("--resources", "mem=4G"), "memory"),
            (("--resources", "CPU=1"), "cpu"),
            (("--resources", "gpu=1"), "nvidia.com/gpu"),
            (("-l", "dsik=n1"), "disk"),
            (("-l", "zone"), ZONE),
            (("in,node,app-id/hbse/db",), "hbase"),
        ]:
            with self.subTest(meant):
                hint = f"did you mean '{meant}'?"
                self.assertIn(hint, self.run_verb("query", *words, status=1).stderr)
                self.assertIn(hint, self.run_verb("explain", *words, status=1).stdout)
        self.assertIn(
            "'memory'?",
            self.run_verb("place", "a(1)", "--app", "a", "--resources", "mem=1", status=1).stdout,
        )
        self.assertIn("'disk'?", self.run_verb("nodes", "-l", "disc=n1").stderr)
        self.assertNotIn(
            "did you mean", self.run_verb("query", "--resources", "fpga=1", status=1).stderr
        )

    def test_a_new_application_draws_one_only_if_it_looks_like_a_slip(self):
        for verb in "query", "explain", "ls":
            self.assertIn("did you mean 'hbase'?", self.run_verb(verb, "--app", "hbsae").stderr)
        for app in "shop", "hbase2":
            self.assertEqual(self.run_verb("query", "--app", app).stderr, "")


class Progress(VerbTest):
    def on_a_terminal(self, verb, *words):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        self.assertEqual(self.start(verb, self.table, *words, stderr=terminal).wait(), 0)
        os.write(terminal, b"$")
        shown = b""
        while not shown.endswith(b"$"):
            shown += os.read(screen, 4096)
        return shown.decode()

    def test_it_shows_on_a_terminal_alone_and_is_wiped(self):
        self.assertEqual(self.run_verb("check").stderr, "")
        self.assertRegex(self.on_a_terminal("check"), r"checking nodes: 0 of 3.*\r\x1b\[K\$$")
        self.op("constraint", expression="at-most,node,all/db,1")
        self.assertIn(
            "moving containers: 0 of 1", self.on_a_terminal("rebalance", "--goal", "violations")
        )
