#include <berth/limits.hpp>

#include "queues/configs.hpp"
#include "support/errors.hpp"

#include <doctest/doctest.h>

namespace berth::test {
namespace {

std::string repeated(const std::string& text, std::size_t count) {
  std::string all;
  for (std::size_t i = 0; i < count; ++i) all += text;
  return all;
}

std::string with_json(const std::string& rules) {
  return capacity(property("mapping-rule-format", "json") + property("mapping-rule-json", rules));
}

TEST_CASE("every fault is listed at once, with its rule's line, number and text") {
  const auto lines = findings("u:alice,\nx:bob:tmp,\nu:carol:nosuch,\ng:%user:tmp");
  CHECK(contains(lines, "rules:1: error: rule 1 'u:alice': expected the three columns"));
  CHECK(contains(lines, "rules:2: error: rule 2 'x:bob:tmp': unknown type 'x'"));
  CHECK(contains(lines, "rules:3: error: rule 3 'u:carol:nosuch': queue 'nosuch' is missing"));
  CHECK(contains(lines, "rules:4: warning: rule 4 'g:%user:tmp'"));
}

TEST_CASE("slips that Hadoop lets by are errors") {
  CHECK(contains(findings("u:bob:root.tmp."), "error"));
  CHECK(contains(findings("u::alice:tmp"), "error"));
  CHECK(contains(findings(json(R"("policy": "user", "create": "false")")), "true or false"));
}

TEST_CASE("unknown and repeated keys are warnings") {
  CHECK(contains(findings(json(R"("policy": "user", "fallthrough": true)")),
                 "unknown key 'fallthrough' is ignored"));
  CHECK(contains(findings(json(R"("queue": {"parent": "users", "lief": "x"})")), "'queue.lief'"));
  CHECK(contains(findings(json(R"("queue": "tmp", "queue": "jobs")")), "given twice"));
  CHECK(contains(findings(R"({"rule": []})"), "warning: unknown key 'rule'"));
}

TEST_CASE("malformed JSON is pointed at, in the lines of the file that holds it") {
  CHECK(contains(findings("{\"rules\": [\n{\"queue\": \"%reject\",\n}]}"),
                 "rules:2: error: malformed JSON at column 20: a trailing comma"));
  CHECK(contains(findings("{\"rules\": [\n{\u201cpolicy\u201d: 1}]}"),
                 "rules:2: error: malformed JSON at column 2: a curly quote"));
  CHECK(contains(findings_of({with_json("{\"rules\": <!-- two\nlines -->\n[,]}")}), "config:12:"));
  for (const std::string shape : {"[]", R"({"rules": {}})", R"({"rules": [1]})", "{"}) {
    CHECK(contains(findings(shape), "rules:1: error"));
  }
}

TEST_CASE("malformed XML gives its line and cause") {
  CHECK(contains(findings_of({"<configuration>\n<property>\n</configuration>"}),
                 "config:3: error: malformed XML: mismatched tag"));
  CHECK(contains(findings_of({"<html/>"}), "but found 'html'"));
  CHECK(contains(findings_of({""}), "expected a capacity-scheduler.xml"));
}

TEST_CASE("a file as administrators keep it reads like a clean one") {
  const auto clean = capacity(property("queue-mappings", "u:bob:tmp,g:ops:jobs"));
  const auto kept =
      "\xef\xbb\xbf<?xml version=\"1.0\"?>\r\n<!-- ours -->" +
      capacity(property("root.tmp.capacity", "10") + property("queue-mappings", "u:bob:jobs") +
               property("first", "u : bob : tmp") +
               property("queue-mappings\r\n  ",
                        "\r\n ${yarn.scheduler.capacity.first} , <!-- u:x:y, -->\r\n"
                        "<![CDATA[g:ops:jobs]]>,\r\n"));
  for (const auto& who : {by("bob"), by("zed", {"ops"}), by("zed")}) {
    CHECK(answer_of({kept}, who) == answer_of({clean}, who));
  }
  CHECK(findings_of({kept}).empty());
}

TEST_CASE("rules in the format that is not chosen draw a warning") {
  CHECK(contains(findings_of({capacity(property("mapping-rule-json", "{}"))}),
                 "ignored, because mapping-rule-format is legacy"));
}

TEST_CASE("rules that are empty are an error, unless they say so in JSON") {
  for (const std::string empty : {"", " \r\n", "\xef\xbb\xbf", ",", "# later\n"}) {
    CHECK(contains(findings(empty), "rules: error: it is empty"));
  }
  CHECK(findings(R"({"rules": []})").empty());
  CHECK(findings_of({capacity(property("queue-mappings", " "))}).empty());
}

TEST_CASE("a Markdown fence is named as the cause") {
  const auto fenced = [](const std::string& text) { return "```json\n" + text + "\n```\n"; };
  const std::string rules = json(R"("policy": "user")");
  CHECK(contains(findings(fenced(rules)), "rules:1: error: this is a Markdown code fence"));
  CHECK(contains(findings("Try these:\n" + fenced(rules)), "rules:2: error: this is a Markdown"));
  CHECK(contains(findings_of({with_json(fenced(rules))}), "Markdown"));
  CHECK(contains(findings_of({fenced(capacity())}), "Markdown"));
  CHECK(findings_of({capacity("<!--\n" + fenced(rules) + "-->")}).empty());
}

TEST_CASE("a comment draws a warning in Hadoop's JSON alone") {
  CHECK(contains(findings(json("\"policy\": \"user\"\n// why\n")), "rules:2: warning: Hadoop"));
  CHECK(findings(json(R"("queue": "tmp" /* why */)")).empty());
  CHECK(findings(R"({"rules": [{"type": "user", "matches": "\"//\\", "policy": "reject"}]})")
            .empty());
}

