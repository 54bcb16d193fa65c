"""Jobs that wait, as a user of the command and of its operations meets them."""

import json
import random
import time

from harness import TableTest, lines

CAPACITY = "<configuration>%s</configuration>"
PROPERTY = "<property><name>yarn.scheduler.capacity.%s</name><value>%s</value></property>"
GI = 1 << 30


def capacity_file(**settings):
    named = {"root.queues": "a,b", **{key.replace("__", "-").replace("_", "."): value
                                      for key, value in settings.items()}}
    return CAPACITY % "".join(PROPERTY % each for each in named.items())


class JobTest(TableTest):
    def nodes(self, count, **capacity):
        self.apply(*({"op": "node", "name": f"n{i}", "capacity": capacity or {"cpu": 1}}
                     for i in range(count)))

    def submit(self, job, count=1, app="a", **fields):
        fields = {"resources": {"cpu": 1}, "submitted_ms": 0, **fields}
        return self.op("submit", job=job, app=app, count=count, **fields)

    def started(self, **options):
        return [each["job"] for each in self.op("schedule", **{"now_ms": 0, **options})["started"]]

    def waiting(self):
        return {each["job"]: each["why"] for each in self.op("show", what="pending")["jobs"]}

    def refusal(self, op, **fields):
        return self.apply({"op": op, **fields}, status=2)[0]

    def restored(self, text):
        copy = self.scratch / f"copy{len(list(self.scratch.iterdir()))}"
        self.berth("create", copy, "--journal-size", "1Mi", "--change-log-size", "1Mi")
        self.berth("apply", copy, stdin=text)
        return copy

    def dump(self, table=None):
        return self.berth("dump", table or self.table).stdout

    def queues(self):
        return {each["name"]: each for each in self.op("show", what="queues")["queues"]}


