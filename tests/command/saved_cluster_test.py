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

    def test_drain_leaves_daemons_and_warns_of_budgets(self):
        daemon = pod("daemon", nodeName="a")
        daemon["metadata"]["ownerReferences"] = [{"kind": "DaemonSet"}]
        selector = {"selector": {"matchLabels": {"app": "db"}}}
        budget = {"kind": "PodDisruptionBudget", "metadata": {"name": "q"}, "spec": selector}
        db = pod("db", 3, {"app": "db"}, nodeName="a", tolerations=[{"operator": "Exists"}])
        cluster = [node("a"), node("b"), daemon, db, budget]
        moved = self.ask("drain", cluster, None, "a")
        self.assertEqual(
            [(p, each["from"], each["node"]) for p, each in moved.items()], [("db", "a", "b")]
        )
        self.assertIn("default/q allows no disruption", self.reply["warnings"][0])
        self.assertIsNone(self.ask("drain", cluster, None, "a", "b", status=1)["db"]["node"])
        self.assertIn("'z'", self.error("kube", "drain", self.scratch / "cluster.json", "z"))

    def test_what_is_not_checked_draws_a_warning(self):
        self.ask("query", [node("a")], [pod("p", volumes=[{"name": "v", "ephemeral": {}}])])
        self.assertIn("does not check the ephemeral volume", self.reply["warnings"][0])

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
