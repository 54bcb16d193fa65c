// Jobs that wait, through the public interface. Each node has room for two of a job's containers.

#include <berth/berth.hpp>

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <random>

#include "cluster.hpp"
#include "sizes.hpp"

namespace berth::perf {
namespace {

using std::chrono::milliseconds;

const Request half_a_node{.app = "batch", .resources = {{"cpu", 8}, {"memory", "32Gi"}}};
const ScheduleOptions at_the_start{.now = Instant()};
constexpr std::size_t gang_size = 64;

// A full cluster has two running jobs on each node, whose limits end at random times.
Table job_cluster(std::size_t nodes, bool is_full) {
  const Table table = anonymous_table();
  Producer producer(table);
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run measures the same
  for (std::size_t node = 0; node < nodes; ++node) {
    producer.put_node({.name = node_name(node),
                       .rack = fmt::format("/r{}", node / rack_size),
                       .capacity = {{"cpu", 17}, {"memory", "65Gi"}}});
    for (int half = 0; is_full && half < 2; ++half) {
      const std::string name = fmt::format("{}-{}", node, half);
      producer.allocate({.id = name,
                         .app = "batch",
                         .node = node_name(node),
                         .resources = half_a_node.resources,
                         .started = Instant(),
                         .job = name,
                         .limit = milliseconds(1 + (random() % 86'400'000))});
    }
  }
  return table;
}

void place_job(benchmark::State& state) {
  const Table table = job_cluster(nodes_of(state), false);
  Scheduler scheduler(table, {.threads = 1});
  const PreparedRequest request = scheduler.prepare(half_a_node);
  for ([[maybe_unused]] auto _ : state) {
    if (!scheduler.place(request, gang_size, {.job = "gang"}).placed())
      state.SkipWithError("no room");
    state.PauseTiming();
    Producer(table).release_job("gang");
    state.ResumeTiming();
  }
}
BENCHMARK(place_job)->Arg(5'000);

// A scheduler keeps no plan from one call to the next, so each call finds the reservation afresh.
void reserve_job(benchmark::State& state) {
  const Table table = job_cluster(nodes_of(state), true);
  Scheduler scheduler(table, {.threads = 1});
  Producer(table).submit({"gang", {{half_a_node, gang_size}}});
  for ([[maybe_unused]] auto _ : state) {
    if (scheduler.schedule(at_the_start).reserved.size() != 1)
      state.SkipWithError("no reservation");
  }
}
BENCHMARK(reserve_job)->Arg(5'000)->Arg(50'000);

// The second argument is how many jobs wait. They are of 200 applications, with 1 to 64 containers
// of 8 sizes, and each container needs more than the release frees.
void schedule_after_release(benchmark::State& state) {
  const Table table = job_cluster(nodes_of(state), true);
  Producer producer(table);
  Scheduler scheduler(table, {.threads = 1});
  for (std::size_t i = 0; i < static_cast<std::size_t>(state.range(1)); ++i) {
    const Request request{.app = app_name(i % app_count), .resources = {{"cpu", 2 + (i / 64 % 8)}}};
    producer.submit({fmt::format("waits-{}", i),
                     {{request, 1 + (i % 64)}},
                     {.limit = milliseconds(1000 + (i * 7919 % 100'000))}});
  }
  scheduler.schedule(at_the_start);
  for ([[maybe_unused]] auto _ : state) {
    producer.allocate(
        {.id = "small", .app = "batch", .node = node_name(0), .resources = {{"cpu", 1}}});
    producer.release("small");
    if (!scheduler.schedule(at_the_start).started.empty()) state.SkipWithError("a job started");
  }
}
BENCHMARK(schedule_after_release)->ArgsProduct({{5'000}, {100, 10'000}});

}  // namespace
}  // namespace berth::perf
