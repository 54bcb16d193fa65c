"""berth load."""

import json
import os
import pty

from harness import ROOT, TableTest

VECTORS = ROOT / "tests/conformance/vectors"


def kubernetes_node(name, labels=None, **spec):
    return {"kind": "Node", "metadata": {"name": name, "labels": labels or {}}, "spec": spec}


class LoadTest(TableTest):
    def load(self, name, content, *flags):
        return self.json("load", self.table, self.file(name, content), *flags)

    def nodes(self, **request):
        return sorted(self.op("query", **request)["nodes"])

    def test_a_second_file_adds_columns_and_racks(self):
        self.load("a.csv", "name,cpu,tier\na,8,web\nb,2,db\n")
        loaded = self.load("b.TSV", "host\tgpu\tdisk\ttier\na\t1\tssd\t\nc\t\t\t\n")
        self.assertEqual((loaded["nodes"], loaded["added"]), (2, 1))
        self.load("topology.data", "a /r1\nb /r1\n")
        both = {"selector": "tier=web,disk=ssd", "resources": {"cpu": 8, "gpu": 1}}
        self.assertEqual(self.nodes(**both), ["a"])
        self.assertEqual(self.nodes(expression="in,rack,disk=ssd"), ["a", "b"])

    def test_kubernetes_replaces_labels_and_keeps_the_rack(self):
        self.load("a.csv", "name,rack,old\na,/r1,x\nb,/r1,\n")
        self.load("a.json", json.dumps(kubernetes_node("a", {"new": "y"})))
        self.assertEqual(self.nodes(selector="new=y,!old"), ["a"])
        self.assertEqual(self.nodes(expression="in,rack,new=y"), ["a", "b"])

    def test_the_summary_counts_cordoned_and_tainted_nodes(self):
        taints = [{"key": "gpu", "effect": "NoSchedule"}]
        nodes = [kubernetes_node("a", unschedulable=True), kubernetes_node("b", taints=taints)]
        path = self.file("nodes.json", json.dumps({"items": nodes}))
        summary = self.berth("load", self.table, path).stdout
        self.assertIn("\n1 cordoned, 1 tainted\n", summary)
        self.assertEqual(self.nodes(), [])
        self.berth("load", self.table, path, "--tolerate", "gpu")
        self.assertEqual(self.nodes(), ["b"])

    def test_tolerate_is_read_as_in_a_request(self):
        taints = [{"key": "k", "value": "v", "effect": "NoExecute"}]
        path = self.file("a.json", json.dumps(kubernetes_node("a", taints=taints)))
        for option, tainted in {"k": 0, "k=v": 0, "k:NoExecute": 0, "k=v:NoExecute": 0, "*": 0,
                                "v": 1, "k=w": 1, "k:NoSchedule": 1}.items():
            loaded = self.json("load", self.table, path, "--tolerate", option)
            self.assertEqual(loaded["tainted"], tainted, option)
        self.assertIn("'k:NoExecut' is not like gpu, gpu=present or gpu=present:NoSchedule",
                      self.error("load", self.table, path, "--tolerate", "k:NoExecut"))

    def test_a_taint_that_was_taken_off_goes(self):
        taints = [{"key": "gpu", "effect": "NoSchedule"}]
        loaded = self.load("a.json", json.dumps(kubernetes_node("a", taints=taints)))
        self.assertEqual((loaded["unschedulable"], loaded["tainted"]), (0, 1))
        self.load("a.json", json.dumps(kubernetes_node("a")))
        self.assertEqual(self.nodes(), ["a"])

    def test_a_node_that_kubernetes_cordoned_can_be_uncordoned(self):
        taints = [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]
        self.load("a.json", json.dumps(kubernetes_node("a", unschedulable=True, taints=taints)))
        self.assertEqual(self.nodes(), [])
        self.berth("uncordon", self.table, "a")
        self.assertEqual(self.nodes(), ["a"])

    def test_kubectl_yaml_says_what_its_json_says(self):
        first = self.json("load", self.table, VECTORS / "nodes.json")
        second = self.json("load", self.table, VECTORS / "nodes.yaml")
        self.assertEqual((second["nodes"], second["version"]), (6, first["version"]))

    def test_an_error_in_the_last_file_changes_nothing(self):
        good = self.file("good.csv", "name\n" + "".join(f"n{i}\n" for i in range(1000)))
        bad = self.file("bad.csv", "name,cpu\na,1\nb,many\n")
        self.assertIn("bad.csv: line 3: column 'cpu'", self.error("load", self.table, good, bad))
        self.assertEqual(self.nodes(), [])

    def test_a_limit_that_only_the_merge_passes_changes_nothing(self):
        self.op("node", name="full", labels={f"k{i}": "v" for i in range(4096)})
        rows = "".join(f"n{i},\n" for i in range(1000))
        path = self.file("more.csv", f"name,extra\n{rows}full,x\n")
        message = self.error("load", self.table, path)
        self.assertIn("line 1002: node 'full' would have 4097", message)
        self.assertEqual(self.nodes(), ["full"])

    def test_a_batch_too_large_for_one_transaction_is_split(self):
        header = "name," + ",".join(f"k{i}" for i in range(60))
        rows = [f"n{n}," + ",".join(f"v{n}" for _ in range(60)) for n in range(256)]
        path = self.file("wide.csv", "\n".join([header, *rows]))
        small = self.scratch / "small"
        self.berth("create", small, "--journal-size", "256Ki")
        loaded = self.json("load", small, path)
        self.assertEqual(loaded["added"], 256)
        self.assertGreater(loaded["version"], 1)
        self.berth("check", small)

    def test_standard_input_needs_a_format(self):
        self.assertIn("--format", self.error("load", self.table, "-", stdin="name\na\n"))
        self.berth("load", self.table, "-", "--format", "csv", stdin="name\na\n")
        self.assertEqual(self.nodes(), ["a"])

    def test_a_missing_file_is_named(self):
        self.assertIn("gone.csv", self.error("load", self.table, self.scratch / "gone.csv"))

    def test_progress_shows_on_a_terminal_alone(self):
        path = self.file("nodes.csv", "name\na\nb\n")
        self.assertEqual(self.berth("load", self.table, path).stderr, "")
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        self.assertEqual(self.start("load", self.table, path, stderr=terminal).wait(), 0)
        shown = b""
        os.write(terminal, b"$")
        while not shown.endswith(b"$"):
            shown += os.read(screen, 4096)
        self.assertIn(b"loading nodes: 2 of 2", shown)
