"""Pods with volumes, under berth-kube and `berth kube`. The conformance suite has the filters."""

import threading

import saved_pods_test
import scheduler_test
from harness import TIMEOUT_S
from objects import DRIVER, HOST, SELECTED_NODE, ZONE, attach_limit, bound, claim, gang, host
from objects import mounts, ours, spread, stateful_set, storage_class, volume


def user(name, *claims, **more):
    return ours(name, volumes=mounts(*claims), **more)


class LiveTest(scheduler_test.SchedulerTest):
    """The test plays the volume controller and the provisioner."""

    def setUp(self):
        super().setUp()
        self.api.put(host("a1", "a"), host("b1", "b"))
        self.api.put(storage_class("local"), storage_class("made", DRIVER))

    def claim(self, name):
        return self.api.stored("persistentvolumeclaims", name)

    def reserved(self):
        """The volume that names each claim."""
        with self.api.changed:
            volumes = self.api.objects["persistentvolumes"].items()
            return {v["spec"]["claimRef"]["name"]: n for n, v in volumes if "claimRef" in v["spec"]}

    def selected(self, name):
        def look():
            return self.claim(name)["metadata"]["annotations"].get(SELECTED_NODE)

        return self.kube.until(look, f"a node for {name}")

    def complete(self, name):
        chosen = self.kube.until(lambda: self.reserved().get(name), f"a volume for {name}")
        self.api.put(*bound(self.claim(name), self.api.stored("persistentvolumes", chosen)))

    def provision(self, name, zone=None):
        made = volume("for-" + name, zone or self.selected(name)[0], ZONE, "made")
        self.api.put(*bound(self.claim(name), made))

    def hold_writes(self, to):
        """Returns an event that is set when such a write comes, and one that lets it go on."""
        came, go = threading.Event(), threading.Event()
        self.addCleanup(go.set)

        def hold(_method, path):
            if to in path:
                came.set()
                go.wait(TIMEOUT_S)

        self.api.before_write = hold
        return came, go


