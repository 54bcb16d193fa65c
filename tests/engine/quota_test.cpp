#include "examiner.hpp"
#include "random_gang.hpp"
#include "site.hpp"
#include "support/errors.hpp"
#include "support/scale.hpp"

namespace berth::test {
namespace {

struct CappedSite : Site {
  CappedSite() {
    add_rack("/r", {"a", "b"}, {{"cpu", 64}, {"gpu", 8}});
    producer.put_quota({.name = "cap", .app = "app", .resources = {{"cpu", 10}}});
  }

  [[nodiscard]] Quantity used(std::size_t quota = 0) const {
    return table.quotas().items.at(quota).used.at("cpu");
  }
};

TEST_CASE_FIXTURE(CappedSite, "a gang over its quota is refused whole, and names the member") {
  const Outcome outcome =
      scheduler.place({member(ask("x", "", {{"cpu", 2}}), 4), member(ask("y", "", {{"cpu", 3}}))});
  REQUIRE_FALSE(outcome.placed());
  CHECK(outcome.failure->why == Refusal::impossible);
  CHECK(outcome.failure->member == 1);
  CHECK(contains(outcome.explanation(), "0 of cpu is used, of 10; needs 11 more"));
  CHECK(ids().empty());
}

TEST_CASE_FIXTURE(CappedSite,
                  "members with a min_count grow as far as the quota, the first first") {
  std::vector gang = {member(ask("x", "", {{"cpu", 4}}), 9), member(ask("y", "", {{"cpu", 1}}), 9)};
  for (Member& each : gang) each.min_count = 1;
  CHECK(scheduler.place(gang).allocations.size() == 4);
  CHECK(table.allocations({.tag = "x"}).items.size() == 2);
  CHECK(used() == 10);
}

TEST_CASE_FIXTURE(
    CappedSite, "over its quota, an application can still move, and place what the quota ignores") {
  producer.allocate({.id = "fact", .app = "app", .node = "a", .resources = {{"cpu", 12}}});
  CHECK_FALSE(place(ask("x", "", {{"cpu", 1}})).placed());
  CHECK(place(ask("x", "", {{"gpu", 1}})).placed());
  CHECK(scheduler.move("fact").placed());
  CHECK(place(ask("x", "", {{"cpu", 10}}), 1, {.evict = {"fact"}}).placed());
}

TEST_CASE_FIXTURE(CappedSite, "what an application holds follows it to another tag and queue") {
  producer.put_quota({.name = "queue", .queue = "root.eng", .resources = {{"cpu", 5}}});
  producer.put_quota({.name = "tag", .app_tag = "prod", .resources = {{"cpu", 5}}});
  producer.put_application({.id = "app", .tags = {"prod"}, .queue = "engineering"});
  REQUIRE(place(ask("x", "", {{"cpu", 2}}), 2).placed());
  CHECK((used(1) == 0 && used(2) == 4));
  producer.put_application({.id = "app", .queue = "eng.ci"});
  CHECK((used(1) == 4 && used(2) == 0));
  producer.remove_application("app");
  CHECK((used(0) == 0 && used(1) == 0));
  CHECK(table.check().problems.empty());
}

TEST_CASE_FIXTURE(CappedSite, "a sum past 64 bits is kept exactly") {
  const Quantity huge = Quantity::from_thousandths(INT64_MAX / 4 * 3);
  for (const char* node : {"a", "b"}) {
    producer.allocate({.id = node, .app = "app", .node = node, .resources = {{"cpu", huge}}});
  }
  CHECK(used() == Quantity::from_thousandths(INT64_MAX));
  producer.release("a");
  CHECK(used() == huge);
}

TEST_CASE_FIXTURE(CappedSite,
                  "schedule stops at the quota, says so, and goes on when there is room in it") {
  producer.ask("app", {{.name = "*", .resources = {{"cpu", 4}}, .count = 5}});
  producer.ask("other", {{.name = "*", .resources = {{"cpu", 4}}, .count = 3}});
  CHECK(scheduler.schedule().items.size() == 5);
  CHECK(contains(scheduler.quotas_reached().at(0).constraint, "quota cap"));
  CHECK(scheduler.pending().items.at(0).why == Wait::quota);
  producer.release(table.allocations({.app = "app"}).items.at(0).id);
  CHECK(scheduler.schedule().items.size() == 1);
  producer.remove_quota("cap");
  CHECK(scheduler.schedule().items.size() == 2);
  CHECK(scheduler.quotas_reached().empty());
}

TEST_CASE_FIXTURE(CappedSite, "a host's entry is held to the quota at its own size") {
  producer.ask("app",
               {{.name = "a", .resources = {{"cpu", 11}}, .count = 1},
                {.name = "/r", .count = 1, .relax_locality = false},
                {.name = "*", .resources = {{"cpu", 1}}, .count = 1, .relax_locality = false}});
  CHECK(scheduler.schedule().items.empty());
  CHECK(scheduler.pending().items.at(0).why == Wait::quota);
}

TEST_CASE("a gang is placed exactly when it is valid and within every quota") {
  unsigned refused_for_quota = 0;
  unsigned placed = 0;
  for (unsigned seed = 0; seed < scaled(60); ++seed) {
    CAPTURE(seed);
    Mirror mirror;
    Generator generate(mirror, seed, {.nodes = 5, .racks = 2, .rarity = 12});
    generate.add_nodes();
    Scheduler scheduler(mirror.table(), {.threads = 1, .seed = seed});
    Producer producer(mirror.table());
    for (int turn = 0; turn < 30; ++turn) {
      constexpr int most = 4;
      if (turn == 5) {
        producer.put_quota({.name = "one", .app = "app0", .resources = {{"cpu", most}}});
        producer.put_quota({.name = "some", .app_tag = "prod", .resources = {{"cpu", most}}});
      }
      generate.change();
      if (turn < 5) continue;
      const auto gang = random_gang(generate, scheduler, 1 + generate.below(3));
      const auto holds = [&](const auto& covers) {
        const auto cpu_of = [&](const reference::Request& each) {
          return covers(each.owner()) && each.resources.contains("cpu") ? each.resources.at("cpu")
                                                                        : 0;
        };
        std::int64_t wanted = 0;
        std::int64_t used = 0;
        for (const auto& each : gang.containers) wanted += cpu_of(each);
        for (const auto& entry : mirror.model().containers) used += cpu_of(entry.second);
        return wanted == 0 || used + wanted <= most;
      };
      const auto& tags = mirror.model().app_tags;
      const bool is_within = holds([](const std::string& app) { return app == "app0"; }) &&
                             holds([&](const std::string& app) {
                               return tags.contains(app) && tags.at(app).contains("prod");
                             });
      const bool is_valid = has_valid_gang(mirror.model(), gang.containers);
      INFO(gang.text, mirror.text());
      const Outcome outcome = scheduler.place(gang.members);
      REQUIRE(outcome.placed() == (is_valid && is_within));
      for (std::size_t i = 0; i < outcome.allocations.size(); ++i)
        mirror.adopt(outcome.allocations[i], gang.containers[i]);
      refused_for_quota += is_valid && !is_within ? 1 : 0;
      placed += outcome.placed() ? 1 : 0;
    }
    require_sound(mirror);
  }
  CHECK(refused_for_quota > scaled(30));
  CHECK(placed > scaled(200));
}

}  // namespace
}  // namespace berth::test
