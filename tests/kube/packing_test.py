"""Where pods go in a cluster that has extended resources."""

import collections

from objects import HOST, container, host, ours
from scheduler_test import SchedulerTest

GPU = "nvidia.com/gpu"


def gpu_host(name):
    made = host(name)
    made["status"] = {"allocatable": made["status"]["allocatable"] | {GPU: "8"}}
    return made


def trainer(name, gpus, cpu="1", **more):
    return ours(name, containers=[container(cpu=cpu, **{GPU: str(gpus)})], **more)


def preferring(name):
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [name]}]}
    terms = [{"weight": 1, "preference": term}]
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}


class Packing(SchedulerTest):
    def setUp(self):
        super().setUp()
        self.api.put(*(gpu_host(f"g{i}") for i in range(4)))

    def test_the_replicas_of_one_gpu_leave_whole_nodes_though_cpu_is_scarcer(self):
        self.api.put(host("c0"), host("c1"))
        self.api.put(*(ours(f"web{i}", str(i + 3), on=f"c{i % 2}") for i in range(7)))
        owner = {"kind": "ReplicaSet", "name": "serve", "controller": True}
        for each in (trainer(f"one{i}", 1, cpu=str(1 + i % 3)) for i in range(8)):
            each["metadata"]["ownerReferences"] = [owner]
            self.api.put(each)
        self.schedule()
        self.assertEqual(len({self.place_of(f"one{i}") for i in range(8)}), 1)
        self.api.put(*(trainer(f"eight{i}", 8) for i in range(4)))
        self.assertNotIn("berth/", self.says("eight3", GPU)["message"])
        self.expect(lambda: sum(name.startswith("eight") for name in self.places()), 3)

    def test_a_pod_does_not_strand_gpus_by_taking_the_cpu_beside_them(self):
        self.api.put(trainer("small", 1, "4", on="g0"), trainer("lean", 1, on="g1"))
        self.api.put(*(trainer(f"lean{i}", 1, on="g1") for i in range(4)))
        self.api.put(trainer("hungry", 1, "16"))
        self.schedule()
        self.assertEqual(self.place_of("hungry"), "g1")

    def test_a_pods_own_preference_comes_first(self):
        self.api.put(host("c0"), trainer("old", 1, on="g0"))
        self.api.put(trainer("new", 1, affinity=preferring("g2")))
        self.api.put(ours("plain", affinity=preferring("g3")))
        self.schedule()
        self.assertEqual((self.place_of("new"), self.place_of("plain")), ("g2", "g3"))

    def test_other_pods_keep_off_until_there_is_no_room_elsewhere(self):
        self.api.put(host("c0"), *(ours(f"web{i}", "8") for i in range(5)))
        self.schedule()
        kinds = collections.Counter(self.place_of(f"web{i}")[0] for i in range(5))
        self.assertEqual(kinds, {"c": 4, "g": 1})

    def test_the_gpus_of_a_nominee_are_not_taken_when_its_victim_ends(self):
        pin = {"nodeSelector": {HOST: "g0"}}
        self.api.put(trainer("kept", 4, on="g0", priority=9), trainer("victim", 4, on="g0"))
        self.api.put(trainer("high", 4, priority=5, **pin), trainer("low", 4, **pin))
        self.schedule()
        self.says("high", "making way")
        self.api.delete(self.api.stored("pods", "victim"))
        self.expect(lambda: sorted(self.places()), ["high", "kept"])
