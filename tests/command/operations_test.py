import json
import time

from harness import TableTest


class Cluster(TableTest):
    """Nodes a and b in rack /r1, c in /r2."""

    def setUp(self):
        super().setUp()
        racks = {"a": "/r1", "b": "/r1", "c": "/r2"}
        nodes = [{"name": n, "rack": rack, "capacity": {"cpu": 4}} for n, rack in racks.items()]
        self.apply(*({"op": "node", **node} for node in nodes))

    def fits(self, **request):
        reply = self.op("query", **request)
        self.assertEqual(reply["count"], len(reply["nodes"]))
        return "".join(sorted(reply["nodes"]))

    def allocate(self, id, node, *tags, app="shop", **fields):
        return self.op("allocate", id=id, app=app, node=node, tags=tags, **fields)

    def ids(self, **filters):
        return [allocation["id"] for allocation in self.op("list", **filters)["allocations"]]


class Nodes(Cluster):
    def node(self, name):
        found = next(n for n in self.json("ls", self.table)["nodes"] if n["name"] == name)
        return {k: v for k, v in found.items() if k not in ("used", "free", "allocations")}

    def test_absent_field_is_kept_and_null_clears(self):
        full = {
            "name": "d",
            "rack": "/r3",
            "partition": "gpu",
            "labels": {"os": "linux", "python": ["3.11", "3.8"]},
            "capacity": {"cpu": 0.5, "memory": 2**30},
            "schedulable": False,
        }
        self.op("node", **full)
        self.op("node", name="d")
        self.assertEqual(self.node("d"), full)
        self.op("node", **dict.fromkeys(full) | {"name": "d"})
        empty = {"rack": "/default-rack", "labels": {}, "capacity": {}, "schedulable": True}
        self.assertEqual(self.node("d"), {"name": "d", **empty})

    def test_counts_move_with_the_node(self):
        self.allocate("x", "a", "db")
        self.op("node", name="a", rack="/r2")
        self.assertEqual(self.fits(expression="in,rack,db"), "ac")

    def test_removal_names_what_it_released(self):
        self.allocate("x", "a")
        self.assertEqual(self.op("remove_node", name="a")["released"], ["x"])
        self.assertEqual(self.fits(), "bc")
        self.assertEqual(self.refused("remove_node", name="a")["code"], "not_found")

    def test_level_becomes_a_scope(self):
        self.assertIn("rack", self.refused("query", expression="notin,zone,db")["error"])
        for name, zone in zip("abc", "121"):
            self.op("node", name=name, labels={"az": zone})
        self.op("level", name="zone", label="az")
        self.allocate("x", "a", "db")
        self.assertEqual(self.fits(expression="notin,zone,db"), "b")

    def test_exclusive_partition_is_for_those_who_name_it(self):
        self.op("partition", name="gpu", exclusive=True)
        self.op("node", name="c", partition="gpu")
        self.assertEqual((self.fits(), self.fits(partition="gpu")), ("ab", "c"))

    def test_names_stay_text(self):
        name = 'é "\\\n\x1b\u2028😀'
        self.op("node", name=name, labels={"odd": "1"})
        self.assertEqual(self.op("query", selector="odd")["nodes"], [name])


class Allocations(Cluster):
    def test_every_field_reads_back_as_written(self):
        full = {
            "id": "x",
            "app": "shop",
            "node": "a",
            "tags": ["db"],
            "resources": {"cpu": 1.001, "huge": "9000000000000001m"},
            "expression": "notin,rack,db",
            "selector": {"matchLabels": {"disk": "ssd"}},
            "bootstrap": True,
            "guard": True,
            "lease_expiry_ms": int(time.time() + 3600) * 1000,
            "locality": "RACK_LOCAL",
            "priority": 7,
            "request_id": 2**40,
        }
        self.op("allocate", **full)
        self.assertEqual(self.op("list")["allocations"], [full])

    def test_exact_repeat_is_harmless_and_another_is_not(self):
        self.assertEqual(self.allocate("x", "a"), self.allocate("x", "a"))
        self.assertEqual(self.refused("allocate", id="x", app="shop", node="b")["code"], "conflict")

    def test_release_names_only_what_existed(self):
        self.allocate("x", "a")
        self.assertEqual([self.op("release", id="x")["released"] for _ in "12"], [["x"], []])

    def test_list_filters(self):
        version = self.allocate("x", "a", "db", expression="notin,rack,all/web")["version"]
        self.allocate("y", "b", "web", app="blog")
        self.allocate("z", "c", "web")
        self.assertEqual(self.ids(app="shop"), ["x", "z"])
        self.assertEqual(self.ids(node="b"), ["y"])
        self.assertEqual(self.ids(rack="/r1", tag="web"), ["y"])
        self.assertEqual(self.ids(since=version), ["y", "z"])
        self.assertEqual(self.ids(violating=True), ["x"])

    def test_sync_spares_what_changed_after_as_of(self):
        version = self.allocate("ended", "a")["version"]
        self.allocate("new", "a")
        found = [{"id": "found", "app": "shop"}]
        reply = self.op("sync", node="a", allocations=found, as_of=version)
        self.assertEqual((reply["released"], self.ids()), (["ended"], ["found", "new"]))

    def test_application_tags_select_and_removal_releases(self):
        self.assertIn("queue", self.op("app", id="shop", tags=["prod"], user="u", groups=["g"]))
        self.allocate("x", "a", "db")
        self.assertEqual(self.fits(app="other", expression="in,node,app-tag/prod/db"), "a")
        self.assertEqual(self.op("remove_app", id="shop")["released"], ["x"])


