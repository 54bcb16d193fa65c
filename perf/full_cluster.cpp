// Preemption, the search for violations, and rebalancing.

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <random>

#include "cluster.hpp"
#include "sizes.hpp"

namespace berth::perf {
namespace {

constexpr std::int64_t gibibyte = std::int64_t{1} << 30;

template <class Work>
double seconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Table empty_cluster(std::size_t nodes, const Resources& capacity) {
  Table table = anonymous_table();
  Producer producer(table);
  for_each_node(nodes, [&](Node node) {
    node.capacity = capacity;
    producer.put_node(node);
  });
  return table;
}

// Services of 15 replicas on average, each with a size and one of four precedences.
class Fleet {
 public:
  explicit Fleet(std::size_t containers) : services_(containers / 15) {}

  Allocation replica(std::mt19937_64& random) {
    const std::size_t service = random() % services_;
    const std::uint64_t traits = std::mt19937_64(service)();
    return {.id = fmt::format("r{}", made_++),
            .app = app_name(service % app_count),
            .tags = {fmt::format("s{}", service)},
            .resources = {{"cpu", 1 << (traits % 3)},
                          {"memory", gibibyte << (1 + ((traits >> 8) % 4))}},
            .precedence = static_cast<std::int32_t>((traits >> 16) % 4)};
  }

 private:
  std::size_t services_;
  std::size_t made_ = 0;
};

// Each node has 30 containers, and no cpu and under 4 GiB left.
struct Crowd {
  explicit Crowd(std::size_t nodes) : table(anonymous_table()) {
    Producer producer(table);
    std::mt19937_64 random(8);
    Fleet fleet(30 * nodes);
    for_each_node(nodes, [&](Node node) {
      std::vector<Allocation> tenants(30);
      std::int64_t cpu = 0;
      auto memory = static_cast<std::int64_t>(random() % 4) * gibibyte * 1000;
      for (Allocation& tenant : tenants) {
        tenant = fleet.replica(random);
        tenant.node = node.name;
        cpu += tenant.resources.at("cpu").thousandths();
        memory += tenant.resources.at("memory").thousandths();
      }
      node.capacity = {{"cpu", Quantity::from_thousandths(cpu)},
                       {"memory", Quantity::from_thousandths(memory)}};
      producer.put_node(node);
      for (const Allocation& tenant : tenants) producer.allocate(tenant);
      for (const Allocation& tenant : tenants) by_id.emplace(tenant.id, tenant);
    });
  }

  static const Crowd& of(std::size_t nodes) {
    static std::map<std::size_t, Crowd> built;
    return built.try_emplace(nodes, nodes).first->second;
  }

