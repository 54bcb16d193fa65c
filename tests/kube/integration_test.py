"""A story, told against a real control plane. Run it with tests/kube/integration."""

import json
import unittest

from control_plane import ControlPlane
from harness import eventually
from objects import DRIVER, SELECTED_NODE, ZONE, condition, container, gang, host, loner
from objects import claimant, coscheduled, device_class, devices_of, gpu_claim, gpus
from objects import ours, pod_group, spread, stateful_set, storage_class, volume

PODS = "namespaces/default/pods"
CLAIMS = "namespaces/default/persistentvolumeclaims"
COSCHEDULING = "scheduling.x-k8s.io/v1alpha1"
DEVICES = "resource.k8s.io/v1"


def complaint(thing):
    """Why kube-scheduler has found the pod unschedulable, if it has."""
    conditions = thing["status"].get("conditions", [])
    return "".join(each["message"] for each in conditions if each.get("reason") == "Unschedulable")


class Story(unittest.TestCase):
    maxDiff = None

    def run(self, result=None):
        # unittest skips its clean-ups when it is interrupted, and a `with` does not.
        with ControlPlane() as self.cluster:
            return super().run(result)

    def tell(self, *steps):
        for step in steps:
            try:
                step()
            except AssertionError:
                print(self.kube.log(), self.scheduler.log()[-5000:], sep="\n")
                raise
            print("ok:", step.__name__.replace("_", " "), flush=True)

    def create(self, *things):
        for thing in things:
            self.cluster.api("POST", PODS, thing)

    def delete(self, name):
        self.cluster.api("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")

    def get(self, name):
        return self.cluster.api("GET", f"{PODS}/{name}")

    def running(self, prefix=""):
        pods = self.cluster.api("GET", PODS)["items"]
        nodes = {each["metadata"]["name"]: each["spec"].get("nodeName") for each in pods}
        return {name: place for name, place in nodes.items() if place and name.startswith(prefix)}

    def until(self, look, what):
        return self.scheduler.until(look, what, pause_s=0.1)

    def until_mirrored(self):
        def mirrored():
            return {name: each["node"] for name, each in self.kube.pods().items()} == self.running()

        eventually(mirrored, "the table to agree with the cluster", pause_s=0.1)

    def is_forbidden(self, token, method, path):
        with self.cluster.connect() as connection:
            return self.cluster.send(connection, method, path, token=token)[0] == 403