class Waiting(JobTest):
    def test_the_command_submits_schedules_lists_and_releases(self):
        self.nodes(2)
        for job in "first", "second":
            self.berth("submit", self.table, "w(2)", "--app", "a", "--resources", "cpu=1",
                       "--job", job, "--limit", "1h30m")
        said = self.berth("schedule", self.table).stdout
        self.assertEqual(said, "Started first on n0, n1\n"
                               "Holding room on 2 nodes for second, which fits in 1h30m\n")
        listed = self.berth("ls", self.table, "--jobs").stdout
        self.assertRegex(listed, r"first .* running .* in 1h30m")
        self.assertRegex(listed, r"second .* waiting .* in 1h30m +there is no room")
        self.assertIn("Withdrew", self.berth("release", self.table, "--job", "second").stdout)
        self.assertEqual(len(self.json("release", self.table, "--job", "first")["released"]), 2)
        self.assertIn("no job", self.berth("release", self.table, "--job", "first").stderr)
        self.assertIn("not like 90s", self.error("submit", self.table, "w(1)", "--app", "a",
                                                 "--job", "j", "--limit", "90"))

    def test_a_follower_starts_a_job_when_room_comes(self):
        self.nodes(1)
        self.op("allocate", id="x", app="a", node="n0", resources={"cpu": 1}, limit_ms=1)
        self.submit("j")
        follower = self.start("schedule", self.table, "--follow", "--json")
        self.assertEqual(json.loads(follower.stdout.readline())["reserved"][0]["job"], "j")
        self.op("release", id="x")
        self.assertEqual(json.loads(follower.stdout.readline())["started"][0]["job"], "j")

    def test_a_job_whose_lease_ends_waits_again_whole(self):
        self.nodes(2)
        self.submit("j", 2, ids=["x", "y"], lease_ms=1)
        batch = self.op("batch", ops=[{"op": "schedule"}, {"op": "confirm", "id": "x"}])
        self.assertEqual(len(batch["results"][0]["started"]), 1)
        time.sleep(0.01)
        self.op("release", id="none")
        self.assertEqual((self.op("list")["allocations"], self.waiting()), ([], {"j": "scheduler"}))

    def test_a_dry_run_answers_in_full_and_keeps_nothing(self):
        self.nodes(1)
        self.submit("first", limit_ms=5)
        self.submit("second", limit_ms=6)
        before = self.dump()
        self.submit("third", dry_run=True)
        rehearsal = {"op": "schedule", "now_ms": 1, "dry_run": True}
        for reply in self.apply(rehearsal)[0], self.op("batch", ops=[rehearsal])["results"][0]:
            self.assertEqual((reply["started"][0]["job"], reply["reserved"][0]["at_ms"]),
                             ("first", 6))
        self.assertEqual(self.dump(), before)

    def test_a_limit_never_cuts_a_job_and_a_node_starts_none(self):
        self.nodes(6)
        self.submit("first", 3)
        self.submit("second", 3)
        self.assertEqual(self.started(node="n0"), [])
        self.assertEqual(self.started(limit=2), ["first"])
        self.assertEqual(len(self.op("list", job="first")["allocations"]), 3)

    def test_a_name_is_one_jobs_alone(self):
        self.nodes(4)
        self.submit("waits")
        self.op("place", job="placed", ids=["p"])
        for op, job in ("place", "waits"), ("place", "placed"), ("submit", "placed"):
            self.assertEqual(self.refusal(op, job=job)["code"], "conflict")
        self.assertEqual(self.refusal("submit", job="new", ids=["p"])["code"], "conflict")
        self.assertIn("cannot do without", self.refusal("submit", job="j", min_count=0)["error"])

    def test_a_close_gang_is_a_job_unless_it_says_otherwise(self):
        self.nodes(4)
        named = self.op("place", count=2, within="rack")["allocations"]
        self.assertEqual([each["job"] for each in named], [named[0]["id"]] * 2)
        loose = self.op("place", count=2, within="rack", job="")["allocations"]
        self.assertEqual([each.get("job") for each in loose], [None] * 2)

    def test_may_evict_admits_a_job_only_by_listing_all_of_it(self):
        self.nodes(2)
        self.op("place", job="j", ids=["x", "y"], resources={"cpu": 1})
        self.assertFalse(self.op("place", resources={"cpu": 1}, may_evict=["x"])["placed"])
        self.assertEqual(self.op("place", resources={"cpu": 1}, may_evict=["x", "y"])["evicted"],
                         ["x", "y"])

    def test_packing_moves_no_member_and_a_drain_keeps_the_job(self):
        self.nodes(2, cpu=2)
        for node in "n0", "n1":
            self.op("allocate", id=node, app="a", node=node, resources={"cpu": 1}, job="j",
                    started_ms=7, limit_ms=9)
        self.assertEqual(self.op("rebalance", goal="pack")["moves"], [])
        self.op("drain", node="n0")
        self.assertEqual([(each["node"], each["started_ms"])
                          for each in self.op("list", job="j")["allocations"]], [("n1", 7)] * 2)

    def test_a_rule_that_counts_containers_moves_the_reserved_time(self):
        self.nodes(2, cpu=2)
        for node, limit in ("n0", 10), ("n1", 20):
            self.op("allocate", id=node, app="b", node=node, tags=["x"], resources={"cpu": 1},
                    started_ms=0, limit_ms=limit)
        self.submit("j", 2, tags=["x"], expression="notin,node,all/x")
        self.submit("never", 3, tags=["x"], expression="notin,node,all/x")
        self.assertEqual(self.op("schedule", now_ms=1)["reserved"],
                         [{"job": "j", "nodes": ["n0", "n1"], "at_ms": 20}])
        self.assertEqual(self.waiting(), {"j": "no_node", "never": "too_large"})

    def test_preempt_reaches_only_the_jobs_own_queue(self):
        self.nodes(2)
        for app in "ab":
            self.op("app", id=app, queue=app)
            self.op("place", app=app, ids=[app], resources={"cpu": 1})
        self.submit("wide", 2, precedence=1, preempt=True)
        self.submit("narrow", precedence=1, preempt=True)
        started = self.op("schedule", now_ms=0)["started"]
        self.assertEqual([(each["job"], each["evicted"]) for each in started], [("narrow", ["a"])])

    def test_jobs_and_requests_follow_their_queues_shares(self):
        self.nodes(8)
        for app, cpus in ("a", 1), ("b", 3):
            self.op("app", id=app, queue=app)
            self.op("quota", name=app, queue=app, guaranteed={"cpu": cpus})
        for number in range(8):
            self.submit(f"j{number}")
        self.op("ask", app="b", requests=[{"name": "*", "count": 8, "resources": {"cpu": 1}}])
        reply = self.op("schedule", now_ms=0)
        self.assertEqual((len(reply["started"]), len(reply["allocations"])), (2, 6))

    def test_removing_an_application_withdraws_its_jobs(self):
        self.submit("j")
        self.op("remove_app", id="a")
        self.assertEqual((self.dump(), self.op("check")["problems"]), ("", []))

    def test_a_resource_request_may_tolerate_a_taint(self):
        self.op("node", name="n", taints=[{"key": "t", "effect": "NoSchedule"}])
        self.op("ask", app="a", requests=[{"name": "*", "count": 1}])
        self.op("ask", app="b", requests=[{"name": "*", "count": 1,
                                           "tolerations": [{"key": "t", "operator": "Exists"}]}])
        self.assertEqual([each["app"] for each in self.op("schedule")["allocations"]], ["b"])


