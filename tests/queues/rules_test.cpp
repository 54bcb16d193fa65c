#include "queues/configs.hpp"
#include "support/errors.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

namespace berth::test {
namespace {

using Outcome = QueueStep::Outcome;

constexpr const char* no_rules = R"({"rules": []})";

TEST_CASE("plain strings place in the queue, or else in the default queue") {
  CHECK(answer("u:%user:%user", by("alice")) == "root.users.alice");
  CHECK(answer("u:%user:%user", by("zed")) == "root.default");
  CHECK(answer("u:%user:%primary_group", by("zed", {"devs", "ops"})) == "root.teams.devs");
  CHECK(answer("u:%user:%primary_group", by("zed", {"staff"})) == "root.default");
  const std::string nested = "u:%user:root.users.%primary_group.%user";
  CHECK(answer(nested, by("carol", {"admins"})) == "root.users.admins.carol");
  CHECK(answer(nested, by("zed", {"staff"})) == "root.default");
  CHECK(answer("u:bob:root.users.bob", by("bob")) == "root.users.bob");
  CHECK(answer("g:users:root.users.jobs", by("zed", {"staff", "users"})) == "root.users.jobs");
}

TEST_CASE("odd pairs of selector and target work, with a warning") {
  CHECK(contains(findings("g:%user:root.users.jobs"), "warning: rule 1"));
  CHECK(contains(findings("u:alice:%primary_group.%user"), "warning: rule 1"));
  CHECK(contains(findings("g:bob:%secondary_group"), "warning: rule 1"));
  CHECK(answer("g:%user:root.users.jobs", by("zed", {"zed"})) == "root.users.jobs");
  CHECK(answer("u:dave:%primary_group.%user", by("dave", {"ops"})) == "root.teams.ops.dave");
  CHECK(answer("g:bob:%secondary_group", by("zed", {"bob", "devs"})) == "root.teams.devs");
}

TEST_CASE("only a create mark lets a segment be created") {
  const auto zed = by("zed", {"staff"});
  CHECK(answer("u:%user:root.users.%user[create]", zed) == "root.users.zed");
  CHECK(answer("u:%user:root.users.%user:default=tmp", zed) == "root.tmp");
  CHECK(answer("u:%user:root.auto.%primary_group.%user[create]", zed) == "root.default");
  CHECK(answer("u:%user:root.auto.%primary_group[create].%user", zed) == "root.default");
  CHECK(answer("u:%user:root.teams.%user[create]", zed) == "root.default");
  CHECK(answer("u:%user:root.users.%primary_group[create].%user[create]:fallthrough", zed) ==
        "root.users.staff.zed");
}

TEST_CASE("a marked first name is created under a root that creates") {
  const std::string rules = "u:%user:%primary_group[create].%user[create]:defaultQueue=root.tmp";
  const auto open_root = capacity(property("root.auto-queue-creation-v2.enabled", "true"));
  CHECK(answer_of({open_root, rules}, by("zed", {"staff"})) == "root.staff.zed");
  CHECK(answer(rules, by("zed", {"staff"})) == "root.tmp");
  CHECK(answer(rules, by("dave", {"ops"})) == "root.teams.ops.dave");
}

TEST_CASE("a rule may have its own default queue, and fallthrough wins over it") {
  const std::string rule = "u:%user:root.teams.%primary_group[create].%user[create]";
  const auto zed = by("zed", {"staff"});
  CHECK(answer(rule + R"(:default="root.tmp")", zed) == "root.tmp");
  CHECK(answer(rule + ":defaultQueue=root.tmp", zed) == "root.tmp");
  CHECK(answer(rule + ":default=root.tmp:fallthrough,u:%user:jobs", zed) == "root.users.jobs");
  CHECK(answer(R"(u:%user:%default[create]:default="root.auto.new")", zed) == "root.auto.new");
  CHECK(answer(R"(u:%user:%default[create]:default="root.tmp")", zed) == "root.tmp");
  CHECK(answer("u:%user:%default:default=root.auto.new", zed) == "rejected");
}

TEST_CASE("specified, default and reject work as strings") {
  const std::string creating = R"(u:%user:%specified[create]:default="root.tmp")";
  CHECK(answer_of({capacity(override_on()), "u:%user:%specified"}, by("zed", {}, "jobs")) ==
        "root.users.jobs");
  CHECK(answer("u:%user:%specified[create]", by("zed", {}, "root.auto.x")) == "root.auto.x");
  CHECK(answer(creating, by("zed", {}, "root.teams.x")) == "root.tmp");
  CHECK(answer("u:%user:%default", by("zed")) == "root.default");
  CHECK(answer("u:%user:%reject", by("zed")) == "rejected");
}

TEST_CASE("a chain falls through from rule to rule") {
  const std::string chain =
      "u:%user:root.users.%primary_group[create].%user[create]:fallthrough,\n"
      "u:%user:%specified:fallthrough,u:%user:%default:fallthrough,u:%user:%reject";
  CHECK(findings(chain).empty());
  CHECK(answer(chain, by("zed", {"staff"}, "tmp")) == "root.users.staff.zed");
  CHECK(answer(chain, by("zed", {"jobs"}, "tmp")) == "root.tmp");
  CHECK(answer(chain, by("zed", {"jobs"})) == "root.default");
  const auto no_default = capacity(property("root.queues", "users"));
  CHECK(answer_of({no_default, chain}, by("zed", {"jobs"})) == "rejected");
}

TEST_CASE("only Hadoop's own formats obey the override flag") {
  const auto asks = by("alice", {}, "tmp");
  CHECK(answer("u:%user:%user", asks) == "root.tmp");
  CHECK(answer_of({capacity(override_on()), "u:%user:%user"}, asks) == "root.users.alice");
  CHECK(answer("u:%user:%user:fallthrough", asks) == "root.users.alice");
  CHECK(answer(json(R"("policy": "user")"), asks) == "root.tmp");
  CHECK(answer(json(R"("queue": "%user")"), asks) == "root.users.alice");
  CHECK(answer("rule: type=user matches=* queue=%user", asks) == "root.users.alice");
}

TEST_CASE("only the extended formats match a list") {
  CHECK(answer("u:alice, bob:tmp:fallthrough,g:x,y:jobs", by("bob")) == "root.tmp");
  CHECK(answer("u:alice, bob:tmp:fallthrough,g:x,y:jobs", by("zed", {"y"})) == "root.users.jobs");
  CHECK(answer("rule: type=user matches=alice, bob queue=tmp", by("bob")) == "root.tmp");
  const std::string start = R"({"rules": [{"type": "user", "matches": "alice,bob", )";
  CHECK(answer(start + R"("queue": "tmp"}]})", by("bob")) == "root.tmp");
  CHECK(answer(start + R"("policy": "reject"}]})", by("bob")) == "root.default");
  CHECK(contains(findings("u:alice,bob:tmp"), "error: rule 1"));
}

TEST_CASE("blocks mean what the strings mean") {
  const auto block = [](const std::string& rest) { return "rule: type=user matches=* " + rest; };
  CHECK(answer(block("queue=%user fallthrough=false"), by("bob")) == "root.users.bob");
  CHECK(answer(block("queue={ parent=%primary_group leaf=%user } fallthrough=false"),
               by("dave", {"ops"})) == "root.teams.ops.dave");
  CHECK(answer("rule:\n  type= user\n  matches = alice # just one\n  queue=root.users.alice\n"
               "  fallthrough=false",
               by("alice")) == "root.users.alice");
  CHECK(answer(block("queue={ parent=root.users leaf=%user[create] } fallthrough=false"),
               by("zed")) == "root.users.zed");
  CHECK(answer(block("queue={ parent=%primary_group[create] leaf=%user[create] } "
                     "fallthrough=false defaultQueue=root.tmp"),
               by("zed", {"staff"})) == "root.tmp");
  CHECK(answer(block("queue=%specified fallthrough=false"), by("zed", {}, "tmp")) == "root.tmp");
  CHECK(answer(block("queue=%reject"), by("zed")) == "rejected");
}

TEST_CASE("a nested block takes any of three outer rules") {
  const auto zed = by("zed", {"staff", "admins"});
  for (const std::string kind : {"nested { inner=%user", "nested_user {"}) {
    const auto nested = [&](const std::string& outer) {
      return fmt::format(R"(rule={} parent="root.users" outer_create=true inner_create=true {} }})",
                         kind, outer);
    };
    CHECK(answer(nested("outer=%primary_group"), zed) == "root.users.staff.zed");
    CHECK(answer(nested("outer=%secondary_group"), by("carol", zed.groups)) ==
          "root.users.admins.carol");
    CHECK(answer(nested("outer=%default"), zed) == "root.users.zed");
    CHECK(answer(nested(""), zed) == "root.users.zed");
    CHECK(answer("rule: type=user matches=bob " + nested(""), zed) == "root.default");
    CHECK(contains(findings(nested("outer=%primary_group / %default")), "one value"));
  }
}

TEST_CASE("extended JSON chains nested queues, specified, default and reject") {
  const std::string rules = R"({"rules": [
    {"type": "user", "matches": "user3", "fallthrough": true, "defaultQueue": "root.tmp",
     "queue": {"parent": "root.users.%primary_group[create]", "leaf": "%user[create]"}},
    {"type": "user", "matches": "*", "fallthrough": true, "defaultQueue": "root.tmp",
     "queue": {"parent": "root.users", "leaf": "%user[create]"}},
    {"type": "user", "matches": "*", "queue": "%specified", "fallthrough": true,
     "defaultQueue": "root.tmp"},
    {"type": "user", "matches": "*", "queue": "%default", "defaultQueue": "root.something"},
    {"type": "user", "matches": "*", "queue": "%reject"}]})";
  CHECK(answer(rules, by("user3", {"staff"})) == "root.users.staff.user3");
  CHECK(answer(rules, by("zed")) == "root.users.zed");
  CHECK(answer(rules, by("admins", {}, "jobs")) == "root.users.jobs");
  CHECK(answer(rules, by("admins")) == "root.something");
  CHECK(contains(findings(rules), "rules:9: warning: rule 5"));
}

