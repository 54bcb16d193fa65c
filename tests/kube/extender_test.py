import collections
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import TIMEOUT_S
from mock_api import MockTest
from objects import container, node, pod, zk

NODES = ["a1", "a2", "b1", "b2"]


class ExtenderTest(MockTest):
    """Two racks of two nodes."""

    def setUp(self):
        super().setUp()
        self.api.put(*(node(name, name[0], {"number": name[1]}) for name in NODES))

    def offer(self, verb, thing, nodes=NODES):
        return self.kube.call(verb, Pod=thing, Nodes=None, NodeNames=nodes)

    def bind(self, thing, to):
        name, space, uid = map(thing["metadata"].get, ("name", "namespace", "uid"))
        reply = self.kube.call("bind", PodName=name, PodNamespace=space, PodUID=uid, Node=to)
        return reply["Error"]

    def created(self, thing):
        self.api.put(thing)
        return thing


class Filter(ExtenderTest):
    def test_only_offered_nodes_come_back_and_each_dropped_one_has_a_reason(self):
        self.api.put(zk("one", on="a1"), zk("two", on="a2"))
        self.start()
        reply = self.offer("filter", zk("three"), ["a1", "b2", "stranger"])
        self.assertEqual(reply["NodeNames"], ["b2"])
        self.assertEqual(sorted(reply["FailedNodes"]), ["a1", "stranger"])
        self.assertRegex(reply["FailedNodes"]["a1"], "^berth: at-most,rack,zk,2: rack a has 2")
        self.assertIn("there is no node 'stranger'", reply["FailedNodes"]["stranger"])
        self.assertEqual(self.offer("filter", zk("x", namespace="other"))["NodeNames"], NODES)
        self.assertEqual(self.offer("filter", zk("x"), [])["NodeNames"], [])

    def test_many_reasons_lose_their_details(self):
        names = [f"n{i}" for i in range(50)]
        self.api.put(*map(node, names), *(pod("db" + n, n, tags="db") for n in names))
        self.start()
        failed = self.offer("filter", pod("p", constraint="notin,node,db"), names)["FailedNodes"]
        self.assertEqual(failed, dict.fromkeys(names, "berth: notin,node,db"))

    def test_it_waits_for_the_mirror_before_it_refuses_every_node(self):
        self.start()
        self.assertEqual(self.offer("filter", pod("p", constraint="in,rack,zk"))["NodeNames"], [])
        self.assertGreaterEqual(self.kube.metrics()['request_seconds_sum{verb="filter"}'], 0.05)

    def test_whole_nodes_are_answered_with_whole_nodes(self):
        self.start()
        nodes = list(self.api.objects["nodes"].values())
        for constraint, passed in ("number=2", nodes[1::2]), ("number=3", []), ("in,", []):
            asker = pod("p", constraint=constraint)
            reply = self.kube.call("filter", Pod=asker, Nodes={"items": nodes}, NodeNames=None)
            self.assertEqual(reply["Nodes"]["items"], passed)
            self.assertNotIn("NodeNames", reply)

    def test_stored_constraints_bind_annotated_pods_and_others_pass_untouched(self):
        self.start()
        self.kube.op("constraint", name="evens", expression="number=2")
        reply = self.offer("filter", pod("p", tags="web"))
        self.assertEqual(reply["NodeNames"], ["a2", "b2"])
        self.assertIn("number=2 (global evens)", reply["FailedNodes"]["a1"])
        plain = self.created(pod("plain", spec={"containers": [container(cpu="1000")]}))
        self.assertEqual(self.offer("filter", plain, ["x", "a1"])["NodeNames"], ["x", "a1"])
        self.assertEqual(self.bind(plain, "a1"), "")

    def test_a_malformed_annotation_stops_its_own_pod_with_the_cause(self):
        self.start()
        before = self.kube.op("list")
        for key, text, message in [
            ("constraint", "at-most,rack,zk", r"(?s)berth/constraint: .*column 16"),
            ("constraint", "in,aisle,zk", r"(?s)berth/constraint: .*aisle.*zone"),
            ("constraint", "AND(" * 50_000, r"berth/constraint: "),
            ("prefer", "OR(é", r"berth/prefer: "),
            ("tags", "a b", r"berth/tags: .*'a b' may not have a blank"),
            ("tags", ",".join(map(str, range(300))), r"berth/tags: too many tags"),
            ("constraints", "in,rack,zk", r"unknown annotation 'berth/constraints'"),
        ]:
            with self.subTest(message):
                bad = self.created(pod("bad", **{key: text}))
                reply = self.offer("filter", bad)
                self.assertEqual(reply["NodeNames"], [])
                self.assertEqual(sorted(reply["FailedAndUnresolvableNodes"]), NODES)
                self.assertRegex(reply["FailedAndUnresolvableNodes"]["a1"], message)
                self.assertEqual({each["Score"] for each in self.offer("prioritize", bad)}, {0})
                self.assertRegex(self.bind(bad, "a1"), message)
        self.assertEqual((self.kube.op("list"), self.api.bindings), (before, []))
        self.assertEqual(self.offer("filter", zk("good"))["NodeNames"], NODES)

    def test_preferred_nodes_score_ten(self):
        self.api.put(pod("cache", "b1", tags="cache"))
        self.start()
        reply = self.offer("prioritize", pod("p", prefer="in,rack,cache"), ["a1", "b2", "x"])
        scores = {each["Host"]: each["Score"] for each in reply}
        self.assertEqual(scores, {"a1": 0, "b2": 10, "x": 0})

    def test_no_rule_is_applied_until_the_mirror_has_caught_up(self):
        caught_up = threading.Event()
        self.addCleanup(caught_up.set)
        self.api.before_get = lambda resource, _: resource == "pods" and not caught_up.wait()
        ruled, plain = self.created(zk("zk")), self.created(pod("plain"))
        self.start(ready=False)
        self.expect(lambda: self.kube.http("/readyz"), (503, "not caught up with pods\n"))
        self.assertEqual(self.kube.http("/healthz"), (200, "ok\n"))
        self.assertEqual(list(self.offer("filter", ruled)), ["Error"])
        self.assertIn("not ready", self.bind(ruled, "a1"))
        self.assertEqual(self.offer("filter", plain)["NodeNames"], NODES)
        self.assertEqual(self.bind(plain, "a1"), "")
        caught_up.set()
        self.kube.wait_until_ready()
        self.assertEqual(self.bind(ruled, "a1"), "")


