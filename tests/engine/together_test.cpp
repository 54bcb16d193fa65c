// Gangs that stay together, and gangs of no fixed size, by example.

#include <fmt/core.h>

#include <map>

#include "site.hpp"
#include "support/errors.hpp"

namespace berth::test {
namespace {

struct Racks : Site {
  // The name of a node starts with its rack's, and that of a rack with its zone's.
  void add(const std::string& rack, int nodes, const Resources& capacity = {{"gpu", 8}},
           const DeviceCounts& devices = {}) {
    for (int i = 0; i < nodes; ++i) {
      producer.put_node({.name = fmt::format("{}-{}", rack, added++),
                         .rack = "/" + rack,
                         .labels = {{"zone", rack.substr(0, 1)}},
                         .capacity = capacity,
                         .devices = devices});
    }
  }

  static Request worker(const std::string& expression = {}) {
    return ask("worker", expression, {{"gpu", 8}});
  }

  static Request tied(Request request) {
    request.tags = {"job"};
    request.expression = "in,rack,job";
    request.bootstrap = true;
    return request;
  }

  // "a1:3 b2:1"
  static std::string racks_of(const Outcome& outcome) {
    std::map<std::string, int> counts;
    for (const Allocation& each : outcome.allocations) {
      ++counts[each.node.substr(0, each.node.find('-'))];
    }
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [rack, count] : counts) parts.push_back(fmt::format("{}:{}", rack, count));
    return listed(parts);
  }