class Corners(JobTest):
    def tenants(self, **guarantees):
        for app, cpus in guarantees.items():
            self.op("app", id=app, queue=f"e.{app}")
            self.op("quota", name=app, queue=f"e.{app}", guaranteed={"cpu": cpus})

    def hold(self, id, node, app="a", **fields):
        self.op("allocate", id=id, app=app, node=node, **{"resources": {"cpu": 1}, **fields})

    def test_a_refusal_on_a_draft_names_no_container_that_has_left_it(self):
        self.op("node", name="n0")
        self.op("node", name="n1", partition="P", capacity={"cpu": 4, "gpu": 2})
        self.submit("j", 2, app="default", tags=["t"], resources={"cpu": 1, "gpu": 0.3},
                    expression="notin,node,all/t", partition="P")
        self.hold("c7-0", "n0", app="c", resources={"cpu": 1, "gpu": 1})
        self.hold("c8-1", "n1", resources={"cpu": 2, "gpu": 0.5}, partition="P")
        self.assertEqual(self.waiting(), {"j": "too_large"})

    def test_a_guarantee_is_reclaimed_under_the_parents_ceiling(self):
        self.nodes(1, cpu=8)
        self.tenants(a=1, b=1)
        self.op("quota", name="e", queue="e", resources={"cpu": 2})
        for id in "xy":
            self.hold(id, "n0", app="b")
        self.submit("j")
        self.assertEqual(self.started(reclaim=True), ["j"])

    def test_an_elastic_job_may_be_reclaimed_whole(self):
        self.nodes(1, cpu=4)
        self.tenants(a=3, b=2)
        self.submit("elastic", 4, app="b", min_count=1)
        self.started()
        self.submit("j", 3)
        self.assertEqual(len(self.op("schedule", reclaim=True)["started"][0]["evicted"]), 4)

    def test_one_applications_quota_holds_back_nobody_else(self):
        self.nodes(5)
        self.op("quota", name="q", app="a", resources={"cpu": 1})
        self.hold("x", "n0", precedence=9)
        for job, app in ("held", "a"), ("alike", "b"):
            self.submit(job, app=app, preempt=True)
        self.submit("elastic", 3, app="b", min_count=1)
        started = self.op("schedule")["started"]
        self.assertEqual([(each["job"], len(each["allocations"])) for each in started],
                         [("alike", 1), ("elastic", 3)])

    def test_an_overdue_job_preempts_for_its_quota(self):
        self.nodes(2)
        self.op("quota", name="q", app="a", resources={"cpu": 1})
        self.hold("x", "n0")
        self.submit("j", precedence=5, preempt=True)
        self.assertEqual(self.op("schedule")["started"][0]["evicted"], ["x"])

    def test_shares_of_a_gpu_are_held_each_on_its_device(self):
        self.op("node", name="g", devices={"gpu": 2})
        for device in 0, 1:
            self.hold(f"x{device}", "g", resources={"gpu": 0.5}, devices={"gpu": [device]},
                      limit_ms=100, started_ms=0)
        self.submit("j", 2, resources={"gpu": 0.6})
        self.started()
        self.assertFalse(self.op("place", resources={"gpu": 0.5})["placed"])
        self.assertTrue(self.op("place", resources={"gpu": 0.4})["placed"])

    def test_a_gang_evicts_the_newest_of_equals(self):
        self.nodes(8)
        for number, started in enumerate([5, 40, 1, 30, 7, 50, 9, 60]):
            self.hold(f"x{number}", f"n{number}", started_ms=started)
        gang = {"resources": {"cpu": 1}, "precedence": 1, "preempt": True, "dry_run": True}
        self.assertEqual(self.op("place", count=2, **gang)["evicted"], ["x5", "x7"])
        self.assertEqual(self.op("place", count=4, **gang)["evicted"], ["x1", "x3", "x5", "x7"])

    def test_a_call_that_stops_at_its_limit_lets_no_held_room_go(self):
        self.nodes(3)
        self.hold("x", "n0", limit_ms=100, started_ms=0)
        self.submit("wide", 3, limit_ms=50)
        self.started()
        for job in "short", "shorter":
            self.submit(job, limit_ms=5)
        self.assertEqual(self.started(limit=1), ["short"])
        self.assertFalse(self.op("place", resources={"cpu": 1})["placed"])

    def test_a_restored_job_that_no_answer_could_hold_is_too_large(self):
        self.nodes(1)
        labels = {f"k{number}": "v" for number in range(100)}
        self.submit("j", 20000, resources={}, labels=labels, sequence=1)
        self.assertEqual((self.started(), self.waiting()), ([], {"j": "too_large"}))

    def test_another_applications_container_is_no_start(self):
        self.nodes(1)
        self.submit("j", 2)
        self.assertEqual(self.refusal("allocate", id="x", app="b", node="n0", job="j")["code"],
                         "conflict")
        self.assertEqual(self.waiting(), {"j": "too_large"})


