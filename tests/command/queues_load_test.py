import os

from harness import ROOT, TableTest, lines

EXAMPLES = ROOT / "examples/queues"
CAPACITY = EXAMPLES / "capacity-scheduler.xml"
BOOT_ID_OFFSET = 12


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

    def test_blank_rules_do_not_replace_those_of_the_configuration(self):
        for rules in "", " \n":
            reply = self.refused("queues", config=CAPACITY.read_text(), rules=rules)
            self.assertIn("it is empty", reply["error"])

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


def include(href, fallback=None):
    inside = "" if fallback is None else f"<xi:fallback>{fallback}</xi:fallback>"
    return f'<xi:include href="{href}">{inside}</xi:include>'


def mapping(queue):
    return capacity({"queue-mappings": "u:%user:" + queue})


class IncludesTest(TableTest):
    def config(self, *parts):
        tree = capacity({"root.queues": "default,day,night"})
        return self.file("config.xml", f"<configuration>{tree}{''.join(parts)}</configuration>")

    def queue(self, *parts):
        return self.json("queues", "resolve", self.config(*parts), "--user", "ann")["queue"]

    def refusal(self, *parts):
        return self.error("queues", "check", self.config(*parts))

    def test_a_file_counts_in_the_place_of_its_include(self):
        path = self.file("day.xml", mapping("day"))
        self.assertEqual(self.queue(mapping("night"), include(path)), "root.day")
        self.assertEqual(self.queue(include("day.xml") * 2, mapping("night")), "root.night")

    def test_a_fallback_counts_only_when_the_file_is_missing(self):
        self.assertIn("day.xml': No such file", self.refusal(include("day.xml")))
        self.assertEqual(self.queue(include("day.xml", mapping("night"))), "root.night")
        self.file("day.xml", mapping("day"))
        self.assertEqual(self.queue(include("day.xml", mapping("night"))), "root.day")

    def test_a_finding_names_the_included_file(self):
        self.file("bad.xml", "\n" + mapping("nosuch"))
        self.assertIn("bad.xml:2: error", self.refusal(include("bad.xml")))

    def test_the_table_needs_neither_the_files_nor_the_environment(self):
        (self.scratch / "site").mkdir()
        outer = self.file("site/outer.xml", include("inner.xml"))
        inner = self.file("site/inner.xml", mapping("${env.SHIFT:-day}"))
        config = self.config(include("site/outer.xml"))
        self.berth("queues", "load", self.table, config, env=os.environ | {"SHIFT": "night"})
        outer.unlink()
        inner.unlink()
        self.assertEqual(self.op("app", id="a", user="ann")["queue"], "root.night")
        self.assert_dump_and_feed_rebuild_it()

    def test_only_the_command_follows_one_and_only_to_a_local_file(self):
        path = self.file("day.xml", mapping("day"))
        reply = self.refused("queues", config=self.config(include(path)).read_text())
        self.assertIn("only the command", reply["error"])
        self.assertIn("no URL", self.refusal(include(path.as_uri(), "")))
        os.mkfifo(self.scratch / "pipe")
        self.assertIn("not a regular file", self.refusal(include("pipe")))
        fair = self.file("fair.xml", f"<allocations>{include(path)}</allocations>")
        self.assertIn("follows no xi:include", self.error("queues", "check", fair))

    def test_includes_are_bounded(self):
        self.assertIn("circle", self.refusal(include("config.xml")))
        self.file("small.xml", "<a/>")
        self.assertIn("past the limit", self.refusal(include("small.xml") * 1001))
        self.file("large.xml", "<a/>" + " " * 2**22)
        self.assertIn("past the limit", self.refusal(include("large.xml") * 2))


def as_stored(properties):
    entries = "".join(
        f"<property><name>yarn.scheduler.capacity.{name}</name><value>{value}</value></property>"
        for name, value in sorted(properties.items())
    )
    return f"<configuration>{entries}</configuration>"


class EarlierReleaseTest(TableTest):
    """Release 0.2.0 stored and dumped these texts, which a user can no longer load."""

    def assert_is_served(self, **stored):
        by_hand = stored | {"config": stored["config"].replace("><", ">\n<")}
        self.refused("queues", **by_hand)
        self.op("node", name="gpu", partition="gpu")
        self.op("queues", **stored)
        self.assertEqual(self.op("app", id="a", user="ann", queue="root.a.b")["queue"], "root.a.b")
        self.assertTrue(self.op("place", app="a", partition="gpu")["placed"])
        self.assertIn(lines([stored["config"]]).strip(), self.berth("dump", self.table).stdout)
        self.assert_dump_and_feed_rebuild_it()
        self.assert_repairs_whole(self.scratch / "restored")

    def assert_repairs_whole(self, table):
        dump = self.berth("dump", table).stdout
        with table.open("r+b") as stored:
            stored.seek(BOOT_ID_OFFSET)
            stored.write(b"another boot")
        self.assertTrue(self.json("check", table, "--repair")["repaired"])
        self.assertEqual(self.berth("dump", table).stdout, dump)

    def test_labels_and_states_that_hadoop_refuses(self):
        properties = {
            "root.queues": "a,off",
            "root.a.queues": "b",
            "root.a.accessible-node-labels": "ssd",
            "root.a.b.accessible-node-labels": "gpu",
            "root.a.b.state": "DRAINING",
            "root.a.auto-queue-creation-v2.enabled": "true",
            "root.a.auto-queue-creation-v2.maximum-queue-depth": "0",
            "root.a.auto-queue-creation-v2.template.accessible-node-labels": "overridden",
            "root.a.auto-queue-creation-v2.leaf-template.accessible-node-labels": "ssd",
            "root.off.queues": "on",
            "root.off.state": "STOPPED",
            "root.off.on.state": "RUNNING",
        }
        self.assert_is_served(config=as_stored(properties))
        self.assertIn("is stopped", self.op("app", id="b", user="ann", queue="on")["reason"])

    def test_a_queue_beside_root(self):
        queues = '<queue name="root"/><queue name="a"><queue name="b"/></queue>'
        self.assert_is_served(config=f"<allocations>{queues}</allocations>")

    def test_empty_rules(self):
        config = as_stored({"root.queues": "a", "root.a.queues": "b"})
        self.assert_is_served(config=config, rules="")
