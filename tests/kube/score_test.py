"""Which of the nodes that pass a pod goes to."""

import collections
import re

from objects import HOST, ZONE, affinity
from saved_pods_test import SavedTest
from scheduler_test import SchedulerTest
from scoring import MIB, PREFERRED, ROUNDING, Pool, asking, bound, given_to, name_of, plain
from scoring import preferring, preferring_nodes, sized, soft_spread

SMALL = asking(cpu=100, memory=200)
WEB = {"app": "web"}


def six_nodes():
    return [sized(zone + number, zone) for zone in "abc" for number in "12"]


def half_used(*nodes):
    return [bound(plain(f"on-{each}", asking(cpu=2000, memory=4096)), each) for each in nodes]


def replicas(count, container=SMALL, **more):
    return [plain(f"web{i}", container, WEB, **more) for i in range(count)]


def service(**selector):
    return {"kind": "Service", "metadata": {"name": "web"}, "spec": {"selector": selector}}


def workload(kind, count):
    template = {"metadata": {"labels": WEB}, "spec": {"containers": [SMALL]}}
    spec = {"replicas": count, "selector": {"matchLabels": WEB}, "template": template}
    return {"kind": kind, "metadata": {"name": "web"}, "spec": spec}


class Choosing(SavedTest):
    def setUp(self):
        super().setUp()
        self.nodes = six_nodes()

    def places(self, stored, new):
        return [each["node"] for each in self.ask("place", stored, new)]

    def choice(self, stored=(), container=SMALL, **spec):
        return self.places(list(stored), replicas(1, container, **spec))[0]

    def only_a1_is_empty(self):
        return half_used(*map(name_of, self.nodes[1:]))

    def test_replicas_with_no_requests_are_shared_out(self):
        places = self.places([], replicas(12, asking()))
        self.assertEqual(list(collections.Counter(places).values()), [2] * 6)

    def test_each_running_container_with_no_request_counts_but_takes_no_room(self):
        self.nodes = self.nodes[:2]

        def beside(containers):
            idle = plain("idle", None, containers=containers, nodeName="a1")
            return [idle, bound(plain("known", asking(cpu=250, memory=500)), "a2")]

        self.assertEqual(self.choice(beside([asking()] * 2)), "a1")
        self.assertEqual(self.choice(beside([asking()] * 3)), "a2")
        self.assertEqual(self.choice(beside([asking(cpu=0, memory=0)] * 3)), "a1")
        self.assertEqual(self.choice(beside([asking()] * 50), asking(cpu=4000)), "a1")

    def test_the_pods_of_a_workload_do_not_all_go_to_the_one_empty_node(self):
        for kind in "Deployment", "ReplicaSet", "StatefulSet", "ReplicationController":
            with self.subTest(kind):
                places = self.places(self.only_a1_is_empty(), [workload(kind, 6)])
                self.assertEqual({each[0] for each in places}, set("abc"))
                self.assertLessEqual(places.count("a1"), 2)

    def test_bare_pods_are_spread_only_by_a_service_that_selects_them(self):
        used, elsewhere = self.only_a1_is_empty(), service(app="web")
        elsewhere["metadata"]["namespace"] = "default-too"
        for services in [], [service(app="db")], [service()], [elsewhere]:
            self.assertEqual(self.places(used + services, replicas(3)), ["a1"] * 3)
        self.assertEqual(len(set(self.places(used + [service(app="web")], replicas(3)))), 3)

    def test_a_soft_spread_outweighs_nodes_that_are_half_used(self):
        new = replicas(3, topologySpreadConstraints=[soft_spread(ZONE, **WEB)])
        places = self.places(half_used("b1", "b2", "c1", "c2"), new)
        self.assertEqual(sorted(each[0] for each in places), list("abc"))

    def test_a_node_without_the_key_loses_a_soft_spread_but_not_the_default_one(self):
        del self.nodes[0]["metadata"]["labels"][ZONE]
        used = self.only_a1_is_empty()
        own = replicas(9, topologySpreadConstraints=[soft_spread(ZONE, **WEB)])
        self.assertNotIn("a1", self.places(used, own))
        self.assertIn("a1", self.places(used, replicas(2, owner="web")))

    def test_a_running_pod_draws_or_repels_the_pods_that_it_selects(self):
        def beside(node, rule, **metadata):
            pod = bound(plain("old", SMALL, affinity=rule), node)
            pod["metadata"] |= metadata
            return self.choice([*self.only_a1_is_empty(), pod])

        likes = preferring("podAffinity", HOST, 1, **WEB)
        self.assertEqual(beside("c2", likes), "c2")
        self.assertEqual(beside("c2", affinity("podAffinity", HOST, **WEB)), "c2")
        self.assertNotEqual(beside("a2", preferring("podAntiAffinity", ZONE, **WEB))[0], "a")
        self.assertEqual(beside("c2", preferring("podAffinity", HOST, app="db")), "a1")
        self.assertEqual(beside("c2", likes, namespace="other"), "a1")
        likes["podAffinity"][PREFERRED][0]["podAffinityTerm"]["namespaceSelector"] = {}
        self.assertEqual(beside("c2", likes, namespace="other"), "c2")

    def test_a_node_that_holds_the_image_wins(self):
        names = ["host:5000/big@sha256:" + "0" * 64, "host:5000/big:latest"]
        others = [{"names": [f"other{i}"], "sizeBytes": MIB} for i in range(5000)]
        self.nodes[3]["status"]["images"] = [{"names": names, "sizeBytes": 900 * MIB}, *others]
        used = [bound(plain("old", SMALL), "b2")]
        for image in "host:5000/big", *names:
            self.assertEqual(self.choice(used, SMALL | {"image": image}), "b2")
        self.assertNotEqual(self.choice(used, SMALL | {"image": "host:5000/big:2"}), "b2")

    def test_a_soft_taint_outweighs_one_preference_but_not_two(self):
        self.nodes[0]["metadata"]["labels"]["ssd"] = ""
        self.nodes[0]["spec"]["taints"] = [{"key": "spot", "effect": "PreferNoSchedule"}]
        cache = [bound(plain("cache", SMALL, {"app": "cache"}), "a1")]
        one = preferring_nodes(ssd=1)
        self.assertNotEqual(self.choice(cache, affinity=one), "a1")
        self.assertEqual(self.choice(cache, affinity=one, tolerations=[{"key": "spot"}]), "a1")
        two = one | preferring("podAffinity", HOST, app="cache")
        self.assertEqual(self.choice(cache, affinity=two), "a1")

    def test_a_preference_against_a_label_sees_an_empty_value(self):
        for node, value in zip(self.nodes[:5], ["", "x", "", "y", ""]):
            node["metadata"]["labels"]["slow"] = value
        rule = preferring_nodes(slow=1)
        [test] = rule["nodeAffinity"][PREFERRED][0]["preference"]["matchExpressions"]
        test["operator"] = "DoesNotExist"
        self.assertEqual(self.choice(half_used("c2"), affinity=rule), "c2")

    def test_on_seeded_clusters_each_replica_takes_a_best_node(self):
        for seed in range(60):
            with self.subTest(seed):
                pool = Pool(seed)
                self.nodes = pool.nodes
                places = self.places(pool.running, pool.replicas)
                self.assertLessEqual(max(pool.regrets(places)), ROUNDING)


