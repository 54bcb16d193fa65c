// Resource requests, through the public interface.

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "cluster.hpp"
#include "sizes.hpp"

namespace berth::perf {
namespace {

std::string waiter(std::int64_t number) {
  return fmt::format("waiter-{}", number);
}

// In turn: too large, waiting for a container of its own, kept off every rack, and holding out for
// a host whose zone it will not have.
void ask_in_vain(Producer& producer, std::int64_t number) {
  ResourceRequest request{.resources = {{"cpu", 1}}};
  std::vector<std::string> hosts;
  switch (number % 4) {
    case 0:
      request.resources["cpu"] = 65 + (number % 40);
      break;
    case 1:
      request.expression = "in,node,cache";
      break;
    case 2:
      request.expression = "notin,node,worker:notin,rack,all/t0,all/t1";
      break;
    default:
      request.expression = fmt::format("zone!=z{}", number / rack_size % 8);
      request.locality_wait = std::chrono::hours(1);
      hosts.push_back(node_name(static_cast<std::size_t>(number)));
  }
  producer.ask_at(waiter(number), request, hosts);
}

// The second argument is how many applications have a request that is blocked.
void grant(benchmark::State& state) {
  const Table& table = cluster(nodes_of(state));
  Producer producer(table);
  Scheduler scheduler(table, {.threads = 1});
  for (std::int64_t i = 0; i < state.range(1); ++i) ask_in_vain(producer, i);
  if (!scheduler.schedule().items.empty()) state.SkipWithError("not blocked");
  const std::vector<ResourceRequest> one = {{.resources = {{"cpu", 2}}, .tags = {"worker"}}};
  const auto step = [&] {
    producer.ask("asker", one);
    producer.release(scheduler.schedule().items.at(0).id);
  };
  step();
  for ([[maybe_unused]] auto _ : state) step();
  for (std::int64_t i = 0; i < state.range(1); ++i) producer.remove_application(waiter(i));
}
BENCHMARK(grant)->ArgsProduct({{10'000, 100'000}, {0, 10'000}})->Iterations(2000);

}  // namespace
}  // namespace berth::perf
