"""How every subcommand turns a file into text."""

import json
import select

from harness import TIMEOUT_S, TableTest

NODE = '{"op":"node","name":"zürich"}'


class Encodings(TableTest):
    def names(self):
        return sorted(self.op("query")["nodes"])

    def test_every_subcommand_names_the_option_and_then_obeys_it(self):
        cluster = "kind: Node\nmetadata: {name: a} # é\n"
        for before, name, text, after in [
            (["load", self.table], "nodes.csv", "name\nzürich\n", []),
            (["apply", self.table], "operations", NODE, []),
            (["queues", "check"], "fair.xml", "<allocations><!-- é --></allocations>", []),
            (["kube", "drain"], "cluster.yaml", cluster, ["a"]),
            (["roles", "plan", self.table], "roles", "r: {selectors: {g: {}}} # é", ["--app", "a"]),
        ]:
            for encoding in "UTF-16", "UTF-16BE", "CP1252":
                with self.subTest(name=name, encoding=encoding):
                    words = [*before, self.file(name, text.encode(encoding)), *after]
                    refused = self.berth(*words, status=2)
                    self.assertIn("give --encoding", refused.stdout + refused.stderr)
                    self.berth(*words, "--encoding", encoding)
                    self.assertEqual(self.names(), ["zürich"])

    def test_one_file_may_have_an_encoding_of_its_own(self):
        wide = self.file("a=b.csv", "name\nzürich\n".encode("utf-16"))
        plain = self.file("plain.csv", "name\ngenève\n")
        self.berth("load", self.table, wide, plain, "--encoding", f"{wide}=UTF-16")
        self.assertEqual(self.names(), ["genève", "zürich"])

    def test_a_refusal_names_the_line_or_the_encoding(self):
        for data in b"name\r\na\rcaf\xe9\n", b"name\na\ncaf\xc3", b"name\na\nb\0\n":
            path = self.file("n.csv", data)
            self.assertIn("n.csv: line 3: this is not UTF-8", self.error("load", self.table, path))
        self.assertIn("'Runic'", self.error("load", self.table, path, "--encoding", "Runic"))

    def test_joined_files_may_each_have_a_mark_and_their_own_line_breaks(self):
        text = "\ufeffname\r\na\r\n\ufeffname\rb\r\ufeffname\nc"
        self.berth("load", self.table, self.file("n.csv", text))
        self.berth("apply", self.table, stdin=f"\ufeff{NODE}\r\ufeff{NODE}\r".encode())
        self.op("node", name="d\ufeff")
        self.assertEqual(self.names(), ["a", "b", "c", "d\ufeff", "zürich"])

    def test_characters_and_line_breaks_may_straddle_two_reads(self):
        rows = "".join(f"€{n:05}\r\n" for n in range(70_000))
        path = self.file("n.csv", f"name\r\n{rows}€00000\r\n")
        message = self.error("load", self.table, path)
        self.assertIn("line 70002: duplicate node name '€00000'", message)

    def test_apply_answers_each_line_of_another_encoding_as_it_comes(self):
        process = self.start("apply", self.table, "--encoding", "UTF-16LE")
        data = f"{NODE}\r\n".encode("utf-16-le") * 2
        half = len(data) // 2 + 1
        for piece in data[:half], data[half:]:
            process.stdin.buffer.write(piece)
            process.stdin.flush()
            self.assertTrue(select.select([process.stdout], [], [], TIMEOUT_S)[0])
            self.assertEqual(json.loads(process.stdout.readline()), {"ok": True, "version": 1})
