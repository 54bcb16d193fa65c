// The whole decision: a request that the scheduler has not seen is prepared, placed and released.
// Release 1 builds this too, so a service is a tag, and the score is left out where there is none.

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <random>

#include "cluster.hpp"
#include "sizes.hpp"

namespace berth::perf {
namespace {

constexpr std::size_t fleet_zones = 3;
constexpr std::size_t services_per_node = 2;
constexpr std::size_t replicas_per_service = 14;
constexpr std::size_t pools = 4;

Node fleet_node(std::size_t number, std::mt19937_64& random) {
  const std::size_t rack = number / rack_size;
  const std::int64_t size = 2 + static_cast<std::int64_t>(random() % 3);
  return {.name = node_name(number),
          .rack = fmt::format("/rack-{}", rack),
          .labels = {{"arch", random() % 5 == 0 ? "arm64" : "amd64"},
                     {"disk", random() % 2 == 0 ? "ssd" : "hdd"},
                     {"generation", fmt::format("g{}", random() % 4)},
                     {"hostname", node_name(number)},
                     {"image", fmt::format("image-{}", random() % 6)},
                     {"instance-type", fmt::format("m-{}x", size)},
                     {"kernel", fmt::format("6.{}", random() % 3)},
                     {"lifecycle", random() % 4 == 0 ? "spot" : "on-demand"},
                     {"os", "linux"},
                     {"pool", fmt::format("pool-{}", number % pools)},
                     {"region", "east"},
                     {"zone", fmt::format("z{}", rack % fleet_zones)}},
          .capacity = {{"cpu", 32 * size},
                       {"memory", fmt::format("{}Gi", 128 * size)},
                       {"storage", fmt::format("{}Gi", 500 * size)}}};
}

// No two services have the same expression or spread. Selectors, preferences and sizes recur.
Request request_of(std::size_t service) {
  const std::string tag = fmt::format("service-{}", service);
  return {.app = app_name(service),
          .tags = {tag},
          .expression = "notin,node,all/" + tag,
          .selector = fmt::format("os=linux,arch=amd64,pool notin (pool-{})", service % pools),
          .resources = {{"cpu", fmt::format("{}m", 250 * (1 + (service % 11)))},
                        {"memory", fmt::format("{}Gi", 1 + (service % 13))},
                        {"storage", fmt::format("{}Gi", 1 + (service % 17))}},
          .spread = {{.scope = "zone", .tag = "all/" + tag}},
          .guard = true,
          .prefer = {{.expression = service % 3 == 0 ? "disk=hdd" : "disk=ssd", .weight = 10}}};
}

void run_replicas(Producer& producer, const Request& request, std::size_t nodes,
                  std::mt19937_64& random) {
  // Neighbouring stretches of racks hold different replicas, so none shares a node.
  const std::size_t stretch = nodes / replicas_per_service;
  for (std::size_t replica = 0; replica < replicas_per_service; ++replica) {
    producer.allocate({.id = fmt::format("{}-{}", request.tags[0], replica),
                       .app = request.app,
                       .node = node_name((replica * stretch) + (random() % stretch)),
                       .tags = request.tags,
                       .resources = request.resources,
                       .expression = request.expression,
                       .guard = true});
  }
}

struct Fleet {
  Table table = anonymous_table();
  std::vector<Request> requests;  // one for each service, shuffled

  explicit Fleet(std::size_t nodes) {
    std::mt19937_64 random(5);
    Producer producer(table);
    producer.put_level({.name = "zone", .label = "zone"});
    std::vector<std::size_t> order(nodes);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    for (const std::size_t number : order) producer.put_node(fleet_node(number, random));
    for (std::size_t service = 0; service < nodes * services_per_node; ++service) {
      run_replicas(producer, requests.emplace_back(request_of(service)), nodes, random);
    }
    std::ranges::shuffle(requests, random);
  }
};

const Fleet& fleet_of(std::size_t nodes) {
  static std::map<std::size_t, Fleet> built;
  return built.try_emplace(nodes, nodes).first->second;
}

// Each container is released 1,000 steps later, when its node has left the cache.
void decide(benchmark::State& state, const std::vector<Request>& requests) {
  const Table& table = fleet_of(nodes_of(state)).table;
  Producer producer(table);
  Scheduler scheduler(table, {.threads = 1});
  std::array<std::string, 1000> running;
  std::size_t turn = 0;
  const auto step = [&] {
    Outcome outcome = scheduler.place(scheduler.prepare(requests[turn % requests.size()]));
    std::string& id = running.at(turn++ % running.size());
    producer.release(id);
    id = std::move(outcome.allocations.at(0).id);
  };
  while (turn < running.size()) step();
  for ([[maybe_unused]] auto _ : state) step();
  for (const std::string& id : running) producer.release(id);
}

void decision_unscored(benchmark::State& state) {
  decide(state, fleet_of(nodes_of(state)).requests);
}
BENCHMARK(decision_unscored)->Arg(5'000)->Arg(50'000);

// The same requests, prepared beforehand: every node that passes is found.
void fleet_query(benchmark::State& state) {
  const auto& [table, requests] = fleet_of(nodes_of(state));
  Scheduler scheduler(table, {.threads = 1});
  const auto prepared = prepare_all(scheduler, {requests.begin(), requests.begin() + 10'000});
  NodeSet nodes;
  std::size_t turn = 0;
  for ([[maybe_unused]] auto _ : state) scheduler.query(prepared[turn++ % prepared.size()], nodes);
  state.counters["passing"] = static_cast<double>(nodes.size());
}
BENCHMARK(fleet_query)->Arg(5'000)->Arg(50'000);

void decide_by(benchmark::State& state, const char* score) {
  std::vector<Request> requests = fleet_of(nodes_of(state)).requests;
  for (Request& request : requests) request.score = score;
  decide(state, requests);
}

void decision(benchmark::State& state) {
  decide_by(state, "free(cpu) / capacity(cpu) + free(memory) / capacity(memory)");
}
BENCHMARK(decision)->Arg(5'000)->Arg(50'000);

// Each size makes it another program, so one placement's scores are no use to the next.
void decision_sized(benchmark::State& state) {
  decide_by(state,
            "(free(cpu) - need(cpu)) / capacity(cpu) + "
            "(free(memory) - need(memory)) / capacity(memory)");
}
BENCHMARK(decision_sized)->Arg(5'000)->Arg(50'000);

}  // namespace
}  // namespace berth::perf
