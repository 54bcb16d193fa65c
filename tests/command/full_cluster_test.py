import json

from harness import TableTest

CLUSTER = [
    *(
        {"op": "node", "name": f"n{i}", "rack": f"/r{i // 2}", "capacity": {"cpu": 4}}
        for i in range(3)
    ),
    {
        "op": "allocate",
        "id": "db",
        "app": "store",
        "node": "n0",
        "tags": ["db"],
        "resources": {"cpu": 4},
    },
    {
        "op": "allocate",
        "id": "job",
        "app": "batch",
        "node": "n1",
        "resources": {"cpu": 3},
        "precedence": -1,
    },
    {"op": "quota", "name": "cap", "app": "batch", "resources": {"cpu": 4}},
    {"op": "budget", "name": "quorum", "target": "db", "min_running": 1, "strict": True},
]


class FullCluster(TableTest):
    def setUp(self):
        super().setUp()
        self.apply(*CLUSTER)

    def dump(self, table=None):
        return self.berth("dump", table or self.table).stdout

    def test_place_preempts_and_says_whom(self):
        words = ("place", self.table, "api(2)", "--app", "shop", "--resources", "cpu=4")
        self.berth(*words, status=1)
        self.berth(*words, "--preempt", "--precedence", "-1", status=1)
        self.assertIn(
            "evicting job", self.berth(*words, "--may-evict", "db,job", "--dry-run").stdout
        )
        self.assertEqual(self.json(*words, "--preempt")["evicted"], ["job"])
        self.assertIn("whole number", self.error(*words, "--precedence", "high"))

    def test_quotas_and_budgets_are_listed_counted_and_explained(self):
        self.assertRegex(self.berth("ls", self.table, "--quotas").stdout, r"cap +batch .* cpu=3/4")
        self.assertEqual(
            self.json("ls", self.table, "--budgets")["budgets"],
            [
                {
                    "name": "quorum",
                    "target": "all/db",
                    "min_running": 1,
                    "strict": True,
                    "running": 1,
                }
            ],
        )
        metrics = self.berth("stat", self.table, "--prometheus").stdout
        self.assertIn('quota="cap",resource="cpu"} 3\n', metrics)
        self.assertRegex(metrics, r'berth_budget_running\{.*budget="quorum"\} 1\n')
        words = ("--app", "batch", "--resources", "cpu=2", "--node", "n0")
        explanation = self.berth("explain", self.table, *words, status=1).stdout
        self.assertIn("quota cap: cpu<=4", explanation)
        self.assertIn("strict budget quorum", explanation)

    def test_a_dump_and_a_watcher_carry_all_of_it(self):
        self.apply(
            {
                "op": "place",
                "app": "a",
                "ids": ["u"],
                "node": "n1",
                "resources": {"cpu": 2},
                "preempt": True,
                "within": "rack",
            },
            {"op": "quota", "name": "gone", "queue": "eng", "resources": {"gpu": 0}},
            {"op": "quota", "name": "gone", "resources": None},
            {"op": "budget", "name": "gone", "target": "[k in (a,b)]", "min_running": 0},
            {"op": "budget", "name": "gone", "min_running": None},
        )
        self.assertIn('"within":"rack","evicted":["job"]', self.dump())
        watcher = self.start("watch", self.table, "--from", 0)
        version = self.json("stat", self.table)["version"]
        feed = "".join(watcher.stdout.readline() for _ in range(version))
        for name, operations in (("restored", self.dump()), ("standby", feed)):
            self.berth("create", self.scratch / name)
            self.berth("apply", self.scratch / name, stdin=operations)
            self.assertEqual(self.dump(self.scratch / name), self.dump())

    def test_a_bad_quota_or_budget_changes_nothing(self):
        for op, fields, cause in (
            ("quota", {"resources": {"cpu": 1}}, "one of app"),
            ("quota", {"app": "a", "queue": "q", "resources": {}}, "one of app"),
            ("quota", {"app": "a"}, "resources"),
            ("quota", {"app": "a", "resources": {"cpu": -1}}, "cpu"),
            ("budget", {"target": "db"}, "min_running"),
            ("budget", {"target": "db", "min_running": -1}, "min_running"),
            ("budget", {"target": "[a=", "min_running": 1}, "expected"),
            ("budget", {"target": "not-self/db", "min_running": 1}, "not-self"),
        ):
            with self.subTest(op=op, **fields):
                self.assertIn(cause, self.refused(op, name="cap", **fields)["error"])

    def test_drain_says_what_is_stuck_and_fails_if_any_is(self):
        before = self.dump()
        self.assertRegex(self.berth("drain", self.table, "n1", "--dry-run").stdout, r"job +n1 +n2")
        self.assertEqual(self.dump(), before)
        text = self.berth("drain", self.table, "--rack", "/r0", status=1).stdout
        self.assertRegex(text, r"db +strict budget quorum")
        self.assertIn("Moved 1 container; 1 stuck", text)
        self.assertIn("either a node or a rack", self.error("drain", self.table))

    def test_a_roles_instance_is_stuck_and_roles_keep_to_a_quota(self):
        group = {"instances": 2, "config": {"cores": 1}}
        roles = self.file(
            "roles.json", json.dumps({"spec": {"worker": {"roleGroups": {"all": group}}}})
        )
        self.op("quota", name="roles", app="zk", resources={"cpu": 1})
        text = self.berth("roles", "apply", self.table, roles, "--app", "zk", status=1).stdout
        self.assertIn("quota roles", text)
        (instance,) = self.op("list", app="zk")["allocations"]
        stuck = self.op("drain", node=instance["node"])["stuck"]
        self.assertIn(instance["id"], [each["id"] for each in stuck])

    def test_violations_are_explained_and_mended(self):
        self.op("constraint", app="batch", expression="notin,rack,all/db")
        self.assertIn("has 1 of all/db", self.berth("ls", self.table, "--violating").stdout)
        self.assertIn(
            "Would move job to n2", self.berth("move", self.table, "job", "--dry-run").stdout
        )
        self.assertEqual(
            self.json("rebalance", self.table, "--goal", "violations", "--max-moves", 0)["moves"],
            [],
        )
        moves = self.json("rebalance", self.table, "--goal", "violations")["moves"]
        self.assertEqual(moves, [{"id": "job", "from": "n1", "to": "n2"}])
        self.assertIn("neither", self.error("rebalance", self.table, "--goal", "tidy"))

    def test_a_dry_batch_replies_as_the_real_one_does(self):
        config = "<allocations><queue name='a'/></allocations>"
        operations = [
            {"op": "level", "name": "zone", "label": "zone"},
            {
                "op": "node",
                "name": "new",
                "rack": "/r9",
                "labels": {"zone": "z"},
                "capacity": {"cpu": 8},
            },
            {"op": "remove_node", "name": "n2"},
            {"op": "drain", "node": "n1"},
            {
                "op": "place",
                "app": "a",
                "count": 2,
                "resources": {"cpu": 4},
                "within": "zone",
                "job": "",  # A job would have the time at which it started.
                "preempt": True,
            },
            {
                "op": "sync",
                "node": "new",
                "allocations": [{"id": "job", "app": "batch"}],
                "as_of": 1,
            },
            {"op": "queues", "config": config},
            {"op": "app", "id": "b", "user": "ann", "queue": "a"},
            {
                "op": "ask",
                "app": "b",
                "requests": [{"name": "*", "count": 1, "expression": "zone=z"}],
            },
            {"op": "schedule"},
            {"op": "list"},
        ]
        before = self.dump()
        batch = {"op": "batch", "ops": operations}
        dry, after, real = self.apply({**batch, "dry_run": True}, {"op": "list"}, batch)
        self.assertEqual([each["id"] for each in after["allocations"]], ["db", "job"])
        self.assertEqual(dry, real)
        self.assertEqual(real["results"][4]["evicted"], ["job"])
        self.assertNotEqual(self.dump(), before)
