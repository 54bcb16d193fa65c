"""What a repeat says is compared with what is stored. Nothing is accepted and then ignored."""

from harness import TableTest

SPREAD = {"scope": "node", "tag": "x", "max_skew": 1}
# For each rule: a value, another value, and its default spelled out.
RULES = {
    "expression": ("notin,node,x", "notin,node,y", ""),
    "selector": ("disk=ssd", "disk", ""),
    "spread": ([SPREAD], [SPREAD | {"max_skew": 2}], []),
    "prefer": ([{"expression": "a=b", "weight": 1}], [{"expression": "a=c", "weight": 1}], []),
    "strategy": ("pack", "balance", "first-fit"),
    "score": ("free(cpu)", "capacity(cpu)", ""),
    "tolerations": ([{"key": "a", "operator": "Exists"}], [{"key": "b", "operator": "Exists"}], []),
    "within": ("rack", "node", ""),
    "precedence": (1, 2, 0),
    "labels": ({"a": "1"}, {"a": "2"}, {}),
}
FIRST = {name: values[0] for name, values in RULES.items()} | {"guard": True, "bootstrap": True}
WHERE = {"id": "c", "app": "a", "node": "n"}


class Repeats(TableTest):
    def setUp(self):
        super().setUp()
        self.op("node", name="n", labels={"disk": "ssd"}, capacity={"cpu": 1})
        self.first = self.op("place", app="a", ids=["c"], **FIRST)

    def stored(self):
        return self.op("list")["allocations"][0]

    def test_a_place_that_asks_for_something_else_is_a_conflict(self):
        self.assertEqual(self.op("place", app="a", ids=["c"], **FIRST), self.first)
        others = [{name: values[1]} for name, values in RULES.items()]
        for other in others + [{"tolerations": []}, {"partition": "p"}]:
            reply = self.refused("place", app="a", ids=["c"], **FIRST | other)
            self.assertEqual(reply["code"], "conflict", other)

    def test_a_place_may_leave_out_what_only_narrows_its_choice(self):
        again = self.op("place", app="a", ids=["c"], tolerations=FIRST["tolerations"])
        self.assertEqual(again, self.first)

    def test_an_allocate_may_leave_out_any_rule_but_not_contradict_it(self):
        for name, value in FIRST.items():
            self.assertEqual(self.op("allocate", **WHERE, **{name: value})["version"], 2, name)
        others = [{name: value} for name, values in RULES.items() for value in values[1:]]
        for other in others + [{"guard": False}, {"bootstrap": False}, {"started_ms": 5}]:
            self.assertEqual(self.refused("allocate", **WHERE, **other)["code"], "conflict", other)

    def test_a_sync_corrects_what_it_gives_and_keeps_the_rest(self):
        changes = [("guard", False, None), ("started_ms", 5, 5), ("started_ms", 6, 6)]
        for name, (_, other, default) in RULES.items():
            changes += [(name, other, other), (name, default, None)]
        for name, told, shown in changes:
            expected = self.stored() | {name: shown}
            self.op("sync", node="n", allocations=[WHERE | {name: told}])
            self.assertEqual({name: None} | self.stored(), expected)

    def test_a_sync_that_echoes_a_lease_does_not_bring_it_back(self):
        leased = self.op("place", app="a", lease_ms=3_600_000)["allocations"][0]
        self.op("confirm", id=leased["id"])
        self.op("sync", node="n", allocations=[leased | {"tags": ["t"]}])
        self.assertEqual(self.stored()["tags"], ["t"])
        self.assertNotIn("lease_expiry_ms", self.stored())


class Nameless(TableTest):
    def test_stored_constraints_bind_a_request_as_they_will_bind_its_containers(self):
        self.op("node", name="n")
        self.op("allocate", id="theirs", app="other", node="n", tags=["db"])
        for key, expression, first, second in (
            ({"app": "default"}, "notin,node,*", True, False),
            ({}, "in,node,db", False, False),
            ({}, "notin,node,db", False, False),
            ({}, "in,node,not-self/db", True, True),
        ):
            self.op("constraint", **key, source_tags=["web"], expression=expression)
            placed = [self.op("place", tags=["web"])["placed"] for _ in range(2)]
            self.assertEqual(placed, [first, second], expression)
            self.assertEqual(self.op("list", violating=True)["allocations"], [])
            self.op("remove_app", id="default")
