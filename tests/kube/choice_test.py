"""berth-kube and the real kube-scheduler place the same replicas.

kube-scheduler breaks ties at random. So its placement must be one of those that the model allows,
and Berth's is held to the worst of them. Most pools allow only one. Berth meets no tie, since no
two nodes of a pool are alike. Run it with tests/kube/integration.
"""

import unittest

from control_plane import ControlPlane
from scoring import Pool, given_to, labels_of, name_of

PODS = "/api/v1/namespaces/default/pods"
POOLS = 20


def replica_set(pod):
    template = {"metadata": {"labels": labels_of(pod)}, "spec": pod["spec"]}
    spec = {"selector": {"matchLabels": labels_of(pod)}, "template": template}
    return {"metadata": {"name": pod["metadata"]["ownerReferences"][0]["name"]}, "spec": spec}


class SideBySide(unittest.TestCase):
    def create(self, path, things):
        with self.cluster.connect() as connection:
            for thing in things:
                status, text = self.cluster.send(connection, "POST", path, thing)
                self.assertEqual(status, 201, text)

    def places(self, scheduler_name, start):
        """The sorted nodes of each pool's replicas, which are then deleted."""
        pods = [pod for pool in self.pools for pod in pool.replicas]
        self.create(PODS, (given_to(scheduler_name, pod) for pod in pods))
        ours = f"namespaces/default/pods?fieldSelector=spec.schedulerName={scheduler_name}"

        def all_bound():
            listed = self.cluster.api("GET", ours)["items"]
            nodes = {name_of(pod): pod["spec"].get("nodeName") for pod in listed}
            return all(nodes.values()) and nodes

        with start() as scheduler:
            nodes = scheduler.until(all_bound, "every replica to be bound", pause_s=0.3)
        self.cluster.api("DELETE", ours + "&gracePeriodSeconds=0")
        return [tuple(sorted(nodes[name_of(pod)] for pod in pool.replicas)) for pool in self.pools]

    def test_replicas_span_as_many_zones_and_the_busiest_node_is_no_busier(self):
        self.pools = [Pool(seed) for seed in range(POOLS)]
        nodes = [node for pool in self.pools for node in pool.nodes]
        running = [pod for pool in self.pools for pod in pool.running]
        with ControlPlane() as self.cluster:
            self.create("/api/v1/nodes", nodes)
            self.create(PODS, (given_to("nobody", pod) for pod in running))
            sets = (replica_set(pool.replicas[0]) for pool in self.pools)
            self.create("/apis/apps/v1/namespaces/default/replicasets", sets)
            theirs = self.places("default-scheduler", self.cluster.start_kube_scheduler)
            ours = self.places("berth", lambda: self.cluster.start_berth_scheduler("table"))

        for pool, their_places, our_places in zip(self.pools, theirs, ours):
            with self.subTest(pool.name):
                outcomes = pool.outcomes(len(nodes))
                self.assertIn(their_places, outcomes)
                zones, most_replicas, most_used = zip(*map(pool.merits, outcomes))
                merits = pool.merits(our_places)
                self.assertGreaterEqual(merits.zones, min(zones))
                self.assertLessEqual(merits.most_replicas, max(most_replicas))
                self.assertLessEqual(merits.most_used, max(most_used))
