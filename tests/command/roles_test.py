"""berth roles plan and apply."""

import json
from collections import Counter

from harness import TableTest

# Its second group has `config` and the counts under `selector`, and a number for a label's value.
SLIPPED = """\
 broker:
    selectors:
      usual:
        selector:
          matchLabels:
            pool: stream
          matchExpressions:
            - { key: stage, operator: NotIn, values: [ test ] }
        config:
          cores: 1
          memory: "2g"
        instances: 3
        instancesPerNode: 1
      12disk:
        selector:
          matchLabels:
            pool: stream
            disks: 12
          config:
            cores: 10
            memory: "2g"
          instances: 3
          instancesPerNode: 2
    config:
"""


def document(**groups):
    return {"r": {"selectors": groups}}


def where(plan):
    return {instance["id"]: instance["node"] for instance in plan["instances"]}


def actions(plan):
    listed = plan["instances"] + plan["removed"] + plan["missing"]
    return {instance["id"]: instance["action"] for instance in listed}


class RolesTest(TableTest):
    def nodes(self, names, cpu=4, **labels):
        fields = {"op": "node", "labels": labels, "capacity": {"cpu": cpu, "memory": "64Gi"}}
        self.apply(*({"name": name, **fields} for name in names))

    def held(self, **filters):
        return {a["id"]: a["node"] for a in self.op("list", **filters)["allocations"]}

    def path(self, roles):
        return self.file("roles.yaml", roles if isinstance(roles, str) else json.dumps(roles))

    def deploy(self, roles, status=0):
        """Applies, checking that it does as planned and that a repeat changes nothing."""
        words = (self.table, self.path(roles), "--app", "x")
        before = self.held()
        planned = self.json("roles", "plan", *words, status=status)
        self.assertEqual(self.held(), before)
        applied = self.json("roles", "apply", *words, status=status)
        self.assertEqual(applied["instances"], planned["instances"])
        others = {id: node for id, node in before.items() if id not in actions(applied)}
        self.assertEqual(self.held(), others | where(applied))
        again = self.json("roles", "apply", *words, status=status)
        self.assertEqual((again["version"], where(again)), (applied["version"], where(applied)))
        self.berth("check", self.table)
        return applied

    def test_a_document_with_slipped_indentation_deploys(self):
        self.nodes("ab", cpu=20, pool="stream", disks="12")
        self.nodes("cd", pool="stream")
        self.nodes("e", pool="stream", stage="test")
        plan = self.deploy(SLIPPED)
        self.assertIn("indented under it", plan["warnings"][0])
        wide = [i for i in plan["instances"] if i["group"] == "12disk"]
        self.assertEqual([i["id"] for i in wide], [f"x/broker-12disk-{n}" for n in range(3)])
        self.assertEqual(wide[0]["config"], {"cores": 10, "memory": "2g"})
        self.assertEqual(sorted(Counter(i["node"] for i in wide).values()), [1, 2])
        usual = {i["node"] for i in plan["instances"] if i["group"] == "usual"}
        self.assertIn(usual, [set("acd"), set("bcd")])

    def test_a_plan_reads_as_a_difference(self):
        self.nodes("a")
        self.deploy(document(old={}, same={}))
        roles = self.path(document(same={}, new={"instances": 2}))
        text = self.berth("roles", "plan", self.table, roles, "--app", "x", status=1).stdout
        for line in (r"keep +x/r-same-0 +a", r"add +x/r-new-0 +a", r"remove +x/r-old-0 +a",
                     r"missing +x/r-new-1", r"at-most,node,r-new,1"):
            self.assertRegex(text, line)

    def test_a_loose_group_never_starves_a_strict_one(self):
        self.nodes("a", cpu=1, disk="ssd")
        self.nodes("bc", cpu=1)
        one = {"cores": 1}
        loose = {"instances": 3, "config": one}
        strict = {"instances": 1, "config": one, "selector": "disk=ssd"}
        plan = self.deploy(document(loose=loose, strict=strict), status=1)
        self.assertEqual(where(plan)["x/r-strict-0"], "a")
        self.assertEqual([i["id"] for i in plan["missing"]], ["x/r-loose-2"])
        self.assertIn("cpu", json.dumps(plan["shortfalls"][0]["reasons"]))

    def test_scaling_down_releases_the_highest_numbers(self):
        self.nodes("abcd")
        before = where(self.deploy(document(g={"instances": 4})))
        after = where(self.deploy(document(g={"replicas": 2})))
        self.assertEqual(after, {id: before[id] for id in ("x/r-g-0", "x/r-g-1")})

    def test_without_instances_every_matching_node_is_filled(self):
        roles = document(g={"selector": "pool=p", "instancesPerNode": 2})
        self.assertEqual(where(self.deploy(roles)), {})
        self.nodes("bc", pool="p")
        self.nodes("d")
        before = where(self.deploy(roles))
        self.nodes("a", pool="p")
        self.assertEqual(where(self.deploy(roles)), before | {"x/r-g-4": "a", "x/r-g-5": "a"})
        self.nodes("b")
        self.assertEqual(Counter(where(self.deploy(roles)).values()), {"a": 2, "c": 2})

    def test_a_matching_node_without_room_is_a_shortfall(self):
        self.nodes("a")
        self.nodes("b", cpu=1)
        plan = self.deploy(document(g={"config": {"cores": 2}}), status=1)
        self.assertEqual(actions(plan), {"x/r-g-0": "add", "x/r-g-1": "missing"})

    def test_an_instance_moves_only_when_its_node_stops_matching(self):
        self.nodes("ab", pool="p")
        roles = document(g={"selector": "pool=p", "instances": 2})
        self.assertEqual(where(self.deploy(roles)), {"x/r-g-0": "a", "x/r-g-1": "b"})
        self.nodes("c", pool="p")
        self.nodes("a")
        self.op("node", name="b", schedulable=False)
        plan = self.deploy(roles)
        self.assertEqual(where(plan), {"x/r-g-0": "c", "x/r-g-1": "b"})
        self.assertEqual(actions(plan), {"x/r-g-0": "move", "x/r-g-1": "keep"})

    def test_a_changed_config_updates_in_place_where_there_is_room(self):
        self.nodes("a", cpu=2)
        self.nodes("b")
        self.deploy(document(g={"instances": 2, "config": {"cores": 2}}))
        plan = self.deploy(document(g={"instances": 2, "config": {"cores": 2, "log": "debug"}}))
        self.assertEqual(set(actions(plan).values()), {"update"})
        self.nodes("c")
        plan = self.deploy(document(g={"instances": 2, "config": {"cores": 4}}))
        self.assertEqual(where(plan), {"x/r-g-0": "c", "x/r-g-1": "b"})

    def test_a_lower_limit_for_each_node_moves_the_extra_instance(self):
        self.nodes("a")
        self.deploy(document(g={"instances": 2, "instancesPerNode": 2}))
        self.nodes("b")
        plan = self.deploy(document(g={"instances": 2}))
        self.assertEqual(where(plan), {"x/r-g-0": "a", "x/r-g-1": "b"})

    def test_a_new_constraint_moves_only_those_that_break_it(self):
        self.apply(*({"op": "node", "name": name, "rack": "/r1"} for name in "ab"))
        self.deploy(document(g={"instances": 2}))
        self.op("node", name="c", rack="/r2")
        plan = self.deploy(document(g={"instances": 2, "constraint": "notin,rack,r"}))
        self.assertEqual(where(plan), {"x/r-g-0": "a", "x/r-g-1": "c"})

    def test_a_later_violation_evicts_nothing(self):
        self.nodes("ab")
        roles = document(g={"instances": 1, "constraint": "notin,node,all/batch"})
        self.deploy(roles)
        self.op("allocate", id="b1", app="other", node="a", tags=["batch"])
        self.assertEqual(actions(self.deploy(roles)), {"x/r-g-0": "keep"})

    def test_one_groups_constraint_binds_the_documents_other_groups(self):
        self.nodes("ab")
        alone = {"instances": 1, "constraint": "notin,node,r-rest"}
        plan = self.deploy(document(alone=alone, rest={"instances": 2}), status=1)
        self.assertEqual(sorted(where(plan).values()), ["a", "b"])

    def test_a_roles_constraint_keeps_one_group_from_another(self):
        self.nodes("a")
        roles = document(first={}, second={})
        roles["r"]["constraint"] = "notin,node,r-second"
        self.assertEqual(where(self.deploy(roles, status=1)), {"x/r-first-0": "a"})

    def test_a_group_follows_one_that_is_listed_after_it(self):
        self.nodes("abc")
        self.nodes("d", disk="ssd")
        follower = {"instances": 1, "selector": "disk=ssd", "constraint": "in,node,r-leader"}
        plan = self.deploy(document(follower=follower, leader={"instances": 1}))
        self.assertEqual(set(where(plan).values()), {"d"})

    def test_a_group_may_gather_round_its_own_first_instance(self):
        racks = {"a": "/r1", "b": "/r2", "c": "/r2"}
        self.apply(*({"op": "node", "name": name, "rack": rack} for name, rack in racks.items()))
        plan = self.deploy(document(g={"instances": 2, "constraint": "in,rack,r"}))
        self.assertEqual(set(where(plan).values()), {"b", "c"})

    def test_stored_constraints_bind_instances(self):
        self.nodes("a", stage="test")
        self.nodes("b")
        self.op("constraint", source_tags=["r"], expression="stage!=test")
        plan = self.deploy(document(g={"instances": 2}), status=1)
        self.assertEqual(where(plan), {"x/r-g-0": "b"})

    def test_the_applications_other_allocations_are_left_alone(self):
        self.nodes("a")
        self.op("allocate", id="x/r-job-0", app="x", node="a", tags=["r-job"])
        self.deploy(document(g={}))
        self.assertEqual(actions(self.deploy(document())), {"x/r-g-0": "remove"})
        self.assertEqual(self.held(), {"x/r-job-0": "a"})
        clash = self.path(document(job={}))
        self.assertIn("x/r-job-0", self.error("roles", "plan", self.table, clash, "--app", "x"))

    def test_a_fixed_host_list_pins_instances(self):
        self.nodes("abcd")
        plan = self.deploy(document(g={"constraint": "in,node,host=[b:d]"}))
        self.assertEqual(where(plan), {"x/r-g-0": "b", "x/r-g-1": "d"})

    def test_a_bad_document_names_its_file_and_changes_nothing(self):
        self.nodes("a")
        self.deploy(document(g={}))
        for field in ("instance: 2", "constraint: notin,zone,r"):
            path = self.path(f"r:\n  selectors:\n    g:\n      {field}\n")
            message = self.error("roles", "apply", self.table, path, "--app", "x")
            self.assertIn("roles.yaml: line 4: r.selectors.g.", message)
        self.assertEqual(self.held(), {"x/r-g-0": "a"})

    def test_racing_applies_never_overcommit(self):
        self.nodes([f"n{i}" for i in range(200)], cpu=1)
        path = self.path(document(g={"instances": 60, "config": {"cores": 1}}))
        racers = [self.start("roles", "apply", self.table, path, "--app", app) for app in "aabcd"]
        for racer in racers:
            self.assertEqual(racer.communicate()[1], "")
        self.assertEqual(Counter(self.held().values()), {f"n{i}": 1 for i in range(200)})

    def test_thousands_of_instances_go_in_one_transaction(self):
        self.nodes([f"n{i}" for i in range(1000)], cpu=3)
        group = {"instances": 1500, "instancesPerNode": 2, "config": {"cores": 1}}
        version = self.op("query", count_only=True)["version"]
        plan = self.deploy(document(g=group, h=group))
        self.assertEqual((len(plan["instances"]), plan["version"]), (3000, version + 1))
