// Holds the search for a gang, and the choice of a node, to brute force.

#include <doctest/doctest.h>
#include <berth/scheduler.hpp>

#include <algorithm>
#include <tuple>

#include "random_gang.hpp"
#include "support/scale.hpp"

namespace berth::test {
namespace {

struct Score {
  unsigned placed = 0;
  unsigned refused = 0;
  unsigned needed_backtracking = 0;
};

void try_random_gang(Mirror& mirror, Generator& generate, unsigned seed, Score& score) {
  Scheduler scheduler(mirror.table(), {.threads = 1, .seed = seed});
  RandomGang gang = random_gang(generate, scheduler, 2 + generate.below(3));
  PlaceOptions options;
  reference::Cluster room = mirror.model();
  if (!room.containers.empty() && generate.one_in(4)) {
    options.evict = {generate.pick(room.containers).first};
    room.containers.erase(options.evict[0]);
  }
  INFO(mirror.text(), gang.text, "\nevicting ", options.evict.empty() ? "" : options.evict[0]);

  Scheduler greedy(mirror.table(), {.threads = 1, .seed = seed, .backtrack_budget = 0});
  const Outcome first_try = greedy.place(gang.members, {.dry_run = true, .evict = options.evict});
  const Outcome outcome = scheduler.place(gang.members, options);
  REQUIRE(outcome.placed() == has_valid_gang(room, gang.containers));
  if (!outcome.placed()) {
    REQUIRE(outcome.failure->why == Refusal::impossible);
    REQUIRE(outcome.failure->fitted < gang.containers.size());
    REQUIRE(mirror.table().stats().allocations == mirror.model().containers.size());
    ++score.refused;
    return;
  }

  ++score.placed;
  if (!first_try.placed()) {
    REQUIRE(first_try.failure->why == Refusal::gave_up);
    ++score.needed_backtracking;
  }
  REQUIRE(outcome.evicted == options.evict);
  REQUIRE(outcome.allocations.size() == gang.containers.size());
  for (const auto& id : outcome.evicted) mirror.release(id);
  for (std::size_t i = 0; i < gang.containers.size(); ++i) {
    std::string& node = gang.containers[i].node;
    REQUIRE((node.empty() || node == outcome.allocations[i].node));
    node = outcome.allocations[i].node;
    mirror.adopt(outcome.allocations[i], gang.containers[i]);
  }
  REQUIRE(has_valid_gang(room, gang.containers));
  for (const Allocation& allocation : outcome.allocations) {
    if (!generate.one_in(4)) mirror.release(allocation.id);
  }
}

TEST_CASE("a gang is placed exactly when brute force finds a valid one") {
  bool has_labels = false;
  bool has_taints = false;
  SUBCASE("with tags") {}
  SUBCASE("with labels too") {
    has_labels = true;
  }
  SUBCASE("with taints, and every option of a spread") {
    has_taints = true;
  }
  Score score;
  for (unsigned seed = 0; seed < scaled(300); ++seed) {
    CAPTURE(seed);
    Mirror mirror;
    Generator generate(mirror, seed,
                       {.nodes = 2 + static_cast<int>(seed % 4),
                        .racks = 2,
                        .shelves = 2,
                        .tags = {"a", "b"},
                        .bounds = {0, 1, 1, 2, 2, 3},
                        .rarity = 14,
                        .has_labels = has_labels,
                        .has_taints = has_taints});
    mirror.put_level("zone");
    mirror.put_application("app1", {"prod"});
    generate.add_nodes();
    for (int round = 0; round < 16; ++round) {
      try_random_gang(mirror, generate, seed + round, score);
      generate.change();
    }
    REQUIRE(mirror.table().check().problems.empty());
  }
  CHECK(score.placed > scaled(500));
  CHECK(score.refused > scaled(500));
  CHECK(score.needed_backtracking > scaled(20));
}

// More is better: the weight of preferences, then being unpartitioned, then the strategy.
using Merit = std::tuple<std::int64_t, bool, double>;

double room_on(const reference::Cluster& cluster, const std::string& node,
               const reference::Amounts& wanted) {
  reference::Amounts free = cluster.nodes.at(node).capacity;
  int containers = 0;
  for (const auto& [id, container] : cluster.containers) {
    if (container.node != node) continue;
    ++containers;
    for (const auto& [name, amount] : container.resources) free[name] -= amount;
  }
  std::vector<double> fits;
  for (const auto& [name, amount] : wanted) {
    if (amount > 0) fits.push_back(static_cast<double>(free[name]) / static_cast<double>(amount));
  }
  return fits.empty() ? -containers : std::ranges::min(fits);
}

void try_random_choice(const Mirror& mirror, Generator& generate, Scheduler& scheduler) {
  const reference::Cluster& model = mirror.model();
  reference::Request request = generate.container({});
  request.expression = generate.expression(0);
  if (!request.expression.counts_containers()) request.expression = {};
  Request asked = to_berth(request);
  asked.strategy = static_cast<Strategy>(generate.below(3));
  std::map<std::string, std::int64_t> weights;
  while (generate.one_in(2)) {
    const reference::Expression liked = generate.expression(1);
    asked.prefer.push_back({.expression = liked.text(), .weight = generate.below(12) - 4});
    const reference::Verdicts verdicts = evaluate(model, request, liked);
    std::size_t place = 0;
    for (const auto& [name, node] : model.nodes) {
      if (verdicts[place++]) weights[name] += asked.prefer.back().weight;
    }
  }
  const auto merit_of = [&](const std::string& node) {
    const int sign = asked.strategy == Strategy::pack ? -1 : 1;
    const bool any_room = asked.strategy == Strategy::first_fit;
    return Merit(weights[node], model.nodes.at(node).partition.empty(),
                 any_room ? 0 : sign * room_on(model, node, request.resources));
  };

  INFO(request.text());
  const auto passing = answer(model, request);
  const Outcome outcome = scheduler.place(scheduler.prepare(asked), 1, {.dry_run = true});
  REQUIRE(outcome.placed() == !passing.empty());
  if (passing.empty()) return;
  REQUIRE(std::ranges::count(passing, outcome.allocations[0].node) == 1);
  const Merit chosen = merit_of(outcome.allocations[0].node);
  REQUIRE(std::ranges::none_of(passing, [&](const auto& node) { return merit_of(node) > chosen; }));
}

TEST_CASE("no node that passes is better than the one that is chosen") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    Mirror mirror;
    const int nodes = seed % 3 == 0 ? 250 : 10;  // several scoring windows, or many ties
    Generator generate(mirror, seed, {.nodes = nodes, .racks = nodes * 2});
    mirror.put_level("zone");
    generate.add_nodes();
    for (int i = 0; i < nodes; ++i) mirror.allocate(generate.container(generate.some_node()));
    Scheduler scheduler(mirror.table(), {.threads = 1, .seed = seed});
    for (int round = 0; round < 60; ++round) {
      CAPTURE(round);
      try_random_choice(mirror, generate, scheduler);
      generate.change();
    }
  }
}

}  // namespace
}  // namespace berth::test
