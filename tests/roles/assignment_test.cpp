#include "assignment.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

namespace berth::roles {
namespace {

// Nodes with room, and groups with a size and a most for each node.
struct Shelves final : Site {
  void want(std::size_t count, std::vector<NodeIndex> nodes, int size = 1, int per_node = 1) {
    const std::size_t choices = nodes.size();
    demands.push_back({.wanted = count, .nodes = std::move(nodes), .choices = choices});
    sizes.push_back(size);
    caps.push_back(per_node);
  }

  bool admits(Seat seat) override {
    return room[seat.node] >= sizes[seat.group] && held[seat] < caps[seat.group] &&
           std::ranges::binary_search(demands[seat.group].nodes, seat.node);
  }
  bool admits_anywhere(std::size_t /*group*/) override { return true; }
  void add(Seat seat) override {
    room[seat.node] -= sizes[seat.group];
    ++held[seat];
  }
  void remove(Seat seat) override {
    room[seat.node] += sizes[seat.group];
    --held[seat];
    ++removals;
  }

  // How many each group gets, having checked that the seats can be taken in their order.
  std::vector<std::size_t> counts() {
    Shelves fresh = *this;
    std::vector<std::size_t> found(demands.size());
    for (const Seat seat : assign(demands, *this)) {
      REQUIRE(fresh.admits(seat));
      fresh.add(seat);
      ++found[seat.group];
    }
    CHECK(fresh.room == room);
    return found;
  }

  std::vector<int> room;
  std::vector<GroupNeeds> demands;
  std::vector<int> sizes;
  std::vector<int> caps;
  std::map<Seat, int> held;
  std::size_t removals = 0;
};

// The most that the first `groups` can get together: the least cut of the flow network.
std::size_t most_possible(const Shelves& shelves, std::size_t groups) {
  std::size_t least = SIZE_MAX;
  for (unsigned inside = 0; inside < 1U << groups; ++inside) {
    std::size_t cut = 0;
    std::vector<int> offered(shelves.room.size());
    for (std::size_t group = 0; group < groups; ++group) {
      if ((inside >> group & 1) == 0) {
        cut += shelves.demands[group].wanted;
        continue;
      }
      for (const NodeIndex node : shelves.demands[group].nodes)
        offered[node] += shelves.caps[group];
    }
    for (std::size_t at = 0; at < offered.size(); ++at)
      cut += std::min(offered[at], shelves.room[at]);
    least = std::min(least, cut);
  }
  return least;
}

TEST_CASE("under shortfall the strict group is served, wherever it is listed") {
  Shelves shelves;
  shelves.room = {1, 1, 1};
  shelves.want(3, {0, 1, 2});
  shelves.want(1, {0});
  CHECK(shelves.counts() == std::vector<std::size_t>{2, 1});
}

TEST_CASE("several small instances make way for a large one") {
  Shelves shelves;
  shelves.room = {2, 2, 2, 0};
  shelves.want(3, {0, 1, 2}, 1, 2);
  shelves.want(1, {0, 1, 2, 3}, 2);
  CHECK(shelves.counts() == std::vector<std::size_t>{3, 1});
  CHECK(shelves.removals > 0);
}

TEST_CASE("with instances of one size, each group gets all that stricter ones can spare") {
  std::size_t cases_with_moves = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    Shelves shelves;
    shelves.room.resize(3 + (random() % 7));
    for (int& room : shelves.room) room = 1 + static_cast<int>(random() % 2);
    for (std::size_t group = 0; group < 5; ++group) {
      std::vector<NodeIndex> nodes;
      for (NodeIndex node = 0; node < shelves.room.size(); ++node) {
        if (random() % 2 == 0) nodes.push_back(node);
      }
      shelves.want(random() % 5, nodes, 1, 1 + static_cast<int>(random() % 2));
      shelves.demands.back().choices = group;
    }
    const Shelves before = shelves;
    const auto counts = shelves.counts();
    std::size_t total = 0;
    for (std::size_t group = 0; group < counts.size(); ++group) {
      total += counts[group];
      REQUIRE(total == most_possible(before, group + 1));
    }
    cases_with_moves += shelves.removals > 0 ? 1 : 0;
  }
  CHECK(cases_with_moves > 500);
}

TEST_CASE("many groups that are short do not each search the same dead ends") {
  Shelves shelves;
  shelves.room.assign(50, 1);
  std::vector<NodeIndex> all(50);
  std::iota(all.begin(), all.end(), 0);
  for (int group = 0; group < 100; ++group) shelves.want(1, all);
  CHECK(std::ranges::count(shelves.counts(), 1) == 50);
  CHECK(shelves.removals <= 100);
}

TEST_CASE("a shortfall among thousands of instances costs few trial moves") {
  Shelves shelves;
  shelves.room.assign(3000, 1);
  std::vector<NodeIndex> all(3000);
  std::iota(all.begin(), all.end(), 0);
  for (int group = 0; group < 3; ++group) shelves.want(1400, all);
  CHECK(shelves.counts() == std::vector<std::size_t>{1400, 1400, 200});
  CHECK(shelves.removals < 100);
}

}  // namespace
}  // namespace berth::roles
