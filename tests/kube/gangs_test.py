"""Gangs in every spelling: how they start, how they are evicted, and the room that is held."""

from datetime import datetime, timedelta, timezone

from objects import HOST, ZONE, coscheduled, gang, host, ours, pod_group
from scheduler_test import SchedulerTest

KUBERNETES = "scheduling.k8s.io/"
COSCHEDULING = "scheduling.x-k8s.io/v1alpha1"
VOLCANO = "scheduling.volcano.sh/v1beta1"
KUEUE = "kueue.x-k8s.io/"
TRIES = 'scheduling_seconds_count{step="decide"}'


def annotated(pod, annotations):
    pod["metadata"]["annotations"] |= annotations
    return pod


def grouped(name, **more):
    return ours(name, schedulingGroup={"podGroupName": "g"}, **more)


def native(size, version="v1beta1", **spec):
    return pod_group(KUBERNETES + version, schedulingPolicy={"gang": {"minCount": size}}, **spec)


def of_volcano(name, task="", **more):
    own = {"scheduling.k8s.io/group-name": "g", "volcano.sh/task-spec": task}
    return annotated(ours(name, **more), own)


def of_kueue(name, size, topology, **more):
    made = ours(name, labels={KUEUE + "pod-group-name": "g"}, **more)
    own = {"pod-group-total-count": str(size), f"podset-{topology}-topology": ZONE}
    return annotated(made, {KUEUE + key: value for key, value in own.items()})


def of_job(pods, job, labels=()):
    for each in pods:
        each["metadata"]["name"] += job
        each["metadata"]["labels"] |= dict(labels)
        each["metadata"]["ownerReferences"] = [{"kind": "Job", "name": job, "controller": True}]
    return pods


