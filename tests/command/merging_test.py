"""The worked examples of how global, application and request constraints combine."""

import itertools

from harness import TableTest

LEVELS = ("global", "app", "request")


class Merging(TableTest):
    def each_pair_of_levels(self, upper, lower):
        """Yields a request with `upper` and `lower` in force, at each pair of levels in turn."""
        for levels in itertools.combinations(LEVELS, 2):
            at = dict(zip(levels, (upper, lower)))
            self.op("remove_app", id="shop")
            self.op("constraint", expression=at.get("global"))
            self.op("constraint", app="shop", expression=at.get("app"))
            yield levels, {"app": "shop", "tags": ["new"], "expression": at.get("request")}

    def fill(self, **tags_by_node):
        for node, tags in tags_by_node.items():
            self.op("node", name=node)
            for i, tag in enumerate(tags.split()):
                self.op("allocate", id=f"{node}{i}", app="other", node=node, tags=[tag])

    def assert_fits(self, upper, lower, expected):
        for levels, request in self.each_pair_of_levels(upper, lower):
            self.assertCountEqual(self.op("query", **request)["nodes"], expected, levels)

    def assert_three_to_a_node(self, upper, lower):
        self.fill(only="")
        for levels, request in self.each_pair_of_levels(upper, lower):
            admitted = 0
            while admitted < 9 and self.op("query", **request)["count"]:
                self.op("allocate", id=f"c{admitted}", app="shop", node="only", tags=["new"])
                admitted += 1
            self.assertEqual(admitted, 3, levels)

    def test_a_repeated_request_follows_the_constraints_in_force(self):
        self.fill(a="x", b="y", c="")
        query = {"op": "query", "expression": "notin,node,all/x"}
        ban = {"op": "constraint", "expression": "notin,node,all/y"}
        undone = {"op": "batch", "ops": [ban, query, {"op": "place", "expression": "k=v"}]}
        others = [query | {"tags": [f"t{i}"]} for i in range(300)]
        replies = self.apply(query, undone, query, ban, query, *others, query)
        self.assertEqual(replies[1]["results"][1]["count"], 1)
        self.assertEqual([reply["count"] for reply in replies if "count" in reply],
                         [2, 2] + [1] * 302)

    def test_stricter_upper_level_wins(self):
        self.assert_three_to_a_node("at-most,node,all/*,3", "at-most,node,all/*,5")

    def test_stricter_lower_level_wins(self):
        self.assert_three_to_a_node("at-most,node,all/*,5", "at-most,node,all/*,3")

    def test_unrelated_constraints_both_hold(self):
        self.fill(empty="", two="x x", three="x x x", foo="foo")
        self.assert_fits("notin,node,all/foo", "at-most,node,all/*,3", ["empty", "two"])

    def test_overlapping_constraints_act_as_the_stricter(self):
        self.fill(empty="", foo="foo", bar="bar", both="foo bar")
        self.assert_fits("notin,node,all/foo", "notin,node,all/foo,all/bar", ["empty"])

    def test_contradiction_is_stored_and_explained(self):
        self.fill(empty="", foo="foo")
        for levels, request in self.each_pair_of_levels("notin,node,all/foo", "in,node,all/foo"):
            reply = self.op("explain", **request)
            self.assertEqual(reply["count"], 0)
            reasons = [(reason["level"], reason["rejected"]) for reason in reply["reasons"]]
            self.assertCountEqual(reasons, [(level, 1) for level in levels])
