// Gangs that stay together, beside as many single placements.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "cluster.hpp"
#include "sizes.hpp"

namespace berth::perf {
namespace {

const Resources worker_size = {{"cpu", 4}, {"memory", "8Gi"}};
const Resources leader_size = {{"cpu", 7}, {"memory", "4Gi"}};

// Eight zones, with 90% of the cpu in use: each node has from none to a fifth free, at random. So
// most nodes have room for a worker, and a rack for some 46 of them, give or take 6.
const Table& full_cluster(std::size_t nodes) {
  const Table& table = cluster(nodes, Variant::full);
  if (table.allocation("filler-" + node_name(0))) return table;
  Producer producer(table);
  std::mt19937_64 random(6);
  for (const NodeState& state : table.nodes().items) {
    const auto left = static_cast<std::int64_t>(random() % 13'300);
    const auto taken = Quantity::from_thousandths(state.free.at("cpu").thousandths() - left);
    producer.allocate({.id = "filler-" + state.node.name,
                       .app = "filler",
                       .node = state.node.name,
                       .resources = {{"cpu", taken}}});
  }
  return table;
}

struct Trainer {
  explicit Trainer(const benchmark::State& state)
      : table(full_cluster(nodes_of(state))), scheduler(table, {.threads = 1}) {}

  Member member(const Resources& size, std::size_t count, bool is_tied = false) {
    return {.request = scheduler.prepare({.app = "train",
                                          .tags = {"job"},
                                          .expression = is_tied ? "in,rack,job" : "",
                                          .resources = size,
                                          .bootstrap = is_tied}),
            .count = count};
  }

  // The releases are not timed.
  template <class Place>
  void measure(benchmark::State& state, const Place& place) {
    for ([[maybe_unused]] auto _ : state) {
      if (!place()) state.SkipWithError("the wrong answer");
      state.PauseTiming();
      Producer(table).remove_application("train");
      state.ResumeTiming();
    }
  }

  const Table& table;
  Scheduler scheduler;
};

void gang_singles(benchmark::State& state) {
  Trainer trainer(state);
  const PreparedRequest worker = trainer.member(worker_size, 1).request;
  trainer.measure(state, [&] {
    for (std::int64_t i = 0; i < state.range(1); ++i) {
      if (!trainer.scheduler.place(worker).placed()) return false;
    }
    return true;
  });
}
BENCHMARK(gang_singles)->ArgsProduct({{100'000}, {64, 1024}});

enum class Shape : std::uint8_t { identical, tied, led };

// 64 workers in one rack. If they are to be refused, they are larger.
void gang_in_rack(benchmark::State& state, Shape shape, bool fits) {
  Trainer trainer(state);
  Resources size = worker_size;
  if (!fits) size["cpu"] = 5;
  std::vector gang = {trainer.member(size, 64, shape == Shape::tied)};
  if (shape == Shape::led) gang.push_back(trainer.member(leader_size, 1));
  const PlaceOptions options{.within = shape == Shape::tied ? "" : "rack"};
  trainer.measure(state, [&] {
    const Outcome outcome = trainer.scheduler.place(gang, options);
    return fits ? outcome.placed()
                : !outcome.placed() && outcome.failure->why == Refusal::impossible;
  });
}
BENCHMARK_CAPTURE(gang_in_rack, identical, Shape::identical, true)->Apply(main_size);
BENCHMARK_CAPTURE(gang_in_rack, identical_refused, Shape::identical, false)->Apply(main_size);
BENCHMARK_CAPTURE(gang_in_rack, tied, Shape::tied, true)->Apply(main_size);
BENCHMARK_CAPTURE(gang_in_rack, led, Shape::led, true)->Apply(main_size);
BENCHMARK_CAPTURE(gang_in_rack, led_refused, Shape::led, false)->Apply(main_size);

// Leaders and workers of random sizes. Each that is not proved impossible counts as solvable.
void gang_outcomes(benchmark::State& state) {
  Trainer trainer(state);
  std::mt19937_64 random(7);
  const auto size = [&](std::int64_t least, std::int64_t most) {
    const auto cpu = least + static_cast<std::int64_t>(random() % (most - least));
    return Resources{{"cpu", Quantity::from_thousandths(cpu)},
                     {"memory", static_cast<std::int64_t>(1 + (random() % 32)) << 30}};
  };
  double solvable = 0;
  double given_up = 0;
  for ([[maybe_unused]] auto _ : state) {
    const std::vector gang = {trainer.member(size(2000, 4500), 64),
                              trainer.member(size(1000, 13'000), 1)};
    const Outcome outcome = trainer.scheduler.place(gang, {.dry_run = true, .within = "rack"});
    const bool gave_up = !outcome.placed() && outcome.failure->why == Refusal::gave_up;
    solvable += outcome.placed() || gave_up ? 1 : 0;
    given_up += gave_up ? 1 : 0;
  }
  state.counters["solvable"] = solvable;
  state.counters["gave_up"] = given_up;
}
BENCHMARK(gang_outcomes)->Apply(main_size)->Iterations(1000)->Repetitions(1);

// Whether the gang is in one zone, and no fewer of its racks have the room.
bool is_in_fewest_racks(const Table& table, const Outcome& outcome) {
  std::set<std::string> racks;
  for (const Allocation& each : outcome.allocations) racks.insert(table.node(each.node)->node.rack);
  const std::string zone = table.node(outcome.allocations.at(0).node)->node.labels.begin()->second;
  std::map<std::string, std::int64_t> room;
  for (const NodeState& state : table.nodes({.selector = "zone=" + zone}).items) {
    const auto copies = [&](const char* name) {
      return state.free.at(name).thousandths() / worker_size.at(name).thousandths();
    };
    room[state.node.rack] += std::min(copies("cpu"), copies("memory"));
  }
  std::multiset<std::int64_t, std::greater<>> sizes;
  for (const auto& [rack, copies] : room) sizes.insert(copies);
  const auto one_fewer =
      std::reduce(sizes.begin(), std::next(sizes.begin(), std::ssize(racks) - 1));
  return one_fewer < std::ssize(outcome.allocations) &&
         std::ranges::all_of(racks, [&](const auto& rack) { return room.contains(rack); });
}

void gang_compact(benchmark::State& state) {
  Trainer trainer(state);
  const std::vector gang = {trainer.member(worker_size, 1024)};
  PlaceOptions options{.dry_run = true, .compact = {"rack", "zone"}};
  static const bool is_compact =
      is_in_fewest_racks(trainer.table, trainer.scheduler.place(gang, options));
  options.dry_run = false;
  trainer.measure(state,
                  [&] { return is_compact && trainer.scheduler.place(gang, options).placed(); });
}
BENCHMARK(gang_compact)->Apply(main_size);

}  // namespace
}  // namespace berth::perf
