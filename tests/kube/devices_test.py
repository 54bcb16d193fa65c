"""Pods with resource claims, under berth-kube and `berth kube`. The conformance suite has more."""

import copy
import json
import subprocess
import threading

import saved_pods_test
import scheduler_test
from harness import TIMEOUT_S, TOOLS
from objects import GPU_DRIVER, HOST, claimant, container, device_class, devices_of, gang
from objects import gpu_claim, gpus, host, ours

FINALIZER = "resource.kubernetes.io/delete-protection"
GPU = "example.com/gpu"
INDEX = f"device.attributes['{GPU_DRIVER}'].index"


def on_node(name):
    field = {"key": "metadata.name", "operator": "In", "values": [name]}
    return {"nodeSelectorTerms": [{"matchExpressions": [], "matchFields": [field]}]}


def allocated(its_claim, node, device="g0", *uids):
    result = {"request": "gpu", "driver": GPU_DRIVER, "pool": node, "device": device}
    allocation = {"devices": {"results": [result]}, "nodeSelector": on_node(node)}
    its_claim["metadata"]["finalizers"] = [FINALIZER]
    its_claim["status"] = {"allocation": allocation, "reservedFor": [{"uid": u} for u in uids]}
    return its_claim


def taint_rule(selector, effect="NoSchedule"):
    spec = {"deviceSelector": selector, "taint": {"key": "broken", "effect": effect}}
    return {"kind": "DeviceTaintRule", "metadata": {"name": "broken"}, "spec": spec}


def asking(name, count, resource=GPU, **more):
    return ours(name, containers=[container(**{resource: str(count)})], **more)


def with_plugin(node, count):
    node["status"]["allocatable"] = node["status"]["allocatable"] | {GPU: str(count)}
    return node


class LiveTest(scheduler_test.SchedulerTest):
    def setUp(self):
        super().setUp()
        self.api.put(host("a1", "a"), host("b1", "b"), device_class())

    def claim(self, name):
        return self.api.stored("resourceclaims", name)

    def add(self, name, *selectors, **exactly):
        self.api.put(gpu_claim(name, *selectors, **exactly), claimant(name))

    def uid(self, name):
        return self.api.stored("pods", name)["metadata"]["uid"]

    def consumers(self, name):
        return sorted(each["uid"] for each in self.claim(name)["status"].get("reservedFor") or [])

    def intercept(self, end, answer=lambda: None):
        """Holds up the writes to such paths. One event is set by the first, one lets them go."""
        came, go = threading.Event(), threading.Event()
        self.addCleanup(go.set)

        def hold(_method, path):
            if not path.endswith(end):
                return None
            came.set()
            go.wait(TIMEOUT_S)
            return answer()

        self.api.before_write = hold
        return lambda: self.kube.until(came.is_set, "a write to " + end), go