  const PlaceOptions in_a_rack{.dry_run = true, .within = "rack"};
  int added = 0;
};

TEST_CASE_FIXTURE(Racks, "of the racks that hold a gang, it takes the one with the least room") {
  add("a", 2);
  add("b", 9, {{"gpu", 7}});
  add("c", 6);
  add("d", 2, {{"gpu", 16}});
  CHECK(racks_of(place(worker(), 2, in_a_rack)) == "a:2");
  CHECK(racks_of(place(worker(), 3, in_a_rack)) == "d:3");
  CHECK(racks_of(place(worker("notin,node,worker"), 3, in_a_rack)) == "c:3");
  CHECK(racks_of(place(tied(worker()), 3, {.dry_run = true})) == "d:3");
}

TEST_CASE_FIXTURE(Racks, "a refusal says how near the roomiest rack came") {
  add("a", 9);
  add("b", 14);
  add("c", 3);
  for (const Outcome& outcome : {place(worker(), 16, in_a_rack), place(tied(worker()), 16)}) {
    REQUIRE_FALSE(outcome.placed());
    CHECK(outcome.failure->why == Refusal::impossible);
    CHECK(outcome.failure->fitted == 14);
    CHECK(outcome.failure->explanation.count == 0);
    CHECK(contains(outcome.explanation(), "the roomiest rack, /b, holds 14 of 16"));
  }
}

TEST_CASE_FIXTURE(Racks, "a gang that is tied by bootstrap still starts on the node it prefers") {
  add("a", 3);
  add("b", 5);
  add("c", 2);
  Request request = tied(worker());
  request.prefer = {{"zone=b", 1}, {"zone=c", 5}};
  CHECK(racks_of(place(request, 3)) == "b:3");
}

TEST_CASE_FIXTURE(Racks, "one rack is found among many that a leader just overfills") {
  for (int rack = 0; rack < 60; ++rack) {
    for (int node = 0; node < 16; ++node) {
      add(fmt::format("r{}", rack), 1, {{"gpu", 8}, {"cpu", 48 + node}});
    }
  }
  const Request big = ask("worker", "", {{"gpu", 8}, {"cpu", 48}});
  const Request leader = ask("leader", "", {{"cpu", 16}});
  Scheduler hasty(table, {.threads = 1, .seed = 1, .backtrack_budget = 1000});
  const auto within = [&] { return hasty.place({member(big, 16), member(leader)}, in_a_rack); };
  const auto by_tie = [&] {
    return hasty.place({member(tied(big), 16), member(tied(leader))}, {.dry_run = true});
  };
  for (const Outcome& outcome : {within(), by_tie()}) {
    REQUIRE_FALSE(outcome.placed());
    CHECK(outcome.failure->why == Refusal::impossible);
  }
  producer.update_node({.name = "r17-280", .capacity = Resources{{"gpu", 8}, {"cpu", 64}}});
  CHECK(racks_of(within()) == "r17:17");
  CHECK(racks_of(by_tie()) == "r17:17");
}

TEST_CASE_FIXTURE(Racks, "a rack's room is counted device by device") {
  add("a", 1, {}, {{"gpu", 3}});
  add("b", 2, {}, {{"gpu", 2}});
  add("c", 1, {{"gpu", 3}});
  const Request share = ask("w", "", {{"gpu", "600m"}});
  CHECK(racks_of(place(share, 3, in_a_rack)) == "a:3");
  CHECK(racks_of(place(share, 4, in_a_rack)) == "b:4");
  CHECK(racks_of(place(share, 5, in_a_rack)) == "c:5");
}

TEST_CASE_FIXTURE(Racks, "a leader's share of a device in use costs the workers nothing") {
  add("a", 1, {}, {{"gpu", 3}});
  REQUIRE(place(ask("other", "", {{"gpu", "500m"}})).placed());
  const std::vector gang = {member(ask("worker", "", {{"gpu", 1}}), 2),
                            member(ask("leader", "", {{"gpu", "500m"}}))};
  CHECK(racks_of(scheduler.place(gang, in_a_rack)) == "a:3");
}

TEST_CASE_FIXTURE(Racks, "room is exact for amounts beyond a float's precision") {
  constexpr std::int64_t odd = (std::int64_t{3} << 40) + 1;
  add("a", 1, {{"memory", (7 * odd) - 1}});
  add("b", 1, {{"memory", 7 * odd}});
  CHECK(racks_of(place(ask("w", "", {{"memory", odd}}), 6, in_a_rack)) == "a:6");
  CHECK(racks_of(place(ask("w", "", {{"memory", odd}}), 7, in_a_rack)) == "b:7");
}

TEST_CASE_FIXTURE(Racks, "a spread that no rack can meet is refuted, not searched") {
  for (int rack = 0; rack < 30; ++rack) {
    for (int node = 0; node < 12; ++node) {
      add(fmt::format("r{}", rack), 1, {{"cpu", 100 + added}});
    }
  }
  Request request = ask("w", "", {{"cpu", 1}});
  request.spread = {{.scope = "node", .tag = "w", .max_skew = 2}};
  Scheduler hasty(table, {.threads = 1, .seed = 1, .backtrack_budget = 1000});
  CHECK(hasty.place({member(request, 24)}, in_a_rack).placed());
  const Outcome outcome = hasty.place({member(request, 25)}, in_a_rack);
  REQUIRE_FALSE(outcome.placed());
  CHECK(outcome.failure->why == Refusal::impossible);
  CHECK(outcome.failure->fitted == 24);
}

TEST_CASE_FIXTURE(Racks, "within a level, a node that lacks it is never taken") {
  producer.put_level({.name = "zone", .label = "zone"});
  add_rack("/loose", {"x", "y"}, {{"gpu", 8}});
  const Outcome outcome = place(worker(), 2, {.within = "Zone"});
  REQUIRE_FALSE(outcome.placed());
  CHECK(contains(outcome.explanation(), "within one zone"));
  add("a1", 1);
  add("a2", 1);
  CHECK(racks_of(place(worker(), 2, {.within = "Zone"})) == "a1:1 a2:1");
}

TEST_CASE_FIXTURE(Racks, "the room of those to be evicted counts") {
  add("a", 2);
  add("b", 1);
  producer.allocate({.id = "old", .app = "app", .node = "a-0", .resources = {{"gpu", 8}}});
  CHECK_FALSE(place(worker(), 2, in_a_rack).placed());
  CHECK(racks_of(place(worker(), 2, {.evict = {"old"}, .within = "rack"})) == "a:2");
}

TEST_CASE_FIXTURE(Racks, "compact takes a rack, then a zone, then few of each") {
  producer.put_level({.name = "zone", .label = "zone"});
  for (const auto& [rack, nodes] : std::map<std::string, int>{{"x1", 2},
                                                              {"x2", 3},
                                                              {"y1", 4},
                                                              {"y2", 5},
                                                              {"y3", 1},
                                                              {"z1", 3},
                                                              {"z2", 4},
                                                              {"z3", 1}}) {
    add(rack, nodes);
  }
  const PlaceOptions options{.dry_run = true, .compact = {"rack", "zone"}};
  CHECK(racks_of(place(worker(), 5, options)) == "y2:5");
  CHECK(racks_of(place(worker(), 7, options)) == "z1:3 z2:4");
  CHECK(racks_of(place(worker(), 9, options)) == "y1:4 y2:5");
  CHECK(racks_of(place(worker(), 12, options)) == "x2:3 y1:4 y2:5");
  CHECK(place(worker(), 23, options).placed());
  CHECK(place(worker(), 24, options).failure->why == Refusal::impossible);
}

TEST_CASE_FIXTURE(Racks, "compact counts a cap on each rack") {
  for (int rack = 0; rack < 12; ++rack) add(fmt::format("r{}", rack), rack % 4 == 0 ? 5 : 2);
  const Outcome outcome = place(worker("at-most,rack,worker,3"), 9, {.compact = {"rack"}});
  CHECK(racks_of(outcome) == "r0:3 r4:3 r8:3");
}

TEST_CASE_FIXTURE(Racks, "compact adds the one rack that only the leader can use") {
  for (int rack = 0; rack < 8; ++rack) add(fmt::format("g{}", rack), rack < 2 ? 6 : 1);
  add("c", 1, {{"cpu", 8}});
  const std::vector gang = {member(ask("leader", "", {{"cpu", 8}})), member(worker(), 12)};
  CHECK(racks_of(scheduler.place(gang, {.compact = {"rack"}})) == "c:1 g0:6 g1:6");
}

TEST_CASE_FIXTURE(Racks, "compact takes more racks where two sizes compete for them") {
  for (int rack = 0; rack < 12; ++rack) add(fmt::format("r{}", rack), rack % 4 == 0 ? 4 : 1);
  const std::vector gang = {member(worker(), 6), member(ask("other", "", {{"gpu", 7}}), 6)};
  CHECK(racks_of(scheduler.place(gang, {.compact = {"rack"}})) == "r0:4 r4:4 r8:4");
}

TEST_CASE_FIXTURE(Racks, "compact works inside the domain that within chose") {
  producer.put_level({.name = "zone", .label = "zone"});
  add("x1", 1);
  add("x2", 3);
  add("x3", 2);
  add("y1", 9);
  CHECK(racks_of(place(worker(), 5, {.within = "zone", .compact = {"rack"}})) == "x2:3 x3:2");
}

TEST_CASE_FIXTURE(Racks, "a gang with min_count takes the rack that holds the most of it") {
  add("a", 9);
  add("b", 21);
  add("c", 20);
  Member workers = member(worker(), 32);
  workers.min_count = 8;
  CHECK(racks_of(scheduler.place({workers}, in_a_rack)) == "b:21");
  workers.count = 15;
  CHECK(racks_of(scheduler.place({workers}, in_a_rack)) == "c:15");
  workers.count = 32;
  workers.min_count = 22;
  CHECK(contains(scheduler.place({workers}, in_a_rack).explanation(), "holds 21 of 22"));
}

TEST_CASE_FIXTURE(Racks, "a repeat with min_count returns those that were placed") {
  add("a", 2);
  Member workers = member(worker(), 4);
  workers.ids = {"w0", "w1", "w2", "w3"};
  workers.min_count = 2;
  const Outcome first = scheduler.place({workers});
  CHECK(ids() == "w0 w1");
  add("b", 2);
  CHECK(scheduler.place({workers}).allocations == first.allocations);
  CHECK(table.stats().placements == 2);

  SUBCASE("unless too few are left") {
    producer.release("w1");
  }
  SUBCASE("or not the first ones") {
    producer.release("w0");
    workers.min_count = 1;
  }
  CHECK(code_of([&] { scheduler.place({workers}); }) == ErrorCode::conflict);
}

TEST_CASE_FIXTURE(Racks, "a member may need more than the least of another") {
  add("a", 4, {{"slot", 1}});
  Member helpers = member(ask("helper", "", {{"slot", 1}}), 6);
  helpers.min_count = 1;
  const Member leader = member(ask("leader", "cardinality,rack,helper,3,9", {{"slot", 1}}));
  CHECK(racks_of(scheduler.place({leader, helpers})) == "a:4");
  CHECK(table.allocations({.tag = "helper"}).items.size() == 3);
}

TEST_CASE_FIXTURE(Racks, "a bad scope or min_count is an error, and changes nothing") {
  add("a", 2);
  const auto refusal = [&](const PlaceOptions& options) {
    return code_of([&] { place(worker(), 1, options); });
  };
  CHECK(refusal({.within = "row"}) == ErrorCode::not_found);
  CHECK(refusal({.compact = {"rack", "row"}}) == ErrorCode::not_found);
  CHECK(refusal({.compact = {"rack", "RACK"}}) == ErrorCode::invalid_argument);
  CHECK(refusal({.compact = std::vector<std::string>(9, "rack")}) == ErrorCode::limit);
  Member workers = member(worker(), 2);
  workers.min_count = 3;
  CHECK(code_of([&] { scheduler.place({workers}); }) == ErrorCode::invalid_argument);
  CHECK(ids().empty());
}

}  // namespace
}  // namespace berth::test
