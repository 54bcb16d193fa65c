#pragma once

// This is what the demo does to its table.

#include <berth/producer.hpp>
#include <berth/scheduler.hpp>

#include "histogram.hpp"

namespace berth::tools::demo {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline constexpr unsigned nodes = 10'000;
inline constexpr unsigned nodes_per_rack = 40;
inline constexpr unsigned zones = 3;
inline constexpr unsigned producers = 2;
inline constexpr unsigned schedulers = 2;

struct alignas(64) Tally {
  Histogram queries;
  Histogram updates;
  Histogram placements;
  std::atomic<std::uint64_t> conflicts;
};

inline constexpr std::array measures{std::pair("queries", &Tally::queries),
                                     std::pair("updates", &Tally::updates),
                                     std::pair("placements", &Tally::placements)};

// All the demo's processes share the scoreboard's memory, which starts as zeros.
struct Scoreboard {
  std::atomic<bool> stop;
  std::array<Tally, producers + schedulers> tallies;
};

// This gang cannot be placed.
inline constexpr std::string_view impossible_spec = "zk(4),notin,zone,zk";

struct Report {
  Seconds elapsed{};
  std::unique_ptr<Tally> tally{};
  Outcome refusal{};
  Outcome preemption{};
  Scheduled backfill{};  // A short job starts in the room that is held for a wide one.
  Scheduled reclaim{};   // Then the other queue wants its half.
  Audit audit{};
};

void build_cluster(const Table& table);

// Each worker works until it is told to stop, and for one step at least.
void produce(const Table& table, Scoreboard& board, unsigned index);
void schedule(const Table& table, Scoreboard& board, unsigned index);

Outcome preempt_in_a_full_rack(const Table& table, Scheduler& scheduler);
void backfill_and_reclaim(const Table& table, Scheduler& scheduler, Report& report);

}  // namespace berth::tools::demo