class Binding(LiveTest):
    def test_volumes_are_written_before_claims_and_the_binding_waits_for_both(self):
        self.api.put(claim("new", "made"), claim("old", size="2Gi"), user("db", "new", "old"))
        self.api.put(*(volume(f"v{size}", "b1", size=f"{size}Gi") for size in (1, 9, 3)))
        self.schedule()
        self.assertEqual(self.selected("new"), "b1")
        self.assertEqual(self.api.patches, ["v3", "new"])
        written = self.api.stored("persistentvolumes", "v3")
        self.assertEqual(written["spec"]["claimRef"]["uid"], self.claim("old")["metadata"]["uid"])
        self.assertIn("pv.kubernetes.io/bound-by-controller", written["metadata"]["annotations"])
        self.complete("old")
        self.api.put(ours("later"))
        self.place_of("later")
        self.assertNotIn("db", self.places())
        self.provision("new")
        self.assertEqual(self.place_of("db"), "b1")

    def test_a_volume_is_held_while_its_write_is_in_flight(self):
        self.api.put(volume("va", "a1"), volume("vb", "b1"))
        for name in "xyz":
            self.api.put(claim(name), user(name, name))
        _, go = self.hold_writes("/persistentvolumes/")
        self.schedule()
        self.says("z", "2 fail volumes (the claim 'default/z' finds no free volume)")
        go.set()
        for name in "xy":
            self.complete(name)
            self.assertEqual("v" + self.place_of(name)[0], self.reserved()[name])
        self.api.put(volume("late", "a1"))
        self.complete("z")
        self.assertEqual(self.place_of("z"), "a1")

    def test_a_volume_that_another_takes_first_is_given_up(self):
        self.api.put(taken := volume("va", "a1"), claim("c"), user("db", "c"))
        came, go = self.hold_writes("/persistentvolumes/")
        self.schedule()
        self.assertTrue(came.wait(TIMEOUT_S))
        self.api.put(*bound(claim("other"), taken), volume("vb", "b1"))
        go.set()
        self.complete("c")
        self.assertEqual(self.place_of("db"), "b1")
        self.assertEqual(self.reserved(), {"other": "va", "c": "vb"})
        self.kube.logged("did not get the volume 'va'")

    def test_a_volume_is_free_again_if_its_claim_gets_another(self):
        self.api.put(volume("v", "a1"), its := claim("c"), user("db", "c"))
        tries = []
        self.api.before_write = lambda _, path: "/persistentv" in path and (tries.append(1) or 500)
        self.schedule()
        self.kube.until(lambda: tries, "a write")
        self.api.put(*bound(its, volume("given", "a1")))
        self.place_of("db")
        self.api.before_write = lambda *_: None
        self.api.put(claim("d"), user("next", "d"))
        self.expect(self.reserved, {"c": "given", "d": "v"})

    def test_a_refused_write_frees_the_volume_and_one_in_doubt_is_repeated(self):
        self.api.put(volume("v", "a1"), claim("c"), first := user("first", "c"))
        self.api.before_write = lambda _, path: 403 if "/persistentvolumes/" in path else None
        self.schedule()
        self.says("first", "answered 403")
        self.api.delete(first)
        self.settle()
        self.expect_pods()
        answers = [500]
        self.api.before_write = lambda _, path: answers and "volumes/" in path and answers.pop()
        self.api.put(claim("d"), user("second", "d"))
        self.complete("d")
        self.place_of("second")
        self.assertEqual(answers, [])
        self.assertNotIn("default/second", self.kube.log())

    def test_a_claim_that_fails_leaves_the_room_held_while_a_binding_is_in_doubt(self):
        self.api.put(volume("v", "a1"), claim("c"), user("db", "c"))
        self.api.before_binding = lambda: 504
        self.schedule("--timeout", "2")
        self.complete("c")
        self.kube.logged("answered 504")
        self.api.delete(self.claim("c"))
        self.kube.logged("did not get the volume 'v'")
        self.assertEqual(list(self.kube.pods()), ["db"])
        self.expect_pods()

    def test_a_provisioner_that_gives_up_gets_a_node_of_another_zone(self):
        self.api.put(host("a2", "a"), ours("load", "16", on="b1"))
        self.api.put(claim("c", "made"), user("db", "c"))
        self.schedule()
        self.assertIn(self.selected("c"), ("a1", "a2"))
        given_up = self.claim("c")
        del given_up["metadata"]["annotations"][SELECTED_NODE]
        self.api.put(given_up)
        self.provision("c")
        self.assertEqual(self.place_of("db"), "b1")
        self.kube.logged("was not provisioned there")

    def test_a_pod_follows_a_volume_that_was_made_elsewhere(self):
        self.api.put(claim("c", "made"), user("db", "c"))
        self.schedule()
        [other] = {"a", "b"} - {self.selected("c")[0]}
        self.provision("c", other)
        self.assertEqual(self.place_of("db"), other + "1")
        self.assertEqual(len(self.api.bindings), 1)

    def test_the_next_process_finishes_what_one_began_that_was_killed_between_writes(self):
        for name, table in ("kept", "table"), ("lost", "another"):
            with self.subTest(f"the table is {name}"):
                old, new = name + "-old", name + "-new"
                self.api.put(volume(name, "b1"), claim(old), claim(new, "made"))
                came, _ = self.hold_writes("/persistentvolumeclaims/")
                self.api.put(user(name, old, new))
                self.schedule()
                self.assertTrue(came.wait(TIMEOUT_S))
                self.kube.kill()
                self.api.before_write = lambda *_: None
                self.api.put(volume(name + "-decoy", "a1", of_class="local"))
                self.schedule(table=table)
                self.assertEqual(self.selected(new), "b1")
                self.assertNotIn(name, self.places())
                self.complete(old)
                self.provision(new)
                self.assertEqual(self.place_of(name), "b1")
                self.assertEqual(self.api.patches[-2:], [name, new])
                self.api.delete(volume(name + "-decoy", "a1"))
                self.kube.kill()

    def test_no_pod_of_a_gang_is_bound_until_all_have_volumes_of_their_own(self):
        members = gang("g", 3)
        for i, each in enumerate(members):
            each["spec"]["volumes"] = mounts(f"c{i}")
            self.api.put(claim(f"c{i}"), each)
        self.api.put(volume("v0", "a1"), volume("v1", "a1"))
        self.schedule()
        self.says("g0", "finds no free volume")
        self.assertEqual(self.api.patches, [])
        self.api.put(volume("v2", "b1"))
        self.complete("c0")
        self.complete("c1")
        self.api.put(ours("later"))
        self.place_of("later")
        self.assertEqual(list(self.places()), ["later"])
        self.complete("c2")
        self.assertEqual(sorted(self.place_of(f"g{i}") for i in range(3)), ["a1", "a1", "b1"])