TEST_CASE("every variation of a nested JSON rule means the same") {
  const std::string flags = R"("parent": "root.users", "outer_create": true, "inner_create": true)";
  for (const std::string start :
       {R"("queue": {"outer_rule": "%primary_group", "leaf": "%user", )",
        R"("policy": {"outer": "primary_group", "inner": "user", )",
        R"("policy": {"outer": "primary_group", )",
        "\"policy\": \"nested\", \"nestedRule\": { // a comment\n\"outer\": \"primary_group\", "}) {
    const auto rules = json(std::string(start).append(flags).append("}"));
    CHECK(findings(rules).empty());
    CHECK(answer(rules, by("zed", {"staff"})) == "root.users.staff.zed");
  }
}

TEST_CASE("a JSON policy may be specified, default or reject") {
  CHECK(answer_of({capacity(override_on()), json(R"("policy": "specified", "create": true)")},
                  by("zed", {}, "root.users.x")) == "root.users.x");
  CHECK(answer(json(R"("policy": "default", "defaultQueue": "root.auto.x", "create": true)"),
               by("zed")) == "root.auto.x");
  CHECK(answer(json(R"("policy": "reject")"), by("zed")) == "rejected");
}

TEST_CASE("a dotted user is matched as written, and cleaned in the queue") {
  CHECK(answer("u:ann.lee:root.users.%user", by("ann.lee")) == "root.users.ann_dot_lee");
  CHECK(answer(R"({"rules": [{"type": "user", "matches": "%user", "policy": "reject"}]})",
               by("ann.lee")) == "rejected");
}

