"""Strict budgets bind everything that goes through the one commit."""

from harness import TableTest


def document(instances=3, pool="blue", group="main", config=""):
    fields = f"instances: {instances}, selector: pool={pool}{config}"
    return f"db: {{selectors: {{{group}: {{{fields}}}}}}}"


class RolesUnderABudget(TableTest):
    def setUp(self):
        super().setUp()
        for pool in "blue", "green":
            for number in range(3):
                self.op("node", name=f"{pool}{number}", labels={"pool": pool}, capacity={"cpu": 2})
        self.roles()

    def roles(self, **changes):
        return self.op("roles", app="store", document=document(**changes))

    def keep(self, running, strict=True):
        self.op("budget", name="quorum", target="all/db", min_running=running, strict=strict)

    def pools(self):
        return sorted(each["node"][:-1] for each in self.op("list")["allocations"])

    def test_as_many_move_at_once_as_the_budget_can_spare(self):
        self.keep(2)
        reply = self.roles(pool="green")
        self.assertEqual(self.pools(), ["blue", "blue", "green"])
        self.assertEqual(sum("strict budget quorum" in each for each in reply["warnings"]), 2)
        self.roles(pool="green")
        self.roles(pool="green")
        self.assertEqual(self.pools(), ["green"] * 3)

    def test_it_holds_instances_that_are_scaled_down_or_deleted(self):
        self.keep(2)
        self.assertEqual(len(self.roles(instances=0)["removed"]), 1)
        self.assertEqual(self.roles(instances=0, group="other")["removed"], [])
        self.assertEqual(self.pools(), ["blue"] * 2)

    def test_an_instance_that_has_outgrown_its_node_stays_as_it_was(self):
        self.keep(3)
        before = self.op("list")["allocations"]
        self.roles(config=", config: {cores: 4}")
        self.assertEqual(self.op("list")["allocations"], before)

    def test_a_new_config_on_the_same_node_stops_nothing(self):
        self.keep(3)
        reply = self.roles(config=", config: {cores: 1}")
        self.assertEqual([each["action"] for each in reply["instances"]], ["update"] * 3)

    def test_a_budget_that_is_not_strict_holds_none(self):
        self.keep(3, strict=False)
        self.roles(pool="green")
        self.assertEqual(self.pools(), ["green"] * 3)


class EvictionsUnderABudget(TableTest):
    def test_named_evictions_and_victims_share_the_disruptions(self):
        self.op("node", name="n", capacity={"cpu": 2})
        for name in "ab":
            self.op("allocate", id=name, app="x", node="n", tags=["db"], resources={"cpu": 1})
        request = {"resources": {"cpu": 2}, "precedence": 1, "preempt": True, "evict": ["a"]}
        for allowed, placed in (1, False), (2, True):
            self.op("budget", name="b", target="all/db", disruptions_allowed=allowed, strict=True)
            self.assertEqual(self.op("place", **request)["placed"], placed)
