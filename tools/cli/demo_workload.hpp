#pragma once

// These build the demo's sample cluster, and are the work of its processes.

#include <berth/scheduler.hpp>
#include <berth/table.hpp>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "histogram.hpp"

namespace berth::tools::demo {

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

// All the demo's processes share the scoreboard's memory, which starts as zeros.
struct Scoreboard {
  std::atomic<bool> stop;
  std::array<Tally, producers + schedulers> tallies;
};

void build_cluster(const Table& table);
// Works until told to stop, and for one step at least: as a producer if `index` is among the first,
// else as a scheduler.
void work(const Table& table, Scoreboard& board, unsigned index);

// This gang cannot be placed.
inline constexpr std::string_view impossible_spec = "zk(4),notin,zone,zk";

// Fills a rack with work of low precedence, and then asks for a whole node of it.
Outcome preempt_in_a_full_rack(const Table& table, Scheduler& scheduler);

// Two queues are each guaranteed half of four nodes, and one of them has borrowed a third.
struct JobStory {
  Scheduled backfill;  // A short job starts in the room that is held for a wide one.
  Scheduled reclaim;   // Then the other queue wants its half.
};

JobStory backfill_and_reclaim(const Table& table, Scheduler& scheduler);

}  // namespace berth::tools::demo
