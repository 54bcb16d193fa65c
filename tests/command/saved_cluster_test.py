"""berth kube. What a pod's rules mean is held to recorded answers in tests/conformance."""

import json

from harness import CommandTest

HOST = "kubernetes.io/hostname"


def node(name, cpu=4, taints=(), **labels):
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name} | labels},
        "spec": {"taints": list(taints)},
        "status": {"allocatable": {"cpu": str(cpu), "memory": "8Gi", "pods": "110"}},
    }


def pod(name, cpu=1, labels=(), kind="requests", **spec):
    containers = [{"name": "c", "resources": {kind: {"cpu": cpu}}}]
    metadata = {"name": name, "labels": dict(labels)}
    return {"kind": "Pod", "metadata": metadata, "spec": {"containers": containers} | spec}


def workload(kind, template, **spec):
    return {"kind": kind, "metadata": {"name": "w"}, "spec": {"template": template} | spec}


def shun(**labels):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": labels}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


class SavedCluster(CommandTest):
    def ask(self, verb, cluster, pods, *words, status=0):
        files = [self.file("cluster.json", json.dumps({"kind": "List", "items": cluster}))]
        files += [self.file("pods.yaml", "\n---\n".join(map(json.dumps, pods)))] if pods else []
        self.reply = self.json("kube", verb, *files, *words, status=status)
        return {each["name"].removeprefix("default/"): each for each in self.reply["pods"]}

    def places(self, *words, **options):
        return {name: each["node"] for name, each in self.ask("place", *words, **options).items()}

    def test_explain_names_the_rule_and_the_pod_in_the_way_both_ways(self):
        cluster = [node("a"), node("b"), node("c", cpu=0)]
        cluster += [pod("rival", labels={"app": "db"}, nodeName="a")]
        cluster += [pod("loner", nodeName="b", affinity=shun(app="web"))]
        new = pod("new", labels={"app": "web"}, affinity=shun(app="db"))
        found = self.ask("explain", cluster, [new], status=1)["new"]
        self.assertEqual(
            {each["rule"]: each["blockers"] for each in found["reasons"]},
            {
                "pod anti-affinity": ["default/rival"],
                "a running pod's anti-affinity": ["default/loner"],
                "resources": [],
            },
        )
        self.assertRegex(found["message"], "^0/3 nodes are available")
        only = self.ask("explain", cluster, [new], "--node", "a", status=1)["new"]["reasons"]
        self.assertEqual([each["rule"] for each in only], ["pod anti-affinity"])

    def test_workloads_give_their_pods(self):
        cluster = [node("a"), node("b"), node("c", taints=[{"key": "k", "effect": "NoSchedule"}])]
        web = pod("", labels={"app": "web"}, affinity=shun(app="web"))
        service = {"kind": "Service", "metadata": {"name": "w"}, "spec": {}}
        places = self.places(cluster, [service, workload("Deployment", web, replicas=3)], status=1)
        self.assertEqual(({places["w-0"], places["w-1"]}, places["w-2"]), ({"a", "b"}, None))
        self.assertEqual(
            self.places(cluster, [workload("DaemonSet", web)]), {"w-a": "a", "w-b": "b"}
        )
        job = workload("Job", pod(""), parallelism=5, completions=2)
        cron = {"kind": "CronJob", "metadata": {"name": "w"}, "spec": {"jobTemplate": job}}
        for each in job, cron:
            self.assertEqual(list(self.places(cluster, [each])), ["w-0", "w-1"])

    def test_a_manifest_gets_the_defaults_of_the_api_server(self):
        sick = [{"key": "node.kubernetes.io/not-ready", "effect": "NoExecute"}]
        self.assertEqual(self.places([node("a", taints=sick)], [pod("p")]), {"p": "a"})
        self.assertEqual(
            self.places([node("a")], [pod("p", 5, kind="limits")], status=1), {"p": None}
        )
        server = pod("", hostNetwork=True)
        server["spec"]["containers"][0]["ports"] = [{"containerPort": 80}]
        both = [workload("Deployment", server, replicas=2)]
        self.assertEqual(self.places([node("a")], both, status=1), {"w-0": "a", "w-1": None})
        heavy = {
            "kind": "RuntimeClass",
            "metadata": {"name": "vm"},
            "overhead": {"podFixed": {"cpu": 4}},
        }
        self.assertEqual(
            self.places([node("a")], [heavy, pod("p", runtimeClassName="vm")], status=1),
            {"p": None},
        )

    def test_preemption_takes_a_priority_from_its_class(self):
        cluster = [node("a"), pod("low", 4, nodeName="a")]
        pods = [
            {"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9},
            pod("p", priorityClassName="high"),
        ]
        self.assertEqual(self.places(cluster, pods, status=1), {"p": None})
        self.assertEqual(
            self.ask("place", cluster, pods, "--preempt")["p"]["victims"], ["default/low"]
        )
        self.ask("place", cluster, pods[1:], "--preempt", status=1)
        self.assertIn("neither file has the PriorityClass", self.reply["warnings"][0])

    def test_preferences_and_room_choose_the_node(self):
        cluster = [node("a", disk="ssd"), node("b"), pod("there", 2, {"app": "db"}, nodeName="a")]
        self.assertEqual(self.places(cluster, [pod("p")]), {"p": "b"})
        preferred = "preferredDuringSchedulingIgnoredDuringExecution"
        ssd = {"matchExpressions": [{"key": "disk", "operator": "Exists"}]}
        near = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "db"}}}
        for affinity in (
            {"nodeAffinity": {preferred: [{"weight": 1, "preference": ssd}]}},
            {"podAffinity": {preferred: [{"weight": 1, "podAffinityTerm": near}]}},
        ):
            self.assertEqual(self.places(cluster, [pod("p", affinity=affinity)]), {"p": "a"})
        soft = [near | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}]
        cluster = [
            node("a"),
            node("b"),
            pod("db", 0, {"app": "db"}, nodeName="b"),
            pod("x", nodeName="a"),
        ]
        self.assertEqual(
            self.places(cluster, [pod("p", topologySpreadConstraints=soft)]), {"p": "a"}
        )

    def test_a_gang_is_placed_whole_or_not_at_all(self):
        member = pod("", 3, {"berth/gang": "g"})
        member["metadata"]["annotations"] = {"berth/gang-size": "2", "berth/within": "row"}
        gang = [workload("Job", member, parallelism=2)]
        cluster = [node("a", row="1"), node("b", row="2")]
        self.assertEqual(set(self.places(cluster, gang, status=1).values()), {None})
        self.assertEqual(
            set(self.places(cluster + [node("c", row="2")], gang).values()), {"b", "c"}
        )

    def test_drain_leaves_daemons_and_heeds_budgets(self):
        daemon = pod("daemon", nodeName="a")
        daemon["metadata"]["ownerReferences"] = [{"kind": "DaemonSet"}]
        selector = {"selector": {"matchLabels": {"app": "db"}}}
        budget = {"kind": "PodDisruptionBudget", "metadata": {"name": "q"}, "spec": selector}
        budget["status"] = {"disruptionsAllowed": 1}
        db = pod("db", 3, {"app": "db"}, nodeName="a", tolerations=[{"operator": "Exists"}])
        cluster = [node("a"), node("b"), daemon, db, budget]
        moved = self.ask("drain", cluster, None, "a")
        self.assertEqual(
            [(p, each["from"], each["node"]) for p, each in moved.items()], [("db", "a", "b")]
        )
        self.assertIsNone(self.ask("drain", cluster, None, "a", "b", status=1)["db"]["node"])
        budget["status"] = {"disruptionsAllowed": 0}
        kept = self.ask("drain", cluster, None, "a", status=1)["db"]
        self.assertIn("default/q allows no eviction", kept["message"])
        self.assertIn("'z'", self.error("kube", "drain", self.scratch / "cluster.json", "z"))

    def test_what_is_not_checked_draws_a_warning(self):
        new = pod("p", volumes=[{"name": "v", "ephemeral": {}}])
        self.ask("query", [node("a")], [new], status=1)
        self.assertIn("does not check its volume claims", self.reply["warnings"][0])

    def test_bad_files_are_refused_with_their_place(self):
        good = self.file("good.json", json.dumps(node("a")))
        bad = pod("p", tolerations=[{"operator": "Is"}])
        for cluster, pods, message in [
            (self.file("none.json", json.dumps(pod("p"))), good, "it has no Node"),
            (good, good, "it has no Pod"),
            (
                good,
                self.file("bad.yaml", "\n" + json.dumps(bad)),
                "bad.yaml: line 2, 'p': 'operator' must be",
            ),
        ]:
            self.assertIn(message, self.error("kube", "query", cluster, pods))


