"""What controllers, admission and eviction do to the answers of berth kube."""

import json

from harness import CommandTest
from saved_cluster_test import HOST, node, pod, shun, workload

WEB = {"app": "web"}


def thing(kind, name="x", status=None, **spec):
    return {"kind": kind, "metadata": {"name": name}, "spec": spec, "status": status}


def saved(name, on, owner="ReplicaSet/w-1", cpu=1, labels=WEB, ready=True, **spec):
    made = pod(name, cpu, labels, nodeName=on, **spec)
    made["metadata"]["uid"] = name
    if owner:
        reference = dict(zip(("kind", "name"), owner.split("/")), controller=True)
        made["metadata"]["ownerReferences"] = [reference]
    made["status"] = {"phase": "Running" if on else "Pending"}
    made["status"]["conditions"] = [{"type": "Ready", "status": str(ready)}]
    return made


def sized(name="p", **resources):
    return pod(name, containers=[{"name": "c", "resources": resources}])


def rolling(surge, unavailable):
    return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def budget(name="q", selector={"matchLabels": WEB}, policy=None, **status):
    spec = {"selector": selector, "unhealthyPodEvictionPolicy": policy}
    return thing("PodDisruptionBudget", name, status or None, **spec)


class AnswerTest(CommandTest):
    def ask(self, answer, verb, cluster, *words):
        """The pods of the reply. A word that is a list is a file of those objects."""
        words = [
            self.file(f"{i}.json", json.dumps({"kind": "List", "items": each}))
            if isinstance(each, list)
            else each
            for i, each in enumerate((cluster, *words))
        ]
        self.reply = self.json("kube", verb, *words, status=int(answer != "yes"))
        self.assertEqual(self.reply["answer"], answer, self.reply)
        return {each["name"].removeprefix("default/"): each for each in self.reply["pods"]}

    def placed(self, answer, cluster, *new):
        """The names of the pods that get a node."""
        found = self.ask(answer, "place", cluster, list(new))
        return [name for name, each in found.items() if each["node"]]

    def assert_says(self, words):
        self.assertIn(words, " ".join(each.get("message", "") for each in self.reply["pods"]))


class Updates(AnswerTest):
    full = [node(name) for name in "abcd"] + [saved("old-" + n, n, cpu=4) for n in "abcd"]

    def update(self, cpu=4, kind="Deployment", **spec):
        return workload(kind, pod("", cpu, WEB), **{"replicas": 4} | spec)

    def test_old_pods_go_as_far_as_the_strategy_lets_them(self):
        for answer, strategy in [
            ("yes", None),
            ("yes", {"type": "Recreate"}),
            ("yes", rolling(0, 1)),
            ("yes", rolling("0%", "10%")),
            ("no", rolling(1, 0)),
            ("no", rolling("25%", "24%")),
        ]:
            with self.subTest(strategy):
                new = [self.update(strategy=strategy)]
                self.assertEqual(len(self.placed(answer, self.full, *new)), 4 * (answer == "yes"))
                self.ask(answer, "query", self.full, new)
        self.placed("yes", self.full + [node("spare")], self.update(strategy=rolling(1, 0)))

    def test_an_update_that_would_fit_in_the_end_may_stick_on_the_way(self):
        cluster = [node("a"), saved("one", "a"), saved("two", "a")]
        cluster += [node("b", 1)]
        new = workload("Deployment", pod("", 2, {"v": "2"}, affinity=shun(**WEB)), replicas=2)
        self.placed("no", cluster, new | {"spec": new["spec"] | {"strategy": rolling(0, 1)}})
        self.assert_says("no more old pods")
        self.placed("yes", cluster, new | {"spec": new["spec"] | {"strategy": rolling(0, 2)}})

    def test_only_a_workloads_own_pods_make_way(self):
        for owner in "ReplicaSet/w-x-1", "StatefulSet/w", None:
            cluster = [node("a"), saved("old", "a", owner, cpu=4)]
            self.placed("no", cluster, self.update(replicas=1, strategy=rolling(0, 1)))
        elsewhere = self.update()
        elsewhere["metadata"]["namespace"] = "other"
        self.placed("no", self.full, elsewhere)
        self.placed("no", self.full, self.update(selector={"matchLabels": {"app": "other"}}))

    def test_the_room_of_old_pods_is_not_offered_to_another_workload(self):
        found = self.ask("no", "query", self.full, [self.update(), pod("other")])
        self.assertEqual((len(found["w-0"]["nodes"]), found["other"]["nodes"]), (4, []))

    def test_a_stateful_set_replaces_its_last_pod_first(self):
        cluster = [node("a"), node("b", 5), node("c", 5)]
        cluster += [saved(f"w-{i}", on, "StatefulSet/w", cpu=4) for i, on in enumerate("bac")]
        new = self.update(5, "StatefulSet", replicas=3)
        self.assertEqual(self.placed("no", cluster, new), ["w-2"])

    def test_a_daemon_set_that_surges_needs_room_beside_its_old_pod(self):
        cluster = [node("a"), saved("old", "a", "DaemonSet/w", cpu=3)]
        self.placed("yes", cluster, workload("DaemonSet", pod("", 3)))
        self.placed("no", cluster, workload("DaemonSet", pod("", 3), updateStrategy=rolling(1, 0)))

    def test_replicas_come_from_the_autoscaler_or_from_what_runs(self):
        target = {"kind": "Deployment", "name": "w"}
        scaler = thing("HorizontalPodAutoscaler", scaleTargetRef=target, minReplicas=3)
        for cluster, replicas, wanted in [
            ([node("a"), scaler], None, 3),
            ([node("a"), scaler], 1, 3),
            ([node("a"), scaler], 0, 0),
            (self.full + [scaler], None, 4),
            (self.full, None, 4),
        ]:
            new = self.update(0, replicas=replicas)
            self.assertEqual(len(self.placed("yes", cluster, new)), wanted)