  Table table;
  std::unordered_map<std::string, Allocation> by_id;
};

// Each avoids its own service. The sizes, in turn, are from `least` to `most` cpu, with 4 GiB for
// each.
std::vector<PreparedRequest> newcomers(Scheduler& scheduler, int least, int most,
                                       Strategy strategy) {
  std::vector<PreparedRequest> requests;
  for (int i = 0; i < 64; ++i) {
    const int cpu = least + (i % (most - least + 1));
    Resources size = {{"cpu", cpu}, {"memory", 4 * gibibyte * cpu}};
    if (cpu == 0) size = {{"memory", gibibyte}};
    requests.push_back(scheduler.prepare({.app = app_name(i),
                                          .tags = {fmt::format("s{}", i)},
                                          .expression = fmt::format("notin,node,s{}", i),
                                          .resources = size,
                                          .strategy = strategy,
                                          .precedence = 9}));
  }
  return requests;
}

// Only the placements are timed. After every 256 the cluster is made as it was.
void measure_placing(benchmark::State& state, int least, int most, bool preempts,
                     bool is_cold = false) {
  const Crowd& crowd = Crowd::of(nodes_of(state));
  Producer producer(crowd.table);
  Scheduler scheduler(crowd.table, {.threads = 1, .seed = 1});
  const auto requests =
      newcomers(scheduler, least, most, preempts ? Strategy::first_fit : Strategy::balance);
  const PlaceOptions options{.preempt = preempts};
  std::vector<Outcome> outcomes;
  const auto restore = [&] {
    for (const Outcome& outcome : std::exchange(outcomes, {})) {
      producer.release(outcome.allocations.at(0).id);
      for (const auto& id : outcome.evicted) producer.allocate(crowd.by_id.at(id));
    }
    benchmark::DoNotOptimize(
        scheduler.place(requests[0], 1, {.dry_run = true, .preempt = preempts}));
  };
  restore();
  std::size_t turn = 0;
  double victims = 0;
  for ([[maybe_unused]] auto _ : state) {
    if (is_cold) scheduler = Scheduler(crowd.table, {.threads = 1});
    const PreparedRequest& request = requests[turn++ % requests.size()];
    Outcome& outcome = outcomes.emplace_back();
    state.SetIterationTime(seconds_for([&] { outcome = scheduler.place(request, 1, options); }));
    victims += static_cast<double>(outcome.evicted.size());
    if (outcomes.size() == 256) restore();
  }
  restore();
  state.counters["victims"] = victims / static_cast<double>(turn);
}

BENCHMARK_CAPTURE(measure_placing, balance, 0, 0, false)
    ->Name("crowd_balance")
    ->Arg(5000)
    ->UseManualTime();
BENCHMARK_CAPTURE(measure_placing, usual, 1, 8, true)
    ->Name("preempt/usual")
    ->Arg(5000)
    ->Arg(50'000)
    ->UseManualTime();
BENCHMARK_CAPTURE(measure_placing, large, 40, 48, true)
    ->Name("preempt/large")
    ->Arg(5000)
    ->UseManualTime();
BENCHMARK_CAPTURE(measure_placing, first, 1, 8, true, true)
    ->Name("preempt/first")
    ->Arg(5000)
    ->UseManualTime();

// 100,000 containers of 35,000 services, each of which has a stored constraint. Placed at random,
// about one in a hundred shares a rack with its own kind.
struct Constrained {
  Constrained() : table(empty_cluster(5000, {})) {
    Producer producer(table);
    std::mt19937_64 random(9);
    for (std::size_t i = 0; i < 100'000; ++i) {
      const std::string tag = fmt::format("s{}", i % 35'000);
      const std::string app = app_name(i % 35'000 % app_count);
      if (i < 35'000)
        producer.put_constraint(
            {.app = app, .source_tags = {tag}, .expression = "notin,rack," + tag});
      containers.push_back({.id = fmt::format("c{}", i),
                            .app = app,
                            .node = node_name(random() % 5000),
                            .tags = {tag}});
    }
    allocating_seconds = seconds_for([&] {
      for (const Allocation& each : containers) producer.allocate(each);
    });
  }

  Table table;
  std::vector<Allocation> containers;
  double allocating_seconds = 0;
};

void violations_found(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) {
    const Constrained cluster;
    std::size_t found = 0;
    const double seconds = seconds_for([&] { found = cluster.table.violations().items.size(); });
    state.counters["violators"] = static_cast<double>(found);
    state.counters["seconds"] = seconds;
    state.counters["allocating_seconds"] = cluster.allocating_seconds;
    Moves moves;
    state.counters["mending_seconds"] =
        seconds_for([&] { moves = Scheduler(cluster.table, {.threads = 1}).rebalance({}); });
    state.counters["moves"] = static_cast<double>(moves.moves.size());
    state.counters["left"] = static_cast<double>(cluster.table.violations().items.size());
  }
}
BENCHMARK(violations_found)->Iterations(1);

// Replicas that avoid each other go to nodes at random, until half the cpu or the memory is in use.
void packing_outcome(benchmark::State& state) {
  constexpr std::size_t nodes = 5000;
  constexpr double cpu = 64;
  constexpr double memory = 224.0 * gibibyte;
  for ([[maybe_unused]] auto _ : state) {
    const Table table = empty_cluster(nodes, {{"cpu", 64}, {"memory", 224 * gibibyte}});
    Scheduler scheduler(table, {.threads = 1});
    std::mt19937_64 random(10);
    Fleet fleet(70'000);
    double cpu_nodes = 0;
    double memory_nodes = 0;
    while (std::max(cpu_nodes, memory_nodes) < nodes / 2.0) {
      const Allocation replica = fleet.replica(random);
      const auto request = scheduler.prepare({.app = replica.app,
                                              .tags = replica.tags,
                                              .expression = "notin,node," + replica.tags[0],
                                              .resources = replica.resources});
      if (!scheduler.place({{.request = request, .node = node_name(random() % nodes)}}).placed())
        continue;
      cpu_nodes += static_cast<double>(replica.resources.at("cpu").thousandths()) / 1000 / cpu;
      memory_nodes +=
          static_cast<double>(replica.resources.at("memory").thousandths()) / 1000 / memory;
    }
    Moves moves;
    state.counters["seconds"] =
        seconds_for([&] { moves = scheduler.rebalance({.goal = Goal::pack}); });
    state.counters["moves"] = static_cast<double>(moves.moves.size());
    state.counters["needed"] = std::ceil(std::max(cpu_nodes, memory_nodes));
    state.counters["needed_by_the_other"] = std::ceil(std::min(cpu_nodes, memory_nodes));
    state.counters["used"] = static_cast<double>(std::ranges::count_if(
        table.nodes().items, [](const NodeState& each) { return each.allocations > 0; }));
    if (!table.violations().items.empty()) state.SkipWithError("it broke a constraint");
  }
}
BENCHMARK(packing_outcome)->Iterations(1)->Repetitions(1);

}  // namespace
}  // namespace berth::perf
