#pragma once

// A JobStarter serves all that waits: it starts jobs one transaction at a time, working the order
// out again after each, and has the resource requests granted in their queues' turns.

#include "granter.hpp"
#include "job_pass.hpp"

namespace berth::engine {

struct Served {
  Granted granted{};
  std::vector<StartedJob> started{};
  std::vector<Reservation> reserved{};
};

// A starter belongs to one thread.
class JobStarter {
 public:
  JobStarter(Runner& runner, Placer& placer, Granter& granter)
      : memory_{runner, placer}, granter_(granter) {}

  Served schedule(table::SharedTable& table, const ScheduleOptions& options);
  // Returns the jobs of `app`, or of all if that is empty: those that run, then those that wait,
  // each with the oldest first.
  std::vector<JobState> jobs(const Snapshot& view, std::string_view app);

 private:
  JobMemory memory_;
  Granter& granter_;
};

}  // namespace berth::engine