class Kinds(AnswerTest):
    def test_a_leader_worker_set_gives_each_group_its_leader_and_workers(self):
        term = {"topologyKey": HOST, "labelSelector": {}}
        term["mismatchLabelKeys"] = ["leaderworkerset.sigs.k8s.io/group-key"]
        alone = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        group = {"size": 3, "workerTemplate": pod("", 1, affinity=alone)}
        new = thing("LeaderWorkerSet", "s", replicas=2, leaderWorkerTemplate=group)
        names = ["s-0", "s-0-1", "s-0-2", "s-1", "s-1-1", "s-1-2"]
        self.assertEqual(self.placed("yes", [node(name) for name in "abcdef"], new), names)
        self.assertEqual(self.placed("no", [node("a", 9)], new), names[:3])
        group["leaderTemplate"] = pod("", 5)
        self.assertNotIn("s-0", self.placed("no", [node("a"), node("b")], new))

    def test_a_job_sets_pods_have_its_labels(self):
        shy = pod("", affinity=shun(**{"jobset.sigs.k8s.io/replicatedjob-name": "r"}))
        jobs = [{"name": "r", "replicas": 2, "template": workload("Job", shy)}]
        new = thing("JobSet", "s", replicatedJobs=jobs)
        self.assertEqual(self.placed("no", [node("a")], new), ["s-r-0-0"])
        new["metadata"]["annotations"] = {"alpha.jobset.sigs.k8s.io/exclusive-topology": HOST}
        self.placed("unknown", [node("a"), node("b")], new)

    def test_pods_have_their_ordinals_as_labels(self):
        for kind, key, spec in [
            ("StatefulSet", "apps.kubernetes.io/pod-index", {"replicas": 2}),
            ("Job", "batch.kubernetes.io/job-completion-index", {"completionMode": "Indexed"}),
        ]:
            cluster = [node("a"), saved("guard", "a", None, affinity=shun(**{key: "1"}))]
            new = workload(kind, pod(""), parallelism=2, **spec)
            self.assertEqual(self.placed("no", cluster, new), ["w-0"])
        new = workload("StatefulSet", pod(""), ordinals={"start": 5})
        self.assertEqual(self.placed("yes", [node("a")], new), ["w-5"])

    def test_objects_of_two_kinds_may_share_a_name_and_two_of_one_may_not(self):
        both = [workload("Deployment", pod("")), workload("Job", pod("")), pod("w-0")]
        self.placed("yes", [node("a")], *both)
        self.assertEqual(len(self.reply["pods"]), 3)
        self.file("twice.json", json.dumps(both[:1] * 2))
        files = self.scratch / "0.json", self.scratch / "twice.json"
        self.assertIn("two pods would be named", self.error("kube", "place", *files))

    def test_an_object_whose_pods_are_not_known_makes_the_answer_unknown(self):
        for other in (
            thing("RayCluster", workerGroupSpecs=[{"template": pod("")}]),
            thing("Job", tasks=[{"replicas": 2, "template": pod("")}]),
            thing("Service", template=pod("")),
            thing("Prometheus", replicas=2),
        ):
            for verb in "place", "query", "explain":
                found = self.ask("unknown", verb, [node("a")], [pod("p"), other])
                self.assertIn(other["kind"], found["x"]["unchecked"])
        self.placed("no", [node("a")], pod("p", 5), other)
        harmless = thing("Service", ports=[{"port": 80}]), thing("ServiceMonitor", endpoints=[])
        self.placed("yes", [node("a")], pod("p"), *harmless)

    def test_what_is_not_checked_of_a_pod_makes_the_answer_unknown(self):
        for spec in (
            {"resourceClaims": [{"name": "gpu"}]},
            {"schedulingGates": [{"name": "quota"}]},
            {"runtimeClassName": "absent"},
            {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]},
        ):
            self.assertEqual(self.placed("unknown", [node("a")], pod("p", **spec)), ["p"])
        self.ask("unknown", "drain", [node("a"), node("b"), saved("old", "a", **spec)], "a")

    def test_a_line_for_people_counts_the_nodes_that_it_does_not_name(self):
        gated = pod("p", schedulingGates=[{"name": "quota"}])
        self.ask("unknown", "query", [node(f"n{i}") for i in range(25)], [gated])
        files = self.scratch / "0.json", self.scratch / "1.json"
        said = self.berth("kube", "query", *files, status=1).stdout
        self.assertRegex(said, r"^default/p: 25 nodes fit: (n\d+,? ){10}and 15 more\n  not checked")
        self.assertIn("The answer is unknown", said)

    def test_too_many_pods_are_refused(self):
        job = workload("Job", pod(""), parallelism=999)
        jobs = [{"name": "r", "replicas": 1000, "template": job}]
        files = node("a"), thing("JobSet", replicatedJobs=jobs)
        files = [self.file(f"{i}.json", json.dumps(each)) for i, each in enumerate(files)]
        self.assertIn("over 150000 pods", self.error("kube", "place", *files))


