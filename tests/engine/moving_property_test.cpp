// Replays every move of a drain and of a rebalance on the reference model.

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>

#include "examiner.hpp"
#include "generator.hpp"
#include "support/scale.hpp"

namespace berth::test {
namespace {

// Where it could be placed again.
std::vector<std::string> homes_for(reference::Cluster cluster, const std::string& id) {
  reference::Container container = cluster.containers.extract(id).mapped();
  container.node.clear();
  return answer(cluster, container);
}

bool is_broken(const reference::Cluster& cluster, const std::string& id) {
  if (is_violating(cluster, id)) return true;
  reference::Cluster rest = cluster;
  const reference::Container container = rest.containers.extract(id).mapped();
  return !keeps_its_spreads(rest, container);
}

reference::Names broken_ones(const reference::Cluster& cluster) {
  reference::Names ids;
  for (const auto& entry : cluster.containers) {
    if (is_broken(cluster, entry.first)) ids.insert(entry.first);
  }
  return ids;
}

// A history in which containers were placed under rules, and the cluster then changed.
struct Town {
  explicit Town(unsigned seed)
      : generate(mirror, seed,
                 {.nodes = 6,
                  .racks = 3,
                  .shelves = 2,
                  .tags = {"a", "b", "c"},
                  .bounds = {0, 1, 2, 2, 3, 5},
                  .rarity = 12,
                  .has_labels = seed % 3 == 0,
                  .has_taints = seed % 2 == 0}),
        scheduler(mirror.table(), {.threads = 1, .seed = seed}) {
    mirror.put_level("zone");
    generate.add_nodes();
  }

  [[nodiscard]] const reference::Cluster& model() const { return mirror.model(); }

  void live() {
    for (int turn = 0; turn < 6; ++turn) {
      reference::Request request = generate.request();
      if (request.app.empty()) request.app = "app0";
      const Outcome outcome =
          scheduler.place(scheduler.prepare(to_berth(request)), 1 + generate.below(3));
      for (const Allocation& each : outcome.allocations) mirror.adopt(each, request);
      generate.change();
    }
  }

  // Each is valid after those before it. `also` is called just before each.
  void replay(const Moves& moves, const std::function<void(const Move&)>& also = {}) {
    reference::Names moved;
    for (const Move& move : moves.moves) {
      INFO(move.id, " to ", move.to);
      REQUIRE(moved.insert(move.id).second);
      REQUIRE(model().containers.at(move.id).node == move.from);
      REQUIRE(std::ranges::count(homes_for(model(), move.id), move.to) == 1);
      REQUIRE(mirror.table().allocation(move.id)->node == move.to);
      if (also) also(move);
      mirror.adopt(move);
    }
    require_sound(mirror);
  }

  void require_no_harm(const Move& move) const {
    reference::Cluster after = model();
    after.containers.at(move.id).node = move.to;
    REQUIRE(std::ranges::includes(broken_ones(model()), broken_ones(after)));
  }

  Moves rebalance(RebalanceOptions options) {
    const Version before = mirror.table().version();
    options.dry_run = true;
    const Moves foretold = Scheduler(mirror.table(), {.threads = 1}).rebalance(options);
    REQUIRE(mirror.table().version() == before);
    options.dry_run = false;
    Moves made = scheduler.rebalance(options);
    REQUIRE(made.moves == foretold.moves);
    return made;
  }