class Questions(Cluster):
    def test_count_only_leaves_out_the_names(self):
        self.assertEqual(self.op("query", count_only=True), {"ok": True, "version": 3, "count": 3})

    def test_selector_is_a_string_an_object_or_terms(self):
        self.op("node", name="b", labels={"disk": "ssd"})
        terms = [{"matchExpressions": [{"key": "disk", "operator": "Exists"}]}]
        forms = ["disk=ssd", {"matchLabels": {"disk": "ssd"}}, {"nodeSelectorTerms": terms}, terms]
        for selector in forms:
            self.assertEqual(self.fits(selector=selector), "b")

    def test_selector_string_is_never_read_as_json(self):
        for text in ("{}", " \n" + json.dumps({"matchLabels": {}})):
            self.assertEqual(self.refused("query", selector=text)["code"], "syntax")

    def test_resources_are_numbers_or_quantities(self):
        self.allocate("x", "a", resources={"cpu": "2500m"})
        self.assertEqual(self.fits(resources={"cpu": 1.5}), "abc")
        self.assertEqual(self.fits(resources={"cpu": "1501m"}), "bc")

    def test_constraint_says_what_it_replaced_or_removed(self):
        first = self.op("constraint", expression="notin,node,db")
        second = self.op("constraint", expression="in,node,all/db")
        self.assertEqual((first["replaced"], len(first["warnings"])), (False, 1))
        self.assertEqual((second["replaced"], second["warnings"], self.fits()), (True, [], ""))
        removed = [self.op("constraint", expression=None)["removed"] for _ in "12"]
        self.assertEqual((removed, self.fits()), ([True, False], "abc"))

    def test_constraint_binds_requests_with_all_its_source_tags(self):
        self.op("constraint", app="shop", source_tags=["p", "q"], expression="host=a")
        self.assertEqual(self.fits(app="shop", tags=["p"]), "abc")
        self.assertEqual(self.fits(app="shop", tags=["q", "p", "r"]), "a")

    def test_explain_gives_each_level_and_what_one_node_has(self):
        self.allocate("x", "a", "db")
        self.allocate("y", "a", "db")
        self.op("constraint", expression="notin,rack,all/db")
        self.op("constraint", app="shop", expression="cardinality,node,db,0,1")
        reply = self.op("explain", app="shop", expression="in,node,web", node="a")
        seen = {r["level"]: (r["rejected"], r["observed"], r["holds"]) for r in reply["reasons"]}
        expected = {"global": (2, 2, False), "app": (1, 2, False), "request": (3, 0, False)}
        self.assertEqual((reply["count"], reply["total"], seen), (0, 3, expected))


class Batches(Cluster):
    first = {"op": "allocate", "id": "x", "app": "shop", "node": "a", "tags": ["db"]}

    def test_is_one_version_and_sees_its_own_writes(self):
        ask = {"op": "query", "expression": "in,node,db"}
        reply = self.op("batch", ops=[self.first, {"op": "node", "name": "d"}, ask])
        self.assertEqual((reply["version"], reply["committed"]), (4, True))
        answer = {"ok": True, "version": 4, "count": 1, "nodes": ["a"]}
        self.assertEqual(reply["results"][2], answer)

    def test_error_undoes_it_and_names_the_operation(self):
        reply = self.refused("batch", ops=[self.first, self.first | {"id": "y", "node": "nowhere"}])
        self.assertRegex(reply["error"], r"^ops\[1\]: .*nowhere")
        self.assertEqual((reply["code"], self.ids()), ("not_found", []))

    def test_cannot_nest(self):
        self.refused("batch", ops=[self.first, {"op": "batch", "ops": []}])

    def test_may_be_empty(self):
        self.assertEqual(self.op("batch", ops=[])["results"], [])

    def test_undone_constraint_does_not_linger(self):
        ask = {"op": "query", "app": "shop"}
        undone = [{"op": "constraint", "expression": "host=a"}, ask, {"op": "confirm", "id": "no"}]
        kept = {"op": "constraint", "expression": "host=b"}
        replies = self.apply({"op": "batch", "ops": undone}, kept, ask, status=2)
        self.assertEqual(replies[2]["nodes"], ["b"])
