"""Stackable's custom resources, as their operators read them."""

import collections
import json

from harness import TableTest

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
HOST = "kubernetes.io/hostname"
NAME = "app.kubernetes.io/name"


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


def term(key=HOST, labels=None, **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels or {}}, **fields}


def affinity(kind, *terms):
    return {"affinity": {kind: {REQUIRED: list(terms)}}}


def overrides(**spec):
    return {"podOverrides": {"spec": spec}}


def container(name, requests=None, limits=None, **fields):
    return {"name": name, "resources": {"requests": requests, "limits": limits}, **fields}


class StackableTest(TableTest):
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

    def place(self, *resources, status=0):
        self.plan = self.json(*self.words(resources), status=status)
        return {each["id"].removeprefix("a/"): each["node"] for each in self.plan["instances"]}

    def actions(self):
        return {each["action"] for each in self.plan["instances"]}

    def allocations(self):
        return {each["id"].removeprefix("a/"): each for each in self.op("list")["allocations"]}


class Stackable(StackableTest):
    def test_other_documents_keep_their_meaning(self):
        config = {"resources": {"cpu": {"min": 9}}}
        older = cluster("c", r={"config": config, "selectors": {"g": {}}})
        foreign = cluster("c", r=role(config, g={})) | {"apiVersion": "example.org/v1"}
        for resource in older, foreign:
            self.assertEqual(len(self.place(resource)), 4)
            self.assertIn("is only passed on", self.plan["warnings"][0])

    def test_there_is_no_dialect_to_choose(self):
        self.assertIn("--dialect", self.error(*self.words([]), "--dialect", "stackable"))
        reply = self.refused("roles", app="a", document="r: {selectors: {}}", dialect="berth")
        self.assertIn("dialect", reply["error"])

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
        self.assertIn("no level has the label 'half'", self.error(*self.words([resource])))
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
        self.assertEqual(list(self.place(mart)), ["r-g-0"])
        both = self.place(lake, mart)
        self.assertEqual(list(both), ["hive.lake.r-g-0", "r-g-0"])
        self.assertEqual((self.place(mart, lake), self.actions()), (both, {"keep"}))
        self.assertEqual((list(self.place(lake)), self.actions()), (["hive.lake.r-g-0"], {"keep"}))
        self.assertEqual(list(self.place(lake, pond)), ["hive.lake.r-g-0", "hive.pond.r-g-0"])
        self.assertEqual(
            [each["cluster"] for each in self.plan["instances"]], ["hive.lake", "hive.pond"]
        )

    def test_what_would_be_a_guess_is_refused(self):
        one = cluster("c", r=role(g={}))
        both = {"selector": "odd=1", "config": {"affinity": {"nodeSelector": {"half": "0"}}}}
        paused = {"stopped": True, "reconciliationPaused": True}
        by_cluster = term(matchLabelKeys=["app.kubernetes.io/instance"])
        for resources, message in [
            ([one, one], "the kind and the name"),
            ([cluster("c", r=role({"affinity": {"nodeSelectors": {}}}, g={}))], "unknown field"),
            (
                [cluster("c", r=role({"affinity": {"nodeAffinity": {"required": {}}}}, g={}))],
                "unknown field",
            ),
            ([cluster("c", r=role(g=both))], "say it all there"),
            ([cluster("c", r=role(g=overrides(nodeName="n1")))], "cannot keep"),
            ([cluster("c", r=role(g=overrides(topologySpreadConstraints=[{}])))], "cannot keep"),
            ([cluster("c", r=role(affinity("podAffinity", *[term()] * 65), g={}))], "limit is 64"),
            ([cluster("c", r=role(g=overrides(tolerations=[{"effect": "No"}])))], "effect"),
            ([cluster("c", r=role(g={}), clusterOperation={"stopped": "soon"})], "true or false"),
            ([cluster("c", r=role(g={}), clusterOperation=paused)], "reconciliationPaused"),
            ([cluster("c,d", r=role(affinity("podAntiAffinity", by_cluster), g={}))], "c,d"),
        ]:
            self.assertIn(message, self.error(*self.words(resources)))


