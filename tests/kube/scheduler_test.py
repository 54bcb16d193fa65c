"""How berth-kube schedules."""

import collections
import threading
import time

from harness import TIMEOUT_S
from mock_api import MockTest
from objects import HOST, REQUIRED, ZONE, affinity, condition, gang, host, loner, many, ours
from objects import pod, spread


class SchedulerTest(MockTest):
    def schedule(self, *options, **more):
        return self.start(*options, **more)

    def places(self):
        with self.api.changed:
            pods = self.api.objects["pods"].items()
            return {name: p["spec"]["nodeName"] for name, p in pods if "nodeName" in p["spec"]}

    def place_of(self, name):
        return self.kube.until(lambda: self.places().get(name), name + " to be bound")

    def says(self, name, words):
        """The pod's condition, once it has these words."""

        def look():
            found = condition(self.api.stored("pods", name))
            return words in found.get("message", "") and found

        return self.kube.until(look, f"{name} to say {words!r}")

    def nominee(self, name):
        return self.api.stored("pods", name).get("status", {}).get("nominatedNodeName")

    def hold_bindings(self):
        """Until the event that it returns is set."""
        go = threading.Event()
        self.addCleanup(go.set)
        self.api.before_binding = lambda: go.wait(TIMEOUT_S) and None
        return go


