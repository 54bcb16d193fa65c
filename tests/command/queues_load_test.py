from harness import ROOT, TableTest, lines

EXAMPLES = ROOT / "examples/queues"
CAPACITY = EXAMPLES / "capacity-scheduler.xml"


def capacity(properties):
    entries = "".join(
        f'<property name="yarn.scheduler.capacity.{name}" value="{value}"/>'
        for name, value in properties.items()
    )
    return f"<configuration>{entries}</configuration>"


class QueuesLoadTest(TableTest):
    def load(self, rules=None, status=0):
        words = ["--rules", self.file("rules", rules)] if rules else []
        return self.berth("queues", "load", self.table, CAPACITY, *words, status=status)

    def queue(self, app, user, **fields):
        return self.op("app", id=app, user=user, **fields).get("queue")

    def test_an_application_is_mapped_once_rules_are_loaded(self):
        self.assertEqual(self.queue("before", "bob", queue="any"), "any")
        self.assertIn("loaded: 3 rules", self.load().stdout)
        self.assertEqual(self.queue("a", "ann.lee"), "root.users.ann_dot_lee")
        self.assertEqual(self.queue("b", "bob", groups=["x", "science"]), "root.research")

    def test_another_process_sees_a_created_queue(self):
        self.load()
        self.assertIsNone(self.queue("a", "bob", queue="carol"))
        self.assertEqual(self.queue("b", "carol"), "root.users.carol")
        self.assertEqual(self.queue("a", "bob", queue="carol"), "root.users.carol")

    def test_a_running_process_follows_new_queues_and_new_rules(self):
        self.load()
        process = self.start("apply", self.table)

        def ask(app, queue):
            process.stdin.write(lines([{"op": "app", "id": app, "user": "bob", "queue": queue}]))
            process.stdin.flush()
            return process.stdout.readline()

        self.assertIn('"rejected":true', ask("a", "carol"))
        self.queue("b", "carol")
        self.assertIn("root.users.carol", ask("a", "carol"))
        self.load("u:%user:etl:fallthrough")
        self.assertIn("root.etl", ask("c", "carol"))

    def test_a_queue_created_in_a_failed_batch_is_forgotten(self):
        self.load()
        self.queue("first", "dave")
        creates = {"op": "app", "id": "a", "user": "carol"}
        uses = {"op": "app", "id": "b", "user": "bob", "queue": "carol"}
        batch = {"op": "batch", "ops": [creates, uses, {"op": "remove_node", "name": "none"}]}
        _, gone, kept = self.apply(batch, uses, uses | {"queue": "dave"}, status=2)
        self.assertTrue(gone["rejected"])
        self.assertEqual(kept["queue"], "root.users.dave")

    def test_a_rejected_or_undeclared_application_cannot_write(self):
        self.op("node", name="n")
        self.load("u:guest:%reject")
        self.assertIn("rule 1", self.op("app", id="a", user="guest")["reason"])
        self.assertIn("`app` must come first", self.refused("place", app="a")["error"])
        self.refused("place", app="a", dry_run=True)
        self.refused("place", app="a", resources={"cpu": 1})
        self.refused("allocate", id="c", app="a", node="n")
        self.refused("constraint", app="a", expression="notin,node,x")
        self.assertEqual(self.op("query", app="a")["count"], 1)
        self.queue("a", "bob")
        self.assertTrue(self.op("place", app="a")["placed"])

    def test_a_failed_load_leaves_the_old_rules(self):
        self.load()
        self.assertIn("rules:1: error", self.load("u:bob:nosuch", status=2).stderr)
        self.assertIn("malformed XML", self.refused("queues", config="<configuration>")["error"])
        self.assertEqual(self.queue("a", "bob"), "root.users.bob")

    def test_loading_the_same_rules_changes_nothing(self):
        first = self.json("queues", "load", self.table, CAPACITY)["version"]
        self.assertEqual(self.op("queues", config=CAPACITY.read_text())["version"], first)

    def test_an_application_keeps_its_queue(self):
        self.load()
        self.queue("a", "bob")
        self.load("u:%user:etl:fallthrough")
        self.assertEqual(self.queue("a", "bob", tags=["t"]), "root.users.bob")
        self.assertEqual(self.queue("copy", "bob", queue="root.x", mapped=True), "root.x")
        self.assertEqual(self.queue("a", "carol"), "root.etl")

    def test_created_queues_outlive_a_load_if_the_tree_has_room_for_them(self):
        self.op("queues", config=CAPACITY.read_text(), created=["root.users.carol"])
        self.load("u:nobody:etl")
        self.assertEqual(self.queue("a", "bob", queue="carol"), "root.users.carol")
        self.op("queues", config=capacity({"root.queues": "users"}))
        self.assertIsNone(self.queue("b", "bob", queue="carol"))


class QueueLabelsTest(TableTest):
    def setUp(self):
        super().setUp()
        self.op("node", name="plain")
        for name in ("gpu", "ssd", "fpga"):
            self.op("partition", name=name, exclusive=True)
            self.op("node", name=name, partition=name)
        properties = {
            "root.queues": "default,ml",
            "root.ml.queues": "train,closed",
            "root.ml.auto-create-child-queue.enabled": "true",
            "root.ml.accessible-node-labels": "gpu, ssd",
            "root.ml.default-node-label-expression": "gpu",
            "root.ml.closed.accessible-node-labels": " ",
            "root.ml.leaf-queue-template.default-node-label-expression": "ssd",
        }
        self.op("queues", config=capacity(properties), rules="u:%user:ml.%user")
        for name in ("train", "closed", "new"):
            self.op("app", id=name, user=name)
        self.op("app", id="default", user="x", queue="root.default")

    def nodes(self, app, **fields):
        return self.op("query", app=app, **fields)["nodes"]

    def test_a_request_that_names_no_partition_gets_the_default_label(self):
        found = {app: self.nodes(app) for app in ("train", "closed", "new", "default")}
        self.assertEqual(
            found, {"train": ["gpu"], "closed": ["plain"], "new": ["ssd"], "default": ["plain"]}
        )
        self.assertEqual(self.op("place", app="train")["allocations"][0]["node"], "gpu")
        self.assertIn("root.ml.train", str(self.op("explain", app="train")["reasons"]))

    def test_a_request_may_name_an_accessible_partition_or_none(self):
        self.assertEqual(self.nodes("train", partition="ssd"), ["ssd"])
        self.assertEqual(self.nodes("train", partition=""), ["plain"])
        self.assertEqual(self.nodes("train", expression="yarn_node_partition/=ssd"), ["ssd"])
        self.assertEqual(self.nodes("default", partition="fpga"), ["fpga"])

    def test_other_partitions_are_closed(self):
        reply = self.refused("place", app="train", partition="fpga")
        self.assertIn("accessible-node-labels", reply["error"])
        self.refused("query", app="closed", partition="gpu")
        self.assertEqual(self.nodes("train", expression="yarn_node_partition/=fpga"), [])

    def test_new_labels_bind_the_applications_that_are_there(self):
        config = capacity({"root.queues": "ml", "root.ml.default-node-label-expression": "fpga"})
        look = {"op": "query", "app": "train"}
        before, _, after = self.apply(look, {"op": "queues", "config": config}, look)
        self.assertEqual((before["nodes"], after["nodes"]), (["gpu"], ["fpga"]))