TEST_CASE("a user with no group falls through") {
  for (const std::string variable : {"%primary_group", "%secondary_group"}) {
    CHECK(answer("u:%user:root.auto." + variable, by("zed")) == "root.default");
    CHECK(answer("u:%user:root.auto." + variable + "[create]:fallthrough,u:%user:tmp", by("zed")) ==
          "root.tmp");
  }
  CHECK(answer_of({fair(R"(<rule name="secondaryGroupExistingQueue"/>
                        <rule name="primaryGroup" create="false"/><rule name="default"/>)")},
                  by("zed")) == "root.default");
}

TEST_CASE("with no default queue, the refusal says so") {
  const auto config = capacity(property("root.queues", "users"));
  for (const std::string rules : {"u:%user:%user", "u:bob:bob"}) {
    const auto result = QueueRules::parse({config, rules}).resolve(by("zed"));
    CHECK(contains(result.rejection.value_or(""), "there is no default queue"));
  }
}

TEST_CASE("no queue is ever named after a variable") {
  CHECK(contains(findings("u:%user:root.auto.%usr"), "error: rule 1"));
  CHECK(contains(findings("u:%usr:tmp"), "unknown variable '%usr'"));
  CHECK(answer("u:%user:root.auto.%user", by("%user")) == "root.default");
  CHECK(answer(no_rules, by("zed", {}, "root.auto.%user")) == "rejected");
  CHECK(answer_of({fair(R"(<rule name="specified"/><rule name="default"/>)")},
                  by("zed", {}, "%x")) == "root.default");
}

TEST_CASE("an application's name makes one segment") {
  const auto rules = json(R"("policy": "applicationName", "parentQueue": "auto")");
  CHECK(answer(rules, {.user = "zed", .name = "job.py"}) == "root.auto.job_dot_py");
  CHECK(answer(rules, {.user = "zed", .name = "my job"}) == "root.default");
}

TEST_CASE("a secondary group is found after a short name, and in a default") {
  const auto zed = by("zed", {"ops", "staff", "devs"});
  CHECK(answer("u:%user:teams.%secondary_group", zed) == "root.teams.devs");
  CHECK(answer(json(R"("policy": "setDefaultQueue", "value": "teams.%secondary_group"},
                       {"type": "user", "matches": "*", "policy": "defaultQueue")"),
               zed) == "root.teams.devs");
  CHECK(answer_of({fair(R"(<rule name="secondaryGroupExistingQueue"/><rule name="default"/>)")},
                  by("zed", {"devs"})) == "root.default");
}

TEST_CASE("what no rule placed goes to the queue that it names") {
  CHECK(answer(no_rules, by("zed", {}, "jobs")) == "root.users.jobs");
  CHECK(answer(no_rules, by("zed", {}, "root.auto.a.b")) == "root.auto.a.b");
  for (const std::string refused :
       {"users", "users.jobs", "root.users.x", "root.auto.a.b.c", "x"}) {
    CHECK(answer(no_rules, by("zed", {}, refused)) == "rejected");
  }
}

TEST_CASE("a stopped queue and a depth limit refuse what the rules chose") {
  const auto stopped = capacity(property("root.users.state", "STOPPED"));
  CHECK(QueueRules::parse({stopped, "u:%user:%user"}).resolve(by("bob")).rejection ==
        "queue 'root.users' is stopped");
  const auto shallow = capacity(property("auto-queue-creation-v2.maximum-queue-depth", "1"));
  CHECK(answer_of({shallow, "u:%user:auto.x.%user"}, by("bob")) == "rejected");
}

TEST_CASE("the trace has each rule that was tried") {
  const auto result =
      QueueRules::parse(
          {capacity(), "u:bob:tmp,u:%user:teams.%user:fallthrough,u:%user:jobs,u:x:tmp"})
          .resolve(by("zed"));
  REQUIRE(result.trace.size() == 3);
  CHECK(result.trace[0].outcome == Outcome::did_not_match);
  CHECK(result.trace[1].outcome == Outcome::fell_through);
  CHECK(result.trace[1].text == "u:%user:teams.%user:fallthrough");
  CHECK(contains(result.trace[1].detail, "queue 'root.teams.zed' is missing"));
  CHECK(result.trace[2].outcome == Outcome::chosen);
  CHECK(result.trace[2].rule == 3);
}

TEST_CASE("an unreachable rule is a warning, and in the Fair Scheduler an error") {
  CHECK(contains(findings("u:%user:%user,u:bob:tmp"), "warning: rule 2 'u:bob:tmp': unreachable"));
  CHECK(contains(findings("g:a:tmp,u:a:tmp,g:a:jobs"), "rule 3 'g:a:jobs': unreachable: rule 1"));
  CHECK(contains(findings("u:%user:root.tmp:fallthrough,u:bob:jobs"), "unreachable"));
  CHECK(findings("u:%user:%user:fallthrough,u:bob:tmp").empty());
  CHECK(contains(findings_of({fair(R"(<rule name="user"/><rule name="default"/>)")}),
                 R"(error: rule 2 '<rule name="default"/>': unreachable)"));
}

}  // namespace
}  // namespace berth::test
