// Reads, through the public interface.

#include <berth/operations.hpp>

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "cluster.hpp"
#include "sizes.hpp"

namespace berth::perf {
namespace {

constexpr const char* mixed_by_zone =
    "AND(notin,node,{0}{1}:cardinality,zone,{0}{2},0,3900:OR(in,node,{0}{3}:in,zone,{0}{4}))";

void run(benchmark::State& state, const Table& table, const std::vector<Request>& requests,
         unsigned threads = 1) {
  Scheduler scheduler(table, {.threads = threads});
  const auto prepared = prepare_all(scheduler, requests);
  NodeSet nodes;
  std::size_t turn = 0;
  for ([[maybe_unused]] auto _ : state) scheduler.query(prepared[turn++ % prepared.size()], nodes);
  state.counters["passing"] = static_cast<double>(nodes.size());
}

void query(benchmark::State& state, const char* pattern, const char* space = "all/",
           Variant variant = Variant::standard) {
  run(state, cluster(nodes_of(state), variant), rotating_requests(pattern, space));
}
BENCHMARK_CAPTURE(query, notin, "notin,node,{0}{1}")->Apply(every_size);
BENCHMARK_CAPTURE(query, cardinality, "cardinality,node,{0}{1},0,1")->Apply(main_size);
BENCHMARK_CAPTURE(query, mixed, mixed)->Apply(every_size);
BENCHMARK_CAPTURE(query, self, mixed, "self/")->Apply(main_size);
BENCHMARK_CAPTURE(query, not_self, mixed, "not-self/")->Apply(main_size);
BENCHMARK_CAPTURE(query, app_tag, mixed, "app-tag/team1/", Variant::zoned)->Apply(main_size);
BENCHMARK_CAPTURE(query, zone, mixed_by_zone, "all/", Variant::zoned)->Apply(main_size);

void query_threads(benchmark::State& state) {
  run(state, cluster(nodes_of(state)), rotating_requests(mixed),
      static_cast<unsigned>(state.range(1)));
}
BENCHMARK(query_threads)->ArgsProduct({{1'000'000}, {1, 2}});

void query_batch(benchmark::State& state) {
  Scheduler scheduler(cluster(nodes_of(state)), {.threads = static_cast<unsigned>(state.range(1))});
  const auto rotation = prepare_all(scheduler, rotating_requests(mixed));
  std::vector<PreparedRequest> requests;
  while (requests.size() < 1024) requests.insert(requests.end(), rotation.begin(), rotation.end());
  std::vector<NodeSet> answers(requests.size());
  scheduler.query(requests, answers);
  for ([[maybe_unused]] auto _ : state) scheduler.query(requests, answers);
}
BENCHMARK(query_batch)->ArgsProduct({{100'000}, {1, 2}});

// What a request costs the first time that it is seen.
void prepare_and_query(benchmark::State& state) {
  Scheduler scheduler(cluster(nodes_of(state)), {.threads = 1});
  const auto requests = rotating_requests(mixed);
  NodeSet nodes;
  std::size_t turn = 0;
  for ([[maybe_unused]] auto _ : state) {
    scheduler.query(scheduler.prepare(requests[turn++ % requests.size()]), nodes);
  }
}
BENCHMARK(prepare_and_query)->Apply(main_size);

// What `berth apply` does for each line, without the pipe.
void query_as_json(benchmark::State& state) {
  Operations operations(cluster(nodes_of(state)), {.threads = 1});
  std::vector<std::string> lines;
  for (const Request& request : rotating_requests(mixed)) {
    lines.push_back(
        fmt::format(R"({{"op":"query","app":"{}","expression":"{}","count_only":true}})",
                    request.app, request.expression));
  }
  std::size_t turn = 0;
  for ([[maybe_unused]] auto _ : state) {
    if (!operations.apply(lines[turn++ % lines.size()]).ok) state.SkipWithError("refused");
  }
}
BENCHMARK(query_as_json)->Apply(main_size);

// Four stored constraints bind the requests; the second argument is how many are stored in all.
void query_stored(benchmark::State& state) {
  const Table& table = cluster(nodes_of(state));
  std::vector<Constraint> stored = {
      {.expression = "at-most,node,all/*,30"},
      {.source_tags = {"web"}, .expression = "notin,node,all/t1"},
      {.app = "asker", .expression = "cardinality,rack,all/t2,0,20"},
      {.app = "asker", .source_tags = {"web"}, .expression = "in,rack,all/t3"}};
  while (std::cmp_less(stored.size(), state.range(1))) {
    stored.push_back({.app = stored.size() % 2 == 0 ? app_name(stored.size() / 2) : "",
                      .source_tags = {fmt::format("service{}", stored.size())},
                      .expression = "notin,node,all/" + tag_name(stored.size())});
  }
  auto requests = rotating_requests(mixed);
  for (Request& request : requests) {
    request.app = "asker";
    request.tags = {"web"};
  }
  Producer producer(table);
  for (const Constraint& constraint : stored) producer.put_constraint(constraint);
  run(state, table, requests);
  for (const Constraint& constraint : stored) producer.remove_constraint(constraint);
}
BENCHMARK(query_stored)->ArgsProduct({{100'000}, {4, 35'000}});

}  // namespace
}  // namespace berth::perf
