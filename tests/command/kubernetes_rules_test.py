"""What the library has for Kubernetes' sake, through the operations."""

from harness import TableTest

ROW = "label/row"


class Rules(TableTest):
    def setUp(self):
        super().setUp()
        rows = {"a1": "a", "a2": "a", "b1": "b", "bare": None}
        for name, row in rows.items():
            self.op("node", name=name, labels={"row": row} if row else {}, capacity={"cpu": 2})
        self.op("level", name=ROW, label="row")

    def nodes(self, expression="", **fields):
        return sorted(self.op("query", expression=expression, **fields)["nodes"])

    def test_apart_passes_without_a_domain_and_always_guards(self):
        self.op(
            "place", app="x", ids=["db"], node="a1", tags=["db"], expression=f"apart,{ROW},all/web"
        )
        self.assertEqual(self.nodes(f"notin,{ROW},db"), ["b1"])
        self.assertEqual(self.nodes(f"apart,{ROW},db"), ["b1", "bare"])
        self.assertEqual(self.nodes(tags=["web"]), ["b1", "bare"])
        self.op("release", id="db")
        self.assertEqual(len(self.nodes(tags=["web"])), 4)

    def test_with_lets_the_first_in_until_one_has_a_domain(self):
        rule = f"with,{ROW},db"
        self.assertEqual(self.nodes(rule), [])
        self.op("allocate", id="1", app="x", node="bare", tags=["db"])
        self.assertEqual(self.nodes(rule, tags=["db"]), ["a1", "a2", "b1"])
        self.op("allocate", id="2", app="x", node="a2", tags=["db"])
        self.assertEqual(self.nodes(rule, tags=["db"]), ["a1", "a2"])

    def test_label_scopes_have_a_limit_of_their_own(self):
        self.apply(*({"op": "level", "name": f"label/k{i}", "label": f"k{i}"} for i in range(23)))
        self.assertEqual(self.refused("level", name="label/more", label="more")["code"], "limit")
        self.apply(*({"op": "level", "name": f"l{i}", "label": "row"} for i in range(6)))
        self.op("allocate", id="1", app="x", node="a2", tags=["db"])
        self.assertEqual(self.nodes("in,l5,db"), ["a1", "a2"])
        self.berth("check", self.table)

    def test_a_label_scope_that_is_freed_makes_room_for_another(self):
        self.apply(*({"op": "level", "name": f"label/k{i}", "label": f"k{i}"} for i in range(23)))
        self.op("allocate", id="1", app="x", node="a2", tags=["db"], expression="in,label/k10,db")
        self.op("remove_level", name="label/k1")
        self.op("remove_level", name=ROW)
        self.op("remove_level", name=ROW)
        error = self.refused("query", expression=f"in,{ROW},db")["error"]
        self.assertIn("one of node, rack, label/k0, label/k2,", error)
        self.op("node", name="b1", labels={"row": "b", "k1": "x", "aisle": "1"})
        self.op("node", name="a2", labels={"aisle": "1"})
        self.op("level", name="label/aisle", label="aisle")
        self.assertEqual(self.nodes("in,label/aisle,db"), ["a2", "b1"])
        self.assertEqual(self.op("show", what="levels")["levels"][-1]["name"], "label/aisle")
        self.berth("check", self.table)
        self.assert_dump_and_feed_rebuild_it()

    def test_a_label_scope_stays_while_anything_stored_names_it(self):
        rule = f"notin,{ROW},db"
        container = {"op": "allocate", "id": "1", "app": "x", "node": "a1"}
        job = {"op": "submit", "job": "j", "app": "x"}
        for user in (
            container | {"expression": rule},
            container | {"score": f"-count({ROW},db)"},
            container | {"prefer": [{"expression": rule}]},
            container | {"spread": [{"scope": ROW, "tag": "db"}]},
            container | {"within": ROW},
            job | {"expression": rule},
            job | {"within": ROW},
            job | {"compact": [ROW]},
            {"op": "constraint", "app": "x", "expression": rule},
            {"op": "ask", "app": "x", "requests": [{"name": "*", "count": 1, "expression": rule}]},
        ):
            with self.subTest(user):
                self.apply({"op": "level", "name": ROW, "label": "row"}, user)
                self.assertEqual(self.refused("remove_level", name=ROW)["code"], "conflict")
                self.apply({"op": "remove_app", "id": "x"}, {"op": "remove_level", "name": ROW})
                self.assertEqual(self.op("show", what="levels")["levels"], [])

    def test_only_a_label_scope_can_be_removed(self):
        self.op("level", name="zone", label="row")
        self.assertEqual(self.refused("remove_level", name="zone")["code"], "invalid_argument")

    def test_a_cordon_may_be_ignored_but_a_node_that_has_left_never_passes(self):
        self.op("node", name="a1", schedulable=False)
        self.op("remove_node", name="bare")
        self.assertEqual(self.nodes(), ["a2", "b1"])
        self.assertEqual(self.nodes(ignore_cordon=True), ["a1", "a2", "b1"])

    def test_the_options_of_preemption(self):
        for name, started in ("old", 1), ("young", 3), ("middle", 2):
            node = {"old": "a1", "young": "a2", "middle": "b1"}[name]
            self.op(
                "allocate",
                id=name,
                app="x",
                node=node,
                tags=[name],
                resources={"cpu": 2},
                started_ms=started,
            )
        urgent = {"app": "y", "precedence": 1, "preempt": True, "dry_run": True}
        large = urgent | {"resources": {"cpu": 2}, "selector": "row", "victim_order": "kubernetes"}
        self.assertEqual(self.op("place", **large)["evicted"], ["young"])
        self.op("budget", name="b", target="young", disruptions_allowed=0)
        self.assertEqual(self.op("place", **large)["evicted"], ["middle"])
        shy = urgent | {"node": "a2", "expression": f"notin,{ROW},all/old"}
        self.assertEqual(self.op("place", **shy)["evicted"], ["old"])
        self.assertFalse(self.op("place", **shy, evict_on_node_only=True)["placed"])
        dump = self.berth("dump", self.table).stdout
        self.assertIn('"started_ms":3', dump)
        self.assertIn('"disruptions_allowed":0', dump)