def for_berth(pods):
    return [given_to("berth", each) for each in pods]


class Live(SchedulerTest):
    def test_a_service_is_watched_and_a_workloads_pods_share_their_score(self):
        self.api.put(*six_nodes(), *half_used("a2", "b1", "b2", "c1", "c2"), service(**WEB))
        self.api.put(*for_berth(replicas(3, affinity=preferring("podAffinity", HOST, app="db"))))
        self.schedule()
        self.assertEqual({self.place_of(f"web{i}")[0] for i in range(3)}, set("abc"))
        self.expect(lambda: self.kube.metrics()["leases"], 0)
        self.assertEqual(len({self.kube.pods()[f"web{i}"]["score"] for i in range(3)}), 1)

    def test_a_pod_that_has_gone_leaves_no_term_in_a_score(self):
        old = bound(plain("old", SMALL, affinity=preferring("podAffinity", HOST, **WEB)), "c2")
        first, second = for_berth(replicas(2))
        self.api.put(*six_nodes(), old, first)
        self.schedule()
        self.assertEqual(self.place_of("web0"), "c2")
        self.api.delete(old)
        self.api.put(second)
        self.assertNotEqual(self.place_of("web1"), "c2")
        self.assertIn("prefers.", self.kube.pods()["web0"]["score"])
        self.assertNotIn("prefers.", self.kube.pods()["web1"]["score"])


