// Resources that come in devices.

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <span>
#include <utility>

#include "site.hpp"
#include "support/errors.hpp"

namespace berth::test {
namespace {

using Indexes = std::vector<std::uint32_t>;
using Devices = std::vector<int>;  // the free thousandths of each

Resources gpu(int thousandths) {
  return {{"gpu", Quantity::from_thousandths(thousandths)}};
}

struct Lab : Site {
  explicit Lab(std::uint32_t devices) { set_devices(devices); }
  Lab(const Lab&) = delete;
  Lab& operator=(const Lab&) = delete;
  ~Lab() { CHECK(table.check().problems.empty()); }

  void set_devices(std::uint32_t count, const std::string& node = "n") {
    producer.update_node({.name = node, .devices = DeviceCounts{{"gpu", count}}});
  }
  static Allocation holding(const std::string& id, int thousandths, const Indexes& devices = {}) {
    return {.id = id,
            .app = "app",
            .node = "n",
            .resources = gpu(thousandths),
            .devices = {{"gpu", devices}}};
  }
  [[nodiscard]] Indexes held(const std::string& id) const {
    return table.allocation(id)->devices["gpu"];
  }
  bool fits(int thousandths) { return !passing({.resources = gpu(thousandths)}).empty(); }
};

// Tries every node, and for a share every device.
bool can_hold(std::vector<Devices>& nodes, std::span<const int> amounts) {
  if (amounts.empty()) return true;
  const int amount = amounts[0];
  for (Devices& node : nodes) {
    const Devices before = node;
    for (std::size_t device = 0; device < (amount < 1000 ? node.size() : 1); ++device) {
      int wanted = amount;
      if (amount < 1000 && node[device] >= amount) node[device] -= std::exchange(wanted, 0);
      for (int& free : node) {
        if (wanted >= 1000 && free == 1000) wanted -= std::exchange(free, 0);
      }
      const bool works = wanted == 0 && can_hold(nodes, amounts.subspan(1));
      std::ranges::copy(before, node.begin());
      if (works) return true;
    }
  }
  return false;
}

void take(std::vector<Devices>& nodes, const Allocation& allocation, int sign) {
  const auto amount = static_cast<int>(allocation.resources.at("gpu").thousandths());
  const Indexes& held = allocation.devices.at("gpu");
  REQUIRE(std::ssize(held) == std::max(amount / 1000, 1));
  for (const std::uint32_t device : held) {
    REQUIRE((nodes.at(std::stoi(allocation.node)).at(device) -= sign * std::min(amount, 1000)) >=
            0);
  }
}

std::vector<int> some_amounts(std::mt19937& random) {
  const std::vector amounts = {200, 250, 300, 350, 400, 450, 500, 600, 700, 1000, 1500, 2000};
  std::vector<int> some(1 + (random() % 6));
  for (int& amount : some) amount = amounts[random() % (random() % 4 == 0 ? amounts.size() : 8)];
  return some;
}

// Three shares for each device, which leave nothing over.
std::vector<int> exact_filling(std::size_t devices, std::mt19937& random) {
  std::vector<int> shares;
  while (shares.size() < 3 * devices) {
    const auto first = static_cast<int>(200 + (50 * (random() % 5)));
    const auto second = static_cast<int>(200 + (50 * (random() % 5)));
    shares.insert(shares.end(), {first, second, 1000 - first - second});
  }
  return shares;
}

TEST_CASE("a gang of shares is placed exactly when brute force finds devices for it") {
  int refused = 0;
  int needed_backtracking = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::vector nodes(1 + (seed % 2), Devices(2 + (seed % 4 == 0 ? 1 : 0), 1000));
    Site site;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      site.producer.put_node({.name = std::to_string(i), .devices = {{"gpu", nodes[i].size()}}});
    }
    Scheduler greedy(site.table, {.threads = 1, .seed = 1, .backtrack_budget = 0});
    for (int round = 0; round < 12; ++round) {
      const std::vector<int> wanted =
          round == 0 ? exact_filling(nodes[0].size(), random) : some_amounts(random);
      std::vector<Member> gang;
      gang.reserve(wanted.size());
      for (const int amount : wanted) {
        gang.push_back(site.member(
            {.resources = gpu(amount), .strategy = static_cast<Strategy>(random() % 4)}));
      }
      const bool at_first_try = greedy.place(gang, {.dry_run = true}).placed();
      const Outcome outcome = site.scheduler.place(gang);
      REQUIRE(outcome.placed() == can_hold(nodes, wanted));
      if (outcome.failure) REQUIRE(outcome.failure->why == Refusal::impossible);
      refused += outcome.placed() ? 0 : 1;
      needed_backtracking += outcome.placed() && !at_first_try ? 1 : 0;
      for (const Allocation& each : outcome.allocations) take(nodes, each, 1);
      for (const Allocation& each : site.table.allocations().items) {
        if (random() % 4 == 0) continue;
        take(nodes, each, -1);
        site.producer.release(each.id);
      }
    }
    REQUIRE(site.table.check().problems.empty());
  }
  CHECK(refused > 100);
  CHECK(needed_backtracking > 10);
}

