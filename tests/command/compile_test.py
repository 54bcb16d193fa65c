from harness import CommandTest


class Compile(CommandTest):
    def test_spellings_share_one_canonical_form(self):
        loud = self.json("compile", " NOTIN , Rack , self/zk ")
        self.assertEqual(loud, self.json("compile", "notin,rack,zk"))
        self.assertIn("zk", loud["listing"])

    def test_text_opens_with_the_canonical_form(self):
        canonical = self.json("compile", "IN,NODE,a")["canonical"]
        self.assertEqual(self.berth("compile", "IN,NODE,a").stdout.splitlines()[0], canonical)

    def test_syntax_error_has_a_caret_under_the_fault(self):
        *_, text, caret = self.error("compile", "in,shelf,zk").splitlines()
        self.assertEqual(caret.index("^"), text.index("shelf"))

    def test_error_is_also_json_when_asked(self):
        reply = self.json("compile", "in,", status=2)
        self.assertEqual((reply["ok"], reply["code"]), (False, "syntax"))

    def test_level_declares_a_scope(self):
        self.error("compile", "notin,zone,zk")
        self.berth("compile", "--level", "row,zone", "notin,zone,zk")

    def test_spec_and_selector_are_chosen_by_flag(self):
        self.berth("compile", "--spec", "zk(3),notin,node,zk")
        self.berth("compile", "-l", "tier in (cache), !legacy")
        self.assertIn("excludes", self.error("compile", "--spec", "-l", "a"))

    def test_warnings_go_to_standard_error(self):
        done = self.berth("compile", "cardinality,node,a,0,Int.MAX")
        self.assertIn("warning:", done.stderr)

    def test_bad_arguments_point_to_the_subcommands_help(self):
        for words in ([], ["a=b", "--fast"], ["a=b", "c=d"]):
            self.assertIn("berth compile --help", self.error("compile", *words))