class Placing(SchedulerTest):
    def test_it_binds_only_the_pods_that_name_it_and_have_no_gate(self):
        gated = ours("gated", schedulingGates=[{"name": "quota"}])
        self.api.put(host("n1"), pod("foreign"), gated, ours("one"))
        self.schedule()
        self.place_of("one")
        self.api.put(ours("two"))
        self.expect(self.places, {"one": "n1", "two": "n1"})
        del gated["spec"]["schedulingGates"]
        self.api.put(gated)
        self.place_of("gated")
        self.expect(
            lambda: sorted(self.api.events), [("Scheduled", n) for n in sorted(self.places())]
        )

    def test_priority_and_then_age_decide_who_gets_the_room(self):
        pods = [ours(name, "16", priority=p) for name, p in zip("abcd", (0, 0, 5, -1))]
        for each, day in zip(pods, (3, 2, 4, 1)):
            each["metadata"]["creationTimestamp"] = f"2030-01-0{day}T00:00:00Z"
        self.api.put(host("n1"), *pods)
        self.schedule()
        for name in "ad":
            self.assertEqual(self.says(name, "1 fails resources")["reason"], "Unschedulable")
        self.expect(self.places, {"b": "n1", "c": "n1"})

    def test_rules_hold_among_bindings_that_are_in_flight_and_events_wait(self):
        self.api.put(*(host(f"n{i}", "abc"[i % 3]) for i in range(12)))
        even = spread(ZONE, app="db")
        self.api.put(*(loner(f"db{i}", topologySpreadConstraints=even) for i in range(13)))
        go = self.hold_bindings()
        self.schedule()
        self.expect(lambda: len(self.api.bindings), 12)
        self.says("db9", "12 fail pod anti-affinity")
        self.assertEqual((self.kube.metrics()["leases"], self.api.events), (12, []))
        go.set()
        self.expect(lambda: len(set(self.places().values())), 12)
        self.expect(lambda: self.kube.metrics()["leases"], 0)
        self.kube.until(lambda: ("FailedScheduling", "db9") in self.api.events, "an event")

    def test_a_pod_is_tried_again_when_something_changes(self):
        first = loner("first", on="n1")
        friend = ours("friend", affinity=affinity("podAffinity", HOST, app="cache"))
        choosy = ours("choosy", nodeSelector={"disk": "ssd"})
        self.api.put(host("n1"), first, loner("second"), friend, choosy)
        self.schedule()
        self.says("second", "anti-affinity")
        self.api.delete(first)
        self.place_of("second")
        self.says("friend", "pod affinity")
        self.api.put(ours("cache", labels={"app": "cache"}))
        self.place_of("friend")
        self.says("choosy", "node selector")
        self.api.put(host("n1", disk="ssd"))
        self.place_of("choosy")

    def test_a_namespace_that_gains_a_label_is_a_change(self):
        space = {"kind": "Namespace", "metadata": {"name": "default"}}
        friend = ours("friend", affinity=affinity("podAffinity", HOST, app="db"))
        term = friend["spec"]["affinity"]["podAffinity"][REQUIRED][0]
        term["namespaceSelector"] = {"matchLabels": {"team": "a"}}
        self.api.put(host("n1"), space, loner("db", on="n1"), friend)
        self.schedule()
        self.says("friend", "pod affinity")
        space["metadata"]["labels"] = {"team": "a"}
        self.api.put(space)
        self.place_of("friend")

    def test_what_it_does_not_check_stays_pending_and_says_so(self):
        slip = ours("slip")
        slip["metadata"]["annotations"]["berth/constrain"] = "x"
        ranked = ours("ranked", tolerations=[{"key": "sla", "operator": "Gt", "value": "9"}])
        self.api.put(host("n1"), ranked, slip)
        self.schedule()
        found = self.says("ranked", "does not check tolerations with Gt or Lt")
        self.assertEqual((found["status"], found["reason"]), ("False", "SchedulerError"))
        self.says("slip", "unknown annotation")
        self.assertEqual(self.api.bindings, [])

    def test_annotations_and_stored_constraints_hold(self):
        self.api.put(host("n1"), host("n2"), host("n3"), pod("old", "n1", tags="db, not a tag"))
        self.schedule()
        self.kube.op("constraint", name="spare", expression="host!=n3")
        own = {"spec": {"schedulerName": "berth"}}
        self.api.put(pod("new", constraint="notin,node,db", prefer="host=n3", **own))
        self.api.put(pod("choosy", prefer="in,node,db", **own), pod("bad", constraint="in,", **own))
        self.assertEqual((self.place_of("new"), self.place_of("choosy")), ("n2", "n1"))
        self.says("bad", "column")

    def test_a_new_list_spares_a_binding_that_is_under_way(self):
        go = self.hold_bindings()
        self.api.put(host("n1"), ours("one"))
        self.schedule()
        self.kube.until(lambda: self.api.bindings, "a Binding")
        self.api.send("pods", b"garbled\n")
        self.expect(lambda: self.kube.metrics()['lists_total{resource="pods"}'], 2)
        self.assertEqual(list(self.kube.pods()), ["one"])
        go.set()
        self.place_of("one")

    def test_a_refused_binding_frees_the_place_and_is_tried_again(self):
        self.api.put(host("n1"), ours("one"))
        self.api.before_binding = lambda: 403
        self.schedule()
        self.says("one", "answered 403")
        self.expect(self.kube.pods, {})
        self.api.before_binding = lambda: None
        self.place_of("one")

    def test_a_binding_in_doubt_is_sent_again_to_the_same_node(self):
        self.api.put(*(host(f"n{i}") for i in range(20)), ours("one"))
        answers = iter([504, 409, 403, 500])
        self.api.before_binding = lambda: next(answers, None)
        self.schedule()
        node = self.place_of("one")
        self.assertEqual([b["target"]["name"] for _, b in self.api.bindings], [node] * 5)

    def test_a_place_that_a_killed_process_held_is_bound_there(self):
        self.api.put(*(host(f"n{i}") for i in range(20)), ours("one"))
        self.api.before_binding = lambda: 504
        self.schedule()
        self.says("one", "504")
        self.kube.kill()
        self.api.before_binding = lambda: None
        self.schedule()
        self.assertEqual(self.place_of("one"), self.api.bindings[0][1]["target"]["name"])


