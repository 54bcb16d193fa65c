// Preemption, the search for violations, and rebalancing.

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "cluster.hpp"
#include "sizes.hpp"

namespace berth::perf {
namespace {

constexpr std::int64_t gibibyte = std::int64_t{1} << 30;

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

double nodes_in_use(const Table& table) {
  return static_cast<double>(std::ranges::count_if(
      table.nodes().items, [](const NodeState& each) { return each.allocations > 0; }));
}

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
    state.counters["used"] = nodes_in_use(table);
    if (!table.violations().items.empty()) state.SkipWithError("it broke a constraint");
  }
}
BENCHMARK(packing_outcome)->Iterations(1)->Repetitions(1);

// 6,000 nodes, half of 32 cores and half of 92, for 9,000 services. Each has a cap on its own kind,
// and there are 26,000 more on others. The larger services are the more likely to be in a cap.
struct MixedCluster {
  static constexpr std::size_t nodes = 6000;
  static constexpr std::size_t services = 9000;

  MixedCluster() {
    for_each_node(nodes, [&, number = std::size_t{0}](Node node) mutable {
      const bool is_large = number % 2 == 0;
      node.capacity = {{"cpu", is_large ? 92 : 32}, {"memory", (is_large ? 288 : 64) * gibibyte}};
      node.schedulable = number++ % 6 != 0;
      if (!node.schedulable) left_empty.push_back(node.name);
      producer.put_node(node);
    });
    for (std::size_t i = 0; i < 35'000; ++i) {
      const std::size_t own = i < services ? i : any_service();
      const std::size_t other = i < services ? i : any_service();
      producer.put_constraint({.app = fmt::format("s{}", own),
                               .name = fmt::format("cap{}", i),
                               .expression = fmt::format("at-most,node,all/s{},{}", other,
                                                         (random() % 3) + (own == other ? 1 : 0))});
    }
  }

  std::size_t any_service() {
    const double draw = std::uniform_real_distribution()(random);
    return static_cast<std::size_t>(draw * draw * services);
  }

  Request any_container() {
    constexpr std::array cores{1, 1, 2, 2, 2, 4, 4, 8};
    const std::size_t service = any_service();
    const std::uint64_t traits = std::mt19937_64(service)();
    const int cpu = cores.at(traits % cores.size());
    const std::string name = fmt::format("s{}", service);
    return {.app = name,
            .tags = {name},
            .resources = {{"cpu", cpu}, {"memory", cpu * gibibyte << ((traits >> 8) % 3)}}};
  }

  Table table = anonymous_table();
  Producer producer{table};
  std::vector<std::string> left_empty;
  std::mt19937_64 random{11};
};

std::set<std::string> violators_in(const Table& table) {
  std::set<std::string> ids;
  for (const Violation& each : table.violations().items) ids.insert(each.allocation.id);
  return ids;
}

// First-fit places 68,000 containers while a third of the large nodes are cordoned.
void packing_under_caps(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) {
    MixedCluster cluster;
    Scheduler scheduler(cluster.table, {.threads = 1, .seed = 1});
    std::vector<Request> requests(68'000);
    std::ranges::generate(requests, [&] { return cluster.any_container(); });
    std::map<std::string, double> demand;
    for (const Request& request : requests) {
      for (const auto& [name, amount] : request.resources)
        demand[name] += static_cast<double>(amount.thousandths()) / 1000;
    }
    bool is_all_placed = true;
    state.counters["placing_seconds"] = seconds_for([&] {
      for (const Request& request : requests)
        is_all_placed &= scheduler.place(scheduler.prepare(request), 1).placed();
    });
    for (const auto& name : cluster.left_empty)
      cluster.producer.update_node({.name = name, .schedulable = true});
    const auto violators = violators_in(cluster.table);

    Moves moves;
    state.counters["used_before"] = nodes_in_use(cluster.table);
    state.counters["seconds"] =
        seconds_for([&] { moves = scheduler.rebalance({.goal = Goal::pack}); });
    state.counters["moves"] = static_cast<double>(moves.moves.size());
    state.counters["used"] = nodes_in_use(cluster.table);
    // The large nodes alone can hold it all.
    state.counters["needed"] =
        std::ceil(std::max(demand["cpu"] / 92, demand["memory"] / (288.0 * gibibyte)));
    if (!is_all_placed || !std::ranges::includes(violators, violators_in(cluster.table)))
      state.SkipWithError("a container found no node, or a move broke a constraint");
  }
}
BENCHMARK(packing_under_caps)->Iterations(1)->Repetitions(1);

// 600 nodes of 8 GPUs are full of containers with one each. A gang wants 256 whole nodes.
struct FullOfGpus {
  explicit FullOfGpus(bool has_devices) {
    for_each_node(600, [&](Node node) {
      node.capacity = {{"gpu", 8}};
      if (has_devices) node.devices = {{"gpu", 8}};
      producer.put_node(node);
      for (int i = 0; i < 8; ++i) {
        running.push_back({.id = fmt::format("c{}", running.size()),
                           .app = "old",
                           .node = node.name,
                           .resources = {{"gpu", 1}}});
        producer.allocate(running.back());
      }
    });
  }

  Outcome preempt(bool dry_run) {
    const auto request =
        scheduler.prepare({.app = "new", .resources = {{"gpu", 8}}, .precedence = 1});
    return scheduler.place(request, 256, {.dry_run = dry_run, .preempt = true});
  }

  Table table = anonymous_table();
  Producer producer{table};
  Scheduler scheduler{table, {.threads = 1, .seed = 1}};
  std::vector<Allocation> running;
};

void preempting_gang(benchmark::State& state, bool has_devices) {
  FullOfGpus cluster(has_devices);
  for ([[maybe_unused]] auto _ : state) {
    if (cluster.preempt(true).evicted.size() != 8 * std::size_t{256})
      state.SkipWithError("wrong victims");
  }
}
BENCHMARK_CAPTURE(preempting_gang, devices, true)->Name("preempt/gang_with_devices");
BENCHMARK_CAPTURE(preempting_gang, amounts, false)->Name("preempt/gang_without_devices");

// Another thread replaces the containers one after another, without a pause.
void preempting_beside_a_writer(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) {
    FullOfGpus cluster(true);
    std::atomic<std::size_t> replaced = 0;
    double longest_wait = 0;
    std::jthread writer([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++replaced) {
        Allocation& old = cluster.running[replaced * 7 % cluster.running.size()];
        const auto replace = [&] {
          if (cluster.producer.release(old.id).ids.empty()) return;
          old.id = fmt::format("r{}", replaced.load());
          cluster.producer.allocate(old);
        };
        longest_wait = std::max(longest_wait, seconds_for([&] { cluster.table.batch(replace); }));
      }
    });
    while (replaced == 0) std::this_thread::yield();
    Outcome outcome;
    state.counters["seconds"] = seconds_for([&] { outcome = cluster.preempt(false); });
    writer = {};
    state.counters["conflicts"] = outcome.conflicts;
    state.counters["longest_wait"] = longest_wait;
    if (!outcome.placed()) state.SkipWithError("the gang was refused");
  }
}
BENCHMARK(preempting_beside_a_writer)->Iterations(1);

}  // namespace
}  // namespace berth::perf