class Products(StackableTest):
    # The kind, its name label, and each role with its component.
    PRODUCTS = [
        ("AirflowCluster", "airflow", "celeryExecutors=worker dagProcessors=dagprocessor"),
        ("DruidCluster", "druid", "middleManagers=middlemanager historicals=historical"),
        ("HbaseCluster", "hbase", "regionServers=regionserver restServers=restserver"),
        ("HdfsCluster", "hdfs", "nameNodes=namenode journalNodes=journalnode"),
        ("HiveCluster", "hive", "metastore=metastore"),
        ("KafkaCluster", "kafka", "brokers=broker controllers=controller"),
        ("NifiCluster", "nifi", "nodes=node"),
        ("OpaCluster", "opa", "servers=server"),
        ("OpenSearchCluster", "opensearch", "nodes=nodes"),
        ("SparkHistoryServer", "spark-history", "nodes=node"),
        ("SupersetCluster", "superset", "nodes=node workers=worker beat=beat"),
        ("TrinoCluster", "trino", "coordinators=coordinator workers=worker"),
        ("ZookeeperCluster", "zookeeper", "servers=server"),
    ]

    def test_each_has_its_labels_and_its_containers_name(self):
        for kind, name, roles in self.PRODUCTS:
            for key, component in (each.split("=") for each in roles.split()):
                own = container(component if name == "hdfs" else name, {"cpu": 2})
                group = overrides(containers=[own])
                sized = role({"resources": {"cpu": {"min": 1}}}, g=group)
                self.place(cluster("c", **{key: sized}) | {"kind": kind})
                found = self.allocations()[key + "-g-0"]
                labels = found["labels"]
                self.assertEqual(labels[NAME], name)
                self.assertEqual(labels["app.kubernetes.io/component"], component)
                self.assertEqual("stackable.tech/vendor" in labels, name != "hdfs")
                self.assertEqual(str(found["resources"]["cpu"]), "2", kind)

    def test_opensearch_labels_its_node_roles(self):
        def node_roles(instance):
            labels = self.allocations()[instance]["labels"]
            return {key.split(".")[-1] for key in labels if "opensearch-role" in key}

        warm = {"config": {"nodeRoles": ["warm"]}}
        self.place(cluster("c", "OpenSearch", nodes=role(g={}, h=warm)))
        usual = {"cluster_manager", "data", "ingest", "remote_cluster_client"}
        self.assertEqual((node_roles("nodes-g-0"), node_roles("nodes-h-0")), (usual, {"warm"}))

    def test_opa_as_a_deployment_has_its_replicas(self):
        servers = role(g={"replicas": 6}) | {"roleConfig": {"workloadKind": "Deployment"}}
        self.assertEqual(len(self.place(cluster("c", "Opa", servers=servers))), 6)

    def test_superset_has_at_most_one_beat(self):
        beat = role(g={"replicas": 3}, h={"replicas": 0})
        self.assertEqual(list(self.place(cluster("c", "Superset", beat=beat))), ["beat-g-0"])

    def test_stopping_releases_the_instances_of_that_cluster_alone(self):
        stop = {"clusterOperation": {"stopped": True}}
        other = cluster("d", other=role(g={}))
        for kind, fields in ("Opa", stop), ("Superset", {"clusterConfig": stop}):
            self.assertIn("r-g-0", self.place(cluster("c", kind, r=role(g={})), other))
            stopped = cluster("c", kind, r=role(g={}), **fields)
            self.assertEqual(list(self.place(stopped, other)), ["other-g-0"])
            self.assertEqual(list(self.allocations()), ["other-g-0"])