class FailingClosed(SchedulerTest):
    def test_a_running_pod_past_a_limit_keeps_its_room_its_rules_and_its_labels(self):
        guard = affinity("podAntiAffinity", HOST, app="web")
        old = ours("old", "30", "n1", many(300), affinity=guard, tolerations=[{"operator": "New"}])
        shy = ours("shy", affinity=affinity("podAntiAffinity", HOST, k299="x"))
        self.api.put(host("n1"), old, shy, ours("big", "3"), ours("web", labels={"app": "web"}))
        self.api.put(ours("small"))
        self.schedule()
        self.says("shy", "fails pod anti-affinity")
        self.says("big", "fails resources")
        self.says("web", "a running pod's anti-affinity")
        self.expect(self.places, {"old": "n1", "small": "n1"})
        del old["metadata"]["labels"]["k299"]
        self.api.put(old)
        self.place_of("shy")

    def test_a_pod_that_cannot_be_read_stops_no_other(self):
        odd = ours("odd", on="n1") | {"status": {"containerStatuses": 1}}
        self.api.put(host("n1"), odd, ours("late", priority="high"), ours("one"))
        self.schedule()
        self.says("late", "'priority' must be a number")
        self.says("one", "0/1 nodes")
        self.api.delete(odd)
        self.expect(self.places, {"one": "n1"})

    def test_a_node_takes_no_pod_while_it_cannot_be_read(self):
        self.api.put(host("n1"))
        self.schedule()
        tainted = host("n1")
        tainted["spec"]["taints"] = [{"key": "k", "effect": "Later"}]
        self.api.put(tainted)
        self.kube.logged("cannot mirror node n1")
        self.api.put(ours("one"))
        self.says("one", "0/1 nodes")
        self.api.put(host("n1"))
        self.place_of("one")

    def test_a_pod_waits_until_a_node_declares_its_feature(self):
        node = host("n1")
        self.api.put(node, ours("one", hostNetwork=True, hostUsers=False))
        self.schedule()
        self.assertEqual(self.says("one", "declared features")["reason"], "Unschedulable")
        node["status"]["declaredFeatures"] = ["UserNamespacesHostNetworkSupport"]
        self.api.put(node)
        self.place_of("one")


class BusyServer(SchedulerTest):
    def refuse_bindings(self, *statuses):
        """Returns the list that gets the time of each Binding."""
        times, answers = [], iter(statuses)
        self.api.before_binding = lambda: times.append(time.monotonic()) or next(answers, None)
        return times

    def test_a_binding_that_lands_after_a_5xx_has_kept_its_room(self):
        self.api.put(host("n1"), ours("one", "32"))
        self.api.retry_after = 3600
        self.refuse_bindings(500)
        self.schedule("--timeout", "0.5")
        self.says("one", "answered 500")
        self.api.put(ours("rival", "32", priority=1, preemptionPolicy="Never"))
        self.says("rival", "resources")
        time.sleep(3)  # longer than a lease
        self.api.put(ours("other", "0"))
        self.place_of("other")
        landed = self.api.stored("pods", "one")
        landed["spec"]["nodeName"] = "n1"
        self.api.put(landed)
        self.expect(lambda: self.kube.metrics()["leases"], 0)
        self.assertEqual([b["metadata"]["name"] for _, b in self.api.bindings], ["one", "other"])
        self.assertEqual(self.kube.metrics()['binds_total{result="in_doubt"}'], 1)

    def test_only_an_overloaded_server_can_ask_for_a_wait(self):
        self.api.put(host("n1"), ours("one"))
        self.api.retry_after = 3600
        times = self.refuse_bindings(403)
        self.schedule()
        self.place_of("one")
        self.assertEqual(len(times), 2)

    def test_a_refusal_does_not_settle_an_earlier_doubt(self):
        self.api.put(host("n1"), ours("one"))
        self.api.retry_after = 1
        self.refuse_bindings(503, *[403] * 100)
        self.schedule()
        self.says("one", "answered 403")
        self.assertEqual(list(self.kube.pods()), ["one"])

    def test_a_place_is_held_while_the_mirror_is_behind(self):
        self.api.put(host("n1"), ours("one"))
        self.api.before_binding = lambda: 504
        self.schedule("--timeout", "0.5")
        self.says("one", "504")
        self.api.before_get = lambda *_: 503
        self.api.drop()
        self.kube.until(lambda: not self.kube.is_ready(), "unreadiness")
        time.sleep(3)  # longer than a lease
        self.assertEqual(list(self.kube.pods()), ["one"])

    def test_a_binding_waits_longer_than_the_timeout_if_it_is_told_to(self):
        self.api.put(host("n1"), ours("one"))
        self.api.retry_after = 2
        times = self.refuse_bindings(429, 503)
        self.schedule("--timeout", "0.5")
        self.place_of("one")
        self.assertGreaterEqual(min(times[1] - times[0], times[2] - times[1]), 2)

    def test_an_eviction_in_doubt_keeps_its_room_and_waits_as_it_is_told(self):
        self.api.put(host("n1"), ours("low", "16", "n1"), ours("high", "32", priority=9))
        tries = []
        self.api.before_write = lambda method, path: method == "DELETE" and (tries.append(1) or 500)
        self.api.retry_after = 10**15
        self.schedule("--timeout", "0.5")
        self.says("high", "evicting default/low: the API server answered 500")
        self.api.put(ours("opportunist", "16"))
        self.says("opportunist", "resources")
        time.sleep(7)  # the pauses between tries grow longer than a lease
        self.assertEqual((tries, self.api.bindings), ([1], []))

    def test_a_wait_delays_neither_the_lease_nor_the_end(self):
        self.api.put(host("n1"), ours("one"))
        self.api.retry_after = 9
        times = self.refuse_bindings(429)
        self.schedule("--leader-elect", "--timeout", "20")
        self.kube.until(lambda: times, "a Binding")
        before = self.api.stored("leases", "berth")
        self.kube.until(lambda: self.api.stored("leases", "berth") != before, "a renewal")
        self.kube.child.terminate()
        self.assertEqual(self.kube.child.wait(TIMEOUT_S), 0)
        self.assertLess(time.monotonic() - times[0], 9)
        self.assertEqual(self.api.stored("leases", "berth")["spec"]["holderIdentity"], "")


