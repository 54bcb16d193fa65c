"""Scores, views, devices and taints, through operations and subcommands."""

import json

from harness import TableTest

SPOT = {"key": "spot", "value": "yes", "effect": "NoSchedule"}


class Scores(TableTest):
    def setUp(self):
        super().setUp()
        self.apply(*({"op": "node", "name": f"n{i}", "rack": f"/r{i % 2}",
                      "capacity": {"cpu": 2 ** i, "memory": "131900001Ki"}} for i in range(3)))
        self.op("allocate", id="w", app="a", node="n2", tags=["web"], resources={"cpu": "100m"})

    def test_top_names_the_best_with_their_scores(self):
        score = "free(cpu) - count(rack,all/web)"
        reply = self.op("query", score=score, top=2)
        self.assertEqual((reply["count"], reply["nodes"], reply["scores"]),
                         (3, ["n2", "n1"], [2.9, 2]))
        self.assertEqual(self.json("query", self.table, "--score", score, "--top", 2), reply)
        text = self.berth("query", self.table, "--score", "-free(cpu)", "--top", 1).stdout
        self.assertEqual(text.split(), ["NODE", "SCORE", "n0", "-1"])
        self.assertEqual(self.op("query", top=0)["nodes"], [])
        self.refused("query", top=-1)
        self.refused("query", top=1, count_only=True)
        self.assertIn("column 6", self.refused("place", score="free(")["error"])

    def test_a_view_has_exact_columns(self):
        reply = self.op("view", resources={"cpu": 2},
                        counts=[{"scope": "rack", "tag": "all/web"}, {"tag": "all/none"}])
        rows = zip(reply["nodes"], reply["free"]["cpu"], reply["capacity"]["cpu"],
                   reply["free"]["memory"], *reply["counts"], strict=True)
        memory = 131900001 * 1024
        self.assertEqual(sorted(rows), [("n1", 2, 2, memory, 0, 0), ("n2", 3.9, 4, memory, 1, 0)])

    def test_a_view_in_a_batch_has_the_batchs_names(self):
        view = {"op": "view", "selector": "new"}
        add = [{"op": "node", "name": name, "labels": {"new": ""}} for name in "ab"]
        drop = {"op": "place", "resources": {"cpu": 99}}
        for node in add:
            results = self.op("batch", ops=[node, view, drop])["results"]
            self.assertEqual(results[1]["nodes"], [node["name"]])

    def test_explain_shows_each_term_on_a_node(self):
        reply = self.op("explain", app="a", node="n2", score="capacity(cpu) - 3 * count(node,web)")
        self.assertEqual([(each["term"], each["value"]) for each in reply["terms"]],
                         [("capacity(cpu) - 3 * count(node,web)", 1), ("capacity(cpu)", 4),
                          ("-(3 * count(node,web))", -3), ("count(node,web)", 1)])
        self.assertEqual(reply["score"], 1)

    def test_a_prepared_request_sees_the_first_taint_and_the_last_go(self):
        ask = {"op": "query", "resources": {"cpu": 3}}
        replies = self.apply(ask, {"op": "node", "name": "n2", "taints": [SPOT]}, ask,
                             {"op": "node", "name": "n2", "taints": None}, ask)
        self.assertEqual([each["count"] for each in replies[::2]], [1, 0, 1])

    def test_tolerations_are_kubernetes(self):
        self.op("node", name="n2", taints=[SPOT | {"timeAdded": "2026-01-01T00:00:00Z"}])
        for option, passes in {"spot": True, "spot=yes:NoSchedule": True, "*": True,
                               "spot=no": False, "spot:NoExecute": False}.items():
            reply = self.json("query", self.table, "--tolerate", option)
            self.assertEqual("n2" in reply["nodes"], passes, option)
        lasting = {"key": "spot", "value": "yes", "effect": "", "tolerationSeconds": 0}
        self.assertEqual(self.op("query", tolerations=[lasting])["count"], 3)
        [reason] = self.op("explain", node="n2")["reasons"]
        self.assertIn("spot=yes:NoSchedule", reason["detail"])
        for wrong in ({}, {"key": "k", "operator": "Exists", "value": "v"},
                      {"key": "k", "operator": "In"}, {"key": "k", "effect": "Never"}):
            self.refused("query", tolerations=[wrong])
        self.refused("node", name="n2", taints=[{"key": "k"}])

    def test_every_new_field_reaches_a_dump_and_a_standby(self):
        self.op("node", name="n1", devices={"gpu": 4}, taints=[SPOT])
        self.op("node", name="n2", devices={"gpu": 1}, taints=[SPOT])
        rules = {"score": "free(gpu)", "strategy": "least-waste",
                 "tolerations": [{"key": "spot", "operator": "Exists"}],
                 "spread": [{"scope": "rack", "tag": "web", "max_skew": 1, "soft": True},
                            {"scope": "node", "tag": "db", "max_skew": 2, "min_domains": 2,
                             "node_affinity_policy": "Ignore", "node_taints_policy": "Honor"}]}
        placed = self.op("place", app="a", ids=list("pqr"), resources={"gpu": 0.6}, **rules)
        self.assertEqual({key: placed["allocations"][0][key] for key in rules}, rules)
        self.op("update", id="p", devices={"gpu": [3]})
        self.op("node", name="n1", devices={"gpu": 3})
        self.op("node", name="n2", devices=None, taints=[])
        self.op("allocate", id="p", app="a", node="n1", resources={"gpu": 0.6})
        dump = self.berth("dump", self.table)
        self.assertEqual((dump.stdout.count('"devices"'), dump.stdout.count('"taints"')), (4, 1))
        self.assert_dump_and_feed_rebuild_it()

    def test_role_instances_get_devices_and_keep_them_through_an_update(self):
        self.op("node", name="n1", devices={"cpu": 2})
        self.op("allocate", id="other", app="b", node="n1", resources={"cpu": 0.7})

        def apply(share):
            group = {"selector": {"matchLabels": {"w": ""}}, "config": {"cores": share}}
            roles = self.file("roles.json", json.dumps({"w": {"selectors": {"g": group}}}))
            self.berth("roles", "apply", self.table, roles, "--app", "r")
            return self.op("list", app="r")["allocations"][0]["devices"]["cpu"]

        self.op("node", name="n1", labels={"w": ""})
        self.assertEqual([apply(0.2), apply(0.5), apply(0.1)], [[0], [1], [1]])

    def test_load_counts_devices_from_a_column(self):
        nodes = self.file("nodes.csv", "name,cpu,GPU\ng1,8,4\ng2,8,0\ng3,8,\n")
        self.berth("load", self.table, nodes, "--device-columns", "gpu")
        self.berth("load", self.table, nodes)
        listed = self.op("nodes")["nodes"][:3]
        self.assertEqual([each.get("devices") for each in listed], [{"gpu": 4}, {"gpu": 0}, None])
        self.assertEqual(listed[0]["capacity"], {"cpu": 8, "gpu": 4})
        version = self.json("stat", self.table)["version"]
        for cell, flags in (("2", []), ("1.5", ["--device-columns", "gpu"]),
                            ("65", ["--device-columns", "gpu"])):
            wrong = self.file("wrong.csv", f"name,gpu\nnew,1\ng1,{cell}\n")
            self.assertIn("line 3", self.error("load", self.table, wrong, *flags))
        self.assertEqual(self.json("stat", self.table)["version"], version)

    def test_load_stores_the_taints_that_are_not_tolerated(self):
        taints = [SPOT, {"key": "ignored", "effect": "NoExecute"}]
        nodes = self.file("nodes.json", json.dumps(
            {"kind": "Node", "metadata": {"name": "k"}, "spec": {"taints": taints}}))
        self.berth("load", self.table, nodes, "--tolerate", "ignored")
        [node] = self.op("nodes", name="k")["nodes"]
        self.assertEqual((node["schedulable"], node["taints"]), (True, [SPOT]))
