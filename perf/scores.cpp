// Scores and views, and the bare loops that they are measured against.

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "cluster.hpp"
#include "floor.hpp"
#include "sizes.hpp"

namespace berth::perf {
namespace {

// The standard cluster, on nodes of three sizes in no order. Half of them, at random, have too
// little of one resource for the requests below; and half have a label.
const Table& uneven_cluster(std::size_t nodes) {
  const Table& table = cluster(nodes, Variant::uneven);
  if (table.node(node_name(0))->node.labels.contains("disk")) return table;
  Producer producer(table);
  std::mt19937_64 random(5);
  for (const NodeState& state : table.nodes().items) {
    Resources capacity = {{"cpu", 64 << (random() % 3)},
                          {"memory", std::int64_t{256} << (30 + (random() % 3))}};
    if (const auto roll = random() % 4; roll < 2) {
      const char* scarce = roll == 0 ? "cpu" : "memory";
      capacity[scarce] = Quantity::from_thousandths(state.used.at(scarce).thousandths() + 1000);
    }
    producer.update_node({.name = state.node.name,
                          .labels = Labels{{"disk", random() % 2 == 0 ? "ssd" : "hdd"}},
                          .capacity = capacity});
  }
  return table;
}

std::vector<Request> scoring_requests() {
  std::vector<Request> requests(tag_count, {.resources = {{"cpu", 2}, {"memory", "4Gi"}}});
  for (std::size_t i = 0; i < tag_count; ++i) {
    requests[i].score = fmt::format(
        "(free(cpu) - need(cpu)) / capacity(cpu) + (free(memory) - need(memory)) / capacity(memory)"
        " - 0.1 * count(node,all/{}) + 2 * holds(disk=ssd)",
        tag_name(i));
  }
  return requests;
}

void score_best(benchmark::State& state) {
  Scheduler scheduler(uneven_cluster(nodes_of(state)), {.threads = 1});
  const auto prepared = prepare_all(scheduler, scoring_requests());
  std::size_t turn = 0;
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(scheduler.top(prepared[turn++ % prepared.size()], 1));
  }
}
BENCHMARK(score_best)->Apply(main_size);

void query_resources(benchmark::State& state) {
  Scheduler scheduler(uneven_cluster(nodes_of(state)), {.threads = 1});
  const auto request = scheduler.prepare(scoring_requests()[0]);
  NodeSet nodes;
  for ([[maybe_unused]] auto _ : state) scheduler.query(request, nodes);
  state.counters["passing"] = static_cast<double>(nodes.size());
}
BENCHMARK(query_resources)->Apply(main_size);

void view_columns(benchmark::State& state) {
  Scheduler scheduler(cluster(nodes_of(state)), {.threads = 1});
  const auto request = scheduler.prepare(viewing_request());
  Columns columns;
  std::size_t turn = 0;
  for ([[maybe_unused]] auto _ : state)
    scheduler.view_columns(request, viewed_counts(turn++), columns);
}
BENCHMARK(view_columns)->Arg(5'000);

// The same data in the narrowest arrays that could hold it.
struct Arrays {
  std::vector<float> cpu, cpu_capacity, memory, memory_capacity;
  std::vector<std::uint8_t> ssd;
  std::vector<std::vector<std::uint8_t>> counts;
};

Arrays arrays_of(const Table& table) {
  Scheduler scheduler(table);
  std::vector<Count> counts(tag_count);
  for (std::size_t i = 0; i < tag_count; ++i) counts[i].tag = "all/" + tag_name(i);
  Columns view;
  scheduler.view_columns(scheduler.prepare({}), counts, view);
  const auto floats = [](std::span<const double> column) {
    return std::vector<float>(column.begin(), column.end());
  };
  Arrays arrays{floats(view.free("cpu")),
                floats(view.capacity("cpu")),
                floats(view.free("memory")),
                floats(view.capacity("memory")),
                {},
                {}};
  NodeSet ssd;
  scheduler.query(scheduler.prepare({.selector = "disk=ssd"}), ssd);
  for (std::size_t row = 0; row < view.size(); ++row)
    arrays.ssd.push_back(ssd.contains(view.node(row)) ? 1 : 0);
  for (std::size_t i = 0; i < tag_count; ++i)
    arrays.counts.emplace_back(view.counts(i).begin(), view.counts(i).end());
  return arrays;
}

// One pass, and no index: it finds only the best score. Positive floats order as their bits do,
// which lets the compiler vectorise the maximum.
FLOOR_LOOP float best_score(const Arrays& arrays, const std::uint8_t* counts) {
  constexpr float cpu_need = 2;
  constexpr float memory_need = 4.0F * (1 << 30);
  constexpr float offset = 8;
  std::int32_t best = 0;
  for (std::size_t i = 0; i < arrays.cpu.size(); ++i) {
    const float cpu = arrays.cpu[i] - cpu_need;
    const float memory = arrays.memory[i] - memory_need;
    const float score =
        offset + (cpu / arrays.cpu_capacity[i]) + (memory / arrays.memory_capacity[i]) -
        (0.1F * static_cast<float>(counts[i])) + (2 * static_cast<float>(arrays.ssd[i]));
    const std::int32_t short_of_either =
        (std::bit_cast<std::int32_t>(cpu) | std::bit_cast<std::int32_t>(memory)) >> 31;
    best = std::max(best, std::bit_cast<std::int32_t>(score) & ~short_of_either);
  }
  return std::bit_cast<float>(best) - offset;
}

void floor_score(benchmark::State& state) {
  const Table& table = uneven_cluster(nodes_of(state));
  static const Arrays arrays = arrays_of(table);
  Scheduler scheduler(table, {.threads = 1});
  const float expected = scheduler.top(scheduler.prepare(scoring_requests()[0]), 1).scores.at(0);
  if (std::abs(best_score(arrays, arrays.counts[0].data()) - expected) > 1e-4) {
    state.SkipWithError("it computes something else");
  }
  std::size_t turn = 0;
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(best_score(arrays, arrays.counts[turn++ % tag_count].data()));
  }
}
BENCHMARK(floor_score)->Apply(main_size);

}  // namespace
}  // namespace berth::perf
