"""Hadoop's XML and JSON as Hadoop reads them, topology files, and what is refused by name."""

import json
import os

from harness import CommandTest, TableTest

PREFIX = "yarn.scheduler.capacity."


def setting(name, value, more=""):
    return f"<property><name>{PREFIX}{name}</name><value>{value}</value>{more}</property>\n"


def configuration(*parts, prolog=""):
    queues = setting("root.queues", "default,day,night")
    return f"{prolog}<configuration>\n{queues}{''.join(parts)}</configuration>\n"


def mapping(queue, more=""):
    return setting("queue-mappings", "u:etl:" + queue, more)


class HadoopFiles(CommandTest):
    def resolve(self, text, **options):
        reply = self.json(
            "queues", "resolve", self.file("config", text), "--user", "etl", **options
        )
        self.warnings = " ".join(each["message"] for each in reply["warnings"])
        return reply["queue"]

    def refusal(self, text, **options):
        return self.error("queues", "check", self.file("config", text), **options)

    def test_properties_count_at_any_depth(self):
        for wrapper in "configuration", "properties":
            self.assertEqual(
                self.resolve(configuration(f"<{wrapper}>{mapping('day')}</{wrapper}>")), "root.day"
            )

    def test_only_the_very_word_true_is_final(self):
        for word, queue in (
            ("true", "day"),
            ("false", "night"),
            (" true", "night"),
            ("TRUE", "night"),
        ):
            text = configuration(mapping("day", f"<final>{word}</final>"), mapping("night"))
            self.assertEqual(self.resolve(text), "root." + queue)
        self.assertIn("is not final", self.warnings)
        empty = setting("queue-mappings", "", "<final>true</final>")
        self.assertEqual(self.resolve(configuration(empty, mapping("night"))), "root.default")

    def test_a_state_is_read_in_any_case(self):
        for state in "stopped", "Stopped", "STOPPED":
            self.assertIsNone(
                self.resolve(
                    configuration(mapping("day"), setting("root.day.state", state)), status=1
                )
            )
        unknown = configuration(mapping("day"), setting("root.day.state", "off"))
        self.assertIn("RUNNING or STOPPED", self.refusal(unknown))

    def test_entities_are_expanded_within_a_bound_and_never_fetched(self):
        def doctype(*entities):
            return (
                "<!DOCTYPE configuration ["
                + "".join(f"<!ENTITY {each}>" for each in entities)
                + "]>"
            )

        whole = doctype('q "night"', f'rule "{mapping("&q;")}"')
        self.assertEqual(self.resolve(configuration("&rule;", prolog=whole)), "root.night")
        outside = doctype(f'q SYSTEM "{self.file("other", "day")}"')
        self.assertIn(
            "from another file", self.refusal(configuration(mapping("&q;"), prolog=outside))
        )
        remote = f'<!DOCTYPE configuration SYSTEM "{self.scratch}/other">'
        self.assertIn(
            "from another file", self.refusal(configuration(mapping("&q;"), prolog=remote))
        )
        self.assertEqual(self.resolve(configuration(mapping("day"), prolog=remote)), "root.day")
        laughs = doctype('e0 "ha"', *(f'e{i + 1} "{f"&e{i};" * 10}"' for i in range(12)))
        self.assertIn("too much text", self.refusal(configuration(mapping("&e12;"), prolog=laughs)))
        chain = doctype('e0 "day"', *(f'e{i + 1} "&e{i};"' for i in range(50_000)))
        self.assertIn(
            "over 1000 entities", self.refusal(configuration(mapping("&e50000;"), prolog=chain))
        )
        self.assertIn(
            "config:3: error: malformed XML: undefined entity",
            self.refusal(configuration(mapping("&q;"))),
        )

    def test_the_environment_and_its_defaults(self):
        environment = os.environ | {"SET": "day", "EMPTY": ""}
        for reference, queue in [
            ("${env.SET}", "day"),
            ("${env.SET:-night}", "day"),
            ("${env.EMPTY:-night}", "night"),
            ("day${env.EMPTY-night}", "day"),
            ("${env.NOT_SET-${env.SET}}", "day"),
        ]:
            self.assertEqual(
                self.resolve(configuration(mapping(reference)), env=environment), "root." + queue
            )
        self.assertIn("'NOT_SET' is not set here", self.warnings)
        self.assertIn("is not set here", self.refusal(configuration(mapping("${env.NOT_SET}"))))

    def test_a_policy_inside_a_queue_is_ignored_with_a_warning(self):
        policy = "<queuePlacementPolicy><rule name='reject'/></queuePlacementPolicy>"
        self.assertEqual(
            self.resolve(f"<allocations><queue name='root'>{policy}</queue></allocations>"),
            "root.etl",
        )
        self.assertIn("inside a queue", self.warnings)

    def test_properties_in_json(self):
        values = {"root.queues": "default,day", "queue-mappings": "u:etl:day"}
        named = [{"name": PREFIX + name, "value": value} for name, value in values.items()]
        keyed = [{"key": each["name"], "value": each["value"], "isFinal": False} for each in named]
        for reply in (
            {"property": named},
            {"configuration": {"property": named}},
            {"properties": keyed},
        ):
            self.assertEqual(self.resolve(json.dumps(reply)), "root.day")
        self.assertEqual(self.resolve(json.dumps({"property": named[0]})), "root.default")
        self.assertIn("scheduler-conf", self.refusal('{"scheduler": {"schedulerInfo": {}}}'))


