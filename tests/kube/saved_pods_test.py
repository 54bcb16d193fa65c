"""What `berth kube` makes of pods and nodes that are newer than Berth, or past its limits."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import TOOLS
from objects import HOST, REQUIRED, ZONE, affinity, container, host, many, ours, spread

ALL = ["a1", "a2", "b1"]


def apart(key=HOST, **labels):
    return affinity("podAntiAffinity", key, **labels)


def with_ports(*numbers, **fields):
    return [container() | {"ports": [{"hostPort": each} | fields for each in numbers]}]


def running(status=(), **more):
    return ours("old", on="a1", **more) | {"status": dict(status)}


class SavedTest(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.nodes = [host(name, name[0]) for name in ALL]

    def run_berth(self, verb, stored, new, *words):
        for each in stored:
            each["metadata"]["uid"] = "u"
        files = self.scratch / "cluster.json", self.scratch / "pods.json"
        for file, items in zip(files, (self.nodes + stored, new)):
            file.write_text(json.dumps({"kind": "List", "items": items}))
        command = [TOOLS / "berth", "kube", verb, *files, "--json", *words]
        return subprocess.run(command, capture_output=True, text=True)

    def ask(self, *words):
        done = self.run_berth(*words)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        self.reply = json.loads(done.stdout)
        return self.reply["pods"]

    def fits(self, stored, *specs):
        """The nodes that pass, for a new pod made from each of the specs."""
        new = [ours(f"new{i}", **each) for i, each in enumerate(specs)]
        return [each["nodes"] for each in self.ask("query", stored, new)]


class RunningPods(SavedTest):
    def test_a_field_that_is_refused_costs_no_other(self):
        far = {"matchExpressions": [{"key": "k", "operator": "Near", "values": ["v"]}]}
        guard = apart(ZONE, app="web")
        for name, fields in {
            "toleration": {"tolerations": [{"operator": "SemverGt", "value": "1.2.3"}]},
            "tolerations": {"tolerations": [{"key": key} for key in many(300)]},
            "spread": {"topologySpreadConstraints": spread("not a key")},
            "spreads": {"topologySpreadConstraints": spread(ZONE, a="b") * 70},
            "selector": {"nodeSelector": {"k": "-v"}},
            "operator": {
                "affinity": guard | {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [far]}}}
            },
            "labels": {"labels": many(300) | {"app": "old"}},
            "gates": {"schedulingGates": 5},
            "time": {"status": {"startTime": "soon", "phase": 1}},
        }.items():
            with self.subTest(name):
                old = running(**{"affinity": guard, "labels": {"app": "old"}} | fields)
                old["spec"]["containers"] = [with_ports(80)[0] | container(cpu="30")]
                others = [{"cpu": "3"}, {"containers": with_ports(80)}]
                others += [{"affinity": apart(app="old")}, {"labels": {"app": "web"}}, {}]
                self.assertEqual(self.fits([old], *others), [ALL[1:]] * 3 + [["b1"], ALL])
                self.assertEqual(len(self.reply["warnings"]), 1)

    def test_each_of_too_many_labels_is_matched(self):
        old = running(labels=many(600))
        shy = [{"affinity": apart(ZONE, **{key: "x"})} for key in many(600)]
        self.assertEqual(self.fits([old], *shy), [["b1"]] * 600)
        near = {"affinity": affinity("podAffinity", HOST, k599="x")}
        even = {"labels": {"k9": "x"}, "topologySpreadConstraints": spread(ZONE, k9="x")}
        other = {"affinity": apart(ZONE, k599="y")}
        self.assertEqual(self.fits([old], near, even, other), [["a1"], ["b1"], ALL])

    def test_a_rule_that_names_too_many_of_them_is_refused(self):
        greedy, modest = {"affinity": apart(**many(300))}, {"affinity": apart(k299="x")}
        self.assertEqual(self.fits([running(labels=many(300))], greedy, modest), [[], ALL[1:]])
        self.assertIn("more labels or tags", self.reply["pods"][0]["message"])

    def test_a_crowd_of_like_names_holds_up_no_other_pod(self):
        old = running(labels={f"{key}.example/zone": "x" for key in many(300)} | many(300))
        old["spec"]["containers"] = [with_ports(80, hostIP=key)[0] for key in many(300)]
        budget = {"kind": "PodDisruptionBudget", "metadata": {"name": "b"}}
        budget["spec"] = {"selector": {"matchLabels": many(300)}}
        new = {}, {"containers": with_ports(80)}, {"affinity": apart(**{"k9.example/zone": "x"})}
        self.assertEqual(self.fits([old, budget], *new), [ALL, ALL[1:], ALL[1:]])

    def test_a_budget_covers_a_pod_with_too_many_labels(self):
        budget = {"kind": "PodDisruptionBudget", "metadata": {"name": "b"}}
        budget["spec"] = {"selector": {"matchLabels": {"k299": "x"}}}
        stored = [budget, running(cpu="32", labels=many(300))]
        stored += [ours(name, "32", name, priority=1) for name in ALL[1:]]
        [found] = self.ask("place", stored, [ours("new", "32", priority=2)], "--preempt")
        self.assertIn(found["node"], ALL[1:])

    def test_each_of_too_many_host_ports_is_held(self):
        old = running(containers=with_ports(*range(10_000, 30_000)))
        new = [{"containers": with_ports(number)} for number in (10_000, 29_999, 30_000)]
        self.assertEqual(self.fits([old], *new), [ALL[1:], ALL[1:], ALL])

    def test_a_host_address_may_be_any_text(self):
        old = running(containers=with_ports(80, hostIP="fe80::1%eth0/64"))
        new = [{"containers": with_ports(80, hostIP=each)} for each in ("", "10.0.0.1")]
        self.assertEqual(self.fits([old], *new), [ALL[1:], ALL])

    def test_a_bad_annotation_costs_no_other(self):
        old, new = running(), ours("new")
        old["metadata"]["annotations"] = {"berth/tags": "a b, all/zk, zk", "berth/constraint": "("}
        new["metadata"]["annotations"] = {"berth/constraint": "notin,rack,all/zk"}
        self.assertEqual(self.ask("query", [old], [new])[0]["nodes"], ["b1"])
        old = running(labels=many(300))
        old["metadata"]["annotations"] = {"berth/constraint": "apart,rack,[app=web]"}
        self.assertEqual(self.fits([old], {"labels": {"app": "web"}}, {}), [["b1"], ALL])

    def test_a_pod_whose_holdings_are_not_known_closes_its_node(self):
        for name, fields in {
            "amount": {"containers": [container(memory="8Ei")]},
            "resources": {"containers": [container(**dict.fromkeys(many(300), "1"))]},
            "port": {"containers": with_ports("eighty")},
            "label": {"labels": {"k": ["v"]}},
        }.items():
            with self.subTest(name):
                old = running(affinity=apart(ZONE, app="web"), **fields)
                web, bold = {"labels": {"app": "web"}}, {"tolerations": [{"operator": "Exists"}]}
                self.assertEqual(self.fits([old], web, bold), [["b1"], ALL[1:]])
                self.assertIn("its node takes no new pod", self.reply["warnings"][0])

    def test_requests_that_overflow_together_stay_taken(self):
        vast = [ours(name, on="a1", containers=[container(memory="7Pi")]) for name in "xy"]
        urgent = ours("new", containers=[container(memory="1Gi")], priority=1, nodeName="a1")
        vast[1]["spec"]["priority"] = 2
        self.assertIsNone(self.ask("place", vast, [urgent], "--preempt")[0]["node"])

    def test_a_pod_whose_priority_is_not_known_is_no_victim(self):
        del self.nodes[1:]
        old, new = running(cpu="32", priority="high"), ours("new", priority=9)
        self.assertIsNone(self.ask("place", [old], [new], "--preempt")[0]["node"])

    def test_a_value_that_no_label_can_have_matches_nothing(self):
        rule = apart(ZONE)
        test = {"key": "app", "operator": "In", "values": ["web", "m5.*"]}
        rule["podAntiAffinity"][REQUIRED][0]["labelSelector"] = {"matchExpressions": [test]}
        new = [{"labels": {"app": each}} for each in ("web", "db")]
        self.assertEqual(self.fits([running(affinity=rule)], *new), [["b1"], ALL])

    def test_anti_affinity_that_is_refused_keeps_every_pod_out_of_its_domain(self):
        strange = apart(ZONE)
        test = {"key": "app", "operator": "Like", "values": ["web"]}
        strange["podAntiAffinity"][REQUIRED][0]["labelSelector"] = {"matchExpressions": [test]}
        for rule in strange, apart(ZONE, **many(17_000)):
            self.assertEqual(self.fits([running(affinity=rule)], {}), [["b1"]])

    def test_a_pods_own_labels_are_not_taken_for_berths(self):
        old = running(labels={"berth/terminating": "no", "berth/namespace": "x", "app": "a"})
        even = {"labels": {"app": "a"}, "topologySpreadConstraints": spread(ZONE, app="a")}
        shy = [{"affinity": apart(**{"berth/namespace": each})} for each in ("x", "default")]
        self.assertEqual(self.fits([old], even, *shy), [["b1"], ALL[1:], ALL])

    def test_claims_hold_their_mapping_and_their_overhead(self):
        claim = {"containers": ["a", "b"], "mapping": [{"name": "cpu", "quantity": "8"}]}
        claim["overhead"] = [{"name": "cpu", "perPod": "4", "perContainer": "2"}]
        old = running({"nodeAllocatableResourceClaimStatuses": [claim]})
        self.assertEqual(self.fits([old], {"cpu": "15"}, {"cpu": "15001m"}), [ALL, ALL[1:]])

    def test_a_pod_that_grows_as_a_whole_holds_what_it_asks_for(self):
        status = {"resources": {"requests": {"cpu": "1"}}, "allocatedResources": {"cpu": "2"}}
        for asked, free in (30, 2), (1, 30):
            old = running(status, resources={"requests": {"cpu": str(asked)}})
            new = {"cpu": str(free)}, {"cpu": str(free + 1)}
            self.assertEqual(self.fits([old], *new), [ALL, ALL[1:]])

    def test_a_quota_counts_the_limits_that_a_status_reports_and_not_its_requests(self):
        quota = {"kind": "ResourceQuota", "metadata": {"name": "q"}}
        quota["spec"] = {"hard": {"limits.memory": "4Gi"}}
        asked = {"requests": {"memory": "4Gi"}, "limits": {"cpu": "1"}}
        new = {"containers": [container() | {"resources": {"limits": {"memory": "1Gi"}}}]}
        for in_force, nodes in ({}, ALL), ({"limits": {"memory": "4Gi"}}, []):
            status = {"name": "main", "resources": {"requests": {"memory": "4Gi"}} | in_force}
            status["allocatedResources"] = {"memory": "4Gi"}
            containers = [container() | {"resources": asked}]
            old = running({"containerStatuses": [status]}, containers=containers)
            self.assertEqual(self.fits([old, quota], new), [nodes])
        self.assertIn("has used 4Gi of 4Gi", self.reply["pods"][0]["message"])


class Nodes(SavedTest):
    def test_a_node_that_is_refused_takes_no_pod_and_its_own_still_count(self):
        taints = [{"key": key, "effect": "NoSchedule"} for key in many(300)]
        stored = {"name": "a1", "uid": "u", "labels": {HOST: "a1", ZONE: "a", "disk": "ssd"}}
        for name, fields in {
            "taints": {"spec": {"taints": taints}},
            "labels": {"metadata": {"name": "a1", "labels": stored["labels"] | many(5000)}},
            "resources": {"status": {"allocatable": dict.fromkeys(many(300), "1")}},
            "effect": {"metadata": stored, "spec": {"taints": [{"key": "k", "effect": "Later"}]}},
        }.items():
            with self.subTest(name):
                self.nodes = [host(each, each[0], disk="ssd") for each in ALL]
                self.nodes[0] |= fields
                old = running(labels={"app": "db"}, affinity=apart(ZONE, app="web"))
                even = {"labels": {"app": "db"}, "nodeSelector": {"disk": "ssd"}}
                even["topologySpreadConstraints"] = spread(ZONE, app="db")
                new = [{"labels": {"app": "web"}}, {"affinity": apart(ZONE, app="db")}, even]
                new += [{"cpu": "0", "tolerations": [{"operator": "Exists"}]}]
                self.assertEqual(self.fits([old], *new), [["b1"]] * 3 + [ALL[1:]])
                self.assertIn("cannot mirror node a1", self.reply["warnings"][0])

    def test_a_slip_in_a_node_that_a_person_wrote_is_an_error(self):
        self.nodes[0]["status"] = {"allocatable": {"cpu": "4 cores"}}
        done = self.run_berth("query", [], [ours("new")])
        self.assertEqual(done.returncode, 2)
        self.assertIn("'4 cores' is malformed", done.stderr)

    def test_a_pod_goes_where_all_its_features_are_declared(self):
        users, mounts = "UserNamespacesHostNetworkSupport", "VolumeBindMountOptions"
        self.nodes[0]["status"]["declaredFeatures"] = [users, mounts]
        self.nodes[1]["status"]["declaredFeatures"] = [users]
        shared = {"hostNetwork": True, "hostUsers": False}
        init = {"initContainers": [container() | {"volumeMounts": [{"bindMountOptions": ["ro"]}]}]}
        self.assertEqual(
            self.fits([], shared, shared | init, {"hostNetwork": True}, {"hostUsers": False}),
            [ALL[:2], ["a1"], ALL, ALL],
        )
        # Zone b lacks the feature, and still holds the spread back.
        even = shared | {"labels": {"a": "b"}, "topologySpreadConstraints": spread(ZONE, a="b")}
        self.assertEqual(self.fits([running(labels={"a": "b"})], even), [[]])
        self.assertIn("1 fails declared features", self.reply["pods"][0]["message"])

    def test_a_toleration_that_compares_numbers_lets_a_pod_onto_no_tainted_node(self):
        self.nodes[0]["spec"]["taints"] = [{"key": "k", "value": "5", "effect": "NoSchedule"}]
        new = {"tolerations": [{"key": "k", "operator": "Gt", "value": "5"}]}
        self.assertEqual(self.fits([], new), [ALL[1:]])
        self.assertIn("does not check tolerations with Gt or Lt", self.reply["warnings"][0])
