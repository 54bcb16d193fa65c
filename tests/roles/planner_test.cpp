#include <doctest/doctest.h>
#include <fmt/core.h>
#include <unistd.h>
#include <berth/berth.hpp>

#include <atomic>
#include <map>
#include <random>
#include <thread>

#include "support/errors.hpp"

namespace berth {
namespace {

Table nameless_table() {
  const std::string name = fmt::format("berth-roles-test-{}", getpid());
  Table table = Table::create(name, {.max_bytes = 1 << 30, .change_log_bytes = 1 << 20});
  Table::destroy(name);
  return table;
}

std::map<std::string, std::string> nodes_of(const RolePlan& plan) {
  std::map<std::string, std::string> nodes;
  for (const auto& group : plan.groups) {
    for (const auto& instance : group.instances) {
      if (!instance.node.empty()) nodes[instance.id] = instance.node;
    }
  }
  return nodes;
}

// A random group, and a judge of it that shares nothing with the planner.
struct Wish {
  Wish(std::mt19937& random, int group)
      : name(fmt::format("g{}", group)),
        instances(random() % 5),
        per_node(1 + (random() % 2)),
        cores(random() % 4),
        needs_ssd(random() % 3 == 0),
        one_per_rack(random() % 4 == 0) {}

  [[nodiscard]] std::string text() const {
    return fmt::format("{}: {{instances: {}, instancesPerNode: {}, config: {{cores: {}}}{}{}}},",
                       name, instances, per_node, cores, needs_ssd ? ", selector: ssd" : "",
                       one_per_rack ? ", constraint: 'notin,rack,r-" + name + "'" : "");
  }

  // Whether the node could have `extra` more than it has.
  [[nodiscard]] bool allows(const Table& table, const NodeState& state, std::size_t extra) const {
    const auto count = [&](AllocationFilter filter) {
      filter.tag = "r-" + name;
      return table.allocations(filter).items.size() + extra;
    };
    const auto used = state.used.at("cpu").thousandths() + (1000 * cores * extra);
    return (!needs_ssd || state.node.labels.contains("ssd")) &&
           count({.node = state.node.name}) <= per_node &&
           (!one_per_rack || count({.rack = state.node.rack}) <= 1) &&
           used <= static_cast<std::size_t>(state.node.capacity.at("cpu").thousandths());
  }

  void check(const Table& table, const RoleGroupPlan& group) const {
    std::size_t placed = 0;
    for (const auto& instance : group.instances) {
      if (instance.node.empty()) continue;
      ++placed;
      REQUIRE(table.allocation(instance.id)->node == instance.node);
      REQUIRE(allows(table, *table.node(instance.node), 0));
    }
    REQUIRE(placed <= instances);
    REQUIRE(group.shortfall.has_value() == (placed < instances));
    if (!group.shortfall) return;
    for (const auto& state : table.nodes().items) REQUIRE_FALSE(allows(table, state, 1));
  }

  std::string name;
  std::size_t instances;
  std::size_t per_node;
  std::size_t cores;
  bool needs_ssd;
  bool one_per_rack;
};

TEST_CASE("through any run of edits, what is applied is valid, as planned, and leaves no room") {
  const Table table = nameless_table();
  Producer producer{table};
  std::map<RoleAction, int> seen;
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    for (int node = 0; node < 6; ++node) {
      producer.put_node({.name = fmt::format("n{}", node),
                         .rack = fmt::format("/r{}", node % 3),
                         .labels = random() % 2 == 0 ? Labels{{"ssd", ""}} : Labels{},
                         .capacity = {{"cpu", 2 + (node % 4)}}});
    }
    std::vector<Wish> wishes;
    std::string groups;
    for (int group = 0, count = 2 + static_cast<int>(random() % 2); group < count; ++group) {
      groups += wishes.emplace_back(random, group).text();
    }
    const Roles roles("r: {selectors: {" + groups + "}}");
    const RolePlan planned = roles.plan(table, "x");
    const RolePlan applied = roles.apply(table, "x");
    REQUIRE(nodes_of(applied) == nodes_of(planned));
    REQUIRE(table.allocations().items.size() == nodes_of(applied).size());
    REQUIRE(roles.apply(table, "x").version == applied.version);
    for (std::size_t at = 0; at < wishes.size(); ++at) wishes[at].check(table, applied.groups[at]);
    for (const auto& group : applied.groups) {
      for (const auto& instance : group.instances) ++seen[instance.action];
    }
  }
  CHECK(seen.size() == 6);
  CHECK(table.check().problems.empty());
}

TEST_CASE("an apply inside a batch sees the batch, and goes when it is given up") {
  const Table table = nameless_table();
  const Roles roles("r: {selectors: {g: {}}}");
  const auto code = test::code_of([&] {
    table.batch([&] {
      Producer{table}.put_node({.name = "a"});
      CHECK(nodes_of(roles.apply(table, "x")).at("x/r-g-0") == "a");
      CHECK(table.allocation("x/r-g-0"));
      throw Error(ErrorCode::conflict, "given up");
    });
  });
  CHECK(code == ErrorCode::conflict);
  CHECK(table.allocations().items.empty());
}

TEST_CASE("an apply beside a busy scheduler finishes, and overcommits nothing") {
  const Table table = nameless_table();
  Producer producer{table};
  for (int node = 0; node < 40; ++node) {
    producer.put_node({.name = fmt::format("n{}", node), .capacity = {{"cpu", 1}}});
  }
  std::atomic<int> placements = 0;
  const std::jthread rival([&](const std::stop_token& stop) {
    Scheduler scheduler{table, {.threads = 1}};
    const auto request = scheduler.prepare({.app = "y", .resources = {{"cpu", 1}}});
    for (std::string last; !stop.stop_requested(); ++placements) {
      const Outcome outcome = scheduler.place(request);
      if (!last.empty()) producer.release(last);
      last = outcome.placed() ? outcome.allocations[0].id : "";
    }
  });
  const Roles some("r: {selectors: {g: {instances: 30, config: {cores: 1}}}}");
  const Roles none("r: {selectors: {}}");
  for (int round = 0; round < 20 || placements < 100; ++round) {
    REQUIRE(some.apply(table, "x").complete());
    for (const auto& state : table.nodes().items) REQUIRE(state.allocations <= 1);
    REQUIRE(nodes_of(none.apply(table, "x")).empty());
  }
}

}  // namespace
}  // namespace berth