class Allocating(LiveTest):
    def test_the_finalizer_comes_first_then_the_allocation_and_then_the_binding(self):
        opaque = [{"driver": GPU_DRIVER, "parameters": {"n": n}} for n in range(3)]
        wanted = gpu_claim("train")
        devices = wanted["spec"]["devices"]
        many, two = ({"name": f"x{n}", "deviceClassName": "gpu", "count": n} for n in (9, 2))
        devices["requests"] = [{"name": "gpu", "firstAvailable": [many, two]}]
        devices["config"] = [{"requests": [f"gpu/x{n}"], "opaque": opaque[n % 2]} for n in (9, 2)]
        self.api.put(device_class("gpu", INDEX + " > 0", config=[{"opaque": opaque[2]}]))
        self.api.put(gpus("b1", 4), wanted, claimant("train"))
        arrival, go = self.intercept("resourceclaims/train/status")
        self.schedule()
        arrival()
        self.assertEqual(self.claim("train")["metadata"]["finalizers"], [FINALIZER])
        self.api.put(ours("later"))
        self.place_of("later")
        self.assertNotIn("train", self.places())
        go.set()
        self.assertEqual(self.place_of("train"), "b1")
        result = {"request": "gpu/x2", "driver": GPU_DRIVER, "pool": "b1"}
        config = [
            {"source": "FromClass", "requests": ["gpu/x2"], "opaque": opaque[2]},
            {"source": "FromClaim", "requests": ["gpu/x2"], "opaque": opaque[0]},
        ]
        given = {"results": [result | {"device": each} for each in ("g1", "g2")], "config": config}
        consumer = {"resource": "pods", "name": "train", "uid": self.uid("train")}
        allocation = {"devices": given, "nodeSelector": on_node("b1")}
        self.assertEqual(
            self.claim("train")["status"], {"allocation": allocation, "reservedFor": [consumer]}
        )

    def test_pods_in_flight_get_different_devices_and_the_last_waits_for_one(self):
        self.api.put(gpus("a1", 2), gpus("b1", 3))
        for i in range(6):
            self.add(f"p{i}")
        _, go = self.intercept("/status")
        self.schedule()
        self.expect(lambda: len(self.kube.pods()), 5)
        go.set()
        self.expect(lambda: len(self.places()), 5)
        given = {name: devices_of(self.claim(name))[0] for name in self.places()}
        self.assertEqual(sorted(given.values()), ["a1/g0", "a1/g1", "b1/g0", "b1/g1", "b1/g2"])
        self.assertEqual({name: each[:2] for name, each in given.items()}, self.places())
        [left] = {f"p{i}" for i in range(6)} - given.keys()
        self.says(left, "2 fail devices (no free devices suit its claims)")
        name, device = given.popitem()
        self.api.delete(self.claim(name))
        self.place_of(left)
        self.assertEqual(devices_of(self.claim(left)), [device])

    def test_pods_share_a_claim_whether_it_is_held_or_allocated(self):
        self.api.put(gpus("a1", 2), gpus("b1", 2), gpu_claim("one"))
        self.api.put(claimant("p0", "one"), claimant("p1", "one"))
        self.schedule()
        self.expect(lambda: len(self.places()), 2)
        self.api.put(claimant("p2", "one"))
        node = self.place_of("p2")
        self.assertEqual(set(self.places().values()), {node})
        self.assertEqual(devices_of(self.claim("one")), [node + "/g0"])
        self.assertEqual(self.consumers("one"), sorted(map(self.uid, self.places())))

    def test_a_gang_takes_the_zone_that_has_devices_for_all_its_pods(self):
        self.api.put(host("b2", "b"), gpus("a1", 1), gpus("b1", 1), gpus("b2", 1))
        for each in gang("g", 2, within="zone"):
            name = each["metadata"]["name"]
            each["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimName": name}]
            self.api.put(gpu_claim(name), each)
        self.schedule()
        self.expect(lambda: sorted(self.places().values()), ["b1", "b2"])

    def test_a_pod_is_not_tried_before_its_templates_claim_is_made(self):
        pod = ours("train", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "t"}])
        self.api.put(gpus("a1", 1), pod, ours("young", priority=-1))
        self.schedule()
        self.place_of("young")
        self.assertEqual(self.kube.metrics()['scheduling_seconds_count{step="decide"}'], 1)
        pod["status"] = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "made"}]}
        self.api.put(gpu_claim("made"), pod)
        self.says("train", "was not made for this pod")
        owned = self.claim("made")
        owned["metadata"]["ownerReferences"] = [{"uid": self.uid("train"), "controller": True}]
        self.api.put(owned)
        self.assertEqual(self.place_of("train"), "a1")

    def test_what_berth_does_not_know_is_named_in_the_condition(self):
        self.api.put(gpus("a1", 1, taints=[{"key": "hot", "effect": "NoSchedule"}]))
        self.add("cel", INDEX + " + 1 == 1")
        self.add("field", tolerations=[{"operator": "Exists"}])
        self.add("device")
        self.schedule()
        self.assertEqual(self.says("cel", "found '+'")["reason"], "SchedulerError")
        self.says("field", "the field 'tolerations' of the resource claim 'default/field'")
        self.says("device", "does not check the field 'taints' of a device")
        self.assertEqual(self.places(), {})

    def test_a_device_is_not_given_until_its_taint_rule_goes(self):
        rule = taint_rule({"pool": "a1"})
        self.api.put(gpus("a1", 1), rule)
        self.add("train")
        self.schedule()
        self.assertEqual(self.says("train", "devices")["reason"], "Unschedulable")
        self.api.delete(rule)
        self.assertEqual(self.place_of("train"), "a1")

    def test_a_cluster_may_begin_to_serve_devices_later(self):
        kinds = "deviceclasses", "resourceslices", "resourceclaims"
        self.api.before_get = lambda resource, _: 404 if resource in kinds else None
        self.api.put(gpus("b1", 1), ours("plain"))
        self.add("train")
        self.schedule()
        self.place_of("plain")
        self.says("train", "does not exist")
        self.api.before_get = lambda *_: None
        self.assertEqual(self.place_of("train"), "b1")
        self.assertNotIn("404", self.kube.log())


