#include "demo_workload.hpp"

#include <berth/producer.hpp>

#include <fmt/core.h>

#include <bit>
#include <deque>
#include <random>

namespace berth::tools::demo {
namespace {

// A bucket is a duration's first five bits, and how many more it has.
std::size_t bucket_of(std::uint64_t nanoseconds) {
  const auto shift = std::bit_width(nanoseconds >> 5);
  return (16 * shift) + (nanoseconds >> shift);
}

std::uint64_t end_of(std::size_t bucket) {
  const std::size_t shift = bucket < 32 ? 0 : (bucket / 16) - 1;
  return (bucket - (16 * shift) + 1) << shift;
}

template <class Work>
void timed(Latencies& latencies, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  latencies.record(std::chrono::steady_clock::now() - start);
}

std::string node_name(std::size_t index) {
  return fmt::format("n{}", index);
}

// Reports containers that start and end, as a node agent would.
void produce(const Table& table, Scoreboard& board, unsigned index) {
  constexpr std::uint64_t running = 5'000;
  const std::array<std::string, 3> tags{"batch", "cache", "kafka"};
  Producer producer{table};
  Latencies& updates = board.tallies.at(index).updates;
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

std::vector<PreparedRequest> prepare_requests(Scheduler& scheduler) {
  const auto prepare = [&](const std::string& tag, const std::string& expression, int cpu) {
    return scheduler.prepare(
        {.app = "shop", .tags = {tag}, .expression = expression, .resources = {{"cpu", cpu}}});
  };
  return {prepare("db", "and(notin,rack,db : disk=ssd)", 16),
          prepare("web", "and(in,rack,all/cache : at-most,node,web,2)", 2),
          prepare("api", "notin,node,all/batch", 4)};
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
    const auto start = std::chrono::steady_clock::now();
    const Outcome outcome = scheduler.place(request);
    tally.conflicts.add(outcome.conflicts);
    if (!outcome.placed()) continue;
    tally.placements.record(std::chrono::steady_clock::now() - start);
    placed.push_back(outcome.allocations.front().id);
    if (placed.size() > running) {
      timed(tally.updates, [&] { producer.release(placed.front()); });
      placed.pop_front();
    }
  }
}

}  // namespace

void Latencies::record(std::chrono::nanoseconds duration) {
  buckets_.at(bucket_of(duration.count())).add(1);
  count_.add(1);
}

void Latencies::add(const Latencies& other) {
  for (std::size_t i = 0; i < buckets_.size(); ++i) buckets_[i].add(other.buckets_[i].get());
  count_.add(other.count());
}

double Latencies::percentile_us(double fraction) const {
  double remaining = fraction * static_cast<double>(count());
  for (std::size_t i = 0; i < buckets_.size(); ++i) {
    remaining -= static_cast<double>(buckets_[i].get());
    if (remaining < 0) return static_cast<double>(end_of(i)) / 1000;
  }
  return 0;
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

void work(const Table& table, Scoreboard& board, unsigned index) {
  (index < producers ? produce : schedule)(table, board, index);
}

}  // namespace berth::tools::demo