TEST_CASE("classifications are read in each form that tools write") {
  const std::string values = R"({"yarn.scheduler.capacity.root.queues": "default,a",
                                 "yarn.scheduler.capacity.queue-mappings": "u:bob:a"})";
  const std::string one =
      R"({"Classification": "capacity-scheduler", "Properties": )" + values + "}";
  for (const std::string& text :
       {one, R"({"Configurations": [)" + one + "]}",
        R"([{"classification": "capacity-scheduler", "properties": )" + values + "}]",
        "[" + one + R"(, {"Classification": "yarn-site",
                          "Properties": {"yarn.scheduler.capacity.queue-mappings": " "}}])"}) {
    CHECK(answer_of({text}, by("bob")) == "root.a");
  }
  CHECK(contains(findings_of({R"([{"Classification": "spark", "Properties": )" + values + "}]"}),
                 "there are no queues"));
  CHECK(contains(findings_of({"// ours\n" + one}), "line 1: not valid JSON"));
}

TEST_CASE("a value that the stored text could not hold is refused") {
  CHECK(contains(findings_of({R"({"property": [
      {"name": "yarn.scheduler.capacity.root.queues", "value": "a"},
      {"name": "yarn.scheduler.capacity.root.a.accessible-node-labels", "value": "x\u0001"}]})"}),
                 "control character"));
}

TEST_CASE("a Fair Scheduler rule's tag may be in any case") {
  CHECK(answer_of({fair(R"(<Rule name="nestedUserQueue"><RULE name="primaryGroup"/></Rule>)")},
                  by("zed", {"ops"})) == "root.ops.zed");
}

TEST_CASE("application-name mappings follow the others") {
  const auto config = capacity(
      property("queue-mappings", "u:bob:jobs") +
      "<property><name>yarn.scheduler.queue-placement-rules.app-name</name><value>etl:tmp</value>"
      "</property>");
  CHECK(answer_of({config}, {.user = "zed", .name = "etl"}) == "root.tmp");
  CHECK(answer_of({config}, {.user = "bob", .name = "etl"}) == "root.users.jobs");
}

TEST_CASE("a Fair Scheduler policy without rule elements is ignored, with a warning") {
  const QueueText text{fair("<specified/><reject/>")};
  CHECK(contains(findings_of(text), "warning: element 'specified' is not a <rule"));
  CHECK(answer_of(text, by("zed")) == "root.zed");
}

TEST_CASE("the Fair Scheduler refuses a parent that a rule gave") {
  const auto result = QueueRules::parse({fair(R"(<rule name="user"/>)")}).resolve(by("users"));
  CHECK(result.mapped_queue == "root.users");
  CHECK(contains(result.rejection.value_or(""), "is a parent"));
}

TEST_CASE("the stored text leaves out what is not read, and reads as itself") {
  for (const QueueText& text :
       {QueueText{capacity(property("root.acl_submit_applications", "secret") +
                           property("root.tmp.accessible-node-labels", " "))},
        QueueText{with_json(json(R"("policy": "user")"))},
        QueueText{fair(R"(<!-- secret --><rule name="user"/>)")},
        QueueText{fair(""), "u:bob:devs\n"}}) {
    const QueueText stored = QueueRules::parse(text).text();
    CHECK_FALSE(contains(stored.config, "secret"));
    CHECK(QueueRules::parse(stored).text() == stored);
    CHECK(answer_of(stored, by("bob")) == answer_of(text, by("bob")));
  }
}

TEST_CASE("text alone never opens a file") {
  const auto config = capacity(property("mapping-rule-format", "json") +
                               property("mapping-rule-json-file", "rules.json"));
  CHECK(contains(findings_of({config}), "'rules.json' is not opened from here"));
  CHECK(contains(findings_of({capacity("<xi:include href='more.xml'/>")}),
                 "error: only the command"));
}

TEST_CASE("a default label must be accessible") {
  const auto config = capacity(property("root.tmp.accessible-node-labels", "ssd") +
                               property("root.tmp.default-node-label-expression", "gpu"));
  CHECK(contains(findings_of({config}), "error: the default label 'gpu'"));
}

TEST_CASE("input past a limit is refused") {
  constexpr std::size_t deep = 20'000;
  CHECK(contains(findings(repeated("u:a:tmp,", limits::queue_rules + 1)), "too many rules"));
  CHECK(contains(findings_of({"<allocations>" + repeated("<queue name='a'>", deep) +
                              repeated("</queue>", deep) + "</allocations>"}),
                 "past the limit"));
  CHECK(contains(findings(json(R"("queue": )" + repeated("[", deep) + repeated("]", deep))),
                 "'queue' must be a string"));
  const auto circle = property("queue-mappings", "${yarn.scheduler.capacity.queue-mappings}");
  CHECK(contains(findings_of({capacity(circle)}), "circle"));
  CHECK(code_of([] { QueueRules::parse({std::string(limits::queue_file_bytes + 1, ' ')}); }) ==
        ErrorCode::limit);
}

}  // namespace
}  // namespace berth::test