class Failing(LiveTest):
    def test_a_device_stays_taken_while_a_deleted_pods_allocation_may_arrive(self):
        self.api.put(gpus("a1", 1))
        self.add("first")
        arrival, go = self.intercept("resourceclaims/first/status")
        self.schedule()
        arrival()
        self.api.delete(self.api.stored("pods", "first"))
        self.expect_pods()
        self.add("second")
        self.says("second", "no free devices")
        go.set()
        self.expect(lambda: devices_of(self.claim("first")), ["a1/g0"])
        self.assertEqual(devices_of(self.claim("second")), [])
        self.api.delete(self.claim("first"))
        self.place_of("second")

    def test_an_allocation_is_repeated_if_in_doubt_and_frees_its_device_if_refused(self):
        self.api.put(gpus("a1", 1))
        self.add("denied")
        self.intercept("resourceclaims/denied/status", lambda: 403)[1].set()
        self.schedule()
        self.says("denied", "403")
        self.api.delete(self.api.stored("pods", "denied"))
        answers = [None, 500]
        self.intercept("resourceclaims/next/status", answers.pop)[1].set()
        self.add("next")
        self.assertEqual(self.place_of("next"), "a1")
        self.assertEqual(answers, [])

    def test_a_device_that_another_scheduler_gave_away_first_is_given_back(self):
        self.api.put(gpus("a1", 2))
        self.add("train")
        arrival, go = self.intercept("resourceclaims/train/status")
        self.schedule()
        arrival()
        # The watch shows the two allocations together, the other scheduler's first.
        late = allocated(self.claim("train"), "a1", "g0", self.uid("train"))
        with self.api.unseen():
            self.api.put(allocated(gpu_claim("theirs"), "a1", "g0", "other"), late)
        go.set()
        self.place_of("train")
        self.assertEqual(devices_of(self.claim("train")), ["a1/g1"])

    def test_the_next_leader_goes_on_from_what_was_written(self):
        self.api.put(gpus("a1", 1), gpus("b1", 1))
        self.add("first")
        self.api.before_binding = lambda: 500
        self.schedule()
        self.kube.until(lambda: self.api.bindings, "a Binding")
        self.kube.kill()
        before = self.claim("first")
        self.api.before_binding = lambda: None
        self.api.put(gpu_claim("second"), claimant("second", priority=9))
        self.schedule(table="other")
        self.assertNotEqual(self.place_of("first"), self.place_of("second"))
        self.assertEqual(self.claim("first"), before)

    def test_a_claim_whose_node_is_full_is_deallocated_unless_another_pod_has_it(self):
        self.api.put(gpus("a1", 2), gpus("b1", 2), ours("big", "32", on="a1"))
        self.api.put(claimant("alone"), claimant("shared"))
        self.api.put(allocated(gpu_claim("alone"), "a1", "g0", self.uid("alone")))
        self.api.put(allocated(gpu_claim("shared"), "a1", "g1", self.uid("shared"), "other"))
        self.schedule()
        self.assertEqual(self.place_of("alone"), "b1")
        self.assertEqual(devices_of(self.claim("alone")), ["b1/g0"])
        self.expect(lambda: self.consumers("shared"), ["other"])
        self.says("shared", "has its devices elsewhere")
        self.assertEqual(devices_of(self.claim("shared")), ["a1/g1"])