class Preempting(SchedulerTest):
    def setUp(self):
        super().setUp()
        self.api.put(host("n1"), ours("low1", "16", "n1", {"app": "low"}, priority=1))
        self.api.put(ours("low2", "16", "n1", priority=2))

    def end(self, name):
        self.api.delete(self.api.stored("pods", name))

    def test_the_room_is_held_until_the_victims_are_gone(self):
        self.api.put(ours("high", "32", priority=9))
        self.schedule("--timeout", "0.5")
        self.says("high", "making way")
        self.assertEqual(
            (sorted(self.api.deletions), self.nominee("high")), (["low1", "low2"], "n1")
        )
        why = condition(self.api.stored("pods", "low1"), "DisruptionTarget")
        self.assertEqual(why["reason"], "PreemptionByScheduler")
        self.end("low1")
        self.api.put(ours("opportunist", "8", priority=2))
        self.says("opportunist", "resources")
        time.sleep(2.5)  # longer than a lease
        self.end("low2")
        self.expect(self.places, {"high": "n1"})
        self.assertEqual((len(self.api.deletions), self.kube.metrics()["allocations"]), (2, 1))

    def test_a_budget_turns_it_to_another_victim(self):
        spec = {"selector": {"matchLabels": {"app": "low"}}}
        budget = {"kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": spec}
        self.api.put(budget | {"status": {"disruptionsAllowed": 0}}, ours("high", "16", priority=9))
        self.schedule()
        self.expect(lambda: self.api.deletions, ["low2"])

    def test_nothing_is_evicted_in_vain_or_for_a_pod_that_forbids_it(self):
        self.api.put(
            ours("never", priority=9, preemptionPolicy="Never"), ours("vast", "33", priority=9)
        )
        self.api.put(ours("equal", priority=1))
        self.schedule()
        for name in "never", "vast", "equal":
            self.says(name, "resources")
        self.assertEqual(self.api.deletions, [])

    def test_a_higher_pod_takes_over_a_room_and_a_deleted_one_gives_it_up(self):
        self.api.put(ours("high", "32", priority=8))
        self.schedule()
        self.says("high", "making way")
        self.api.put(ours("higher", "32", priority=9))
        self.expect(lambda: (self.nominee("high"), self.nominee("higher")), (None, "n1"))
        self.end("higher")
        self.expect(lambda: self.nominee("high"), "n1")
        self.end("high")
        self.expect(lambda: self.kube.metrics()["leases"], 0)
        self.assertEqual(len(self.api.deletions), 2)

    def test_a_new_process_waits_for_the_same_victim(self):
        self.api.put(ours("high", "16", priority=9))
        self.schedule()
        self.says("high", "making way")
        self.kube.kill()
        self.api.put(host("n2"), ours("lowest", "32", "n2", priority=0))
        self.schedule(table="new")
        self.expect(lambda: self.kube.metrics()["leases"], 1)
        self.end("low1")
        self.assertEqual((self.place_of("high"), self.api.deletions), ("n1", ["low1"]))

    def test_a_refused_eviction_is_tried_again(self):
        self.api.before_write = lambda method, path: method == "DELETE" and 403
        self.api.put(ours("high", "16", priority=9))
        self.schedule()
        self.says("high", "evicting default/low1: the API server answered 403")
        self.api.before_write = lambda method, path: None
        self.expect(lambda: self.api.deletions, ["low1"])

    def test_what_is_no_pod_is_never_a_victim(self):
        self.api.put(host("n2"))
        self.schedule()
        self.kube.op("allocate", id="job", app="a", node="n2", resources={"cpu": 32})
        self.api.put(ours("high", "16", priority=9))
        self.expect(lambda: self.api.deletions, ["low1"])

    def test_a_nominated_pod_is_not_yet_company(self):
        self.api.put(ours("high", "15", labels={"app": "high"}, priority=9))
        self.schedule()
        self.says("high", "making way")
        self.api.put(ours("friend", "0", affinity=affinity("podAffinity", HOST, app="high")))
        self.says("friend", "pod affinity")
        self.end("low1")
        self.place_of("friend")


