#pragma once

// A JobPass goes once over the waiting jobs, on one snapshot. It finds the next job to start, and
// the reservations of the jobs before it that cannot.

#include <list>

#include "job_queue.hpp"
#include "placer.hpp"
#include "reservation_planner.hpp"
#include "share_order.hpp"

namespace berth::engine {

// A scheduler keeps this from one pass to the next.
struct JobMemory {
  Runner& runner;
  Placer& placer;
  JobQueue queue{};
  ShareOrder shares{};
};

struct JobStart {
  const WaitingJob* waiter;
  std::vector<std::shared_ptr<Query>> queries;  // The decision refers to these.
  Decision decision;
};

class JobPass {
 public:
  // `options.now` must have a value.
  JobPass(JobMemory& memory, const Snapshot& view, const ScheduleOptions& options);

  // Returns the next job to start, passing over those that are `barred`.
  std::optional<JobStart> run(const std::set<std::string>& barred);
  // Returns the reservations that run() found before the start, or all if no job can start.
  [[nodiscard]] const std::vector<Reservation>& reservations() const { return held_; }
  [[nodiscard]] const std::vector<Reservation>& stored_reservations() const { return stored_; }

  // Call this instead of run(). It says why the job waits, as if it were the next to be tried.
  std::pair<Wait, std::string> explain(const WaitingJob& waiter);
  [[nodiscard]] bool is_overdue(const WaitingJob& waiter) const {
    const auto due = end_of(*waiter.job.submitted, options_.overdue);
    return due && *options_.now > *due;
  }

 private:
  // This says where a walk goes after a job.
  enum class Next : std::uint8_t {
    job,
    unlike_job,  // Skip jobs with the same members, which would fail in the same way.
    line,        // Skip the rest of the line, which would all fail.
    stop,
  };

  // This is the nodes' room, less what some reservations hold.
  struct UnheldRoom {
    UnheldRoom(const Snapshot& view, std::vector<Reservation> its_held)
        : held(std::move(its_held)), trial(draft, view) {
      withhold(trial, held, Endings::counted_on);
    }

    std::vector<Reservation> held;
    store::Draft draft;
    Trial trial;
    Room room{trial, Horizon::now};
  };

  // A claim is the room that an overdue job wants under one line of a quota.
  struct Claim {
    std::pair<Instant, std::uint64_t> age;
    table::Wide wanted;
  };

  // A walk visits the jobs of the lines that `admits` passes, or of all. By age, it visits only the
  // jobs that are overdue. Both return whether a visit stopped the walk.
  using Visit = std::function<Next(const WaitingJob&)>;
  bool walk(JobOrder order, const Visit& visit,
            const std::function<bool(const JobLine&)>& admits = {});
  bool merge(JobOrder order, const std::vector<const JobLine*>& lines, const Visit& visit);

  void claim_quotas();
  Next start_or_reserve(const WaitingJob& waiter);
  void backfill(const WaitingJob* outsider);
  std::optional<Next> try_if_over_quota(const WaitingJob& waiter, CompiledJob& compiled);
  Next try_to_start(const WaitingJob& waiter, CompiledJob& compiled);
  std::optional<Decision> decide(const WaitingJob& waiter, CompiledJob& compiled);
  bool reserve(const WaitingJob& waiter, const CompiledJob& compiled);

  std::optional<CompiledJob> compile(const WaitingJob& waiter, std::string* refusal = nullptr);
  std::optional<Next> blocked_by_quota(const WaitingJob& waiter, const CompiledJob& compiled);
  [[nodiscard]] table::Wide claimed(const table::QuotaLine& line, const WaitingJob& against) const;
  [[nodiscard]] bool takes_claimed_room(const WaitingJob& waiter, const QuotaCheck& quotas) const;
  bool is_too_large(const WaitingJob& waiter, const CompiledJob& compiled);
  bool may_hold(Horizon horizon, const JobLine& line) {
    return planner_.room(horizon).may_hold(line.sizes);
  }
  bool may_start(const JobLine& line) {
    return line.evicts || may_hold(Horizon::now, line) || may_reclaim(line);
  }
  [[nodiscard]] std::vector<Reservation> held_against(const WaitingJob& waiter) const;
  Room& room_beside(const std::vector<Reservation>& held);

  [[nodiscard]] QueueRef queue_of(const JobLine& line) const {
    return line.queue.empty() ? QueueRef{} : table::queue_index().find(view_, line.queue);
  }
  [[nodiscard]] bool is_entitled(const JobLine& line) const {
    return memory_.shares.is_entitled(view_, queue_of(line), line.least);
  }
  [[nodiscard]] bool may_reclaim(const JobLine& line) const {
    return options_.reclaim && is_entitled(line);
  }
  [[nodiscard]] bool overtakes(const JobLine& line, const JobLine& other) const {
    return is_entitled(line) && !is_entitled(other) &&
           !memory_.shares.is_at_or_below(queue_of(other), memory_.shares.home(queue_of(line)));
  }
  [[nodiscard]] static Next after_failure(const CompiledJob& compiled) {
    return compiled.is_like_its_line() ? Next::line : Next::unlike_job;
  }

  JobMemory& memory_;
  const Snapshot& view_;
  const ScheduleOptions& options_;
  ReservationPlanner planner_;
  const std::vector<Reservation> stored_;
  std::multimap<ShareKey, const JobQueue::Lines*> queues_;  // in the order of service
  std::set<std::string> barred_;

  std::optional<JobStart> start_;
  std::vector<Reservation> held_;
  std::list<UnheldRoom> unheld_;
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<Claim>> claims_;
  std::unordered_set<const WaitingJob*> tried_;
  std::unordered_set<const JobLine*> failed_;
  bool has_met_no_time_ = false;
};

}  // namespace berth::engine
