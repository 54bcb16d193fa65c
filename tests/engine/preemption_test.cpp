#include <berth/operations.hpp>

#include <berth/progress.hpp>

#include <fmt/core.h>

#include "internals.hpp"
#include "site.hpp"
#include "support/errors.hpp"

namespace berth::test {
namespace {

struct FullSite : Site {
  void hold(const std::string& id, const std::string& node, std::int32_t precedence,
            const Resources& resources, const std::string& tag = "batch") {
    producer.allocate({.id = id,
                       .app = "low",
                       .node = node,
                       .tags = {tag},
                       .resources = resources,
                       .precedence = precedence});
  }

  static Request urgent(const Resources& resources, const std::string& expression = {}) {
    Request request = ask("urgent", expression, resources);
    request.precedence = 9;
    return request;
  }

  // "NODES / VICTIMS", of a dry run.
  std::string foresee(const Request& request, std::size_t count = 1, PlaceOptions options = {}) {
    options.dry_run = options.preempt = true;
    const Outcome outcome = place(request, count, options);
    return outcome.placed() ? nodes_of(outcome) + " / " + listed(outcome.evicted) : "refused";
  }

  std::uint64_t rebuilds() {
    return detail::Internals::of(scheduler).placer.occupancy().rebuilds();
  }
};

TEST_CASE_FIXTURE(FullSite,
                  "a lower top precedence beats fewer victims, and an equal is never one") {
  add_rack("/r", {"a", "b", "c"}, {{"cpu", 4}});
  hold("a0", "a", 5, {{"cpu", 4}});
  for (const char* id : {"b0", "b1"}) hold(id, "b", 4, {{"cpu", 2}});
  hold("c0", "c", 9, {{"cpu", 4}});
  CHECK(foresee(urgent({{"cpu", 4}})) == "b / b0 b1");
  CHECK(foresee(urgent({{"cpu", 4}}), 3) == "refused");
  producer.update({.id = "a0", .precedence = 4});
  CHECK(foresee(urgent({{"cpu", 4}})) == "a / a0");
}

TEST_CASE_FIXTURE(FullSite, "of one precedence, one large victim goes before two small ones") {
  add_rack("/r", {"a"}, {{"cpu", 4}});
  hold("small0", "a", 0, {{"cpu", 1}});
  hold("large", "a", 0, {{"cpu", 2}});
  hold("small1", "a", 0, {{"cpu", 1}});
  CHECK(foresee(urgent({{"cpu", 2}})) == "a / large");
}

TEST_CASE_FIXTURE(FullSite, "a share of a device is freed on one device, not across two") {
  producer.put_node({.name = "g", .devices = {{"gpu", 2}}});
  const auto share = [&](const char* id, std::uint32_t device, const char* amount, int precedence) {
    producer.allocate({.id = id,
                       .app = "low",
                       .node = "g",
                       .resources = {{"gpu", amount}},
                       .precedence = precedence,
                       .devices = {{"gpu", {device}}}});
  };
  share("kept", 0, "600m", 9);
  share("useless", 0, "400m", 0);
  share("first", 1, "400m", 0);
  share("second", 1, "600m", 1);
  const Outcome outcome = place(urgent({{"gpu", "800m"}}), 1, {.dry_run = true, .preempt = true});
  CHECK(listed(outcome.evicted) == "first second");
  CHECK(outcome.allocations.at(0).devices == DeviceIndexes{{"gpu", {1}}});
  CHECK(foresee(urgent({{"gpu", "400m"}}), 2) == "g g / first useless");
  CHECK(foresee(urgent({{"gpu", 2}})) == "refused");
}

TEST_CASE_FIXTURE(FullSite, "the holder of a guard is evicted from another node of the rack") {
  add_rack("/r", {"a", "b"});
  producer.allocate({.id = "shy",
                     .app = "low",
                     .node = "b",
                     .expression = "notin,rack,all/urgent",
                     .guard = true});
  const Outcome outcome = scheduler.place({member(urgent({}), 1, "a")}, {.preempt = true});
  CHECK(nodes_of(outcome) == "a");
  CHECK(listed(outcome.evicted) == "shy");
}

TEST_CASE_FIXTURE(FullSite, "a repeat names the same victims, even on a table made from a dump") {
  add_rack("/r", {"a", "b"}, {{"cpu", 2}});
  for (const char* id : {"a0", "a1"}) hold(id, "a", 0, {{"cpu", 1}});
  hold("b0", "b", 1, {{"cpu", 2}});
  const auto again = [](Scheduler& own) {
    return own
        .place({{.request = own.prepare(urgent({{"cpu", 2}})), .ids = {"u"}}}, {.preempt = true})
        .evicted;
  };
  const std::vector<std::string> victims{"a0", "a1"};
  CHECK(again(scheduler) == victims);
  producer.sync("a", {{.id = "u", .app = "app", .tags = {"urgent"}, .resources = {{"cpu", 2}}}});
  CHECK(again(scheduler) == victims);

  Site copy;
  Operations operations(copy.table);
  table.dump([&](std::string_view line) { REQUIRE(operations.apply(line).ok); });
  CHECK(again(copy.scheduler) == victims);
  CHECK(copy.ids() == "b0 u");
}

TEST_CASE_FIXTURE(FullSite, "a gang evicts only below the lowest of its members") {
  add_rack("/r", {"a", "b"}, {{"cpu", 1}});
  hold("a0", "a", 5, {{"cpu", 1}});
  hold("b0", "b", 5, {{"cpu", 1}});
  Request worker = urgent({{"cpu", 1}});
  worker.precedence = 5;
  CHECK_FALSE(
      scheduler.place({member(urgent({{"cpu", 1}})), member(worker)}, {.preempt = true}).placed());
  CHECK(ids() == "a0 b0");
}

TEST_CASE_FIXTURE(FullSite,
                  "containers beyond min_count evict nobody, and take the room that is left") {
  add_rack("/r", {"a", "b"}, {{"cpu", 3}});
  hold("a0", "a", 0, {{"cpu", 3}});
  hold("b0", "b", 1, {{"cpu", 3}});
  Member workers = member(urgent({{"cpu", 1}}), 6);
  workers.min_count = 2;
  const Outcome outcome = scheduler.place({workers}, {.preempt = true});
  CHECK(nodes_of(outcome) == "a a a");
  CHECK(listed(outcome.evicted) == "a0");
}

TEST_CASE_FIXTURE(FullSite, "a gang that needs one rack clears the rack that lacks the least") {
  add_rack("/full", {"a", "b", "c"}, {{"cpu", 1}});
  add_rack("/nearly", {"d", "e", "f"}, {{"cpu", 1}});
  for (const char* node : {"a", "b", "c", "d"}) hold(node, node, 0, {{"cpu", 1}});
  CHECK(foresee(urgent({{"cpu", 1}}), 3, {.within = "rack"}) == "d e f / d");
}

TEST_CASE_FIXTURE(FullSite, "a budget's slack goes to the one container that makes the room") {
  add_rack("/r", {"a"}, {{"cpu", 4}});
  hold("large", "a", 1, {{"cpu", 2}}, "db");
  for (const char* id : {"small0", "small1"}) hold(id, "a", 0, {{"cpu", 1}}, "db");
  CHECK(foresee(urgent({{"cpu", 2}})) == "a / small0 small1");
  producer.put_budget({.name = "quorum", .target = "db", .min_running = 2, .strict = true});
  CHECK(foresee(urgent({{"cpu", 2}})) == "a / large");
  CHECK(contains(place(urgent({{"cpu", 3}}), 1, {.preempt = true}).explanation(),
                 "strict budget quorum"));
}

TEST_CASE_FIXTURE(FullSite, "a strict budget holds against evict too") {
  add_rack("/r", {"a"}, {{"cpu", 2}});
  for (const char* id : {"db0", "db1"}) hold(id, "a", 0, {{"cpu", 1}}, "db");
  producer.put_budget({.name = "quorum", .target = "all/db", .min_running = 1, .strict = true});
  CHECK(
      contains(place(urgent({{"cpu", 2}}), 1, {.evict = {"db0", "db1"}}).explanation(), "quorum"));
  CHECK_FALSE(place(urgent({{"cpu", 2}}), 1, {.evict = {"db0"}, .preempt = true}).placed());
  CHECK(place(urgent({{"cpu", 1}}), 1, {.evict = {"db0", "db0"}}).placed());
}

TEST_CASE_FIXTURE(FullSite,
                  "an application at its quota displaces its own lower work, and nobody else's") {
  add_rack("/r", {"a"}, {{"cpu", 8}});
  hold("other", "a", 0, {{"cpu", 2}});
  producer.put_quota({.name = "q", .app = "app", .resources = {{"cpu", 2}}});
  REQUIRE(scheduler
              .place({{.request = scheduler.prepare(ask("own", "", {{"cpu", 2}})), .ids = {"own"}}})
              .placed());
  CHECK(foresee(urgent({{"cpu", 2}})) == "a / own");
  CHECK(foresee(urgent({{"cpu", 3}})) == "refused");
}

TEST_CASE_FIXTURE(FullSite,
                  "the lists of tenants follow the table, and forget a batch that was not kept") {
  add_rack("/r", {"a", "b"}, {{"cpu", 1}});
  hold("a0", "a", 2, {{"cpu", 1}});
  hold("b0", "b", 3, {{"cpu", 1}});
  const Request request = urgent({{"cpu", 1}});
  CHECK(foresee(request) == "a / a0");
  table.dry_run([&] {
    producer.release("b0");
    hold("tentative", "b", 1, {{"cpu", 1}});
    CHECK(foresee(request) == "b / tentative");
  });
  CHECK(foresee(request) == "a / a0");
  producer.update({.id = "b0", .precedence = -4});
  CHECK(foresee(request) == "b / b0");
  CHECK(rebuilds() == 1);

  for (std::size_t i = 0; i <= table::remembered_movements / 2; ++i) {
    producer.update({.id = "a0", .precedence = -5 - static_cast<int>(i % 2)});
  }
  CHECK(foresee(request) == "a / a0");
  CHECK(rebuilds() == 2);
  producer.update_node({.name = "a", .rack = "/other"});
  CHECK(foresee(request) == "a / a0");
}

TEST_CASE_FIXTURE(FullSite, "an explanation names up to ten of the containers in the way") {
  add_rack("/r", {"a", "b"});
  add_rack("/other", {"c"});
  run("elsewhere", "web", "c");
  run("beside", "web", "a");
  const auto blockers = [&](const char* expression) {
    const auto reasons = scheduler.explain(scheduler.prepare(ask("x", expression)), "a").reasons;
    return reasons.at(0).on_node->blockers;
  };
  run("near", "web", "b");
  CHECK(listed(blockers("notin,node,web")) == "beside");
  CHECK(listed(blockers("notin,rack,web")) == "beside near");
  CHECK(blockers("notin,rack,not-self/web").empty());
  for (int i = 0; i < 20; ++i) run(fmt::format("more{}", i), "web", "b");
  CHECK(blockers("at-most,rack,web,3").size() == 10);
}

TEST_CASE_FIXTURE(FullSite, "a share takes the device that the fewest victims free") {
  producer.put_node({.name = "g", .devices = {{"gpu", 2}}});
  const auto share = [&](const std::string& id, const char* amount, std::uint32_t device) {
    producer.allocate({.id = id,
                       .app = "low",
                       .node = "g",
                       .resources = {{"gpu", amount}},
                       .devices = {{"gpu", {device}}}});
  };
  for (int i = 0; i < 5; ++i) share(fmt::format("fifth{}", i), "0.2", 0);
  for (int i = 0; i < 5; ++i) share(fmt::format("tenth{}", i), "0.1", 1);
  const Outcome outcome = place(urgent({{"gpu", "0.6"}}), 1, {.preempt = true});
  REQUIRE(outcome.evicted.size() == 1);
  CHECK(outcome.evicted[0].starts_with("tenth"));
}

TEST_CASE_FIXTURE(FullSite, "a job that a budget holds back leaves the slack to a gang's victims") {
  add_rack("/r", {"a"}, {{"cpu", 4}});
  REQUIRE(place(ask("batch", {}, {{"cpu", 2}}), 2, {.job = "pair"}).placed());
  add_rack("/r", {"b"}, {{"cpu", 4}});
  hold("lone", "b", 5, {{"cpu", 4}});
  producer.put_budget({.name = "one", .target = "all/batch", .disruptions_allowed = 1});
  CHECK(listed(place(urgent({{"cpu", 2}}), 2, {.preempt = true}).evicted) == "lone");
}

TEST_CASE_FIXTURE(FullSite, "a node that breaks no budget is found among many that must") {
  for (int i = 0; i < 50; ++i) {
    const std::string node = fmt::format("n{}", i);
    add_rack("/r", {node.c_str()}, {{"cpu", 8}});
    for (const char* id : {"a", "b"}) hold(node + id, node, 0, {{"cpu", 2}});
    hold(node + "c", node, i == 31 ? 5 : 9, {{"cpu", 4}});
  }
  producer.put_budget({.name = "one", .target = "all/batch", .disruptions_allowed = 1});
  CHECK(foresee(urgent({{"cpu", 4}})) == "n31 / n31c");
}

TEST_CASE_FIXTURE(
    FullSite, "a gang whose victims keep changing takes others, with no search under the lock") {
  std::vector<std::string> nodes;
  for (int i = 0; i < 6; ++i) {
    producer.put_node({.name = nodes.emplace_back(fmt::format("n{}", i)), .devices = {{"gpu", 2}}});
  }
  producer.put_node({.name = "idle", .devices = {{"gpu", 2}}});
  int generation = 0;
  std::int32_t precedence = 0;
  const auto replace_all = [&] {
    producer.remove_application("low");
    for (const auto& node : nodes) {
      if (table.node(node)->allocations != 0) continue;
      for (const char* id : {"a", "b"})
        hold(fmt::format("{}{}{}", node, id, generation), node, precedence, {{"gpu", 1}});
    }
    ++generation;
  };
  replace_all();
  const Progress hook([&](std::string_view doing, std::uint64_t, std::uint64_t) {
    if (doing != "searching") return;
    REQUIRE_FALSE(table.stats().lock_holder);
    replace_all();
  });
  const Outcome outcome = place(urgent({{"gpu", 2}}), 3, {.preempt = true});
  CHECK(outcome.conflicts == 1);
  CHECK(outcome.evicted.size() == 4);

  // Where the new victims are dearer, it searches again first.
  precedence = 1;
  const Outcome dearer = place(urgent({{"gpu", 2}}), 2, {.preempt = true});
  CHECK(dearer.conflicts == 2);
  CHECK(dearer.evicted.size() == 4);
  CHECK(table.check().problems.empty());
}

}  // namespace
}  // namespace berth::test