class Inventories(TableTest):
    def load(self, name, text):
        self.berth("destroy", self.table)
        self.berth("create", self.table)
        self.warnings = self.berth("load", self.table, self.file(name, text)).stderr
        self.nodes = {each["name"]: each for each in self.op("nodes")["nodes"]}
        return {name: each["rack"] for name, each in self.nodes.items()}

    def test_a_host_that_is_listed_by_name_and_by_address_is_one_node(self):
        rows = [("w1", "/r1"), ("192.0.2.1", "/r1"), ("2001:db8::2", "/r2"), ("w2", "/r2")]
        cloudera = (
            "<topology>"
            + "".join(f'<node name="{n}" rack="{r}"/>' for n, r in rows)
            + "</topology>"
        )
        ambari = "[network_topology]\r\n" + "".join(f"{n} = {r}\r\n" for n, r in rows)
        columns = "ip host rack\n192.0.2.1 w1 /r1\nw2 w2.example.com 2001:db8::2 /r2 # moved\n"
        for name, text in (
            ("topology.map", cloudera),
            ("topology_mappings.data", ambari),
            ("topology.data", columns),
        ):
            self.assertEqual(
                (self.load(name, text), self.warnings), ({"w1": "/r1", "w2": "/r2"}, "")
            )

    def test_an_address_that_may_be_a_host_of_its_own_stays(self):
        self.assertEqual(len(self.load("topology.data", "w1 /r1\n192.0.2.1 /r1\n")), 2)
        self.assertEqual(
            len(self.load("t.data", "[network_topology]\nw1=/r\n192.0.2.1=/r\n192.0.2.2=/r\n")), 3
        )
        self.assertIn("more addresses than names", self.warnings)
        self.assertIn(
            "3 word(s)", self.error("load", self.table, self.file("t.data", "w1 w2 /r1\n"))
        )

    def test_kubectls_table(self):
        rows = (
            "w1 Ready <none> 1d v1 Debian 12 disk=ssd,empty=,topology.kubernetes.io/rack=r1\n"
            "w2 Ready,SchedulingDisabled <none> 1d v1 Debian <none>\n"
            "w3 NotReady <none> 1d v1 Debian disk=hdd\n"
        )
        heading = "NAME STATUS ROLES AGE VERSION OS-IMAGE LABELS\n"
        for text in (
            heading + rows,
            rows,
            "NAME STATUS\n" + rows,
            "$ kubectl get nodes\n" + heading + rows,
        ):
            self.assertEqual(self.load("nodes.txt", text)["w1"], "r1")
            self.assertEqual(
                [each["schedulable"] for each in self.nodes.values()], [True, False, False]
            )
            self.assertEqual(self.op("query", selector="disk=ssd,empty=")["nodes"], ["w1"])
        self.assertIn("no capacity and no taints", self.warnings)
        self.assertEqual(list(self.load("nodes.txt", "NAME STATUS AGE\nw1 Ready 1d\n")), ["w1"])
        self.assertIn(
            "line 2", self.error("load", self.table, self.file("n.txt", heading + "a=b,c=d\n"))
        )

    def test_only_the_columns_of_labels_in_kubectls_table_draw_a_warning(self):
        table = "NAME STATUS ROLES AGE VERSION INTERNAL-IP ZONE\nnode/w1 Ready <none> 1d v1 ::1 a\n"
        self.assertEqual(list(self.load("nodes.txt", table)), ["w1"])
        self.assertRegex(self.warnings, "'ZONE' is not loaded.*--show-labels")
        self.assertNotIn("INTERNAL-IP", self.warnings)

    def test_what_is_not_read_is_named(self):
        for name, text in ("topology.conf", "# x\nSwitchName=s Nodes=c[1-4]\n"), (
            "nodes.txt",
            "nodename=c1 CPUs=2\n",
        ):
            self.assertRegex(
                self.error("load", self.table, self.file(name, text)), "Slurm's.*sinfo"
            )
        service = self.file("s.json", '{"name": "s", "components": [{"number_of_containers": 1}]}')
        for words in ("load", self.table, service), (
            "roles",
            "plan",
            self.table,
            service,
            "--app",
            "a",
        ):
            self.assertRegex(self.error(*words), "YARN service.*berth place")
        self.assertEqual(self.op("nodes")["nodes"], [])
