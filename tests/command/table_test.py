import os
import pty
import re
import stat
import subprocess

from harness import BERTH, CommandTest, TableTest


class Lifecycle(CommandTest):
    def test_shared_memory_name_is_created_once_and_destroyed(self):
        name = self.scratch.name
        self.berth("create", name)
        self.addCleanup(subprocess.run, [BERTH, "destroy", name], capture_output=True)
        self.assertEqual(self.json("create", name, status=2)["code"], "conflict")
        self.assertIn("sound", self.berth("check", name).stdout)
        self.berth("destroy", name)
        self.assertIn("berth create", self.error("stat", name))

    def test_a_process_cannot_go_on_writing_to_a_table_that_was_destroyed(self):
        table = self.scratch / "table"
        self.berth("create", table)
        writer = self.start("apply", table)

        def write():
            print('{"op":"node","name":"n"}', file=writer.stdin, flush=True)
            return writer.stdout.readline()

        self.assertIn('"ok":true', write())
        self.berth("destroy", table)
        self.assertIn('"code":"bad_table"', write())

    def test_mode_is_private_unless_shared(self):
        options = {0o600: [], 0o644: ["--mode", "644"], 0o660: ["--group", os.getgid()]}
        for mode, words in options.items():
            table = self.scratch / f"table{mode}"
            self.berth("create", table, *words)
            self.assertEqual(stat.S_IMODE(table.stat().st_mode), mode)

    def test_sizes_are_quantities(self):
        table = self.scratch / "table"
        self.berth("create", table, "--max-size", "1Gi", "--journal-size", "1Mi")
        figures = self.json("stat", table)
        self.assertEqual((figures["max_bytes"], figures["journal_bytes"]), (2**30, 2**20))

    def test_bad_option_creates_nothing(self):
        for option in ("--mode=9", "--mode=7777", "--max-size=lots", "--max-size=1",
                       "--journal-size=3M", "--group=no such group"):
            self.error("create", self.scratch / "table", option)
            self.assertEqual(os.listdir(self.scratch), [])

    def test_other_file_is_neither_read_nor_deleted(self):
        for content in ("", "notes\n" * 10_000):
            path = self.file("notes", content)
            for subcommand in ("stat", "check", "ls", "query", "apply", "destroy"):
                self.assertEqual(self.json(subcommand, path, status=2)["code"], "bad_table")
            self.assertEqual(path.read_text(), content)


class Reading(TableTest):
    def setUp(self):
        super().setUp()
        node = {"op": "node", "capacity": {"cpu": 4}}
        self.apply(
            *(node | {"name": f"n{i}", "rack": f"/r{i // 10}"} for i in range(100)),
            node | {"name": "n7", "labels": {"disk": "ssd"}},
            {"op": "allocate", "id": "x", "app": "shop", "node": "n0", "tags": ["db"],
             "resources": {"cpu": 3}},
            {"op": "constraint", "app": "shop", "name": "apart", "expression": "notin,node,db"},
        )

    def rows(self, *words):
        text = self.berth("ls", self.table, *words).stdout
        return [re.split(" {2,}", line) for line in text.splitlines()[1:]]

    def on_terminal(self, *words, **variables):
        ours, theirs = pty.openpty()
        with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
            subprocess.run([BERTH, *words], stdout=terminal, env=variables, check=True)
            return screen.read(4096)

    def test_query_shortens_a_long_list_in_natural_order(self):
        text = self.berth("query", self.table).stdout
        self.assertRegex(text, r"^100 nodes fit: n0, n1, n2, .* n39 and 60 more")
        everything = self.berth("query", self.table, "--all").stdout
        self.assertEqual(everything.split(), [f"n{i}" for i in range(100)])

    def test_query_takes_every_part_of_a_request(self):
        for words, count in [
            (["in,rack,db"], 10),
            (["in,rack,db", "--app", "shop"], 9),
            (["-l", "disk in (ssd,nvme)"], 1),
            (["--resources", "cpu=2,memory=0"], 99),
            (["in,node,web", "--tags", "api,web", "--bootstrap"], 100),
            (["--spread", "rack:db:1", "--tags", "db"], 90),
        ]:
            self.assertEqual(int(self.berth("query", self.table, "--count", *words).stdout), count)

    def test_malformed_resources_are_refused(self):
        for text in ("cpu", "cpu=many", "cpu=1,cpu=2"):
            self.assertIn("--resources", self.error("query", self.table, "--resources", text))

    def test_nothing_fitting_is_a_clean_no(self):
        self.assertIn("berth explain", self.berth("query", self.table, "a=b", status=1).stdout)
        self.assertIn("a=b", self.berth("explain", self.table, "a=b", status=1).stdout)

    def test_explain_for_one_node_says_whether_it_fits(self):
        self.berth("explain", self.table, "--app", "shop", "--node", "n1")
        self.berth("explain", self.table, "--app", "shop", "--node", "n0", status=1)
        self.error("explain", self.table, "--node", "nowhere")

    def test_json_is_the_operations_reply(self):
        for op in ("query", "explain"):
            reply = self.op(op, expression="in,rack,db")
            self.assertEqual(self.json(op, self.table, "in,rack,db"), reply)
        self.assertEqual(self.json("ls", self.table, "--allocations"), self.op("list"))

    def test_ls_lists_each_kind(self):
        self.assertEqual(self.rows()[0], ["n0", "/r0", "-", "ready", "1", "cpu=3/4", "-"])
        self.assertEqual(self.rows("--tag", "db"), [["x", "shop", "n0", "db", "cpu=3", "-", "-"]])
        self.assertEqual(self.rows("--apps"), [["shop", "-", "-", "-", "-"]])
        self.assertEqual(self.rows("--constraints")[0][1:], ["shop", "-", "apart", "notin,node,db"])

    def test_ls_aligns_wide_characters_and_escapes_controls(self):
        self.apply(*({"op": "node", "name": name} for name in ("日本", "\x1b[2J")))
        text = self.berth("ls", self.table).stdout.replace("日本", "WIDE")
        self.assertIn(r"\x1b[2J", text)
        self.assertEqual(len({line.index("/") for line in text.splitlines()[1:]}), 1)

    def test_stat_gives_the_same_figures_in_each_form(self):
        figures = self.json("stat", self.table)
        self.assertEqual((figures["nodes"], figures["racks"], figures["allocations"]), (100, 10, 1))
        self.assertRegex(self.berth("stat", self.table).stdout, r"Racks +10\n")
        odd = self.table.rename(self.scratch / 'a"b')
        metrics = self.berth("stat", odd, "--prometheus").stdout
        self.assertIn(f'gauge\nberth_racks{{table="{self.scratch}/a\\"b"}} 10\n', metrics)
        self.assertIn("# TYPE berth_placements_total counter\n", metrics)

    def test_reading_writes_nothing(self):
        before = self.table.read_bytes()
        for subcommand in ("stat", "check", "ls", "query", "explain"):
            self.berth(subcommand, self.table)
        self.assertTrue(self.table.read_bytes() == before)

    def test_colour_needs_a_terminal_and_consent(self):
        self.assertIn(b"\x1b[", self.on_terminal("check", self.table))
        self.assertNotIn(b"\x1b", self.on_terminal("check", self.table, NO_COLOR="1"))
        self.assertNotIn("\x1b", self.berth("check", self.table).stdout)

    def test_output_that_cannot_be_written_is_an_error(self):
        with open("/dev/full", "w") as full:
            done = subprocess.run([BERTH, "stat", self.table], stdout=full, stderr=subprocess.PIPE)
        self.assertEqual(done.returncode, 2)
