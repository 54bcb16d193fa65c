"""Stackable's custom resources, in both dialects."""

import collections
import json

from harness import TableTest

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
STACKABLE = "--dialect", "stackable"


def cluster(name, kind="Hive", **roles):
    return {
        "apiVersion": "x.stackable.tech/v1alpha1",
        "kind": kind + "Cluster",
        "metadata": {"name": name},
        "spec": roles,
    }


def role(config=None, **groups):
    return {"config": config, "roleGroups": groups}


def beside(kind, key, component):
    selector = {"matchLabels": {"app.kubernetes.io/component": component}}
    return {"affinity": {kind: {REQUIRED: [{"topologyKey": key, "labelSelector": selector}]}}}


class Stackable(TableTest):
    def setUp(self):
        super().setUp()
        for number in range(4):
            labels = {"half": str(number // 2), "odd": str(number % 2)}
            self.op(
                "node",
                name=f"n{number}",
                labels=labels,
                capacity={"cpu": 2 + number, "memory": "8Gi"},
            )

    def words(self, resources):
        manifest = self.file(
            "m.yaml", "# a manifest\n" + "".join(f"---\n{json.dumps(each)}\n" for each in resources)
        )
        return "roles", "apply", self.table, manifest, "--app", "a"

    def place(self, *resources, dialect=STACKABLE, status=0):
        self.plan = self.json(*self.words(resources), *dialect, status=status)
        return {each["id"].removeprefix("a/"): each["node"] for each in self.plan["instances"]}

    def actions(self):
        return {each["action"] for each in self.plan["instances"]}

    def test_the_default_dialect_keeps_its_meaning_and_names_the_other(self):
        resource = cluster("c", r=role({"resources": {"cpu": {"min": 9}}, "affinity": {}}, g={}))
        self.assertEqual(len(self.place(resource, dialect=())), 4)
        self.assertEqual(sum("--dialect stackable" in each for each in self.plan["warnings"]), 3)

    def test_no_replicas_is_one_but_for_a_daemon_set(self):
        self.assertEqual(list(self.place(cluster("c", r=role(g={})))), ["r-g-0"])
        self.assertEqual(len(self.place(cluster("c", "Opa", r=role(g={})))), 4)

    def test_replicas_share_nodes_only_once_their_role_is_on_all(self):
        for first, second in (1, 1), (2, 2), (5, 2), (5, 3):
            places = self.place(cluster("c", r=role(g={"replicas": first}, h={"replicas": second})))
            counts = collections.Counter(places.values())
            self.assertEqual(max(counts.values()), -(-len(places) // 4), counts)
        self.assertEqual(
            len(
                self.place(cluster("c", r=role(g={"replicas": 5, "instancesPerNode": 1})), status=1)
            ),
            4,
        )

    def test_a_groups_affinity_replaces_its_roles_part_by_part(self):
        odd = {
            REQUIRED: {
                "nodeSelectorTerms": [
                    {"matchExpressions": [{"key": "odd", "operator": "In", "values": ["1"]}]}
                ]
            }
        }
        shared = {"affinity": {"nodeSelector": {"half": "0"}, "nodeAffinity": odd}}
        own = {"config": {"affinity": {"nodeSelector": {"half": "1"}}}}
        self.assertEqual(
            self.place(cluster("c", r=role(shared, g={}, h=own))), {"r-g-0": "n1", "r-h-0": "n3"}
        )

    def test_resources_are_the_least_cpu_and_the_memory_limit(self):
        shared = {"resources": {"cpu": {"min": "1", "max": "64"}, "memory": {"limit": "5Gi"}}}
        group = {"replicas": 3, "config": {"resources": {"cpu": {"min": "3500m"}}}}
        self.assertEqual(
            sorted(self.place(cluster("c", r=role(shared, g=group)), status=1).values()),
            ["n2", "n3"],
        )

    def test_pod_affinity_uses_the_operators_labels(self):
        names = role({"affinity": {"nodeSelector": {"half": "1"}}}, g={})
        data = role(beside("podAffinity", "half", "namenode"), g={"replicas": 3})
        apart = role(
            beside("podAntiAffinity", "kubernetes.io/hostname", "datanode"), g={"replicas": 3}
        )
        resource = cluster("c", "Hdfs", nameNodes=names, dataNodes=data, others=apart)
        self.assertIn(
            "no level has the label 'half'", self.error(*self.words([resource]), *STACKABLE)
        )
        self.op("level", name="side", label="half")
        places = self.place(resource)
        self.assertEqual(
            {node for name, node in places.items() if name.startswith("data")}, {"n2", "n3"}
        )
        self.assertEqual(
            {node for name, node in places.items() if name.startswith("others")}, {"n0", "n1"}
        )

    def test_ids_stay_as_clusters_come_go_and_change_places(self):
        lake, mart, pond = (
            cluster(name, r=role(g={"replicas": 1})) for name in ("lake", "mart", "pond")
        )
        for dialect in (), STACKABLE:
            self.op("remove_app", id="a")
            self.assertEqual(list(self.place(mart, dialect=dialect)), ["r-g-0"])
            both = self.place(lake, mart, dialect=dialect)
            self.assertEqual(list(both), ["hive.lake.r-g-0", "r-g-0"])
            self.assertEqual(
                (self.place(mart, lake, dialect=dialect), self.actions()), (both, {"keep"})
            )
            self.assertEqual(
                (list(self.place(lake, dialect=dialect)), self.actions()),
                (["hive.lake.r-g-0"], {"keep"}),
            )
            self.assertEqual(
                list(self.place(lake, pond, dialect=dialect)),
                ["hive.lake.r-g-0", "hive.pond.r-g-0"],
            )
            self.assertEqual(
                [each["cluster"] for each in self.plan["instances"]], ["hive.lake", "hive.pond"]
            )

    def test_what_would_be_a_guess_is_refused(self):
        one = cluster("c", r=role(g={}))
        both = {"selector": "odd=1", "config": {"affinity": {"nodeSelector": {"half": "0"}}}}
        for resources, message in [
            ([one, one], "the kind and the name"),
            ([cluster("c", r=role({"affinity": {"nodeSelectors": {}}}, g={}))], "unknown field"),
            (
                [cluster("c", r=role({"affinity": {"nodeAffinity": {"required": {}}}}, g={}))],
                "unknown field",
            ),
            ([cluster("c", r=role(g=both))], "say it all there"),
        ]:
            self.assertIn(message, self.error(*self.words(resources), *STACKABLE))
