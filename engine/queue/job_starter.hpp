#pragma once

#include "granter.hpp"
#include "job_pass.hpp"

namespace berth::engine {

struct Served {
  Granted granted{};
  std::vector<StartedJob> started{};
  std::vector<Reservation> reserved{};
};

// Serves all that waits: it starts jobs one transaction at a time, working the order out again
// after each, and has the resource requests granted in their queues' turns.
Served serve(JobMemory& memory, Granter& granter, table::SharedTable& table,
             const ScheduleOptions& options);

// Returns the jobs of `app`, or of all if that is empty: those that run, then those that wait, each
// with the oldest first.
std::vector<JobState> job_states(const JobMemory& memory, const Snapshot& view,
                                 std::string_view app);

}  // namespace berth::engine