class Sizes(JobTest):
    def test_a_percentage_follows_the_schedulable_nodes(self):
        self.nodes(4, cpu=10)
        self.berth("quota", self.table, "q", "--queue", "a", "--guaranteed", "12.5%",
                   "--resources", "50%")
        self.assertEqual(self.queues()["root.a"]["guaranteed"], {"cpu": 5})
        self.op("node", name="n0", schedulable=False)
        self.assertEqual(self.queues()["root.a"]["ceiling"], {"cpu": 15})
        self.assertIn('"resources":"50%"', self.dump())
        self.assertIn('berth_queue_guaranteed{table="%s",queue="root.a",resource="cpu"} 3.75'
                      % self.table, self.berth("stat", self.table, "--prometheus").stdout)
        for shown in ("ls", self.table, "--queues"), ("top", self.table):
            self.assertRegex(self.berth(*shown).stdout, r"root.a +cpu=0/3750m +cpu=15 +0%")
        for bad in {"queue": "a", "guaranteed": "101%"}, {"app": "a", "guaranteed": "5%"}, \
                {"queue": "a", "resources": "5"}:
            self.assertEqual(self.refusal("quota", name="q", **bad)["code"], "invalid_argument")

    def test_each_spelling_of_a_size(self):
        self.nodes(3, cpu=4, memory="4Gi")
        fair = "<allocations><queue name='a'>%s</queue><queue name='b'/></allocations>"
        for config, kind, cpu, memory in [
            (capacity_file(root_a_capacity="[memory=2048,vcores=3]"), "guaranteed", 3, 2),
            (capacity_file(root_a_capacity="[memory=50%, vcores=1w]",
                           root_b_capacity="[vcores=2w]"), "guaranteed", 4, 6),
            (capacity_file(root_a_capacity="1w", root_b_capacity="75"), "guaranteed", 3, 3),
            (capacity_file(root_a_maximum__capacity="[memory=1Gi,vcores=2]"), "ceiling", 2, 1),
            (fair % "<minResources>1024 MB,9vcores</minResources>", "guaranteed", 9, 6),
            (fair % "<maxResources>25%</maxResources>", "ceiling", 3, 3),
            (fair % "<maxResources>50% cpu, 25% memory</maxResources>", "ceiling", 6, 3),
            (fair % "<maxResources>memory-mb=1024, vcores=50.0%</maxResources>", "ceiling", 6, 1),
        ]:
            with self.subTest(config):
                self.op("queues", config=config)
                self.assertEqual(self.queues()["root.a"][kind], {"cpu": cpu, "memory": memory * GI})
                self.assertEqual(self.dump(self.restored(self.dump())), self.dump())
        for bad in fair % "<weight>heavy</weight>", fair % "<minResources>heavy</minResources>":
            self.assertIn("'heavy'", self.refusal("queues", config=bad)["error"])

    def test_a_ceiling_of_the_whole_cluster_costs_no_reservation(self):
        self.nodes(1)
        self.op("queues", config=capacity_file(root_a_maximum__capacity="100"))
        self.op("app", id="a", user="u", queue="root.a")
        for job in "first", "second":
            self.submit(job, limit_ms=5)
        self.assertEqual(self.op("schedule")["reserved"][0]["job"], "second")


