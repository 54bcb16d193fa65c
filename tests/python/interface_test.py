"""What the package does."""

import gc
import importlib.util
import inspect
import pickle
import re
import subprocess
import sys

import berth
import numpy as np
from site_test_case import ROOT, SiteTest


class Placing(SiteTest):
    def test_a_query_names_its_nodes(self):
        large = self.scheduler.prepare(resources={"cpu": np.int64(3)}, tags={"x"})
        nodes = self.scheduler.query(large)
        others = self.scheduler.query_many([self.small, large])
        self.assertEqual(
            (len(nodes), sorted(nodes), "n3" in nodes, "n1" in nodes),
            (2, ["n3", "n4"], True, False),
        )
        self.assertEqual(
            (len(nodes.names(1)), nodes.version, list(map(len, others))), (1, 4, [4, 2])
        )
        self.assertFalse(self.scheduler.query(self.scheduler.prepare(selector="none")))

    def test_a_placement_and_a_refusal(self):
        outcome = self.scheduler.place(self.small, node="n2", ids=["x", "y"], lease_ms=60_000)
        first = outcome.allocations[0]
        self.assertEqual(
            (outcome.placed, first.id, first.node, first.resources), (True, "x", "n2", {"cpu": 1})
        )
        self.assertEqual(first, self.table.allocation("x"))
        self.producer.confirm("x")
        self.assertEqual(
            [each.lease_expiry_ms is None for each in self.table.allocations()], [True, False]
        )
        refused = self.scheduler.place(self.small, count=9)
        self.assertEqual(
            (bool(refused), refused.gave_up, refused.as_dict()["fitted"]), (False, False, 8)
        )
        self.assertIn("cpu", refused.explanation())
        self.assertEqual((self.producer.release("x"), self.producer.release("x")), (True, False))

    def test_gangs_preemption_and_moves(self):
        leader = self.scheduler.prepare(resources={"cpu": 4})
        members = [berth.Member(leader, ids=["l"]), berth.Member(self.small, 5, min_count=1)]
        gang = self.scheduler.place_gang(members, within="rack", job="").allocations
        self.assertEqual([each.node for each in gang], ["n4", "n2", "n2"])
        urgent = self.scheduler.prepare(resources={"cpu": 4}, precedence=1)
        self.assertEqual(self.scheduler.place(urgent, preempt=True, dry_run=True).evicted, ["l"])
        drained = self.scheduler.drain("n2", dry_run=True)
        self.assertEqual((drained.moves, len(drained.stuck)), ([], 2))
        self.producer.release("l")
        self.assertEqual(self.scheduler.move(gang[1].id).allocations[0].node, "n4")
        [move] = self.scheduler.rebalance("pack").moves
        self.assertEqual((move.source, move.target), ("n2", "n4"))

    def test_explanations_scores_and_violations(self):
        self.producer.allocate("x", app="a", node="n1", tags=["t"])
        shy = self.scheduler.prepare(app="a", expression="notin,rack,t", score="free(cpu)")
        explanation = self.scheduler.explain(shy, "n3")
        self.assertEqual(
            (explanation.count, explanation.reasons[0].blockers, explanation.score), (2, ["x"], 3)
        )
        self.assertEqual(self.scheduler.top(shy, 5), [("n4", 4), ("n2", 2)])
        self.producer.put_constraint("host!=n1", name="c")
        self.assertEqual(list(self.table.violations()), ["x"])
        self.assertTrue(self.producer.remove_constraint(name="c"))

    def test_resource_requests_and_roles(self):
        self.producer.ask("a", [{"name": "*", "count": 2, "resources": {"cpu": 4}}])
        self.assertEqual([each.node for each in self.scheduler.schedule()], ["n4"])
        self.assertEqual(self.scheduler.pending()[0]["why"], "no_node")
        plan = self.scheduler.apply_roles("b", "w: {roleGroups: {g: {replicas: 1}}}")
        self.assertEqual([each["id"] for each in plan["instances"]], ["b/w-g-0"])

    def test_a_view_is_arrays_that_outlive_it_and_later_views(self):
        self.scheduler.place(self.small, node="n4")
        view = self.scheduler.view(self.small, counts=[("rack", "t")])
        free, names = view.free["cpu"], list(view.nodes)
        self.assertFalse(free.flags.owndata)
        self.assertEqual(dict(zip(names, view.counts[0])), {"n1": 0, "n2": 1, "n3": 0, "n4": 1})
        self.assertEqual(view.nodes[view.capacity["cpu"].argmax()], "n4")
        self.assertRaises(IndexError, lambda: view.nodes[4])
        view = None
        self.scheduler.place(self.small, count=9)
        for _ in range(4):
            self.assertEqual(len(self.scheduler.view(self.small)), 0)
            self.scheduler.view(self.scheduler.prepare())
        gc.collect()
        self.assertEqual(dict(zip(names, free)), {"n1": 1, "n2": 2, "n3": 3, "n4": 3})


