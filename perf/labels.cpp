// Containers with labels, and selectors of them.

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <chrono>
#include <random>

#include "cluster.hpp"
#include "sizes.hpp"

namespace berth::perf {
namespace {

constexpr std::size_t replicas = 20;

// One of the classes of a grid of `side` values of two labels, so that either label alone matches
// `side` times as many containers as a pair does.
Allocation in_grid(const std::string& grid, std::size_t side, std::size_t number,
                   std::size_t nodes) {
  static std::mt19937_64 random(4);
  const std::size_t kind = number / replicas;
  return {.id = fmt::format("{}-{}", grid, number),
          .app = app_name(kind / (side * side)),
          .node = node_name(random() % nodes),
          .labels = {{grid + "-a", fmt::format("x{}", kind % side)},
                     {grid + "-b", fmt::format("y{}", kind / side % side)},
                     {"service", fmt::format("{}-{}", grid, kind)}}};
}

// The standard cluster, with 64 pairs of labels that match 200 containers each, and 4 that match
// 100,000.
const Table& labelled_cluster(std::size_t nodes) {
  const Table& table = cluster(nodes, Variant::labelled);
  if (table.allocation("narrow-0")) return table;
  Producer producer(table);
  for (std::size_t i = 0; i < 64 * 200; ++i) producer.allocate(in_grid("narrow", 8, i, nodes));
  for (std::size_t i = 0; i < 4 * 100'000; ++i) producer.allocate(in_grid("broad", 2, i, nodes));
  return table;
}

std::vector<Request> pair_requests(const char* scope, const std::string& grid, std::size_t side) {
  std::vector<Request> requests(side * side);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    requests[i].expression =
        fmt::format("notin,{0},all/[{1}-a=x{2},{1}-b=y{3}]", scope, grid, i % side, i / side);
  }
  return requests;
}

void query_narrow(benchmark::State& state, const char* scope) {
  Scheduler scheduler(labelled_cluster(nodes_of(state)), {.threads = 1});
  const auto prepared = prepare_all(scheduler, pair_requests(scope, "narrow", 8));
  NodeSet nodes;
  std::size_t turn = 0;
  for ([[maybe_unused]] auto _ : state) scheduler.query(prepared[turn++ % prepared.size()], nodes);
  state.counters["passing"] = static_cast<double>(nodes.size());
}
BENCHMARK_CAPTURE(query_narrow, node, "node")->Apply(main_size);
BENCHMARK_CAPTURE(query_narrow, rack, "rack")->Apply(main_size);

// One container comes and another goes before each query. Only the query is timed.
void run_between_writes(benchmark::State& state, const Table& table,
                        const std::vector<Request>& requests, std::vector<Allocation> containers) {
  Producer producer(table);
  Churn churn(std::move(containers), producer);
  Scheduler scheduler(table, {.threads = 1});
  const auto prepared = prepare_all(scheduler, requests);
  NodeSet nodes;
  std::size_t turn = 0;
  for ([[maybe_unused]] auto _ : state) {
    churn.step();
    const auto start = std::chrono::steady_clock::now();
    scheduler.query(prepared[turn++ % prepared.size()], nodes);
    state.SetIterationTime(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
}

void query_broad(benchmark::State& state) {
  const std::size_t nodes = nodes_of(state);
  std::vector<Allocation> matching(Churn<Producer>::containers);
  for (std::size_t i = 0; i < matching.size(); ++i) {
    matching[i] = in_grid("broad", 2, i * (replicas + 1), nodes);
    matching[i].id += "-passing";
  }
  run_between_writes(state, labelled_cluster(nodes), pair_requests("node", "broad", 2), matching);
}
BENCHMARK(query_broad)->Apply(main_size)->UseManualTime();

void query_between_writes(benchmark::State& state, const char* space) {
  const std::size_t nodes = nodes_of(state);
  run_between_writes(state, cluster(nodes, Variant::zoned), rotating_requests(mixed, space),
                     new_containers(Churn<Producer>::containers, nodes, "w"));
}
BENCHMARK_CAPTURE(query_between_writes, mixed, "all/")->Apply(main_size)->UseManualTime();
BENCHMARK_CAPTURE(query_between_writes, app_tag, "app-tag/team1/")
    ->Apply(main_size)
    ->UseManualTime();

// Ten labels, of which two are the service's alone.
ContainerLabels labels_of(std::size_t service) {
  return {{"app", fmt::format("service-{}", service)},
          {"hash", fmt::format("{:08x}", service * 2'654'435'761 % (1ULL << 32))},
          {"component", fmt::format("part-{}", service % 7)},
          {"env", fmt::format("env-{}", service % 3)},
          {"managed-by", "helm"},
          {"owner", fmt::format("team-{}", service % 500)},
          {"product", fmt::format("product-{}", service / 20)},
          {"tier", fmt::format("tier-{}", service % 4)},
          {"track", service % 10 == 0 ? "canary" : "stable"},
          {"version", fmt::format("v{}", service % 50)}};
}

void memory_with_labels(benchmark::State& state) {
  const auto allocate = [&](Producer& producer) {
    std::size_t number = 0;
    const std::size_t services = nodes_of(state);
    for_each_container(nodes_of(state), [&](Allocation container) {
      const std::size_t service = number++ % services;
      container.app = app_name(service);
      container.tags.clear();
      container.resources = {{"cpu", 1}, {"memory", "4Gi"}};
      container.labels = labels_of(service);
      producer.allocate(container);
    });
  };
  for ([[maybe_unused]] auto _ : state) {
    state.counters["per_allocation"] = bytes_each(nodes_of(state), allocate);
  }
}
BENCHMARK(memory_with_labels)->Apply(main_size)->Iterations(1)->Repetitions(1);

}  // namespace
}  // namespace berth::perf
