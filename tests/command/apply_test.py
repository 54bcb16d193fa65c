import json
import select
from codecs import BOM_UTF8
from pathlib import Path

from harness import TIMEOUT_S, TableTest

NODE = b'{"op":"node","name":"a"}'
LINE_LIMIT = 64 << 20


class Lines(TableTest):
    def replies(self, data, status=0):
        done = self.berth("apply", self.table, stdin=data, status=status)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def exchange(self, process, line):
        process.stdin.write(line)
        process.stdin.flush()
        self.assertTrue(select.select([process.stdout], [], [], TIMEOUT_S)[0])
        return json.loads(process.stdout.readline())

    def test_file_may_be_saved_in_any_usual_way(self):
        for data in (NODE, BOM_UTF8 + NODE + b"\r\n", BOM_UTF8 + b"\r\n \t\n" + NODE + b" \n\n"):
            self.assertEqual(self.replies(data), [{"ok": True, "version": 1}])
            from_file = self.berth("apply", self.table, self.file("operations", data))
            self.assertEqual(from_file.stdout, '{"ok":true,"version":1}\n')

    def test_missing_file_is_named(self):
        self.assertIn("absent", self.error("apply", self.table, self.scratch / "absent"))

    def test_bad_line_is_answered_and_the_run_goes_on(self):
        bad = [b"{", b"[]", b"null", b"{}", b"\0", NODE + NODE, b'{"op":"node","name":"\xff"}',
               b"[" * 100_000 + b"]" * 100_000, b'{"op":"list","since":1e999}']
        *refusals, last = self.replies(b"\n".join([*bad, NODE]), status=2)
        self.assertEqual([sorted(r) for r in refusals], [["code", "error", "ok"]] * len(bad))
        self.assertEqual(last, {"ok": True, "version": 1})

    def test_repeated_field_is_an_error(self):
        for fields in (b'"op":"list"', b'"name":"b"', b'"labels":{"k":"1","k":"2"}',
                       b'"capacity":{"cpu":1,"cpu":2}'):
            (reply,) = self.replies(NODE[:-1] + b"," + fields + b"}", status=2)
            self.assertIn("comes twice", reply["error"])

    def test_reply_comes_while_input_is_idle_even_in_mid_line(self):
        process = self.start("apply", self.table)
        self.assertEqual(self.exchange(process, NODE.decode() + '\n{"op":')["version"], 1)
        self.assertEqual(self.exchange(process, '"query"}\n')["nodes"], ["a"])

    def test_line_may_be_as_long_as_the_limit(self):
        data = NODE.ljust(LINE_LIMIT) + b"\n" + NODE.rjust(2 * LINE_LIMIT)
        self.assertEqual([r.get("code") for r in self.replies(data, status=2)], [None, "limit"])

    def test_overlong_line_is_not_held_in_memory(self):
        process = self.start("apply", self.table)
        for _ in range(8):
            process.stdin.write("x" * LINE_LIMIT)
        self.assertEqual(self.exchange(process, "\n")["code"], "limit")
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak_bytes = int(status.partition("VmHWM:")[2].split()[0]) * 1024
        self.assertLess(peak_bytes, 4 * LINE_LIMIT)
        self.assertTrue(self.exchange(process, NODE.decode() + "\n")["ok"])

    def test_read_only_answers_questions_and_refuses_writes(self):
        data = NODE + b'\n{"op":"query"}'
        done = self.berth("apply", self.table, "--read-only", stdin=data, status=2)
        codes = [json.loads(line).get("code") for line in done.stdout.splitlines()]
        self.assertEqual(codes, ["permission", None])


class Fields(TableTest):
    def test_each_fault_is_named_and_changes_nothing(self):
        self.op("node", name="a")
        allocation = {"id": "x", "app": "shop", "node": "a"}
        for op, fields, message in [
            ("sail", {}, "unknown operation 'sail'"),
            ("node", {"nmae": "b"}, "unknown field 'nmae'"),
            ("node", {"name rack": "b"}, "unknown field"),
            ("node", {"name": "b", "": 1}, "unknown field"),
            ("node", {}, "'name' is missing"),
            ("node", {"name": None}, "'name' must be a string, not null"),
            ("node", {"name": "b", "labels": {"cores": 20}}, "'cores' must be a string or a list"),
            ("node", {"name": "b", "labels": {"k": ["v"] * 5000}}, "limit"),
            ("node", {"name": "b", "schedulable": "no"}, "true or false"),
            ("node", {"name": "b", "capacity": {"cpu": -1}}, "'cpu'"),
            ("node", {"name": "b", "capacity": {"cpu": 2**63}}, "'cpu'"),
            ("node", {"name": "b", "capacity": {"cpu": "2 cores"}}, "'cpu'"),
            ("partition", {"name": "p"}, "'exclusive' is missing"),
            ("allocate", allocation | {"node": "nowhere"}, "nowhere"),
            ("allocate", allocation | {"tags": "db"}, "'tags' must be a list"),
            ("allocate", allocation | {"tags": [1]}, "each item of 'tags'"),
            ("allocate", allocation | {"locality": "NEAR"}, "one of NODE_LOCAL"),
            ("allocate", allocation | {"priority": 1}, "'locality' is missing"),
            ("sync", {"node": "a", "allocations": [allocation, {"size": 1}]}, "allocations[1]"),
            ("constraint", {}, "'expression' is missing"),
            ("constraint", {"app": "", "expression": "a=b"}, "absent for a global"),
            ("constraint", {"expression": "in,node"}, "^"),
            ("list", {"since": -1}, "whole number"),
            ("query", {"spread": [{"scope": "rack", "tag": "t", "max_skew": 2**31}]}, "spread[0]"),
            ("place", {"count": 1.5}, "whole number"),
            ("place", {"lease_ms": 0}, "whole number from 1"),
            ("place", {"strategy": "best"}, "first-fit, pack, balance"),
        ]:
            with self.subTest(op=op, message=message):
                self.assertIn(message, self.refused(op, **fields)["error"])

    def test_null_is_absent_and_a_whole_real_is_a_number(self):
        self.op("node", name="a")
        self.assertEqual(self.op("query", app=None, selector=None, spread=None)["count"], 1)
        self.assertEqual(self.op("list", since=1.0)["allocations"], [])
