#include "queues/configs.hpp"
#include "support/errors.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <random>

namespace berth::test {
namespace {

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  QueueText text() {
    const std::string tree =
        capacity(pick({"", override_on()}) +
                 pick({"", "", property("root.auto-queue-creation-v2.enabled", "true")}));
    switch (random_() % 3) {
      case 0:
        return {tree, several([&] { return string_rule("") + ','; })};
      case 1:
        return {tree, several([&] { return string_rule("[create]") + option() + ','; })};
      default:
        return {fair(several([&] { return fair_rule(); }))};
    }
  }

  Application application() {
    Application made{.user = name(), .name = name()};
    for (auto count = random_() % 4; count > 0; --count) made.groups.push_back(name());
    made.queue = pick({"", "", "default", "tmp", "bob", "new", "root.devs", "root.users.x", ".x",
                       "auto.a.b", "root.users.a.b", "users"});
    return made;
  }

 private:
  std::string pick(const std::vector<std::string>& choices) {
    return choices[random_() % choices.size()];
  }

  template <class Make>
  std::string several(const Make& make) {
    std::string all;
    for (auto count = 1 + (random_() % 3); count > 0; --count) all += make();
    return all;
  }

  std::string name() {
    return pick({"bob", "dave", "zed", "ann.lee", "ops", "devs", "admins", "users", "auto"});
  }

  std::string string_rule(const std::string& mark) {
    std::string rule = pick({"u:%user:", "u:%user:", "u:bob:", "g:ops:", "g:devs:"});
    rule += pick({"", "root.", "root.users.", "auto.", "teams.", "root.auto.x" + mark + '.'});
    rule += pick({"", "", "%primary_group.", "%primary_group" + mark + '.', "%secondary_group."});
    rule +=
        pick({"%user", "%user", "%primary_group", "%specified", "%default", "%application", "tmp"});
    return rule + pick({"", mark});
  }

  std::string option() {
    return pick({"", ":fallthrough", ":fallthrough", ":default=tmp", ":default=root.auto.y",
                 ":default=nosuch", ",u:zed,dave:%reject"});
  }

  std::string fair_tag(const std::string& name) {
    return fmt::format(R"(<rule name={} create="{}")", name, pick({"true", "false"}));
  }

  std::string fair_rule() {
    const std::string simple =
        fair_tag(pick({R"("user")", R"("primaryGroup")", R"("secondaryGroupExistingQueue")",
                       R"("specified")", R"("default")", R"("default" queue="users")",
                       R"("default" queue="new")", R"("default" queue="a.b.c")"})) +
        "/>";
    return pick({simple, simple, fair_tag(R"("nestedUserQueue")") + '>' + simple + "</rule>",
                 R"(<rule name="reject"/>)"});
  }

  std::mt19937 random_;
};

bool warns_of(const QueueConversion& conversion, std::size_t rule) {
  return std::ranges::find(conversion.warnings, rule, &QueueFinding::rule) !=
         conversion.warnings.end();
}

// The converted rules over the same tree, with the flag that a warning may have asked for.
QueueText converted(QueueText text, const QueueConversion& conversion) {
  const auto end = text.config.find("</configuration>");
  if (end != std::string::npos && warns_of(conversion, 0)) text.config.insert(end, override_on());
  return {text.config, conversion.json};
}

TEST_CASE("a conversion keeps each answer, or warns of a rule that was tried") {
  std::size_t compared = 0;
  std::size_t changed = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    Generator generator(seed);
    const QueueText text = generator.text();
    if (contains(findings_of(text), "error: ")) continue;
    const auto before = QueueRules::parse(text);
    const auto conversion = before.convert();
    INFO("seed ", seed, ": ", text.rules.value_or(text.config), "\n", conversion.json);
    const auto after = QueueRules::parse(converted(text, conversion));
    CHECK(after.convert().json == conversion.json);
    for (int i = 0; i < 25; ++i) {
      const auto application = generator.application();
      const auto was = before.resolve(application);
      const auto now = after.resolve(application);
      if (std::ranges::any_of(was.trace, [&](const QueueStep& step) {
            return step.outcome != QueueStep::Outcome::did_not_match && step.rule != 0 &&
                   warns_of(conversion, step.rule);
          })) {
        changed += now.queue != was.queue ? 1 : 0;
      } else {
        ++compared;
        REQUIRE(now.queue == was.queue);
      }
    }
  }
  CHECK(compared > 10'000);
  CHECK(changed > 100);
}

TEST_CASE("plain strings convert without a warning, to the policy made for each") {
  const auto conversion =
      QueueRules::parse({capacity(), "g:ops:users.%user,u:%user:tmp"}).convert();
  CHECK(conversion.warnings.empty());
  CHECK(conversion.json == R"({
  "rules": [
    {"type": "group", "matches": "ops", "policy": "user", "parentQueue": "users", "create": true, "fallbackResult": "placeDefault"},
    {"type": "user", "matches": "*", "policy": "custom", "customPlacement": "tmp", "create": true, "fallbackResult": "placeDefault"}
  ]
}
)");
}

TEST_CASE("separate create flags cannot be kept, and the conversion says so") {
  const auto conversion =
      QueueRules::parse({capacity(override_on()), "u:%user:auto.%primary_group.%user[create]"})
          .convert();
  REQUIRE(conversion.warnings.size() == 1);
  CHECK(contains(conversion.warnings[0].message, "one create flag"));
}

}  // namespace
}  // namespace berth::test
