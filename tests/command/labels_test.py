"""Containers with labels, through operations and subcommands."""

import json

from harness import TableTest

WEB = {"app": "web", "version": "v2"}


class Labels(TableTest):
    def setUp(self):
        super().setUp()
        self.apply(*({"op": "node", "name": f"n{i}", "rack": f"/r{i % 2}", "capacity": {"cpu": 4},
                      "labels": {"disk": "ssd" if i else "hdd"}} for i in range(4)))

    def test_every_new_field_reaches_a_dump_and_a_standby(self):
        rules = {"partition": "", "strategy": "balance",
                 "spread": [{"scope": "rack", "tag": "all/[app=web]", "max_skew": 1}],
                 "prefer": [{"expression": "disk=ssd", "weight": 2}]}
        placed = self.op("place", app="shop", ids=["a", "b"], labels=WEB, **rules)["allocations"]
        self.assertEqual({key: placed[0][key] for key in rules}, rules)
        self.op("update", id="a", labels={}, tags=["old"], precedence=-3)
        first = self.op("list")["allocations"][0]
        self.assertEqual((first.get("labels"), first["tags"], first["precedence"]),
                         (None, ["old"], -3))
        self.assert_dump_and_feed_rebuild_it()

    def test_nodes_lists_each_with_what_is_free(self):
        self.op("allocate", id="c", app="a", node="n1", resources={"cpu": 1})
        [node] = self.op("nodes", rack="/r1", selector={"matchLabels": {"disk": "ssd"}},
                         name="n1")["nodes"]
        self.assertEqual((node["name"], node["rack"], node["capacity"], node["free"]),
                         ("n1", "/r1", {"cpu": 4}, {"cpu": 3}))
        self.assertEqual(len(self.op("nodes")["nodes"]), 4)

    def test_sync_keeps_what_is_left_out_and_clears_what_is_empty(self):
        known = {"id": "c", "app": "a"}
        self.op("allocate", node="n1", labels=WEB, precedence=4, **known)
        for said, kept in [({}, (WEB, 4)), ({"labels": {}}, (None, 4)),
                           ({"precedence": 0}, (None, None))]:
            self.op("sync", node="n1", allocations=[known | said])
            [now] = self.op("list")["allocations"]
            self.assertEqual((now.get("labels"), now.get("precedence")), kept)

    def test_bad_labels_are_refused(self):
        for labels in ({"k": 1}, {"k": ["a"]}, {"": "v"}, ["k"]):
            self.refused("allocate", id="c", app="a", node="n1", labels=labels)
            self.refused("query", labels=labels)
        self.assertEqual(self.refused("update", id="none", tags=[])["code"], "not_found")

    def test_the_command_takes_labels_and_selectors(self):
        self.berth("place", self.table, "w(2),notin,node,[app=web,version in (v1,v2)]",
                   "--app", "s", "--labels", "app=web,version=v2",
                   "--spread", "rack:[app=web,version=v2]:1,node:w")
        listed = self.json("ls", self.table, "--tag", "[app=web,w]")["allocations"]
        self.assertEqual([each["labels"] for each in listed], [WEB, WEB])
        self.assertEqual([each["tag"] for each in listed[0]["spread"]],
                         ["[app=web,version=v2]", "w"])
        self.assertIn("app=web, version=v2", self.berth("ls", self.table, "--allocations").stdout)
        reply = self.op("explain", expression="notin,rack,all/[app=web]", node="n0")
        self.assertEqual(reply["reasons"][0]["detail"],
                         "rack /r0 has 1 of all/[app=web]; allowed none")

    def test_a_selector_is_printed_in_canonical_form(self):
        text = "NOTIN,node, all/[ a == x , b in (z, y), c notin (q), ! d, e>2 ], [], k=v"
        compiled = json.loads(self.berth("compile", text, "--json").stdout)
        self.assertEqual(compiled["canonical"], "notin,node,all/[a=x,b in (y,z),c!=q,!d,e>2],*,k=v")

    def test_a_malformed_selector_points_at_its_column(self):
        for target, column, expected in [
            ("[app=web", 17, "',' or ']'"),
            ("[app=web,]", 18, "a label key or a tag"),
            ("[app in web]", 17, "'('"),
            ("[app~web=x]", 10, "a label key"),
            ("[app=a/b]", 14, "a label value"),
            ("[app web]", 14, "an operator"),
            ("[*]", 10, "a label key"),
            ("web[a=b]", 12, "':' or the end"),
            ("mine/[a=b]", 9, "a namespace"),
            ("[a=b]=c", 14, "':' or the end"),
        ]:
            reply = self.refused("query", expression="in,node," + target)
            self.assertEqual(reply["code"], "syntax")
            self.assertIn(f"column {column}: expected {expected}", reply["error"])