class Copies(JobTest):
    def operations(self, dice, now):
        """One node is all, so that no reply depends on a scheduler's seed."""
        for _ in range(12):
            job, app = f"j{dice.randrange(12)}", dice.choice("abc")
            ids = [f"{job}-{i}" for i in range(dice.randint(1, 3))]
            gang = {"job": job, "app": app, "ids": ids, "resources": {"cpu": 1}}
            yield from dice.choice([
                [{"op": "submit", **gang, "limit_ms": dice.choice([50, 99]), "submitted_ms": now}],
                [{"op": "submit", **gang, "min_count": 1, "submitted_ms": 0}],
                [{"op": "release", "job": job}],
                [{"op": "release", "id": ids[0]}],
                [{"op": "app", "id": app, "queue": dice.choice("xy")}],
                [{"op": "schedule", "now_ms": now, "overdue_ms": 20}],
                [{"op": "place", "evict": ids, "count": 0}],
            ])
        yield {"op": "schedule", "now_ms": now, "overdue_ms": 20}

    def replies(self, table, operations):
        output = self.start("apply", table).communicate(lines(operations))[0]
        return [{**json.loads(line), "version": 0} for line in output.splitlines()]

    def test_a_dump_and_a_standby_go_on_in_the_same_order(self):
        self.nodes(1, cpu=4)
        self.op("quota", name="x", queue="x", guaranteed="75%")
        dice, started, held = random.Random(1), 0, 0
        for now in range(0, 120, 10):
            version = self.json("stat", self.table)["version"]
            watcher = self.start("watch", self.table, "--from", 0)
            changes = "".join(watcher.stdout.readline() for _ in range(version))
            watcher.kill()
            held += '"op":"reserve"' in self.dump()
            copies = [self.restored(self.dump()), self.restored(changes)]
            self.assertEqual([self.dump(each) for each in copies], [self.dump()] * 2)
            later = list(self.operations(dice, now))
            first = self.replies(self.table, later)
            for copy in copies:
                self.assertEqual(self.replies(copy, later), first)
            started += sum(len(reply.get("started", [])) for reply in first)
            self.assertEqual(self.op("check")["problems"], [])
        self.assertGreater(min(started, held), 3)
