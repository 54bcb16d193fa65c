"""One story, told against a real control plane. Run it with tests/kube/integration."""

import collections
import unittest

from control_plane import ControlPlane
from harness import eventually
from objects import node, pod, zk

PODS = "namespaces/default/pods"


def complaint(thing):
    """Why kube-scheduler has found the pod unschedulable, if it has."""
    conditions = thing["status"].get("conditions", [])
    return "".join(each["message"] for each in conditions if each.get("reason") == "Unschedulable")


class Integration(unittest.TestCase):
    maxDiff = None

    def run(self, result=None):
        # unittest skips its clean-ups when it is interrupted, and a `with` does not.
        with ControlPlane() as self.cluster:
            return super().run(result)

    def test_constraints_hold_in_a_real_cluster(self):
        for name in (rack + number for rack in "abc" for number in "12"):
            self.cluster.api("POST", "nodes", node(name, rack=name[0]))
        for number in range(8):
            self.create(zk(f"zk{number}"))
        self.port = self.cluster.reserve_port()
        self.kube = self.cluster.start_berth_kube(self.port)
        # With all eight waiting, it filters each before the last is bound.
        self.scheduler = self.cluster.start_scheduler(self.port)
        for step in (
            self.six_of_eight_run_and_the_others_say_why,
            self.deleting_one_lets_another_in,
            self.nothing_is_lost_with_the_process_and_its_table,
            self.other_pods_are_scheduled_as_their_annotations_say,
            self.the_account_may_do_nothing_else,
        ):
            try:
                step()
            except AssertionError:
                print(self.kube.log(), self.scheduler.log()[-5000:], sep="\n")
                raise
            print("ok:", step.__name__.replace("_", " "), flush=True)

    def six_of_eight_run_and_the_others_say_why(self):
        self.expect(waiting=2)

    def deleting_one_lets_another_in(self):
        self.delete(min(self.running()))
        self.expect(waiting=1)

    def nothing_is_lost_with_the_process_and_its_table(self):
        before = self.kube.op("list")["allocations"]
        self.restart_without_table(meanwhile=lambda: None)
        self.assertEqual(self.kube.op("list")["allocations"], before)
        self.create(zk("zk8"))
        self.expect(waiting=2)
        self.restart_without_table(meanwhile=lambda: self.delete(min(self.running())))
        self.expect(waiting=1)
        self.kube.berth("check")

    def other_pods_are_scheduled_as_their_annotations_say(self):
        self.create(pod("malformed", constraint="at-most,rack,zk"))
        self.create(pod("plain"))
        self.create(pod("choosy", prefer="host=c2"))
        self.until(lambda: {"plain", "choosy"} <= self.running().keys(), "two more pods to run")
        self.assertEqual(self.running()["choosy"], "c2")
        why = self.until(lambda: complaint(self.cluster.api("GET", PODS + "/malformed")), "a cause")
        self.assertRegex(why, "(?s)berth/constraint: .*column 16")

    def the_account_may_do_nothing_else(self):
        token = self.cluster.token_file.read_text().strip()
        with self.cluster.connect() as connection:
            for method, path in ("GET", "nodes/a1"), ("DELETE", PODS + "/plain"):
                status, _ = self.cluster.send(connection, method, "/api/v1/" + path, token=token)
                self.assertEqual(status, 403, path)

    def create(self, thing):
        self.cluster.api("POST", PODS, thing)

    def delete(self, name):
        self.cluster.api("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")

    def restart_without_table(self, meanwhile):
        self.kube.kill()
        self.kube.table.unlink()
        meanwhile()
        self.kube = self.cluster.start_berth_kube(self.port)

    def running(self):
        pods = self.cluster.api("GET", PODS)["items"]
        nodes = {each["metadata"]["name"]: each["spec"].get("nodeName") for each in pods}
        return {name: place for name, place in nodes.items() if place}

    def until(self, look, what):
        return self.scheduler.until(look, what, pause_s=0.1)

    def expect(self, waiting):
        """Two run in each rack, never more, and the table agrees; the rest name the rule."""

        def settled():
            pods = self.cluster.api("GET", PODS)["items"]
            places = [each["spec"].get("nodeName") for each in pods]
            racks = collections.Counter(place[0] for place in places if place)
            self.assertLessEqual(max(racks.values(), default=0), 2, racks)
            reasons = [complaint(each) for each, place in zip(pods, places) if not place]
            full = [f"at-most,rack,zk,2: rack {rack} has 2" for rack in "abc"]
            told = all(each in why for why in reasons for each in full)
            return racks.total() == 6 and len(reasons) == waiting and told

        def mirrored():
            return {name: each["node"] for name, each in self.kube.pods().items()} == self.running()

        self.until(settled, f"six pods to run and {waiting} to say why not")
        eventually(mirrored, "the table to agree with the cluster", pause_s=0.1)


if __name__ == "__main__":
    unittest.main()
