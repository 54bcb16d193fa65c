#include "demo_workload.hpp"

#include <fmt/core.h>

#include <deque>
#include <random>

namespace berth::tools::demo {
namespace {

template <class Work>
void timed(Histogram& latencies, const Work& work) {
  const Timer timer(latencies);
  work();
}

std::string node_name(std::size_t index) {
  return fmt::format("n{}", index);
}

std::vector<PreparedRequest> prepare_requests(Scheduler& scheduler) {
  const auto prepare = [&](const std::string& tag, const std::string& expression, int cpu) {
    return scheduler.prepare(
        {.app = "shop", .tags = {tag}, .expression = expression, .resources = {{"cpu", cpu}}});
  };
  return {prepare("db", "and(notin,rack,db : disk=ssd)", 16),
          prepare("web", "and(in,rack,all/cache : at-most,node,web,2)", 2),
          prepare("api", "notin,node,all/batch", 4)};
}

}  // namespace

// Reports containers that start and end, as a node agent would.
void produce(const Table& table, Scoreboard& board, unsigned index) {
  constexpr std::uint64_t running = 5'000;
  const std::array<std::string, 3> tags{"batch", "cache", "kafka"};
  Producer producer{table};
  Histogram& updates = board.tallies.at(index).updates;
  std::minstd_rand random{index + 1};
  const auto id = [index](std::uint64_t serial) { return fmt::format("p{}-{}", index, serial); };

  for (std::uint64_t serial = 0; serial == 0 || !board.stop; ++serial) {
    const std::string& tag = tags.at(random() % tags.size());
    const Allocation allocation{.id = id(serial),
                                .app = tag,
                                .node = node_name(random() % nodes),
                                .tags = {tag},
                                .resources = {{"cpu", 2}}};
    timed(updates, [&] { producer.allocate(allocation); });
    if (serial >= running) timed(updates, [&] { producer.release(id(serial - running)); });
  }
}

// Asks many times for each time that it places, and releases its oldest containers.
void schedule(const Table& table, Scoreboard& board, unsigned index) {
  constexpr std::size_t running = 150;
  constexpr std::size_t queries_per_placement = 20;
  Scheduler scheduler{table, {.threads = 1}};
  Producer producer{table};
  Tally& tally = board.tallies.at(index);
  const auto requests = prepare_requests(scheduler);
  NodeSet answer;
  std::deque<std::string> placed;

  for (std::size_t round = 0; round == 0 || !board.stop; ++round) {
    const PreparedRequest& request = requests[round % requests.size()];
    for (std::size_t i = 0; i < queries_per_placement; ++i) {
      timed(tally.queries, [&] { scheduler.query(request, answer); });
    }
    const auto start = Clock::now();
    const Outcome outcome = scheduler.place(request);
    tally.conflicts += outcome.conflicts;
    if (!outcome.placed()) continue;
    tally.placements.add(Clock::now() - start);
    placed.push_back(outcome.allocations.front().id);
    if (placed.size() > running) {
      timed(tally.updates, [&] { producer.release(placed.front()); });
      placed.pop_front();
    }
  }
}

void build_cluster(const Table& table) {
  Producer producer{table};
  producer.put_level({.name = "zone", .label = "zone"});
  for (unsigned i = 0; i < nodes; ++i) {
    const unsigned rack = i / nodes_per_rack;
    producer.put_node({.name = node_name(i),
                       .rack = fmt::format("/r{}", rack),
                       .labels = {{"zone", fmt::format("z{}", rack % zones)},
                                  {"disk", i % 4 == 0 ? "ssd" : "hdd"}},
                       .capacity = {{"cpu", 32}, {"memory", "128Gi"}}});
  }
  producer.put_constraint({.name = "cap", .expression = "at-most,node,all/*,8"});
}

// Fills a rack with work of low precedence, and then asks for a whole node of it.
Outcome preempt_in_a_full_rack(const Table& table, Scheduler& scheduler) {
  Producer producer{table};
  for (unsigned i = 0; i < 4; ++i) {
    const std::string node = fmt::format("gpu{}", i);
    producer.put_node({.name = node, .rack = "/gpus", .devices = {{"gpu", 8}}});
    for (unsigned job = 0; job < 2 + (i % 2 * 2); ++job) {
      producer.allocate({.id = fmt::format("{}-job{}", node, job),
                         .app = "research",
                         .node = node,
                         .resources = {{"gpu", i % 2 == 0 ? 4 : 2}},
                         .precedence = i < 2 ? 5 : 1});
    }
  }
  const Request whole_node{.app = "serving", .resources = {{"gpu", 8}}, .precedence = 10};
  return scheduler.place(scheduler.prepare(whole_node), 1, {.preempt = true});
}

// Two queues are each guaranteed half of four nodes, and one of them has borrowed a third.
void backfill_and_reclaim(const Table& table, Scheduler& scheduler, Report& report) {
  using namespace std::chrono_literals;
  Producer producer{table};
  for (unsigned i = 0; i < 4; ++i)
    producer.put_node({.name = fmt::format("tpu{}", i), .rack = "/tpus", .capacity = {{"tpu", 1}}});
  for (const std::string queue : {"speech", "vision"}) {
    producer.put_application({.id = queue, .queue = queue});
    producer.put_quota({.name = queue, .queue = queue, .guaranteed = {{"tpu", 2}}});
  }
  const auto submit = [&](const char* job, const char* app, std::size_t count,
                          std::chrono::hours limit, std::int32_t precedence = 0) {
    const Request request{.app = app, .resources = {{"tpu", 1}}, .precedence = precedence};
    producer.submit({job, {{request, count}}, {.limit = limit}});
  };
  submit("pretrain", "vision", 3, 4h);
  scheduler.schedule();
  submit("wide", "vision", 4, 8h, 1);
  submit("short", "vision", 1, 1h);
  report.backfill = scheduler.schedule();
  submit("urgent", "speech", 2, 2h);
  report.reclaim = scheduler.schedule({.reclaim = true});
}

}  // namespace berth::tools::demo