TEST_CASE("an amount that is neither a share nor whole fits only where there are no devices") {
  Lab lab(4);
  lab.producer.put_node({.name = "plain", .capacity = {{"gpu", 2}}});
  CHECK(lab.passing({.resources = gpu(1500)}) == "plain");
  CHECK(!lab.scheduler.place({lab.member({.resources = gpu(1500)}, 1, "n")}).placed());
  lab.producer.allocate(Lab::holding("fact", 1500));
  CHECK(lab.held("fact") == Indexes{0, 1});
  CHECK(lab.table.node("n")->free == gpu(2500));
  CHECK(lab.passing({.resources = gpu(2000)}) == "n plain");
}

TEST_CASE("allocate takes the fullest device with room, and with none overcommits the emptiest") {
  Lab lab(3);
  lab.producer.allocate(Lab::holding("a", 500, {1}));
  lab.producer.allocate(Lab::holding("b", 700, {2}));
  lab.producer.allocate(Lab::holding("c", 400));
  lab.producer.allocate(Lab::holding("d", 1000));
  lab.producer.allocate(Lab::holding("e", 900));
  CHECK(lab.held("c") == Indexes{1});
  CHECK(lab.held("d") == Indexes{0});
  CHECK(lab.held("e") == Indexes{2});
  CHECK(lab.fits(100));
  CHECK(!lab.fits(101));
}