def zones(names):
    return [{"matchLabelExpressions": [{"key": ZONE, "values": sorted(names)}]}]


class Waiting(LiveTest):
    def test_a_pod_is_tried_again_as_its_claim_class_and_capacity_come(self):
        driver = {"metadata": {"name": DRIVER}, "spec": {"storageCapacity": True}}
        self.api.put(driver | {"kind": "CSIDriver"}, user("db", "c"))
        self.schedule()
        self.assertEqual(self.says("db", "'default/c' does not exist")["reason"], "Unschedulable")
        self.api.put(claim("c", "late"))
        self.says("db", "is not bound yet")
        self.api.put(storage_class("late", DRIVER))
        self.says("db", "too little free storage")
        room = {"storageClassName": "late", "nodeTopology": {"matchLabels": {ZONE: "b"}}}
        room |= {"kind": "CSIStorageCapacity", "metadata": {"name": "b"}, "capacity": "1Gi"}
        self.api.put(room)
        self.assertEqual(self.selected("c"), "b1")

    def test_bindings_in_flight_and_attachments_count_against_a_limit(self):
        for name in "wxyz":
            self.api.put(*bound(claim(name), volume(name, "a", ZONE)))
        spec = {"nodeName": "a1", "source": {"persistentVolumeName": "w"}}
        attachment = {"kind": "VolumeAttachment", "metadata": {"name": "w"}, "spec": spec}
        self.api.put(attach_limit("a1", 3), attachment, *(user(name, name) for name in "xyz"))
        go = self.hold_bindings()
        self.schedule()
        self.says("z", f"no more volumes of '{DRIVER}' can be attached")
        go.set()
        self.api.delete(attachment)
        self.expect(self.places, dict.fromkeys("xyz", "a1"))

    def test_a_claim_for_one_pod_is_taken_only_by_preempting_that_pod(self):
        self.api.put(holder := user("holder", "c", on="a1"))
        self.schedule()
        self.expect_pods("holder")
        anywhere = volume("v", "a1")
        del anywhere["spec"]["nodeAffinity"]
        self.api.put(*bound(claim("c", mode="ReadWriteOncePod"), anywhere), user("equal", "c"))
        self.says("equal", "1 fails volume in use")
        self.api.put(user("urgent", "c", priority=9))
        self.expect(lambda: self.api.deletions, ["holder"])
        self.api.delete(holder)
        self.place_of("urgent")
        self.assertNotIn("equal", self.places())

    def test_a_claim_for_one_pod_is_kept_for_a_nominee_on_every_node(self):
        anywhere = volume("v", "a1")
        del anywhere["spec"]["nodeAffinity"]
        nominee = user("nominee", "c", schedulerName="other", priority=5)
        nominee["status"] = {"nominatedNodeName": "a1"}
        self.api.put(*bound(claim("c", mode="ReadWriteOncePod"), anywhere))
        self.api.put(nominee, user("equal", "c", priority=5))
        self.schedule()
        self.says("equal", "volume in use")
        self.api.put(user("higher", "c", priority=6))
        self.assertEqual(self.place_of("higher"), "a1")
        self.assertNotIn("equal", self.places())

    def test_victims_are_sought_only_where_the_volume_is(self):
        self.api.put(ours("cheap", "32", on="a1", priority=-5), ours("dear", "32", on="b1"))
        self.api.put(volume("v", "b1"), claim("c"), user("urgent", "c", priority=9))
        self.schedule()
        self.expect(lambda: self.api.deletions, ["dear"])

    def test_a_node_that_only_the_table_has_does_not_hang_the_search(self):
        self.api.put(ours("a", "32", on="a1"), ours("b", "32", on="b1"))
        self.schedule()
        self.kube.op("node", name="stray", capacity=self.kube.op("nodes")["nodes"][0]["capacity"])
        self.api.put(claim("c", "made"), user("db", "c"))
        self.says("db", "its claims keep refusing the node stray")

    def test_an_object_that_cannot_be_read_stops_only_the_pods_that_need_it(self):
        odd = volume("odd", "a1")
        odd["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"] = 7
        self.api.put(*bound(claim("c"), odd), user("db", "c"), ours("plain"))
        self.schedule()
        self.says("db", "has a volume that cannot be read")
        self.place_of("plain")


