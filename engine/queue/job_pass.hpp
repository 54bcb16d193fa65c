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
  std::uint64_t searches = 0;  // How many times a pass has looked for a job's nodes.
};

struct JobStart {
  const WaitingJob* waiter;
  std::vector<std::shared_ptr<Query>> queries;  // The decision refers to these.
  Decision decision;
  bool is_overdue = false;
};

class JobPass {
 public:
  // `options.now` must have a value.
  JobPass(JobMemory& memory, const Snapshot& view, const ScheduleOptions& options);

  // Returns the next job to start, passing over those that are `barred`.
  std::optional<JobStart> run(const std::set<std::string>& barred);
  // Returns the reservations that run() found before the start, or all if no job can start.
  [[nodiscard]] const std::vector<Reservation>& reservations() const { return held_; }

  // Call this instead of run(). It says why the job waits, as if it were the next to be tried.
  std::pair<Wait, std::string> explain(const WaitingJob& waiter);
  [[nodiscard]] bool is_overdue(const WaitingJob& waiter) const;

 private:
  // This says where a walk goes after a job.
  enum class Next : std::uint8_t {
    job,
    unlike_job,  // Skip jobs with the same members, which would fail in the same way.
    line,        // Skip the rest of the line, which would all fail.
    stop,
  };

  struct QueueTurn {
    ShareKey key;
    const JobQueue::Lines* lines;
  };

  // This is the nodes' room, less what some reservations hold.
  struct UnheldRoom {
    UnheldRoom(const Snapshot& view, std::vector<Reservation> its_held);

    std::vector<Reservation> held;
    store::Draft draft;
    Trial trial;
    Room room;
  };

  // A claim is the room that an overdue job wants under one line of a quota.
  struct Claim {
    std::pair<Instant, std::uint64_t> age;
    table::Wide wanted;
  };

  template <class Admits, class Visit>
  bool walk(JobOrder order, const Admits& admits, const Visit& visit);
  template <class Visit>
  bool merge(JobOrder order, const std::vector<const JobLine*>& lines, const Visit& visit);

  void heed_stored_reservations();
  void claim_quotas();
  void serve_in_order();
  Next start_or_reserve(const WaitingJob& waiter);
  void backfill(const WaitingJob* outsider);
  Next try_for_quota(const WaitingJob& waiter, CompiledJob& compiled, Next blocked);
  Next try_to_start(const WaitingJob& waiter, CompiledJob& compiled);
  std::optional<Decision> decide(const WaitingJob& waiter, CompiledJob& compiled, bool reclaims);
  bool reserve(const WaitingJob& waiter, const CompiledJob& compiled);

  std::optional<CompiledJob> compile(const WaitingJob& waiter);
  std::optional<Next> blocked_by_quota(const WaitingJob& waiter, const CompiledJob& compiled);
  [[nodiscard]] table::Wide claimed(const table::QuotaLine& line, const WaitingJob& against) const;
  [[nodiscard]] bool takes_claimed_room(const WaitingJob& waiter, const QuotaCheck& quotas) const;
  bool is_too_large(const WaitingJob& waiter, const CompiledJob& compiled);
  bool may_start(const JobLine& line);
  [[nodiscard]] std::vector<Reservation> held_against(const WaitingJob& waiter) const;
  Room& room_beside(const std::vector<Reservation>& held);

  [[nodiscard]] QueueRef queue_of(const JobLine& line) const;
  [[nodiscard]] bool is_entitled(const JobLine& line) const;
  [[nodiscard]] bool overtakes(const JobLine& line, const JobLine& other) const;

  [[nodiscard]] static Next after_failure(const CompiledJob& compiled) {
    return compiled.is_like_its_line() ? Next::line : Next::unlike_job;
  }

  JobMemory& memory_;
  const Snapshot& view_;
  const ScheduleOptions& options_;
  ReservationPlanner planner_;
  std::vector<QueueTurn> queues_;  // in the order of service
  const std::set<std::string>* barred_ = nullptr;

  std::optional<JobStart> start_;
  std::vector<Reservation> held_;
  std::vector<const WaitingJob*> holders_;  // The job of each reservation in held_.
  std::list<UnheldRoom> unheld_;
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<Claim>> claims_;
  std::unordered_set<const WaitingJob*> tried_;
  std::unordered_set<const JobLine*> failed_;
  bool has_met_no_time_ = false;
};

}  // namespace berth::engine