TEST_CASE("devices that an allocation cannot hold are refused, and nothing changes") {
  Lab lab(2);
  const auto refusal = [&](const Allocation& told) {
    return code_of([&] { lab.producer.allocate(told); });
  };
  for (const Indexes& devices : {Indexes{2}, Indexes{0, 1}, Indexes{4'000'000'000}}) {
    CHECK(refusal(Lab::holding("a", 500, devices)) == ErrorCode::invalid_argument);
  }
  CHECK(refusal(Lab::holding("a", 2000, {1, 1})) == ErrorCode::invalid_argument);
  CHECK(refusal(Lab::holding("a", 0, {0})) == ErrorCode::invalid_argument);
  CHECK(code_of([&] { lab.set_devices(65); }) == ErrorCode::limit);
  CHECK(code_of([&] {
          lab.producer.update_node({.name = "n", .capacity = Resources{{"gpu", 3}}});
        }) == ErrorCode::invalid_argument);
  CHECK(lab.table.version() == 1);
}

TEST_CASE("a producer that knows nothing of devices or taints erases neither") {
  Lab lab(2);
  lab.producer.update_node({.name = "n", .taints = std::vector<Taint>{{.key = "gpu"}}});
  lab.producer.allocate(Lab::holding("a", 500, {1}));
  lab.producer.update_node({.name = "n", .rack = "/elsewhere", .capacity = Resources{{"cpu", 4}}});
  const Version version = lab.table.version();
  Allocation plain{.id = "a", .app = "app", .node = "n", .resources = gpu(500)};
  CHECK(lab.producer.allocate(plain) == version);
  plain.tags = {"new"};
  lab.producer.sync("n", {plain});
  CHECK(lab.held("a") == Indexes{1});
  CHECK(lab.table.node("n")->node.devices.at("gpu") == 2);
  CHECK(lab.table.node("n")->node.taints.size() == 1);
  CHECK(lab.table.node("n")->free.at("gpu") == Quantity(1.5));
}

TEST_CASE("put_node replaces the whole node, so its devices and taints go if it has none") {
  Lab lab(2);
  lab.producer.update_node({.name = "n", .taints = std::vector<Taint>{{.key = "gpu"}}});
  const Node plain{.name = "n", .rack = "/r", .capacity = {{"gpu", 3}}};
  lab.producer.put_node(plain);
  CHECK(lab.table.node("n")->node == plain);
}

TEST_CASE("other devices are a conflict for allocate, and a correction for sync and update") {
  Lab lab(2);
  lab.producer.allocate(Lab::holding("a", 600, {1}));
  CHECK(code_of([&] { lab.producer.allocate(Lab::holding("a", 600, {0})); }) ==
        ErrorCode::conflict);
  lab.producer.sync("n", {Lab::holding("unsaid", 600), Lab::holding("a", 600, {0})});
  CHECK(lab.held("a") == Indexes{0});
  CHECK(lab.held("unsaid") == Indexes{1});
  lab.producer.update({.id = "a", .devices = {{"gpu", {1}}}});
  CHECK(lab.fits(1000));
  lab.producer.update({.id = "a", .resources = gpu(100)});
  CHECK(lab.held("a") == Indexes{1});
}

TEST_CASE("containers keep their devices where they can when the node's change") {
  Lab lab(0);
  lab.producer.allocate(Lab::holding("small", 400));
  lab.producer.allocate(Lab::holding("large", 700));
  lab.set_devices(4);
  CHECK(lab.held("large") == Indexes{0});
  CHECK(lab.held("small") == Indexes{1});
  lab.producer.allocate(Lab::holding("far", 600, {3}));
  lab.set_devices(3);
  CHECK(lab.held("small") == Indexes{1});
  CHECK(lab.held("far") == Indexes{1});
  CHECK(lab.table.check().problems.empty());
  lab.producer.update_node({.name = "n", .devices = DeviceCounts{}});
  CHECK(lab.held("far").empty());
  CHECK(lab.fits(1300));
  lab.set_devices(2);
  lab.producer.remove_node("n");
}

TEST_CASE("a grant has its devices, and a request waits for room on one") {
  Lab lab(2);
  lab.producer.ask("app", {{.name = "*", .resources = gpu(600), .count = 3}});
  CHECK(lab.scheduler.schedule({.dry_run = true}).items.at(1).devices.at("gpu") == Indexes{1});
  const auto granted = lab.scheduler.schedule().items;
  REQUIRE(granted.size() == 2);
  CHECK(lab.scheduler.schedule().items.empty());
  lab.producer.release(granted[1].id);
  CHECK(lab.scheduler.schedule().items.at(0).devices == granted[1].devices);
}

TEST_CASE("an explanation says what is free in all, and on one device") {
  Lab lab(2);
  lab.producer.allocate(Lab::holding("a", 600, {0}));
  lab.producer.allocate(Lab::holding("b", 700, {1}));
  const auto detail = [&](int thousandths) {
    const auto request = lab.scheduler.prepare({.resources = gpu(thousandths)});
    return lab.scheduler.explain(request, "n").reasons.at(0).on_node->detail;
  };
  CHECK(contains(detail(500), "0.7 free in all, at most 0.4 on one device; needs 0.5"));
  CHECK(contains(detail(2000), "0 of 2 devices idle; needs 2"));
  CHECK(contains(detail(1500), "neither a share of one device nor whole devices"));
}

}  // namespace
}  // namespace berth::test
