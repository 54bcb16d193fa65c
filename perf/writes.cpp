// Writes, placements and memory, through the public interface.

#include <benchmark/benchmark.h>

#include "cluster.hpp"
#include "sizes.hpp"

namespace berth::perf {
namespace {

void allocate_release(benchmark::State& state) {
  Producer producer(cluster(nodes_of(state)));
  Churn churn(nodes_of(state), "w", producer);
  for ([[maybe_unused]] auto _ : state) churn.step();
}
BENCHMARK(allocate_release)->Apply(main_size);

void allocate_release_of(benchmark::State& state, decltype(new_replicas)* make) {
  Producer producer(cluster(nodes_of(state)));
  Churn churn(make(Churn<Producer>::containers, nodes_of(state)), producer);
  for ([[maybe_unused]] auto _ : state) churn.step();
}
BENCHMARK_CAPTURE(allocate_release_of, replicas, new_replicas)->Apply(main_size);
BENCHMARK_CAPTURE(allocate_release_of, singletons, new_singletons)->Apply(main_size);

void place_release(benchmark::State& state, Strategy strategy,
                   Variant variant = Variant::standard) {
  Turnover turnover(cluster(nodes_of(state), variant), strategy);
  for ([[maybe_unused]] auto _ : state) turnover.step();
}
BENCHMARK_CAPTURE(place_release, first_fit, Strategy::first_fit)->Arg(10'000)->Apply(main_size);
BENCHMARK_CAPTURE(place_release, crowded, Strategy::first_fit, Variant::crowded)->Apply(main_size);
BENCHMARK_CAPTURE(place_release, pack, Strategy::pack)->Apply(main_size);
BENCHMARK_CAPTURE(place_release, balance, Strategy::balance)->Apply(main_size);

// The nodes are equal, so nearly all tie. The cost should not follow the size of the cluster times
// the number of resources.
void place_wide(benchmark::State& state) {
  Request request{.score = "free(r0)"};
  Resources capacity;
  for (int number = 0; number < 200; ++number) {
    const std::string name = std::string("r").append(std::to_string(number));
    request.resources[name] = 1;
    capacity[name] = 100;
  }
  const Table table = anonymous_table();
  Producer producer(table);
  for (std::size_t node = 0; node < nodes_of(state); ++node)
    producer.put_node({.name = node_name(node), .capacity = capacity});
  Scheduler scheduler(table, {.threads = 1});
  const PreparedRequest prepared = scheduler.prepare(request);
  for ([[maybe_unused]] auto _ : state)
    producer.release(scheduler.place(prepared).allocations.at(0).id);
}
BENCHMARK(place_wide)->Arg(1'000)->Arg(10'000);

// 1,000 containers that may not share a node, in gangs of the second argument.
void place_thousand(benchmark::State& state) {
  const Table& table = cluster(nodes_of(state));
  Scheduler scheduler(table, {.threads = 1});
  const auto request = scheduler.prepare({.app = "gang",
                                          .tags = {"member"},
                                          .expression = "notin,node,member",
                                          .resources = {{"cpu", 2}, {"memory", "4Gi"}}});
  const auto size = static_cast<std::size_t>(state.range(1));
  for ([[maybe_unused]] auto _ : state) {
    for (std::size_t placed = 0; placed < 1000; placed += size) {
      if (!scheduler.place(request, size).placed()) state.SkipWithError("refused");
    }
    state.PauseTiming();
    Producer(table).remove_application("gang");
    state.ResumeTiming();
  }
}
BENCHMARK(place_thousand)->ArgsProduct({{10'000}, {1, 1000}});

// One member more than there are racks, with rack anti-affinity.
void prove_impossible(benchmark::State& state) {
  Scheduler scheduler(cluster(nodes_of(state)), {.threads = 1});
  const auto request =
      scheduler.prepare({.app = "gang", .tags = {"member"}, .expression = "notin,rack,member"});
  for ([[maybe_unused]] auto _ : state) {
    const Outcome outcome = scheduler.place(request, (nodes_of(state) / rack_size) + 1);
    if (outcome.placed() || outcome.failure->why != Refusal::impossible)
      state.SkipWithError("no proof");
  }
}
BENCHMARK(prove_impossible)->Arg(10'000);

// All that the table takes from its file system, as it is filled.
void memory(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) {
    const Table table = anonymous_table();
    const auto bytes = [&] { return static_cast<double>(table.stats().reserved_bytes); };
    Producer producer(table);
    const double empty = bytes();
    for_each_node(nodes_of(state), [&](const Node& node) { producer.put_node(node); });
    const double with_nodes = bytes();
    for_each_container(nodes_of(state), [&](const Allocation& each) { producer.allocate(each); });
    state.counters["empty"] = empty;
    state.counters["per_node"] = with_nodes / static_cast<double>(table.stats().nodes);
    state.counters["per_allocation"] =
        (bytes() - with_nodes) / static_cast<double>(table.stats().allocations);
  }
}
BENCHMARK(memory)->Apply(main_size)->Iterations(1)->Repetitions(1);

void memory_of_singletons(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) {
    state.counters["per_allocation"] = bytes_each(nodes_of(state), [&](Producer& producer) {
      for (const auto& each : new_singletons(500'000, nodes_of(state))) producer.allocate(each);
    });
  }
}
BENCHMARK(memory_of_singletons)->Apply(main_size)->Iterations(1)->Repetitions(1);

}  // namespace
}  // namespace berth::perf