def ago(minutes):
    return (datetime.now(timezone.utc) - timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")


class GangTest(SchedulerTest):
    def end(self, *names):
        for name in names:
            self.api.delete(self.api.stored("pods", name))

    def expect_bound(self, *names):
        self.expect(lambda: sorted(self.places()), sorted(names))


class Starting(GangTest):
    def setUp(self):
        super().setUp()
        self.api.put(host("a1", "a"), host("b1", "b"), host("b2", "b"))

    def starts_as_three(self, member, *groups):
        self.api.put(*groups, member("g0"), member("g1"))
        self.schedule()
        self.says("g1", "has 2 of its 3 pods")
        self.assertEqual(self.api.bindings, [])
        self.api.put(member("g2"))
        self.expect_bound("g0", "g1", "g2")

    def test_kubernetes_1_37(self):
        self.starts_as_three(grouped, native(3))

    def test_kubernetes_1_36(self):
        self.starts_as_three(grouped, native(3, "v1alpha2"))

    def test_kubernetes_1_35_has_a_gang_for_each_replica_key(self):
        def member(name, key="one"):
            return ours(name, workloadRef={"name": "g", "podGroup": "w", "podGroupReplicaKey": key})

        parts = [{"name": n, "policy": {"gang": {"minCount": c}}} for n, c in (("d", 1), ("w", 3))]
        workload = pod_group(KUBERNETES + "v1alpha1", podGroups=parts) | {"kind": "Workload"}
        self.starts_as_three(member, workload, member("other", "two"))

    def test_scheduler_plugins_is_not_confused_with_volcano(self):
        groups = pod_group(COSCHEDULING, minMember=3), pod_group(VOLCANO, minMember=1)
        self.starts_as_three(coscheduled, *groups)

    def test_volcano(self):
        self.starts_as_three(of_volcano, pod_group(VOLCANO, minMember=3))

    def test_volcano_with_the_size_on_the_pod(self):
        size = {"scheduling.volcano.sh/group-min-member": "3"}
        self.starts_as_three(lambda name: annotated(of_volcano(name), size))

    def test_a_size_may_have_a_plus_sign_as_in_go(self):
        self.starts_as_three(lambda name: of_kueue(name, "+3", "required"))

    def test_kueue(self):
        self.starts_as_three(lambda name: of_kueue(name, 3, "required"))

    def test_a_pod_waits_for_its_group_and_for_the_kind(self):
        self.api.put(coscheduled("g0"))
        self.schedule()
        self.says("g0", "its PodGroup 'g' is not among the podgroups.scheduling.x-k8s.io")
        self.assertEqual(sum(n for k, n in self.kube.metrics().items() if "failures" in k), 0)
        self.api.put(pod_group(COSCHEDULING, minMember=2))
        self.says("g0", "has 1 of its 2 pods")
        self.api.put(pod_group(COSCHEDULING, minMember=1))
        self.place_of("g0")

    def test_the_pods_of_a_basic_group_do_not_wait_for_each_other(self):
        basic = pod_group(KUBERNETES + "v1beta1", schedulingPolicy={"basic": {}})
        self.api.put(basic, grouped("g0", cpu="33"), grouped("g1"))
        self.schedule()
        self.expect_bound("g1")

    def keeps_to_zone_b(self, *things):
        self.api.put(*things)
        self.schedule()
        self.expect(lambda: sorted(self.places().values()), ["b1", "b2"])

    def test_a_groups_topology_key_binds_later_pods_too(self):
        group = native(2, schedulingConstraints={"topology": [{"key": ZONE}]})
        self.keeps_to_zone_b(group, *(grouped(f"g{i}", cpu="32") for i in range(3)))
        self.says("g2", "0/3 nodes")

    def test_kueue_requires_a_topology(self):
        self.api.put(*(of_kueue(f"g{i}", 3, "required", cpu="32") for i in range(3)))
        self.schedule()
        self.says("g0", "only 2 of the gang's 3 pods fit together")

    def test_kueue_prefers_a_topology(self):
        self.keeps_to_zone_b(*(of_kueue(f"g{i}", 2, "preferred", cpu="32") for i in range(2)))

    def test_the_domains_that_kueue_has_chosen_stand(self):
        self.api.put(*(of_kueue(n, 2, "required", nodeSelector={HOST: n}) for n in ("a1", "b1")))
        self.schedule()
        self.expect_bound("a1", "b1")

    def test_the_pods_that_start_include_those_of_each_task(self):
        group = pod_group(VOLCANO, minMember=3, minTaskMember={"server": 1, "worker": 2})
        self.api.put(group, *(of_volcano(f"g{i}", "worker", cpu="32") for i in range(3)))
        self.schedule()
        self.says("g0", "lacks 1 of the task 'server'")
        self.api.put(of_volcano("g3", "server", cpu="32"))
        self.expect_bound("g0", "g1", "g3")

    def test_the_lowest_pod_decides_whose_room_a_gang_may_take(self):
        nominee = ours("nominee", "30", schedulerName="other", priority=5)
        nominee["status"] = {"nominatedNodeName": "a1"}
        group = pod_group(VOLCANO, minMember=2, minTaskMember={"server": 1})
        common = {"cpu": "4", "nodeSelector": {HOST: "a1"}, "preemptionPolicy": "Never"}
        low = of_volcano("low", "server", priority=1, **common)
        self.api.put(nominee, group, low, of_volcano("high", "worker", priority=9, **common))
        self.schedule()
        self.says("low", "fit together")
        self.assertEqual(self.api.bindings, [])

    def test_what_cannot_be_honoured_keeps_the_pods_waiting(self):
        tiers = pod_group(VOLCANO, minMember=1, networkTopology={"highestTierAllowed": 1})
        task = annotated(ours("task"), {"yunikorn.apache.org/task-group-name": "g"})
        odd = pod_group(COSCHEDULING, minMember=-1)
        self.api.put(tiers, of_volcano("tiered"), task, odd, coscheduled("odd"))
        self.schedule()
        self.says("tiered", "does not check the networkTopology")
        self.says("task", "does not check YuniKorn")
        self.says("odd", "'minMember' must be from 0 to")
        self.assertEqual(self.api.bindings, [])

    def test_a_second_job_is_a_gang_of_its_own(self):
        second = of_job(gang("g", 2, "node", cpu="16"), "y")
        self.api.put(*of_job(gang("g", 2, "node", cpu="16", on="a1"), "x"), second[0])
        self.schedule()
        self.says("g0y", "has 1 of its 2 pods")
        self.api.put(second[1])
        self.expect_bound("g0x", "g1x", "g0y", "g1y")

    def test_the_jobs_of_a_job_set_are_one_gang(self):
        for job, member in zip("xy", gang("g", 2)):
            self.api.put(*of_job([member], job, {"jobset.sigs.k8s.io/jobset-name": "set"}))
        self.schedule()
        self.expect_bound("g0x", "g1y")


class Evicting(GangTest):
    def setUp(self):
        super().setUp()
        self.api.put(*(host(f"n{i}") for i in range(3)))

    def run_one_on_each_node(self, group):
        self.api.put(group, *(grouped(f"g{i}", cpu="32", on=f"n{i}") for i in range(3)))
        self.schedule()

    def expect_victims(self, *names, cpu="32", **selector):
        self.api.put(ours("high", cpu, priority=9, nodeSelector=selector))
        self.says("high", "making way")
        self.assertEqual(sorted(self.api.deletions), list(names))

    def test_a_gang_goes_whole_and_last_from_the_node_that_is_wanted(self):
        self.run_one_on_each_node(native(3))
        self.expect_victims("g0", "g1", "g2", **{HOST: "n1"})
        self.assertEqual(self.api.deletions[-1], "g1")
        self.end("g1")
        self.assertEqual(self.place_of("high"), "n1")

    def test_a_pod_beyond_the_size_goes_alone(self):
        self.run_one_on_each_node(native(2))
        self.expect_victims("g2")

    def test_a_spare_takes_the_place_of_a_pod_that_ends(self):
        self.run_one_on_each_node(native(2))
        self.end("g0")
        self.expect_victims("g1", "g2", **{HOST: "n2"})

    def test_a_group_may_ask_that_its_pods_go_singly(self):
        self.run_one_on_each_node(native(3))
        for mode in "Pod", {"single": {}}:
            for each, jobs in (native(3), 3), (native(3, disruptionMode=mode), 0):
                self.api.put(each)
                self.expect(lambda: sum("job" in p for p in self.kube.pods().values()), jobs)
        self.expect_victims("g1", **{HOST: "n1"})

    def test_the_room_of_a_pod_that_is_ending_costs_its_gang_nothing(self):
        self.run_one_on_each_node(native(3))
        ending = self.api.stored("pods", "g1")
        ending["metadata"]["deletionTimestamp"] = ago(0)
        self.api.put(ending)
        self.expect_victims()

    def test_a_lone_pod_goes_first_even_if_it_is_older(self):
        lone = ours("lone", "16", "n0") | {"status": {"startTime": ago(60)}}
        self.api.put(native(2), lone, grouped("g0", cpu="16", on="n0"), grouped("g1", on="n1"))
        self.schedule()
        self.expect_victims("lone", cpu="16", **{HOST: "n0"})


class Overdue(GangTest):
    """A gang needs both nodes whole, and a pod of one cpu is in its way."""

    def begin(self, minutes, *options, **blocker):
        self.api.put(host("n1"), host("n2"))
        self.api.put(ours("blocker", on="n1", **blocker) | {"status": {"startTime": ago(0)}})
        self.add_gang("g", 2, minutes)
        self.schedule(*options)
        self.says("g1", "fit together")

    def add_gang(self, name, size, minutes, **more):
        for each in gang(name, size, cpu="32", **more):
            each["metadata"]["creationTimestamp"] = ago(minutes)
            self.api.put(each)

    def holds_room(self):
        return "overdue-gang" in self.kube.berth("ls", "--jobs")

    def expect_kept_out(self, name="late", **spec):
        self.expect(self.holds_room, True)
        self.api.put(ours(name, **spec))
        self.says(name, "is held for the job 'overdue-gang'")

    def test_later_pods_pass_a_gang_until_it_is_overdue(self):
        self.begin(9)
        self.api.put(ours("late"))
        self.place_of("late")
        self.assertFalse(self.holds_room())

    def test_room_is_held_against_all_but_higher_pods_until_the_gang_starts(self):
        self.begin(11)
        self.expect_kept_out()
        self.api.put(ours("higher", priority=1))
        self.place_of("higher")
        self.end("blocker", "higher")
        self.expect_bound("g0", "g1")
        self.assertFalse(self.holds_room())
        self.kube.berth("check")

    def test_time_alone_makes_a_gang_overdue_and_its_end_frees_the_room(self):
        self.begin(0, "--overdue", "2s")
        self.expect_kept_out()
        self.end("g1")
        self.place_of("late")

    def test_a_pod_that_must_end_in_time_may_use_the_room(self):
        self.begin(11, activeDeadlineSeconds=3600)
        self.expect_kept_out("long", activeDeadlineSeconds=7200)
        self.api.put(ours("short", activeDeadlineSeconds=600))
        self.expect_bound("blocker", "short")

    def test_a_gang_that_can_never_fit_holds_nothing_and_nothing_is_rewritten(self):
        self.add_gang("vast", 3, 60)
        self.begin(11)
        self.expect_kept_out()
        version = self.kube.op("list")["version"]
        for i in range(3):
            tries = self.kube.metrics()[TRIES]
            self.api.put({"kind": "Service", "metadata": {"name": f"change{i}"}, "spec": {}})
            self.kube.until(lambda: self.kube.metrics()[TRIES] >= tries + 3, "more tries")
        self.assertEqual(self.kube.op("list")["version"], version)
        self.end("blocker")
        self.expect_bound("g0", "g1")

    def test_a_gang_of_higher_priority_takes_over_the_room(self):
        self.begin(60)
        self.expect_kept_out()
        self.add_gang("h", 2, 11, priority=5, preemptionPolicy="Never")
        self.says("h1", "fit together")
        self.expect_kept_out("peer", priority=5, preemptionPolicy="Never")
        self.end("blocker")
        self.expect_bound("h0", "h1")

    def test_the_room_is_held_again_after_a_restart(self):
        self.begin(11)
        self.expect(self.holds_room, True)
        self.kube.kill()
        self.schedule()
        self.expect_kept_out()
        self.end("blocker")
        self.expect_bound("g0", "g1")