class Gangs(SchedulerTest):
    def setUp(self):
        super().setUp()
        self.api.put(*(host(rack + number, rack) for rack in "abc" for number in "12"))

    def racks(self, prefix):
        return collections.Counter(n[0] for p, n in self.places().items() if p.startswith(prefix))

    def test_none_is_bound_until_all_are_there_and_fit(self):
        members = gang("g", 4, ZONE, cpu="16")
        taken = [ours("x" + rack, "17", rack + "1") for rack in "abc"]
        self.api.put(*taken, *members[:3])
        self.schedule()
        self.says("g0", "has 3 of its 4 pods")
        self.api.put(members[3])
        self.says("g3", "of the gang's 4 pods fit together")
        self.assertEqual(self.api.bindings, [])
        self.api.delete(taken[1])
        self.expect(lambda: self.racks("g"), {"b": 4})

    def test_it_preempts_as_one(self):
        self.api.put(*(ours(f"x{r}{n}", "32", r + n, priority=ord(r)) for r in "abc" for n in "12"))
        self.api.put(*gang("g", 2, "rack", cpu="32", priority=ord("b")))
        self.schedule()
        self.expect(lambda: sorted(self.api.deletions), ["xa1", "xa2"])
        self.api.delete(self.api.stored("pods", "xa1"))
        self.says("g1", "making way")
        self.assertEqual(self.api.bindings, [])
        self.api.delete(self.api.stored("pods", "xa2"))
        self.expect(lambda: self.racks("g"), {"a": 2})

    def test_one_that_was_half_bound_is_finished_first_and_in_its_rack(self):
        members = gang("g", 2, "rack", cpu="32")
        members[0]["spec"]["nodeName"] = "b1"
        rivals = [ours(f"x{i}", "32", priority=5, preemptionPolicy="Never") for i in range(5)]
        self.api.put(*members, *rivals)
        self.schedule()
        self.assertEqual(self.place_of("g1"), "b2")

    def test_a_member_whose_binding_is_refused_keeps_its_place(self):
        self.api.put(*gang("g", 3, "rack", cpu="8"))
        answers = iter([None, 500, 500, 403])
        self.api.before_binding = lambda: next(answers, None)
        self.schedule()
        self.expect(lambda: list(self.racks("g").values()), [3])
        targets = {(b["metadata"]["name"], b["target"]["name"]) for _, b in self.api.bindings}
        self.assertEqual((len(self.api.bindings), len(targets)), (6, 3))

    def test_pods_beyond_its_size_join_it(self):
        members = gang("g", 3, "rack")
        for each in members:
            each["metadata"]["annotations"]["berth/gang-size"] = "2"
        self.api.put(*members)
        self.schedule()
        self.expect(lambda: list(self.racks("g").values()), [3])


