import json

from harness import ROOT, CommandTest

EXAMPLES = ROOT / "examples/queues"
CAPACITY = EXAMPLES / "capacity-scheduler.xml"
FAIR = EXAMPLES / "fair-scheduler.xml"


class QueuesTest(CommandTest):
    def resolve(self, config, user, *words, **options):
        return self.json("queues", "resolve", config, "--user", user, *words, **options)

    def test_the_examples_have_no_warning(self):
        for words in ([CAPACITY], [FAIR], [CAPACITY, "--rules", EXAMPLES / "rules.json"]):
            self.assertIn("ok: ", self.berth("queues", "check", "--strict", *words).stdout)

    def test_check_lists_every_finding(self):
        rules = self.file("rules", "u:alice,\nu:bob:nosuch,\ng:%user:default")
        reply = self.json("queues", "check", CAPACITY, "--rules", rules, status=2)
        errors = [(e["line"], e["rule"], e["text"]) for e in reply["errors"]]
        self.assertEqual(errors, [(1, 1, "u:alice"), (2, 2, "u:bob:nosuch")])
        self.assertEqual([w["rule"] for w in reply["warnings"]], [3])

    def test_strict_makes_warnings_errors(self):
        words = ["queues", "check", CAPACITY, "--rules", self.file("rules", "g:%user:default")]
        self.assertIn("rules:1: warning: rule 1", self.berth(*words).stderr)
        self.assertIn("rules:1: error: rule 1", self.error(*words, "--strict"))

    def test_resolve_prints_the_queue_and_then_the_trace(self):
        text = self.berth("queues", "resolve", CAPACITY, "--user", "ann.lee").stdout
        self.assertEqual(text.splitlines()[0], "root.users.ann_dot_lee (would be created)")
        self.assertRegex(text, r"(?s)rule 1 .*did not match.*rule 3 .*chosen")

    def test_the_mapping_is_told_apart_from_the_final_queue(self):
        reply = self.resolve(CAPACITY, "bob", "--queue", "etl")
        self.assertEqual((reply["mapping"], reply["queue"]), ({"no_rule": True}, "root.etl"))

    def test_a_rejection_is_a_clean_no(self):
        rules = self.file("rules", "u:%user:%reject")
        reply = self.resolve(CAPACITY, "bob", "--rules", rules, status=1)
        self.assertEqual(reply["mapping"], {"rejected": True})
        self.assertIn("rule 1", reply["reason"])

    def test_converted_rules_can_be_tried_at_once(self):
        done = self.berth("queues", "convert", FAIR)
        self.assertIn("queue-mappings-override.enable", done.stderr)
        rules = self.file("rules.json", done.stdout)
        self.assertEqual(self.resolve(FAIR, "bob", "--rules", rules)["queue"], "root.users.bob")
        self.assertEqual(self.berth("queues", "convert", FAIR, "--strict", status=2).stdout, "")

    def test_a_rules_file_that_the_configuration_names_is_beside_it(self):
        named = "".join(
            f'<property name="yarn.scheduler.capacity.mapping-rule-{key}" value="{value}"/>'
            for key, value in {"format": "json", "json-file": "rules.json"}.items()
        )
        end = "</configuration>"
        config = self.file("config.xml", CAPACITY.read_text().replace(end, named + end))
        self.assertIn("rules.json': No such file", self.error("queues", "check", config))
        self.file("rules.json", "\n")
        self.assertIn("it is empty", self.error("queues", "check", config))
        self.file("rules.json", (EXAMPLES / "rules.json").read_text())
        self.resolve(config, "guest", status=1)

    def test_empty_rules_are_refused(self):
        for rules in self.file("rules", ""), "":
            self.assertIn("is empty", self.error("queues", "check", CAPACITY, "--rules", rules))

    def test_a_file_past_the_limit_is_refused(self):
        with self.file("large", "").open("wb") as large:
            large.truncate(2**36)
        self.assertIn("is larger than", self.error("queues", "check", large.name))

    def test_every_word_in_the_schema_is_one_that_berth_reads(self):
        schema = json.loads((ROOT / "docs/queue-rules.schema.json").read_text())
        keys = schema["$defs"]["rule"]["properties"]
        base = {"type": "user", "matches": "a", "policy": "user", "create": True}
        base |= {"parentQueue": "users", "value": "etl", "customPlacement": "etl"}
        self.assertEqual(set(keys), {*base, "fallbackResult"})
        rules = [base | {key: word} for key in keys for word in keys[key].get("enum", [])]
        path = self.file("rules.json", json.dumps({"rules": rules}))
        self.assertEqual(self.json("queues", "check", CAPACITY, "--rules", path)["rules"], 17)
