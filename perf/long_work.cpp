// How long other writers wait beside work on much of a table.

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>

#include "cluster.hpp"

namespace berth::perf {
namespace {

// Another thread writes once in each millisecond.
template <class Fill, class Work>
void long_work(benchmark::State& state, const Fill& fill, const Work& work) {
  for ([[maybe_unused]] auto _ : state) {
    const Table table = empty_cluster(20'000, {{"cpu", 64}});
    Producer producer(table);
    fill(producer);
    double longest_wait = 0;
    std::jthread writer([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        longest_wait = std::max(longest_wait, seconds_for([&] { producer.release("absent"); }));
      }
    });
    state.counters["seconds"] = seconds_for([&] { work(producer); });
    writer = {};
    state.counters["longest_wait"] = longest_wait;
  }
}

void fill_with(Producer& producer, std::size_t containers, std::size_t apps,
               std::optional<Instant> expiry = {}) {
  for (std::size_t i = 0; i < containers; ++i) {
    const std::string app = fmt::format("a{}", i % apps);
    if (i < apps) producer.put_application({.id = app, .tags = {"team"}});
    producer.allocate({.id = fmt::format("c{}", i),
                       .app = app,
                       .node = node_name(i % 20'000),
                       .resources = {{"cpu", 1}},
                       .lease_expiry = expiry});
  }
}

void removing_an_app(benchmark::State& state) {
  long_work(
      state, [](Producer& producer) { fill_with(producer, 100'000, 1); },
      [](Producer& producer) { producer.remove_application("a0"); });
}
BENCHMARK(removing_an_app)->Name("long_work_app")->Iterations(1);

void declaring_a_level(benchmark::State& state) {
  long_work(
      state, [](Producer& producer) { fill_with(producer, 100'000, 1); },
      [](Producer& producer) { producer.put_level({.name = "row", .label = "zone"}); });
}
BENCHMARK(declaring_a_level)->Name("long_work_level")->Iterations(1);

void ending_leases(benchmark::State& state) {
  const auto fill = [](Producer& producer) {
    const auto end = std::chrono::ceil<Instant::duration>(std::chrono::system_clock::now()) +
                     std::chrono::seconds(2);
    fill_with(producer, 100'000, 1, end);
    std::this_thread::sleep_until(end);
  };
  long_work(state, fill, [](Producer& producer) { producer.release("absent"); });
}
BENCHMARK(ending_leases)->Name("long_work_leases")->Iterations(1);

void storing_a_quota(benchmark::State& state) {
  long_work(
      state, [](Producer& producer) { fill_with(producer, 50'000, 50'000); },
      [](Producer& producer) {
        producer.put_quota({.name = "q", .app_tag = "team", .resources = {{"cpu", 1}}});
      });
}
BENCHMARK(storing_a_quota)->Name("long_work_quota")->Iterations(1);

}  // namespace
}  // namespace berth::perf
