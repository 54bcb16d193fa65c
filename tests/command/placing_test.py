import operations_test


class Placing(operations_test.Cluster):
    def place(self, **fields):
        reply = self.op("place", app="shop", **fields)
        self.assertTrue(reply["placed"], reply)
        return "".join(allocation["node"] for allocation in reply["allocations"])

    def test_ids_give_the_count_and_make_a_retry_safe(self):
        member = {"tags": ["db"], "expression": "notin,node,db", "ids": ["p", "q", "r"]}
        nodes = self.place(**member)
        self.assertEqual((sorted(nodes), self.place(**member)), (["a", "b", "c"], nodes))
        self.assertEqual(self.ids(), ["p", "q", "r"])

    def test_ids_must_match_the_count(self):
        self.refused("place", ids=["p"], count=2)
        self.refused("place", ids=["p"], spec="db(2)")

    def test_members_belong_to_the_gangs_application(self):
        members = [{"tags": ["web"], "expression": "in,node,db"}, {"tags": ["db"], "node": "c"}]
        self.assertEqual(self.place(members=members), "cc")
        self.assertEqual(len(self.ids(app="shop")), 2)

    def test_spec_takes_the_common_fields_and_ids_in_order(self):
        spec = "db(1):web(2),in,node,db"
        self.assertEqual(self.place(spec=spec, expression="host=b", ids=["r", "q", "p"]), "bbb")
        self.assertEqual(self.ids(tag="db"), ["r"])

    def test_fields_that_would_be_ignored_are_errors(self):
        for extra in ({"spec": "db(1)"}, {"tags": ["db"]}, {"count": 2}):
            self.assertIn("beside", self.refused("place", members=[{}], **extra)["error"])
        self.assertIn("beside", self.refused("place", spec="db(1)", count=2)["error"])
        self.assertIn("members[1]", self.refused("place", members=[{}, {"evict": []}])["error"])

    def test_a_gang_stays_in_one_rack_and_takes_what_fits(self):
        apart = {"tags": ["db"], "expression": "notin,node,db", "dry_run": True}
        self.assertEqual(sorted(self.place(**apart, count=2, compact=["rack"])), ["a", "b"])
        nodes = self.place(**apart, count=3, min_count=1, within="rack")
        self.assertEqual(sorted(nodes), ["a", "b"])
        reply = self.op("place", **apart, count=3, within="rack")
        self.assertRegex(reply["hints"][-1], r"^the roomiest rack, \S+, holds 2 of 3$")
        self.assertIn("unknown scope", self.refused("place", within="row")["error"])
        self.assertIn("beside", self.refused("place", spec="db(2)", min_count=1)["error"])

    def test_the_command_has_within_compact_and_min_count(self):
        words = ("place", self.table, "db(3),notin,node,db:web(2)", "--app", "shop", "--dry-run")
        self.assertIn("holds 4 of 5", self.berth(*words, "--within", "rack", status=1).stdout)
        for least in ("db=2", "1"):
            reply = self.json(*words, "--within", "rack", "--compact", "node", "--min-count", least)
            tags = [allocation["tags"] for allocation in reply["allocations"]]
            self.assertEqual(tags, [["db"], ["db"], ["web"], ["web"]])
        self.assertIn("'cache'", self.error(*words, "--min-count", "cache=1"))

    def test_refusal_is_an_answer_with_reasons(self):
        reply = self.op("place", app="shop", spec="db(3),notin,rack,db")
        self.assertEqual((reply["placed"], reply["why"], reply["fitted"]), (False, "impossible", 2))
        self.assertEqual([reason["rejected"] for reason in reply["reasons"]], [3])

    def test_preference_strategy_and_spread_decide(self):
        self.allocate("x", "a", resources={"cpu": 2})
        self.allocate("y", "b", resources={"cpu": 1})
        trial = {"dry_run": True, "resources": {"cpu": 1}}
        self.assertEqual(self.place(strategy="pack", **trial), "a")
        self.assertEqual(self.place(strategy="balance", **trial), "c")
        self.assertEqual(self.place(prefer=[{"expression": "host=b", "weight": 2}], **trial), "b")
        spread = [{"scope": "node", "tag": "web", "max_skew": 1}]
        nodes = self.place(tags=["web"], count=3, spread=spread, **trial)
        self.assertEqual((sorted(nodes), self.ids()), (["a", "b", "c"], ["x", "y"]))

    def test_guard_binds_newcomers(self):
        self.place(node="a", expression="notin,rack,all/batch", guard=True)
        self.assertEqual(self.fits(app="other", tags=["batch"]), "c")

    def test_evict_makes_room(self):
        self.allocate("x", "a", resources={"cpu": 4})
        reply = self.op("place", node="a", resources={"cpu": 4}, evict=["x"], ids=["y"])
        self.assertEqual((reply["evicted"], self.ids()), (["x"], ["y"]))

    def test_confirm_ends_the_lease(self):
        self.place(ids=["x"], lease_ms=3_600_000)
        self.assertIn("lease_expiry_ms", self.op("list")["allocations"][0])
        self.op("confirm", id="x")
        self.assertNotIn("lease_expiry_ms", self.op("list")["allocations"][0])

    def test_refusal_aborts_its_batch_without_an_error(self):
        gang = {"op": "place", "resources": {"cpu": 5}}
        reply = self.op("batch", ops=[{"op": "remove_node", "name": "a"}, gang, {"op": "list"}])
        self.assertEqual((reply["committed"], reply["version"]), (False, 3))
        self.assertEqual([result.get("placed") for result in reply["results"]], [None, False])
        self.assertEqual(self.fits(), "abc")

    def test_made_up_ids_stay_short_in_a_long_batch(self):
        results = self.op("batch", ops=[{"op": "place", "app": "shop"}] * 2000)["results"]
        ids = {result["allocations"][0]["id"] for result in results}
        self.assertEqual(len(ids), 2000)
        self.assertLess(max(map(len, ids)), 12)

    def test_sync_does_not_bring_back_what_was_released_after_as_of(self):
        old, new = ({"id": name, "app": "shop"} for name in ("old", "new"))
        as_of = self.op("allocate", node="a", **old)["version"]
        released = self.op("release", id="old")["version"]
        self.op("sync", node="a", allocations=[old, new], as_of=as_of)
        self.assertEqual(self.ids(node="a"), ["new"])
        self.op("sync", node="a", allocations=[old, new], as_of=released)
        self.assertEqual(self.ids(node="a"), ["new", "old"])

    def test_sync_does_not_bring_back_what_left_with_its_node(self):
        old = {"id": "old", "app": "shop"}
        as_of = self.op("allocate", node="a", **old)["version"]
        self.apply({"op": "remove_node", "name": "a"}, {"op": "node", "name": "a"})
        self.op("sync", node="a", allocations=[old], as_of=as_of)
        self.assertEqual(self.ids(node="a"), [])

    def test_sync_that_corrects_a_container_keeps_its_guard(self):
        self.place(ids=["db"], node="a", expression="notin,node,all/batch", guard=True)
        self.op("sync", node="a", allocations=[{"id": "db", "app": "shop", "tags": ["big"]}])
        self.assertEqual(self.ids(tag="big"), ["db"])
        self.assertEqual(sorted(self.op("query", tags=["batch"])["nodes"]), ["b", "c"])
        self.berth("check", self.table)

    def test_a_retry_hears_what_was_evicted(self):
        self.place(ids=["low"])
        replace = {"op": "place", "app": "shop", "ids": ["high"], "evict": ["low"]}
        first, retry = self.apply(replace, replace)
        self.assertEqual((first["evicted"], retry), (["low"], first))

    def test_another_members_term_is_no_global_constraint(self):
        reply = self.op("place", app="shop", spec="y(1),in,node,x:x(1),notin,node,y")
        self.assertEqual([reason["level"] for reason in reply["reasons"]], ["request"] * 2)

    def test_command_places_a_spec(self):
        words = ("place", self.table, "db(2),notin,rack,db", "--app", "shop")
        self.assertIn("Would place 2 containers", self.berth(*words, "--dry-run").stdout)
        placed = self.json(*words, "--resources", "cpu=1", "--lease-ms", 3_600_000)["allocations"]
        self.assertCountEqual(placed, self.op("list")["allocations"])
        self.assertIn("notin,rack,db", self.berth(*words, status=1).stdout)

    def test_command_needs_an_application(self):
        self.assertIn("--app is required", self.error("place", self.table, "db(1)"))