class TopologyKeys(SchedulerTest):
    """Under each key, a1 and a2 are one domain. b1 is another, and the busiest node."""

    def setUp(self):
        super().setUp()
        for name in "a1", "a2", "b1":
            self.api.put(sized(name, name[0], **{f"k{i}": name[0] for i in range(40)}))
        self.api.put(*half_used("b1"))

    def guard(self, number):
        rule = affinity("podAntiAffinity", f"k{number}", app=f"app{number}")
        return bound(plain(f"guard{number}", asking(), affinity=rule), "a1")

    def add(self, name, labels=(), **spec):
        self.api.put(*for_berth([plain(name, SMALL, labels, **spec)]))
        return name

    def test_the_keys_of_pods_that_have_gone_are_freed(self):
        self.schedule()
        for number in range(39):
            self.api.put(self.guard(number))
            self.api.delete(self.guard(number))
        self.api.put(self.guard(39))
        self.assertEqual(self.place_of(self.add("new", {"app": "app39"})), "b1")
        own = affinity("podAntiAffinity", "k0", app="app39")
        self.assertEqual(self.place_of(self.add("own", affinity=own))[0], "a")
        self.kube.berth("check")

    def test_no_pod_is_bound_against_a_rule_that_cannot_be_checked(self):
        self.schedule()
        self.api.put(*map(self.guard, range(25)))
        self.says(self.add("new", {"app": "app24"}), "anti-affinity of default/guard24 on the")
        own = affinity("podAntiAffinity", "k30", app="none")
        self.says(self.add("own", affinity=own), "topology key 'k30' cannot be checked")
        soft = [soft_spread("k31", **WEB)]
        self.place_of(self.add("other", topologySpreadConstraints=soft))
        self.api.delete(self.api.stored("pods", "own"))
        self.api.delete(self.guard(0))
        self.assertEqual(self.place_of("new"), "b1")

    def test_no_number_of_preferences_keeps_another_pod_waiting(self):
        def fussy(weight):
            rules = [preferring("podAffinity", f"k{i % 39}", weight + i // 39) for i in range(300)]
            terms = [each["podAffinity"][PREFERRED][0] for each in rules]
            rule = {"podAffinity": {PREFERRED: terms}}
            return bound(plain(f"fussy{weight}", asking(), affinity=rule), "a1")

        self.schedule()
        self.api.put(fussy(1), fussy(20), fussy(40))
        self.place_of(self.add("first"))
        weighed = set(re.findall(r"prefers\.\w+", self.kube.pods()["first"]["score"]))
        self.assertTrue(16 <= len(weighed) <= 64, len(weighed))
        self.api.put(self.guard(39))
        self.assertEqual(self.place_of(self.add("new", {"app": "app39"})), "b1")
        self.assertNotIn("counted without", self.kube.log())

    def test_a_scope_that_another_process_frees_is_declared_again(self):
        self.schedule()
        self.api.put(self.guard(0))
        self.api.delete(self.guard(0))
        self.settle()
        self.kube.op("remove_level", name="label/k0")
        self.api.put(self.guard(0))
        self.assertEqual(self.place_of(self.add("new", {"app": "app0"})), "b1")
        self.assertNotIn("counted without", self.kube.log())