class Overrides(StackableTest):
    def needs(self, shared, own):
        sized = role({"resources": {"cpu": {"min": 1}}}, g=overrides(**own))
        self.op("node", name="big", capacity={"cpu": 99, "gpu": 9})
        self.place(cluster("c", r=sized | overrides(**shared)))
        return {k: str(v) for k, v in self.allocations()["r-g-0"]["resources"].items()}

    def test_containers_merge_by_name_and_add_up(self):
        shared = [container("hive", limits={"cpu": 50, "gpu": 1}), container("log", {"cpu": 9})]
        own = [container("log", {"cpu": 2}), container("proxy", limits={"cpu": 4})]
        needs = self.needs({"containers": shared}, {"containers": own})
        self.assertEqual(needs, {"cpu": "7", "gpu": "1"})

    def test_init_containers_count_as_in_kubernetes(self):
        sidecar = container("side", {"cpu": 2}, restartPolicy="Always")
        setup = container("setup", {"cpu": 5})
        for order, cpu in ([sidecar], "3"), ([sidecar, setup], "7"), ([setup, sidecar], "5"):
            self.assertEqual(self.needs({}, {"initContainers": order}), {"cpu": cpu})
        self.assertEqual(self.needs({"resources": {"requests": {"cpu": 8}}}, {}), {"cpu": "8"})

    def test_a_node_selector_replaces_the_earlier_one(self):
        config = {"affinity": {"nodeSelector": {"half": "0"}}}
        groups = role(config, g={"replicas": 2}, h=overrides(nodeSelector={"odd": "0"}))
        places = self.place(cluster("c", r=groups | overrides(nodeSelector={"odd": "1"})))
        self.assertEqual({places["r-g-0"], places["r-g-1"]}, {"n1", "n3"})
        self.assertIn(places["r-h-0"], {"n0", "n2"})

    def test_labels_and_affinity_added_together_part_running_instances(self):
        self.assertEqual(len(self.place(cluster("c", r=role(g={"replicas": 5})))), 5)
        template = {
            "metadata": {"labels": {"team": "x"}},
            "spec": affinity("podAntiAffinity", term(labels={"team": "x"})),
        }
        group = {"replicas": 5, "podOverrides": template}
        places = self.place(cluster("c", r=role(g=group)), status=1)
        self.assertEqual(sorted(places.values()), ["n0", "n1", "n2", "n3"])
        self.assertEqual(self.actions(), {"keep"})

    def test_tolerations_open_a_tainted_node(self):
        self.op("node", name="t", labels={"t": "1"}, taints=[{"key": "k", "effect": "NoSchedule"}])
        there = {"affinity": {"nodeSelector": {"t": "1"}}}

        def tolerating(effect):
            return overrides(tolerations=[{"key": "k", "operator": "Exists", "effect": effect}])

        groups = role(there, g={}, h=tolerating("NoExecute")) | tolerating("NoSchedule")
        self.assertEqual(self.place(cluster("c", r=groups), status=1), {"r-g-0": "t"})

    def test_an_object_override_reaches_the_workload_that_it_names(self):
        workload = {
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "metadata": {"name": "c-server-g", "namespace": "default"},
            "spec": {"replicas": 2, "template": {"spec": {"nodeSelector": {"half": "1"}}}},
        }
        places = self.place(cluster("c", servers=role(g={}, h={}), objectOverrides=[workload]))
        self.assertEqual(list(places), ["servers-g-0", "servers-g-1", "servers-h-0"])
        self.assertEqual({places["servers-g-0"], places["servers-g-1"]}, {"n2", "n3"})


