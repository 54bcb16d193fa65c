import re

from harness import CommandTest


class Usage(CommandTest):
    def help_pages(self, *words):
        page = self.berth(*words, "--help").stdout
        yield words, page
        listed = page.partition("Subcommands:\n")[2].partition("\n\n")[0]
        for name in re.findall(r"^  (\S+)", listed, re.MULTILINE):
            yield from self.help_pages(*words, name)

    def test_every_help_has_an_example_of_its_own_subcommand(self):
        for words, page in self.help_pages():
            self.assertIn(" ".join(["berth", *words]), page.partition("Example:\n")[2])

    def test_help_is_also_a_word(self):
        self.assertEqual(self.berth("help", "query").stdout, self.berth("query", "--help").stdout)

    def test_a_repeated_option_is_named(self):
        self.assertIn("--selector may be given only once", self.error("query", "t", "-la", "-lb"))

    def test_version_is_printed(self):
        self.assertRegex(self.berth("--version").stdout, r"^berth \d+\.\d+\.\d+\n$")

    def test_no_subcommand_shows_the_help_and_fails(self):
        self.assertIn("Usage: berth", self.error())

    def test_unknown_subcommand_points_to_the_help(self):
        message = self.error("sail")
        self.assertIn("unknown subcommand 'sail'", message)
        self.assertIn("berth --help", message)

    def test_messages_escape_control_characters(self):
        self.assertIn(r"'a\x1b[2Jb\xe2\x80\xaeé'", self.error("a\x1b[2Jb\u202eé"))