class Electing(SchedulerTest):
    def setUp(self):
        super().setUp()
        self.api.put(host("n1"), host("n2"))

    def candidate(self, table, timeout="1"):
        return self.schedule("--leader-elect", "--timeout", timeout, table=table)

    def pair(self, timeout="1"):
        leader = self.candidate("first", timeout)
        leader.logged("pods: listed")
        standby = self.candidate("second", timeout)
        standby.logged("standing by for")
        return leader, standby

    def test_a_standby_goes_on_when_the_leader_is_killed(self):
        leader, standby = self.pair()
        self.api.put(loner("one"))
        self.place_of("one")
        self.assertEqual((standby.http("/readyz"), standby.pods()), ((200, "standing by\n"), {}))
        leader.kill()
        self.api.put(loner("two"), loner("zed"))
        self.says("zed", "anti-affinity")
        self.assertNotEqual(self.place_of("two"), self.place_of("one"))
        self.assertTrue(all(path.endswith("?timeout=1000ms") for path, _ in self.api.bindings))

    def test_a_leader_that_is_asked_to_end_hands_over(self):
        leader, standby = self.pair(timeout="8")
        identity = leader.logged("leading, as (.*)")[1]
        leader.child.terminate()
        self.assertEqual(leader.child.wait(TIMEOUT_S), 0)
        self.assertNotEqual(self.api.stored("leases", "berth")["spec"]["holderIdentity"], identity)
        standby.logged("leading")

    def test_the_lease_keeps_its_other_fields(self):
        metadata = {"name": "berth", "labels": {"a": "b"}, "annotations": {"n": "é" * 100_000}}
        metadata["ownerReferences"] = [{"kind": "Deployment", "name": "berth"}]
        spec = {"strategy": "OldestEmulationVersion", "acquireTime": "2020-01-01T00:00:00.000000Z"}
        self.api.put({"kind": "Lease", "metadata": metadata, "spec": spec})
        leader = self.candidate("first")
        leader.logged("leading")
        taken = self.api.stored("leases", "berth")
        leader.until(lambda: self.api.stored("leases", "berth") != taken, "a renewal")
        leader.child.terminate()
        leader.child.wait(TIMEOUT_S)
        lease = self.api.stored("leases", "berth")
        del metadata["resourceVersion"], lease["metadata"]["resourceVersion"]
        self.assertTrue(lease["metadata"] == metadata, list(lease["metadata"]))
        self.assertEqual(lease["spec"]["strategy"], spec["strategy"])
        self.assertEqual(lease["spec"]["acquireTime"], taken["spec"]["acquireTime"])
        self.assertGreater(lease["spec"]["acquireTime"], spec["acquireTime"])

    def test_a_renewal_that_is_turned_away_waits_as_it_is_told(self):
        self.candidate("first").logged("leading")
        times = []
        self.api.retry_after = 2
        self.api.before_write = lambda *_: times.append(time.monotonic()) or len(times) == 1 and 429
        self.kube.until(lambda: len(times) > 1, "another renewal")
        self.assertGreaterEqual(times[1] - times[0], 2)
        self.api.put(ours("one"))
        self.place_of("one")

    def test_a_leader_that_cannot_renew_sends_nothing_and_ends_once_replaced(self):
        leader = self.candidate("first")
        leader.logged("pods: listed")
        self.api.before_write = lambda method, path: "leases" in path and 500
        leader.logged("the Lease kube-system/berth: .*500")
        time.sleep(1)  # the duration, less the timeout
        self.api.put(ours("one"))
        time.sleep(0.5)
        self.assertEqual(self.api.bindings, [])
        self.api.before_write = lambda method, path: None
        self.place_of("one")
        with self.api.changed:
            lease = self.api.stored("leases", "berth")
            lease["spec"]["holderIdentity"] = "another"
            self.api.put(lease)
        self.assertEqual(leader.child.wait(TIMEOUT_S), 2)
        self.assertIn("no longer ours", leader.log())


class OtherSchedulers(SchedulerTest):
    def test_a_nomination_holds_room_against_pods_of_no_higher_priority(self):
        nominee = ours("nominee", "30", schedulerName="other", priority=5)
        nominee["status"] = {"nominatedNodeName": "n1"}
        self.api.put(host("n1"), nominee, ours("equal", "4", priority=5))
        self.schedule()
        self.says("equal", "resources")
        self.api.put(ours("higher", "4", priority=6, preemptionPolicy="Never"))
        self.place_of("higher")
        self.api.put(ours("small", "1"))
        self.says("small", "resources")
        self.assertEqual(list(self.places()), ["higher"])
        del nominee["status"]
        self.api.put(nominee)
        self.expect(lambda: sorted(self.places()), ["equal", "higher", "small"])