class PodAffinity(StackableTest):
    def test_a_term_looks_in_its_namespaces_and_at_containers_that_have_none(self):
        for node, space in ("n0", "default"), ("n1", "lab"), ("n2", None):
            labels = {"kind": "x"} | ({"berth/namespace": space} if space else {})
            self.op("allocate", id=node, app="b", node=node, labels=labels)
        for fields, counted in [
            ({}, {"n0", "n2"}),
            ({"namespaces": ["lab"]}, {"n1", "n2"}),
            ({"namespaceSelector": {}}, {"n0", "n1", "n2"}),
        ]:
            others = {"n0", "n1", "n2", "n3"} - counted
            for kind, nodes in ("podAffinity", counted), ("podAntiAffinity", others):
                self.op("remove_app", id="a")
                config = affinity(kind, term(labels={"kind": "x"}, **fields))
                places = self.place(cluster("c", r=role(config, g={"replicas": 4})))
                self.assertEqual(set(places.values()), nodes, (kind, fields))

    def test_clusters_in_other_namespaces_do_not_repel(self):
        apart = role(affinity("podAntiAffinity", term(labels={NAME: "hive"})), g={"replicas": 4})
        elsewhere = cluster("c", r=apart) | {"metadata": {"name": "c", "namespace": "lab"}}
        self.assertEqual(len(self.place(cluster("c", r=apart), elsewhere)), 8)

    def test_affinity_counts_only_what_matches_every_term(self):
        for number, (node, keys) in enumerate([("n0", "a"), ("n0", "b"), ("n3", "ab")]):
            labels = dict.fromkeys(keys, "1")
            self.op("allocate", id=str(number), app="b", node=node, labels=labels)
        config = affinity("podAffinity", term(labels={"a": "1"}), term(labels={"b": "1"}))
        places = self.place(cluster("c", r=role(config, g={"replicas": 2})))
        self.assertEqual(set(places.values()), {"n3"})

    def test_a_group_that_wants_its_own_company_starts_anywhere_and_stays_together(self):
        config = affinity("podAffinity", term(labels={NAME: "hive"}))
        places = self.place(cluster("c", r=role(config, g={"replicas": 3})))
        self.assertEqual((len(places), len(set(places.values()))), (3, 1))

    def test_mismatch_label_keys_part_the_groups(self):
        rule = term(labels={NAME: "hive"}, mismatchLabelKeys=["app.kubernetes.io/role-group"])
        odd = {"config": {"affinity": {"nodeSelector": {"odd": "1"}}}, "replicas": 3}
        groups = role(affinity("podAntiAffinity", rule), g=odd, h={"replicas": 3})
        places = self.place(cluster("c", r=groups))
        self.assertEqual({places[f"r-h-{number}"] for number in range(3)}, {"n0", "n2"})


class Upgrade(StackableTest):
    """Each test starts with instances as release 0.2.0 stored them."""

    def old(self, role_name, number, node, config_hash, labels=None, **fields):
        self.op(
            "allocate",
            id=f"a/{role_name}-g-{number}",
            app="a",
            node=node,
            tags=[role_name, role_name + "-g", "role-config." + config_hash],
            labels={"berth/cluster": "hive.c"} | (labels or {}),
            **fields,
        )

    def assert_kept(self, resource, places):
        self.assertEqual((self.place(resource), self.actions()), (places, {"keep"}))
        version = self.plan["version"]
        self.assertEqual((self.place(resource), self.plan["version"]), (places, version))

    def test_a_config_that_is_only_printed_differently_is_no_update(self):
        shared = {"affinity": {"nodeSelector": {"half": "1"}}}
        own = {"config": {"affinity": {"nodeSelector": {"odd": "1"}}}}
        self.old("r", 0, "n3", "f427784430b77ceb")
        self.assert_kept(cluster("c", r=role(shared, g=own)), {"r-g-0": "n3"})

    def test_a_neighbour_that_came_later_evicts_nothing(self):
        labels = {NAME: "hive", "app.kubernetes.io/instance": "c"}
        self.old("r", 0, "n2", "54b3bc9bd437d695", labels, expression="notin,node,all/[kind=x]")
        self.op("allocate", id="later", app="b", node="n2", labels={"kind": "x"})
        config = affinity("podAntiAffinity", term(labels={"kind": "x"}))
        self.assert_kept(cluster("c", r=role(config, g={})), {"r-g-0": "n2"})

    def test_instances_without_labels_stay_where_their_affinity_holds(self):
        self.old("a", 0, "n3", "40089fd89dfc82aa")
        self.old("z", 0, "n2", "2e1472b57af294d1")
        self.op("level", name="side", label="half")
        resource = cluster("c", a=role(beside("podAffinity", "half", "z"), g={}), z=role(g={}))
        self.assert_kept(resource, {"a-g-0": "n3", "z-g-0": "n2"})

    def test_an_instance_that_now_fits_nowhere_is_not_released(self):
        self.old("r", 0, "n0", "e7889b3abf2f37c0")
        resource = cluster("c", r=role({"resources": {"cpu": {"min": 9}}}, g={}))
        before = self.allocations()
        self.assertIn("'a/r-g-0' was placed by release 0.2.0", self.error(*self.words([resource])))
        self.assertEqual(self.allocations(), before)
        self.op("node", name="big", capacity={"cpu": 9})
        self.assertEqual((self.place(resource), self.actions()), ({"r-g-0": "big"}, {"move"}))