class Scheduler(Story):
    """Three zones of four nodes."""

    def test_it_schedules_a_real_cluster(self):
        for name in (zone + number for zone in "abc" for number in "1234"):
            self.cluster.api("POST", "nodes", host(name, name[0]))
        controllers = "statefulset", "persistentvolume-binder", "resourceclaim-controller"
        self.cluster.start_controllers(*controllers)
        self.kube = self.scheduler = self.candidate("first")
        self.tell(
            self.rules_hold_and_the_pod_that_is_left_says_why,
            self.a_gang_takes_one_zone_once_it_is_whole,
            self.a_pod_preempts_and_its_room_is_held,
            self.a_pod_group_starts_whole_and_is_evicted_whole,
            self.a_standby_goes_on_from_a_leader_that_is_killed_at_work,
            self.a_stateful_set_gets_local_and_provisioned_volumes_through_a_failover,
            self.no_device_is_given_twice_through_a_failover,
            self.a_claim_is_shared_and_a_class_backs_an_extended_resource,
            self.the_account_may_do_nothing_else,
        )

    def candidate(self, table):
        return self.cluster.start_berth_scheduler(table, "--leader-elect", "--timeout", "3")

    def events(self):
        found = self.cluster.api("GET", "namespaces/default/events")["items"]
        return {(each["reason"], each["involvedObject"]["name"]) for each in found}

    def until_running(self, prefix, count):
        self.until(lambda: len(self.running(prefix)) == count, f"{count} of {prefix} to run")
        return self.running(prefix)

    def rules_hold_and_the_pod_that_is_left_says_why(self):
        even = spread(ZONE, app="db")
        self.create(*(loner(f"db{i:02}", topologySpreadConstraints=even) for i in range(13)))
        self.assertEqual(len(set(self.until_running("db", 12).values())), 12)
        self.until(lambda: "12 fail pod anti-affinity" in complaint(self.get("db12")), "a cause")
        told = {("Scheduled", "db00"), ("FailedScheduling", "db12")}
        self.until(lambda: told <= self.events(), "events")
        freed = self.running()["db00"]
        self.delete("db00")
        self.assertEqual(self.until_running("db12", 1), {"db12": freed})

    def a_gang_takes_one_zone_once_it_is_whole(self):
        members = gang("train", 4, ZONE, cpu="30")
        self.create(*members[:3])
        self.until(
            lambda: "has 3 of its 4" in condition(self.get("train0")).get("message", ""), "a cause"
        )
        self.assertEqual(self.running("train"), {})
        self.create(members[3])
        self.assertEqual(len({place[0] for place in self.until_running("train", 4).values()}), 1)

    def a_pod_preempts_and_its_room_is_held(self):
        self.cluster.kubectl("create", "priorityclass", "high", "--value=1000")
        self.create(ours("urgent", "32", priorityClassName="high"))
        self.until(lambda: "making way" in complaint(self.get("urgent")), "a preemption")
        place = self.get("urgent")["status"]["nominatedNodeName"]
        [victim] = (name for name, its in self.running().items() if its == place)
        self.assertIn("deletionTimestamp", self.get(victim)["metadata"])
        self.assertEqual(condition(self.get(victim), "DisruptionTarget")["status"], "True")
        self.create(ours("opportunist", nodeSelector={"kubernetes.io/hostname": place}))
        self.until(lambda: "resources" in complaint(self.get("opportunist")), "a refusal")
        self.delete(victim)  # as its kubelet would
        self.assertEqual(self.until_running("urgent", 1), {"urgent": place})
        self.until(lambda: ("Preempted", victim) in self.events(), "an event")

    def a_pod_group_starts_whole_and_is_evicted_whole(self):
        pool = {"nodeSelector": {ZONE: "d"}}
        for name in "d1", "d2":
            self.cluster.api("POST", "nodes", host(name, "d"))
        self.create(*(coscheduled(f"ring{i}", cpu="32", **pool) for i in range(2)))
        self.until(lambda: "its PodGroup" in condition(self.get("ring1")).get("message", ""), "why")
        self.cluster.define("PodGroup", COSCHEDULING)
        self.apply(COSCHEDULING, pod_group(COSCHEDULING, minMember=2))
        self.until_running("ring", 2)
        self.create(ours("rush", priorityClassName="high", **pool))
        self.until(lambda: "making way" in complaint(self.get("rush")), "a preemption")
        for name in "ring0", "ring1":
            self.assertIn("deletionTimestamp", self.get(name)["metadata"])
            self.delete(name)
        self.until_running("rush", 1)
        self.delete("rush")
        for name in "d1", "d2":
            self.cluster.api("DELETE", "nodes/" + name)

    def a_standby_goes_on_from_a_leader_that_is_killed_at_work(self):
        standby = self.candidate("second")
        standby.logged("standing by for")
        # Each service has a pod too many for the eleven nodes that have room.
        for service in range(20):
            pods = [loner(f"web{service:02}-{i}", f"web{service}", cpu="10m") for i in range(12)]
            self.create(*pods[:6])
            if service == 10:
                self.kube.kill()
            self.create(*pods[6:])
        self.kube = self.scheduler = standby
        places = self.until_running("web", 20 * 11)
        self.assertEqual(len({(name[:5], place) for name, place in places.items()}), 20 * 11)
        self.until_mirrored()
        self.until(lambda: self.kube.metrics()["leases"] == 0, "no room to be held")
        self.kube.berth("check")

    def a_stateful_set_gets_local_and_provisioned_volumes_through_a_failover(self):
        standby = self.candidate("third")
        standby.logged("standing by for")
        hosts = sorted(set(self.running("web").values()))[::2][:5]
        self.apply("storage.k8s.io/v1", storage_class("local"), storage_class("made", DRIVER))
        self.apply("v1", *(volume("on-" + each, each) for each in hosts))
        self.apply("apps/v1", stateful_set(3, log="local", data="made"))
        self.until(lambda: len(self.to_provision()) == 3, "three claims to have nodes")
        self.kube.kill()
        self.assertEqual(self.running("kafka"), {})
        self.kube = self.scheduler = standby
        self.apply("apps/v1", stateful_set(6, log="local", data="made"))
        self.until(lambda: len(self.to_provision()) == 5, "five claims to have nodes")
        for name, (uid, place) in self.to_provision().items():
            made = volume(f"{name}-in-{place[0]}", place[0], ZONE, "made")
            made["spec"]["claimRef"] = {"namespace": "default", "name": name, "uid": uid}
            self.apply("v1", made)
        places = self.until_running("kafka", 5)
        self.assertEqual(sorted(places.values()), hosts)
        given = {each["metadata"]["name"]: each["spec"].get("volumeName") for each in self.claims()}
        for name, place in places.items():
            wanted = "on-" + place, f"data-{name}-in-{place[0]}"
            self.assertEqual((given["log-" + name], given["data-" + name]), wanted)
        [left] = {f"kafka-{i}" for i in range(6)} - places.keys()
        self.until(lambda: "finds no free volume" in complaint(self.get(left)), "a cause")

    def no_device_is_given_twice_through_a_failover(self):
        standby = self.candidate("fourth")
        standby.logged("standing by for")
        parameters = {"opaque": {"driver": "gpu.example.com", "parameters": {"mode": "fast"}}}
        template = gpu_claim("one")
        template |= {"kind": "ResourceClaimTemplate", "spec": {"spec": template["spec"]}}
        slices = [gpus(name, 8) for name in ("a1", "b1", "c1")]
        self.apply(DEVICES, device_class(config=[parameters]), template, *slices)
        uses = [{"name": "gpu", "resourceClaimTemplateName": "one"}]
        pods = [ours(f"model{i}", "0", resourceClaims=uses) for i in range(25)]
        with self.cluster.watch("pods", "spec.nodeName!=") as bound:
            self.create(*pods[:12])
            next(each for each in bound if each["object"]["metadata"]["name"].startswith("model"))
            self.kube.kill()
        self.kube = self.scheduler = standby
        self.create(*pods[12:])
        places = self.until_running("model", 24)
        given = {name: self.devices(name) for name in places}
        self.assertEqual({name: each[0][:2] for name, each in given.items()}, places)
        self.assertEqual(len({device for each in given.values() for device in each}), 24)
        [left] = {f"model{i}" for i in range(25)} - places.keys()
        self.until(lambda: "no free devices" in complaint(self.get(left)), "a cause")
        name, freed = given.popitem()
        self.cluster.api("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")
        self.until(lambda: left in self.running("model"), "the freed device to be given")
        self.assertEqual(self.devices(left), freed)

    def a_claim_is_shared_and_a_class_backs_an_extended_resource(self):
        backing = device_class("backing", extendedResourceName="example.com/gpu")
        self.apply(DEVICES, backing, gpus("a2", 3), gpu_claim("shared"))
        extended = ours("user2", containers=[container(**{"example.com/gpu": "2"})])
        resources = extended["spec"]["containers"][0]["resources"]
        resources["limits"] = resources["requests"]
        self.create(*(claimant(f"user{i}", "shared", cpu="0") for i in (0, 1)), extended)
        self.assertEqual(set(self.until_running("user", 3).values()), {"a2"})
        self.assertEqual(self.devices("user0"), self.devices("user1"))
        given = sorted(self.devices("user0") + self.devices("user2"))
        self.assertEqual(given, ["a2/g0", "a2/g1", "a2/g2"])
        self.assertIn("extendedResourceClaimStatus", self.get("user2")["status"])

    def devices(self, name):
        """Those of the claims that are reserved for the pod."""
        with self.cluster.connect() as connection:
            text = self.cluster.send(connection, "GET", f"/apis/{DEVICES}/resourceclaims")[1]
        return [
            device
            for each in json.loads(text)["items"]
            if name in (user["name"] for user in each["status"].get("reservedFor", []))
            for device in devices_of(each)
        ]

    def apply(self, version, *things):
        items = [each | {"apiVersion": version} for each in things]
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        self.cluster.kubectl("apply", "--validate=false", "-f", self.cluster.file("new.json", text))

    def claims(self):
        return self.cluster.api("GET", CLAIMS)["items"]

    def to_provision(self):
        """The UID and the node of each claim that a provisioner would act on."""
        return {
            its["name"]: (its["uid"], its["annotations"][SELECTED_NODE])
            for its in (each["metadata"] for each in self.claims())
            if SELECTED_NODE in its.get("annotations", {})
        }

    def the_account_may_do_nothing_else(self):
        for method, path in (
            ("GET", "/api/v1/secrets"),
            ("DELETE", "/api/v1/nodes/a1"),
            ("GET", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler"),
        ):
            self.assertTrue(self.is_forbidden(self.cluster.scheduler_token, method, path), path)


if __name__ == "__main__":
    unittest.main()