class Tables(SiteTest):
    def test_records_read_back(self):
        self.producer.update_node("n1", labels={"zone": "z"}, devices={"gpu": 2})
        self.producer.put_level("zone", "zone")
        self.producer.put_quota("q", {"cpu": 2}, app="a")
        self.producer.put_budget("b", "t", min_running=1)
        self.scheduler.place(self.small, node="n1")
        node = self.table.node("n1")
        self.assertEqual((node.rack, node.free["cpu"], node.devices), ("/r1", 0, {"gpu": 2}))
        self.assertEqual(
            (self.table.quotas()[0]["used"], self.table.budgets()[0]["running"]), ({"cpu": 1}, 1)
        )
        self.assertEqual(self.producer.sync("n1", self.table.allocations(node="n1")), [])
        self.producer.put_node("n1")
        self.assertEqual((self.table.node("n1").labels, self.table.node("n9")), ({}, None))
        self.assertEqual((self.table.check(), self.table.stats()["nodes"]), ([], 4))

    def test_an_error_has_its_code(self):
        with self.raises("syntax", "column"):
            self.scheduler.prepare(expression="in,node,a b")
        with self.raises("invalid_argument", "tagz"):
            self.scheduler.prepare(tagz=["a"])
        with self.raises("permission"):
            berth.Producer(berth.Table.open(self.path, read_only=True)).release("x")
        with self.raises("not_found") as caught:
            berth.Table.open(self.scratch / "none")
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).code, "not_found")
        for bad in {"lease": 1}, {"evict": "x"}, {"count": -1}:
            self.assertRaises(TypeError, self.scheduler.place, self.small, **bad)

    def test_a_batch_is_kept_whole_or_not_at_all(self):
        other = berth.Table.open(self.path)
        with self.table.batch() as batch:
            self.scheduler.place(self.small, ids=["x"])
            self.producer.update("x", precedence=2)
            self.assertEqual((self.ids(), other.allocations()), (["x"], []))
        self.assertEqual((batch.version, other.allocation("x").precedence), (5, 2))
        with self.assertRaises(KeyError), self.table.batch():
            self.producer.release("x")
            raise KeyError
        with self.table.batch(dry_run=True):
            self.producer.release("x")
            self.assertEqual(self.ids(), [])
        with self.raises("invalid_argument", "none of it is kept"), self.table.batch():
            self.producer.release("x")
            self.assertRaises(berth.Error, self.producer.confirm, "y")
        self.assertEqual((self.ids(), self.table.version()), (["x"], 5))

    def test_a_dump_and_a_feed_keep_a_copy(self):
        copy, dump = berth.Table.create(self.scratch / "copy"), self.table.dump()
        feed = berth.Feed(self.table, dump.version)
        self.assertEqual((feed.next(0.01), self.table.wait(4, 0.01)), (None, 4))
        self.scheduler.place(self.small, count=2)
        for line in dump.operations + next(iter(feed)).operations:
            copy.apply(line)
        self.assertEqual(
            (copy.dump().operations, self.table.wait(4)), (self.table.dump().operations, 5)
        )

    def test_a_dump_restores_a_limit_that_is_longer_than_json_takes(self):
        self.scheduler.place(self.small, ids=["long"], limit_ms=2**62)
        copy = berth.Table.create(self.scratch / "copy")
        for line in self.table.dump().operations:
            copy.apply(line)
        self.assertEqual(copy.allocation("long").as_dict()["limit_ms"], 8_500_000_000_000)