# As `kubectl cluster-info dump -o yaml` prints it: a list's kind is last, and logs are any bytes.
DUMP = b"""items:
- metadata: {name: a}
  status: {allocatable: {cpu: "4", pods: "9"}}
- metadata: {name: b}
  status: {allocatable: {cpu: "4", pods: "9"}}
kind: NodeList
---
items:
- metadata: {name: volume}
  status: {capacity: {storage: 1Gi}}
kind: PersistentVolumeClaimList
==== START logs for container c of pod kube-system/p ====
---
{"kind": "Node", "metadata": {"name": "logged"}}
==== END logs for container other of pod kube-system/p ====
caf\xe9\0==== END logs for container c of pod kube-system/p ====
---
items:
- metadata: {name: old}
  spec: {nodeName: a, containers: [{resources: {requests: {cpu: "4"}}}]}
kind: PodList
"""


class Files(CommandTest):
    def query(self, cluster, pods):
        self.reply = self.json("kube", "query", cluster, pods)
        return {each["name"].removeprefix("default/"): each["nodes"] for each in self.reply["pods"]}

    def test_a_dump_is_read_without_its_logs(self):
        new = self.file("new.json", json.dumps(pod("p")))
        self.assertEqual(self.query(self.file("dump", DUMP), new), {"p": ["b"]})
        bad = self.file("bad", DUMP.replace(b"nodeName: a", b"nodeName: []"))
        self.assertIn("line 19, 'old'", self.error("kube", "query", bad, new))
        short = self.file("short", DUMP.partition(b"caf")[0])
        self.assertIn("not valid YAML", self.error("kube", "query", short, new))

    def test_a_clusters_folder_is_read_whole_and_a_manifests_folder_as_kubectl_reads_it(self):
        for folder in "dump/default/old", "manifests/attic":
            (self.scratch / folder).mkdir(parents=True)
        self.file("dump/nodes.json", json.dumps([node("a"), node("b")]))
        self.file("dump/default/pods.json", json.dumps(pod("old", 4, nodeName="a")))
        self.file("dump/default/old/logs.txt", b"\xff")
        for name in "two.YML", "one.json", "attic/three.yaml", "four.yaml.bak":
            self.file("manifests/" + name, json.dumps(pod(name.partition(".")[0])))
        folders = self.scratch / "dump", self.scratch / "manifests"
        self.assertEqual(list(self.query(*folders).items()), [("one", ["b"]), ("two", ["b"])])
        self.assertIn("attic: as in kubectl", self.reply["warnings"][0])
        self.file("manifests/kustomization.yaml", "kind: Kustomization\nnamespace: other\n")
        self.assertIn("kubectl kustomize", self.error("kube", "query", *folders))

    def test_a_manifest_is_read_as_kubectl_reads_it(self):
        nodes = [node("a", 8, gpu="yes"), node("b", 8, gpu="no")]
        cluster = self.file("cluster.json", json.dumps(nodes))
        chart = """kind: ConfigMap
data:
  slurm.conf: |
    NodeName=c[1-4]
---
kind: Pod
metadata: {name: p}
spec:
  hostNetwork: no
  nodeSelector: {gpu: 'yes'}
  nodeSelector: {gpu: 'no'}
  containers: [{resources: {requests: {cpu: 010}}}]
"""
        self.assertEqual(self.query(cluster, self.file("chart.yaml", chart)), {"p": ["b"]})
        self.assertIn("chart.yaml: line 11: duplicate key", self.reply["warnings"][0])

    def test_what_is_not_a_saved_cluster_is_named(self):
        for text, message in [
            ("Name:   a\nRoles:  <none>\n", "kubectl describe.*-o json"),
            ("NAME STATUS\na Ready\n", "-o json"),
            ('{"components": [{"launch_command": "x"}]}', "YARN service"),
        ]:
            self.assertRegex(self.error("kube", "drain", self.file("cluster", text), "a"), message)