class Saved(saved_pods_test.SavedTest):
    def nodes_of(self, stored, *new):
        return [each["node"] for each in self.ask("place", stored, list(new))]

    def test_replicas_keep_the_claims_that_exist_and_get_one_free_volume_each(self):
        stored = [storage_class("local"), volume("free", "a2")]
        stored += bound(claim("data-kafka-1"), volume("old", "b1"))
        self.assertEqual(self.nodes_of(stored, stateful_set(3, data="local")), ["a2", "b1", None])
        self.assertEqual(self.reply["warnings"], [])

    def test_a_new_claim_gets_the_default_class(self):
        usual = storage_class("usual", DRIVER, allowedTopologies=zones("b"))
        usual["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
        stored = [storage_class("local"), usual]
        self.assertEqual(self.nodes_of(stored, claim("c", None), user("db", "c")), ["b1"])

    def test_a_new_claim_that_does_not_wait_for_its_pod_is_not_checked(self):
        at_once = storage_class("now", DRIVER, volumeBindingMode="Immediate")
        done = self.run_berth("place", [at_once], [stateful_set(1, data="now")])
        self.assertIn("where the claim 'default/data-kafka-0' will get its volume", done.stdout)

    def test_a_volume_does_not_narrow_the_domains_of_a_spread(self):
        web = {"labels": {"app": "web"}, "topologySpreadConstraints": spread(ZONE, app="web")}
        stored = [ours("old", on="a1", **web), *bound(claim("c"), volume("v", "a", ZONE))]
        self.assertEqual(self.nodes_of(stored, user("new", "c", **web)), [None])

    def test_a_label_named_host_does_not_hide_a_node(self):
        for each in self.nodes:
            each["metadata"]["labels"]["host"] = "a1"
        stored = [storage_class("local"), claim("c"), volume("v", "b1", HOST)]
        self.assertEqual(self.nodes_of(stored, user("db", "c")), ["b1"])

    def test_an_in_tree_disk_takes_a_slot_of_the_driver_that_replaced_its_plugin(self):
        limits = [attach_limit("a1", 0), attach_limit("a2", 0)]
        limits[0]["spec"]["drivers"][0]["name"] = "ebs.csi.aws.com"
        disk = {"name": "d", "awsElasticBlockStore": {"volumeID": "vol-1"}}
        self.assertEqual(self.fits(limits, {"volumes": [disk]}), [["a2", "b1"]])

    def test_explain_names_the_volume(self):
        stored = list(bound(claim("c"), volume("v", "b", ZONE)))
        [answer] = self.ask("explain", stored, [user("db", "c")])
        self.assertEqual(
            [(each["rule"], each["constraint"], each["rejected"]) for each in answer["reasons"]],
            [("volumes", "the volume 'v' is elsewhere", 2)],
        )