class Bind(ExtenderTest):
    def leases(self):
        return self.kube.metrics()["leases"]

    def test_the_place_is_leased_then_the_binding_posted_then_the_lease_confirmed(self):
        one = self.created(zk("one", namespace="shop"))
        self.start()
        meanwhile = []
        self.api.before_binding = lambda: meanwhile.append(self.leases())
        self.assertEqual(self.bind(one, "b1"), "")
        self.assertEqual((meanwhile, self.leases()), ([1], 0))
        [(path, binding)] = self.api.bindings
        self.assertEqual(path, "/api/v1/namespaces/shop/pods/one/binding")
        self.assertEqual(binding["metadata"]["uid"], one["metadata"]["uid"])
        confirmed = self.kube.op("list")
        self.assertEqual([each["node"] for each in confirmed["allocations"]], ["b1"])
        self.settle()
        self.assertEqual(self.kube.op("list"), confirmed)

    def test_a_rule_holds_when_pods_are_bound_at_once(self):
        pods = [self.created(zk(f"zk{i}")) for i in range(12)]
        self.start()
        # No Binding is answered, so the mirror hears of none, until all four are under way.
        together = threading.Barrier(4, timeout=30)
        self.api.before_binding = lambda: together.wait() and None
        with ThreadPoolExecutor(len(pods)) as pool:
            errors = list(pool.map(self.bind, pods, NODES * 3))
        racks = collections.Counter(each["target"]["name"][0] for _, each in self.api.bindings)
        self.assertEqual(racks, {"a": 2, "b": 2})
        self.assertEqual(sum("no longer fits: at-most,rack,zk,2" in each for each in errors), 8)
        self.assertEqual(errors.count(""), 4)

    def test_a_pod_without_annotations_is_counted_while_it_is_bound(self):
        plain, lonely = self.created(pod("plain")), pod("lonely", constraint="notin,node,all/*")
        self.start()
        seen = []
        self.api.before_binding = lambda: seen.extend(self.offer("filter", lonely)["FailedNodes"])
        self.assertEqual((self.bind(plain, "a2"), seen), ("", ["a2"]))

    def test_a_refused_binding_releases_the_place(self):
        one = self.created(zk("one"))
        self.start()
        for status in 403, 404, 429:
            self.api.before_binding = lambda: status
            self.assertIn(f"answered {status}: mock says {status}", self.bind(one, "a1"))
            self.assertEqual(self.kube.pods(), {})
        self.token.unlink()
        self.assertIn("cannot read the token file", self.bind(one, "a1"))
        self.assertEqual(self.kube.pods(), {})

    def test_a_conflict_keeps_the_place_since_the_pod_may_be_bound(self):
        one, two = (self.created(pod(n, tags="db", constraint="notin,node,db")) for n in "12")
        self.start()
        self.api.objects["pods"]["1"]["spec"]["nodeName"] = "a1"  # and no watch has told yet
        self.assertIn("answered 409", self.bind(one, "a1"))
        self.assertIn("no longer fits", self.bind(two, "a1"))

    def test_a_binding_that_is_turned_away_comes_back_when_it_is_told_to(self):
        one, two = self.created(zk("one")), self.created(zk("two"))
        self.start()
        times = []
        self.api.before_binding = lambda: times.append(time.monotonic()) or (
            len(times) != 2 and 429
        )
        self.api.retry_after = 1
        self.assertEqual(self.bind(one, "a1"), "")
        self.assertGreaterEqual(times[1] - times[0], 1)
        self.api.retry_after = 3600
        self.assertIn("answered 429", self.bind(two, "a1"))
        self.assertIn("answered 429", self.bind(two, "a1"))
        self.assertEqual(len(times), 3)

    def test_a_tag_counts_beside_one_that_the_table_refuses(self):
        self.created(pod("old", "a1", tags="db, not a tag"))
        self.start()
        new = pod("new", constraint="notin,node,db")
        self.assertEqual(list(self.offer("filter", new)["FailedNodes"]), ["a1"])

    def test_slow_bindings_leave_room_for_probes(self):
        pods = [self.created(pod(f"p{i}")) for i in range(140)]
        self.start()
        go = threading.Event()
        self.api.before_binding = lambda: go.wait(TIMEOUT_S) and None
        with ThreadPoolExecutor(len(pods)) as pool:
            try:
                calls = [pool.submit(self.bind, each, "a1") for each in pods]
                self.expect(
                    lambda: (len(self.api.bindings), sum(c.done() for c in calls)), (96, 44)
                )
                self.assertEqual(self.kube.http("/healthz")[0], 200)
            finally:
                go.set()
        self.assertEqual(sum("too many Bindings" in each.result() for each in calls), 44)

    def test_a_pod_is_known_from_filter_before_the_mirror_has_it(self):
        self.start()
        early = zk("early")
        early["metadata"]["uid"] = "1"
        self.api.objects["pods"]["early"] = early
        self.assertIn("is not known yet", self.bind(early, "a1"))
        self.offer("filter", early)
        self.assertEqual(self.bind(early, "a1"), "")

    def test_a_binding_whose_answer_is_lost_is_confirmed_by_the_mirror(self):
        one = self.created(zk("one"))
        self.start()
        self.api.answers_bindings = False
        self.assertIn("broke", self.bind(one, "a1"))
        self.settle()
        self.assertEqual((list(self.kube.pods()), self.leases()), (["one"], 0))

    def test_a_binding_in_doubt_keeps_its_place_and_is_retried_there(self):
        one = self.created(pod("one", tags="db", constraint="notin,node,db"))
        self.start()
        for status in 500, 502, 503, 504, 409:
            self.api.before_binding = lambda: status
            self.assertIn(str(status), self.bind(one, "a1"))
            self.assertEqual(self.leases(), 1)
        self.assertEqual(self.offer("filter", one)["NodeNames"], ["a1"])
        self.assertIn("may yet take effect", self.offer("filter", one, ["b1"])["Error"])
        self.assertIn("may yet take effect", self.bind(one, "b1"))
        self.api.before_binding = lambda: None
        self.assertEqual((self.bind(one, "a1"), self.leases()), ("", 0))

    def test_a_lease_in_doubt_runs_out(self):
        one = self.created(zk("one"))
        self.start("--timeout", "0.3")
        self.api.before_binding = lambda: 504
        in_doubt = 'binds_total{result="in_doubt"}'
        self.kube.until(lambda: self.bind(one, "a1") and self.kube.metrics()[in_doubt], "a doubt")
        self.expect(self.leases, 0)
        self.assertEqual(self.kube.pods(), {})

    def test_a_new_list_spares_a_bind_that_is_under_way(self):
        one = self.created(zk("one"))
        self.start()
        meanwhile = []

        def list_again():
            self.api.send("pods", b"garbled\n")
            self.expect(lambda: self.kube.metrics()['lists_total{resource="pods"}'], 2)
            meanwhile.extend(self.kube.pods())

        self.api.before_binding = list_again
        self.assertEqual((self.bind(one, "a1"), meanwhile), ("", ["one"]))


class Preempt(ExtenderTest):
    def test_only_nodes_are_kept_where_the_evictions_would_let_the_pod_in(self):
        pods = [zk("za", on="a1"), zk("zb", on="a2"), pod("plain", "a2"), pod("other", "b1")]
        self.api.put(*pods)
        self.start()
        whole = {"a1": [pods[0]], "a2": [pods[2]], "b1": [pods[3]], "stranger": []}

        def victims(form):
            return {
                n: {"Pods": list(map(form, v)), "NumPDBViolations": 1} for n, v in whole.items()
            }

        brief = victims(lambda each: {"UID": each["metadata"]["uid"]})
        for given in {"NodeNameToMetaVictims": brief}, {"NodeNameToVictims": victims(dict)}:
            for thing, kept in (
                (zk("z"), ["a1", "b1"]),
                (pod("p"), whole),
                (pod("p", tags="a b"), []),
            ):
                reply = self.kube.call("preempt", Pod=thing, **given)
                self.assertEqual(reply, {"NodeNameToMetaVictims": {n: brief[n] for n in kept}})
        self.assertEqual(len(self.kube.pods()), 4)