  Mirror mirror;
  Generator generate;
  Scheduler scheduler;
};

// Returns the sum of what the rounds return.
std::size_t visit_towns(const std::function<std::size_t(Town&)>& round) {
  std::size_t sum = 0;
  for (unsigned seed = 0; seed < scaled(60); ++seed) {
    CAPTURE(seed);
    Town town(seed);
    for (int turn = 0; turn < 4; ++turn) {
      town.live();
      INFO("turn ", turn, town.mirror.text());
      sum += round(town);
    }
  }
  return sum;
}

TEST_CASE("the violators are those that the model finds, spread included, each with a reason") {
  const std::size_t by_spread_alone = visit_towns([](Town& town) {
    compare_violations(town.mirror);
    reference::Names listed;
    for (const Violation& each : town.mirror.table().violations({.with_spread = true}).items) {
      listed.insert(each.allocation.id);
      REQUIRE_FALSE(each.reasons.empty());
    }
    REQUIRE(listed == broken_ones(town.model()));
    return listed.size() - town.mirror.table().violations().items.size();
  });
  CHECK(by_spread_alone > scaled(20));
}

TEST_CASE("a drain makes valid moves, as its dry run said, and leaves only what has no node") {
  const std::size_t moves = visit_towns([](Town& town) {
    const std::string name = town.generate.some_node();
    const Moves foretold = town.scheduler.drain({.node = name, .dry_run = true});
    const Moves made = town.scheduler.drain({.node = name});
    REQUIRE(made.moves == foretold.moves);
    reference::Node node = town.model().nodes.at(name);
    node.schedulable = false;
    town.mirror.put_node(name, node);
    REQUIRE(town.mirror.table().version() == made.version);
    town.replay(made);
    REQUIRE(made.stuck.size() == town.mirror.table().node(name)->allocations);
    for (const Stuck& stuck : made.stuck) {
      REQUIRE(homes_for(town.model(), stuck.id).empty());
      REQUIRE_FALSE(stuck.reasons.empty());
    }
    node.schedulable = true;
    town.mirror.put_node(name, node);
    return made.moves.size();
  });
  CHECK(moves > scaled(150));
}

TEST_CASE("mending moves only violators, harms nobody, and stops only when no move would help") {
  const std::size_t moves = visit_towns([](Town& town) {
    const Moves made = town.rebalance({.goal = Goal::violations});
    town.replay(made, [&](const Move& move) {
      REQUIRE(is_broken(town.model(), move.id));
      town.require_no_harm(move);
    });
    reference::Names stuck;
    for (const Stuck& each : made.stuck) stuck.insert(each.id);
    REQUIRE(stuck == broken_ones(town.model()));
    for (const auto& id : stuck) {
      for (const auto& node : homes_for(town.model(), id)) {
        reference::Cluster after = town.model();
        after.containers.at(id).node = node;
        INFO(id, " to ", node);
        REQUIRE_FALSE(std::ranges::includes(stuck, broken_ones(after)));
      }
    }
    return made.moves.size();
  });
  CHECK(moves > scaled(60));
}

// An empty node is opened for the containers of several others, which half fill it.
void require_worth_opening(const Town& town, const Moves& made, const std::string& node) {
  reference::Names origins;
  for (const Move& each : made.moves) {
    if (each.to == node) origins.insert(each.from);
  }
  REQUIRE(origins.size() > 1);
  const NodeState state = *town.mirror.table().node(node);
  REQUIRE(std::ranges::any_of(state.node.capacity, [&](const auto& entry) {
    const std::int64_t capacity = entry.second.thousandths();
    return capacity > 0 && 2 * state.used.at(entry.first).thousandths() >= capacity;
  }));
}

TEST_CASE("packing empties each node that it moves anything from, and harms nobody") {
  const std::size_t moves = visit_towns([](Town& town) {
    const std::size_t most = 1 + town.generate.below(8);
    const Moves made = town.rebalance({.goal = Goal::pack, .max_moves = most});
    REQUIRE(made.moves.size() <= most);
    town.replay(made, [&](const Move& move) {
      town.require_no_harm(move);
      REQUIRE(town.mirror.table().node(move.from)->allocations == 0);
      const auto is_there = [&](const auto& entry) { return entry.second.node == move.to; };
      if (std::ranges::none_of(town.model().containers, is_there))
        require_worth_opening(town, made, move.to);
    });
    return made.moves.size();
  });
  CHECK(moves > scaled(100));
}

}  // namespace
}  // namespace berth::test