class Shipping(SiteTest):
    def run_python(self, *words):
        return subprocess.check_output([sys.executable, *words], text=True, cwd=self.scratch)

    def test_all_that_is_public_has_a_docstring_and_a_stub(self):
        stubs = (ROOT / "ipc/python/berth/_native.pyi").read_text()
        for kind in filter(inspect.isclass, (getattr(berth, name) for name in berth.__all__)):
            self.assertTrue(kind.__doc__, kind)
            for name, member in inspect.getmembers(kind, inspect.isfunction):
                self.assertTrue(name.startswith("_") or member.__doc__, (kind, name))
        for name, kind in inspect.getmembers(berth._native, inspect.isclass):
            stub = re.search(rf"^class {name}\b.*\n((?:    .*\n)+)", stubs, re.MULTILINE)[1]
            real = {each for each in vars(kind) if not each.startswith(("__", "_pybind11_"))}
            stubbed = re.findall(r"def (?!__)(\w+)", stub) + re.findall(r"(\w+): Final", stub)
            self.assertEqual(real, set(stubbed), name)

    def test_the_stub_of_place_has_every_option(self):
        stubs = (ROOT / "ipc/python/berth/_native.pyi").read_text()
        keywords = re.findall(r"(\w+): ", re.search(r"(?s)def place\(.*?->", stubs)[0])
        tables = (ROOT / "shm/model/fields.hpp").read_text()
        rows = re.search(r"(?s)BERTH_FIELDS\(PlaceOptions.*?;", tables)[0]
        named = re.findall(r'BERTH_FIELD\((\w+)(?:, \.name = "(\w+)")?', rows)
        options = {name or member for member, name in named}
        self.assertEqual(set(keywords), options | {"request", "count", "node", "ids", "min_count"})

    def test_the_example_replays_its_trace(self):
        files = [ROOT / "examples" / name for name in ("replay.py", "nodes.csv", "trace.csv")]
        plots = importlib.util.find_spec("matplotlib") is not None
        output = self.run_python(*files, *(["--plot", "plot.svg"] if plots else []))
        self.assertEqual(len(re.findall(r"1\d\d of 200 jobs admitted", output)), 4, output)
        self.assertEqual((self.scratch / "plot.svg").exists(), plots)

    def test_the_batch_scheduler_finishes_what_a_dead_one_began(self):
        table = berth.Table.create(self.scratch / "batch")
        producer, scheduler = berth.Producer(table), berth.Scheduler(table)
        producer.put_node("n", capacity={"cpu": 2})
        for job, limit in ("long", 9000), ("short", 1000), ("middle", 5000):
            producer.submit(job, count=2, resources={"cpu": 1}, labels={"run": "true"},
                            limit_ms=limit)
        scheduled = scheduler.schedule(now_ms=0)
        self.assertEqual((scheduled, scheduled.reserved),
                         ([], [berth.Reserved("middle", ["n"], at_ms=1000)]))
        self.assertEqual([each.job for each in scheduled.started[0].allocations], ["short"] * 2)
        output = self.run_python(ROOT / "examples/batch_scheduler.py", self.scratch / "batch")
        self.assertEqual(output.split()[1::2], ["short", "middle", "long"])
        self.assertEqual(scheduler.jobs(), [])

    def test_the_manuals_python_runs(self):
        pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        programs = {
            page.name: re.findall(r"(?s)```python\n(.*?)```", page.read_text()) for page in pages
        }
        for name, blocks in ((name, blocks) for name, blocks in programs.items() if blocks):
            with self.subTest(name):
                code = (
                    "".join(blocks)
                    .replace('"prod"', '"./table"')
                    .replace('"tutorial"', '"./tutorial"')
                )
                printed = self.run_python("-c", code).splitlines()
                promised = re.findall(r"# prints: (.*)", code)
                self.assertTrue(printed)
                self.assertEqual(printed if promised else [], promised)