class Admission(AnswerTest):
    def limits(self, kind="Container", **fields):
        return thing("LimitRange", limits=[{"type": kind} | fields])

    def test_a_limit_range_gives_defaults_from_either_file(self):
        for field in "defaultRequest", "default", "max", "min":
            limits, new = self.limits(**{field: {"cpu": 3}}), [sized("p"), sized("q")]
            self.assertEqual(self.placed("no", [node("a"), limits], *new), ["p"])
            self.assertEqual(self.placed("no", [node("a")], *new, limits), ["p"])
        own = [sized(name, limits={"cpu": 2}) for name in "pq"]
        self.placed("yes", [node("a"), self.limits(defaultRequest={"cpu": 3})], *own)

    def test_a_limit_range_refuses_what_is_out_of_bounds(self):
        new = sized(requests={"cpu": 1}, limits={"cpu": 2})
        bounds = ("min", 1, 2), ("max", 2, 1), ("maxLimitRequestRatio", 2, 1.5)
        for kind in "Container", "Pod":
            for field, meets, breaks in bounds:
                self.placed("yes", [node("a"), self.limits(kind, **{field: {"cpu": meets}})], new)
                self.placed("no", [node("a"), self.limits(kind, **{field: {"cpu": breaks}})], new)
                self.assert_says("the LimitRange x needs")
        self.placed("no", [node("a"), self.limits(default={"cpu": "500m"})], pod("p"))
        self.assert_says("more cpu than its limit")

    def quota(self, used=None, **spec):
        return thing("ResourceQuota", status={"used": used}, **spec)

    def test_a_quota_counts_each_amount_by_any_of_its_names(self):
        cluster = [node("a", 99)]
        cluster[0]["status"]["allocatable"]["example.org/gpu"] = 9
        template = sized(requests={"cpu": 1}, limits={"cpu": 2, "example.org/gpu": 1})
        new = workload("Deployment", template, replicas=4)
        hard = {"cpu": 3, "requests.cpu": 3, "limits.cpu": 5, "pods": 3, "count/pods": 3}
        for name, amount in (hard | {"requests.example.org/gpu": 3}).items():
            quota = self.quota({name: 1}, hard={name: amount})
            self.assertEqual(self.placed("no", cluster + [quota], new), ["w-0", "w-1"], name)
        self.ask("no", "query", cluster + [self.quota({"pods": 1}, hard={"pods": 1})], [new])

    def test_a_new_quota_counts_the_pods_that_run(self):
        cluster = [node("a"), saved("old", "a")]
        self.placed("no", cluster, self.quota(hard={"cpu": "1500m"}), pod("p"))
        raised = cluster + [self.quota({"cpu": 1}, hard={"cpu": 1})]
        self.placed("yes", raised, self.quota(hard={"cpu": 2}), pod("p"))

    def test_a_quota_needs_every_container_to_give_its_amount(self):
        cluster = [node("a"), self.quota(hard={"limits.memory": "9Gi"})]
        self.placed("no", cluster, pod("p"))
        self.assert_says("needs limits.memory in every container")
        self.placed("yes", cluster + [self.limits(default={"memory": "1Gi"})], pod("p"))

    def test_a_quota_binds_only_the_pods_in_its_scopes(self):
        high = {"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}
        for scope, inside in [
            ({"scopes": ["BestEffort"]}, sized()),
            ({"scopes": ["Terminating"]}, pod("p", activeDeadlineSeconds=5)),
            ({"scopeSelector": {"matchExpressions": [high]}}, pod("p", priorityClassName="high")),
        ]:
            cluster = [node("a"), self.quota(hard={"pods": 0}, **scope)]
            self.assertEqual(self.placed("no", cluster, inside, pod("q")), ["q"])

    def test_an_update_gets_the_quota_of_its_old_pods_as_they_go(self):
        cluster = [node("a"), saved("old", "a", kind="limits")]
        cluster[1]["spec"]["containers"][0]["resources"]["requests"] = {"cpu": 1}
        cluster += [self.quota({"limits.cpu": 1}, hard={"limits.cpu": 1})]
        for answer, strategy in ("yes", rolling(1, 1)), ("no", rolling(1, 0)):
            new = workload("Deployment", pod("", kind="limits"), strategy=strategy)
            self.placed(answer, cluster, new)


class Draining(AnswerTest):
    def drain(self, answer, *things):
        return self.ask(answer, "drain", [node("a"), node("b"), *things], "a")

    def test_a_budget_that_allows_one_lets_all_go_in_turn(self):
        self.drain("yes", saved("p", "a"), saved("q", "a"), budget(disruptionsAllowed=1))

    def test_a_budget_that_allows_none_keeps_only_its_own_pods(self):
        found = self.drain(
            "no", saved("p", "a"), saved("q", "a", labels={}), budget(disruptionsAllowed=0)
        )
        self.assertEqual([found[name]["node"] for name in "pq"], [None, "b"])
        self.drain("no", saved("q", "a", labels={}), budget(selector={}, disruptionsAllowed=0))
        self.drain("yes", saved("p", "a"), budget(selector=None, disruptionsAllowed=0))

    def test_a_pod_that_is_not_ready_may_go_if_the_policy_says_so(self):
        sick = saved("p", "a", ready=False)
        for answer, policy, healthy in ("no", None, 1), ("yes", None, 2), ("yes", "AlwaysAllow", 1):
            status = {"disruptionsAllowed": 0, "currentHealthy": healthy, "desiredHealthy": 2}
            self.drain(answer, sick, budget(policy=policy, **status))
            self.drain("no", saved("p", "a"), budget(policy=policy, **status))

    def test_no_budget_keeps_a_pod_that_has_not_started(self):
        starting = saved("p", "a") | {"status": {"phase": "Pending"}}
        self.drain("yes", starting, budget("q", disruptionsAllowed=0), budget("r"))

    def test_a_budget_with_no_status_makes_the_answer_unknown(self):
        self.drain("unknown", saved("p", "a"), budget())

    def test_a_pod_with_no_controller_stops_the_drain(self):
        self.drain("no", saved("p", "a", None))
        self.assert_says("no controller")


class NamedPods(AnswerTest):
    def test_a_pending_pod_is_explained_and_its_quota_is_not_charged_again(self):
        quota = thing("ResourceQuota", status={"used": {"pods": 2}}, hard={"pods": 1})
        cluster = [node("a"), saved("old", "a"), saved("p", "", affinity=shun(**WEB)), quota]
        [reason] = self.ask("no", "explain", cluster, "default/p")["p"]["reasons"]
        self.assertEqual(reason["blockers"], ["default/old"])
        self.ask("yes", "place", cluster + [node("b")], "default/p")

    def test_a_running_pod_is_not_in_its_own_way(self):
        cluster = [node("a"), node("b"), saved("p", "a", cpu=4, affinity=shun(**WEB))]
        self.assertEqual(self.ask("yes", "query", cluster, "default/p")["p"]["nodes"], ["a", "b"])
        said = self.error("kube", "explain", self.scratch / "0.json", "default/q")
        self.assertIn("neither a file nor a pod", said)


class Loading(AnswerTest):
    def test_replicas_that_differ_in_one_thing_are_kept_apart(self):
        cluster = [node(name) for name in "abcd"]
        cluster += [saved("p", "a"), saved("q", "b"), saved("r", "c", cpu=4)]
        cluster += [saved("s", "d", labels={})]
        new = [pod("large", 3), pod("shy", 0, affinity=shun(**WEB))]
        found = self.ask("yes", "query", cluster, new)
        self.assertEqual([each["nodes"] for each in found.values()], [["a", "b", "d"], ["d"]])

    def test_a_replica_has_its_own_node_and_its_own_start(self):
        cluster = [node(name) for name in "abc"]
        for on, year in zip("abc", (2021, 2020, 2022)):
            cluster.append(saved("old-" + on, on, cpu=4))
            cluster[-1]["status"]["startTime"] = f"{year}-01-01T00:00:00Z"
        found = self.ask("yes", "place", cluster, [pod("p", priority=1)], "--preempt")["p"]
        self.assertEqual((found["node"], found["victims"]), ("c", ["default/old-c"]))

    def test_a_pod_that_a_person_wrote_is_no_replica_of_a_saved_one(self):
        pods = [saved(name, name, cpu=4, kind="limits") for name in "abc"]
        del pods[2]["metadata"]["uid"]
        found = self.ask("yes", "query", [node(name) for name in "abc"] + pods, [pod("p")])
        self.assertEqual(found["p"]["nodes"], ["a", "b"])

    def test_each_replica_owns_its_own_ephemeral_claim(self):
        scratch = [{"name": "v", "ephemeral": {}}]
        cluster = [node("a")] + [saved(name, "", volumes=scratch) for name in "pqr"]
        claim = thing("PersistentVolumeClaim", "r-v", {"phase": "Bound"}, volumeName="disk")
        claim["metadata"]["ownerReferences"] = [{"uid": "r", "controller": True}]
        cluster += [claim, thing("PersistentVolume", "disk")]
        self.ask("yes", "query", cluster, "default/r")

    def test_every_replica_shuns_a_namespace_that_the_manifests_add(self):
        rule = shun(**WEB)
        [term] = rule["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        term["namespaceSelector"] = {"matchLabels": {"team": "x"}}
        cluster = [node(n) for n in "abc"] + [saved(n, n, affinity=rule) for n in "ab"]
        space = {"kind": "Namespace", "metadata": {"name": "x", "labels": {"team": "x"}}}
        new = pod("p", labels=WEB)
        new["metadata"]["namespace"] = "x"
        self.assertEqual(self.ask("yes", "query", cluster, [space, new])["x/p"]["nodes"], ["c"])

    def test_an_item_of_json_means_what_it_does_to_kubectl_and_keeps_its_line(self):
        odd = saved("p", "a")
        odd["metadata"]["annotations"] = {"note": '"}]}\\'}
        items = [node("a"), node("b"), odd, saved("q", "a", cpu=4, priority=1.0), node("c", 0)]
        text = json.dumps({"items": items, "kind": "List"}, indent=1)
        twice = text.replace('"uid": "q"', '"uid": "q", "labels": {"app": "db"}')
        new = [pod("new", 0, affinity=shun(app="db"))]
        found = self.ask("yes", "query", self.file("twice.json", twice), new)
        self.assertEqual(found["new"]["nodes"], ["b", "c"])
        line = twice[: twice.index('"db"')].count("\n") + 1
        self.assertRegex(" ".join(self.reply["warnings"]), f"^[^ ]*: line {line}: duplicate key")
        bad = self.file("bad.json", text.replace('"nodeName": "a"', '"nodeName": []', 1))
        line = text[: text.index('"kind": "Pod"')].count("\n")
        self.assertIn(f"line {line}, 'p'", self.error("kube", "drain", bad, "a"))
        cut = self.file("cut.json", text[:-30])
        self.assertIn("not valid JSON", self.error("kube", "drain", cut, "a"))