class Extended(LiveTest):
    def test_a_class_backs_a_resource_where_no_plugin_offers_it(self):
        self.api.put(with_plugin(host("a1", "a"), 1), gpus("b1", 2))
        self.api.put(asking("two", 2))
        self.schedule()
        self.says("two", "2 fail resources")
        self.api.put(device_class(extendedResourceName=GPU))
        self.assertEqual(self.place_of("two"), "b1")
        status = self.api.stored("pods", "two")["status"]["extendedResourceClaimStatus"]
        mapping = {"containerName": "main", "resourceName": GPU}
        mapping["requestName"] = "container-0-request-0"
        self.assertEqual(status["requestMappings"], [mapping])
        made = self.claim(status["resourceClaimName"])
        self.assertEqual(devices_of(made), ["b1/g0", "b1/g1"])
        self.assertEqual(made["metadata"]["ownerReferences"][0]["uid"], self.uid("two"))
        self.api.put(asking("one", 1))
        self.assertEqual(self.place_of("one"), "a1")
        self.assertEqual(len(self.api.objects["resourceclaims"]), 1)
        self.api.put(asking("more", 1))
        self.says("more", "no free devices")
        self.api.put(device_class())
        self.says("more", "2 fail resources")


class Saved(saved_pods_test.SavedTest):
    def cluster(self, *more):
        return [device_class(), gpus("a1", 2), gpus("b1", 1), *more]

    def template(self, **exactly):
        made = gpu_claim("t", **exactly)
        return made | {"kind": "ResourceClaimTemplate", "spec": {"spec": made["spec"]}}

    def user(self, name, **more):
        uses = [{"name": "gpu", "resourceClaimTemplateName": "t"}]
        return ours(name, resourceClaims=uses, **more)

    def test_each_pod_gets_a_claim_from_the_template_and_its_own_device(self):
        pods = [self.user(f"p{i}") for i in range(4)]
        placed = self.ask("place", self.cluster(), [self.template(), *pods])
        self.assertEqual(sorted(each["node"] or "" for each in placed), ["", "a1", "a1", "b1"])
        self.assertEqual(self.reply["answer"], "no")

    def test_a_taint_rule_bars_the_devices_that_it_selects(self):
        both = ["a1", "b1"]
        for rule, exactly, nodes in (
            (taint_rule({}), {}, []),
            (taint_rule(None), {}, both),
            (taint_rule({}, "None"), {}, both),
            (taint_rule({"driver": "other.example.com"}), {}, both),
            (taint_rule({"driver": GPU_DRIVER, "pool": "a1"}, "NoExecute"), {}, ["b1"]),
            (taint_rule({"device": "g0"}), {}, ["a1"]),
            (taint_rule({"pool": "b1"}), {"adminAccess": True}, ["a1"]),
            (taint_rule({"device": "g1"}), {"allocationMode": "All"}, ["b1"]),
        ):
            new = [self.template(**exactly), self.user("p")]
            (pod,) = self.ask("query", self.cluster(rule), new)
            self.assertEqual(pod["nodes"], nodes, rule["spec"])

    def test_a_victims_device_is_free_for_a_later_pod(self):
        old = claimant("old", cpu="32", on="b1", priority=0)
        cluster = self.cluster(old, allocated(gpu_claim("old"), "b1", "g0", "u"))
        here = {"nodeSelector": {HOST: "b1"}}
        new = [ours("urgent", priority=9, **here), gpu_claim("next"), claimant("next", **here)]
        placed = self.ask("place", cluster, new, "--preempt")
        self.assertEqual([each["node"] for each in placed], ["b1", "b1"])

    def test_every_class_backs_a_resource_of_its_own_name(self):
        new = [asking("new", 2, "deviceclass.resource.kubernetes.io/gpu")]
        self.assertEqual(self.ask("query", self.cluster(), new)[0]["nodes"], ["a1"])

    def test_the_answer_is_unknown_if_it_rests_on_what_berth_does_not_know(self):
        parts = gpus("a2", 4, consumesCounters=[{"counterSet": "whole"}])
        for cause, cluster, wanted in (
            ("saved without", [], gpu_claim("new")),
            ("'.trim'", self.cluster(), gpu_claim("new", "device.driver.trim() == ''")),
            ("'capacity'", self.cluster(), gpu_claim("new", capacity={"requests": {"m": "1"}})),
            ("'consumesCounters'", self.cluster(parts), gpu_claim("new", count=3)),
        ):
            for verb in "query", "place":
                with self.subTest(cause=cause, verb=verb):
                    [result] = self.ask(verb, cluster, [wanted, claimant("new")])
                    self.assertEqual(self.reply["answer"], "unknown")
                    self.assertIn(cause, result["unchecked"])

    def test_a_new_claim_under_a_quota_on_devices_makes_the_answer_unknown(self):
        hard = {"gpu.deviceclass.resource.k8s.io/devices": "0"}
        quota = {"kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": hard}}
        [result] = self.ask("place", self.cluster(quota), [self.template(), self.user("new")])
        self.assertIn("quota on devices", result["unchecked"])

    def test_a_drained_pod_gets_a_claim_like_its_old_one(self):
        old = self.user("old", on="b1")
        old["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "j", "controller": True}]
        old["status"] = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "c"}]}
        its = allocated(gpu_claim("c", INDEX + " == 1"), "b1", "g1", "u")
        old["metadata"]["uid"] = "u"
        items = [*self.nodes, device_class(), gpus("a1", 1), gpus("a2", 2), gpus("b1", 2), old, its]
        items.append(ours("so-a1-is-preferred", "16", on="a2"))
        file = self.scratch / "cluster.json"
        file.write_text(json.dumps({"kind": "List", "items": items}))
        said = subprocess.check_output([TOOLS / "berth", "kube", "drain", file, "b1", "--json"])
        self.assertEqual([each["node"] for each in json.loads(said)["pods"]], ["a2"])

    def test_a_selectors_error_counts_only_on_a_node_that_the_pod_could_have(self):
        cluster = self.cluster(gpus("a2", 1, attributes={}))
        new = [gpu_claim("c", INDEX + " == 0"), claimant("anywhere", "c")]
        new.append(claimant("b1", "c", nodeSelector={HOST: "b1"}))
        anywhere, kept = self.ask("query", cluster, new)
        self.assertEqual((anywhere["nodes"], kept["nodes"]), ([], ["b1"]))
        self.assertIn("no such key: index", anywhere["message"])

    def test_a_hopeless_search_ends_at_once_among_like_devices_and_at_a_limit_among_others(self):
        def requests(selector):
            made = gpu_claim("new")
            ones = [gpu_claim("", selector(i))["spec"]["devices"]["requests"][0] for i in range(17)]
            made["spec"]["devices"]["requests"] = [
                each | {"name": f"r{i}"} for i, each in enumerate(ones)
            ]
            return [made, claimant("new")]

        cluster = self.cluster(gpus("a2", 16))
        self.ask("query", cluster, requests(lambda _: "true"))
        self.assertEqual(self.reply["answer"], "no")
        [result] = self.ask("query", cluster, requests(lambda i: f"{INDEX} != {i}"))
        self.assertIn("10000 tries", result["unchecked"])

    def test_a_pool_that_is_incomplete_or_has_a_device_twice_is_not_trusted(self):
        partial, twice = gpus("a2", 2), gpus("b1", 1)
        partial["spec"]["pool"]["resourceSliceCount"] = 2
        twice["spec"]["devices"] += copy.deepcopy(twice["spec"]["devices"])
        new = [gpu_claim("all", allocationMode="All"), gpu_claim("two", count=2)]
        cluster = [device_class(), gpus("a1", 2), partial, twice]
        results = self.ask("query", cluster, [*new, claimant("all"), claimant("two")])
        self.assertEqual([each["nodes"] for each in results], [["a1"], ["a1", "a2"]])
