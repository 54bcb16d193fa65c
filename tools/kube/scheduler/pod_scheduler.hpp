#pragma once

// Schedules the pods that name it. One thread decides, and takes each place in the table under a
// lease, where the next decision sees it; others tell the API server.

#include "claim_binder.hpp"
#include "held_room.hpp"
#include "scheduling_queue.hpp"

namespace berth::kube {

class PodScheduler {
 public:
  PodScheduler(Table table, Api& api, Monitor& monitor, std::string name, Clock::duration overdue,
               const std::string& rack_label);

  // The scheduler learns of pods from whoever keeps this current.
  Mirror& mirror() { return mirror_; }
  void run(const std::stop_token& stop);

 private:
  using QueuedPods = std::span<QueuedPod* const>;

  void on_pod_change(const std::string& id, const Pod* waiting);
  // Returns a callback for the dispatcher that calls `then` if the pod still waits.
  ApiDispatcher::Done if_still_queued(const QueuedPod& queued,
                                      std::function<void(QueuedPod&, const std::string&)> then);
  void renew_leases();
  Clock::time_point step();
  void finish_started_gangs();
  Clock::time_point activate_if_changed();
  void schedule_one(QueuedPod& first);
  std::vector<QueuedPod*> still_to_place(QueuedPods gang);
  void back_off(QueuedPod& queued, const std::string& failure);
  void refuse(QueuedPods gang, const PodCondition& condition);
  void update_condition(QueuedPod& queued, const PodCondition& condition);

  // These are in pod_scheduler_placing.cpp.
  void place(QueuedPods gang, bool has_started);
  void give_up(QueuedPods gang, const PodCondition& condition);
  void bind(QueuedPods gang, const std::vector<Allocation>& held, Hold hold);
  void end_binding(QueuedPod& queued, const std::string& failure);
  void withdraw_claims(QueuedPods gang, bool lacks_room);
  void release_claims(const std::string& id);
  void preempt(QueuedPods gang, const PreparedPods& prepared, const std::string& why);
  void hold_if_overdue(QueuedPods gang, const PreparedPods& prepared);
  void release_reservation(QueuedPods gang);

  Table table_;
  Api& api_;
  Monitor& monitor_;
  std::string name_;
  Clock::duration overdue_;
  TaskQueue inbox_{0};  // Other threads leave work here for the one that decides.
  Mirror mirror_;
  Scheduler scheduler_{table_, {.threads = 1}};
  SchedulingQueue queue_;
  ForeignNominations foreign_;
  GangReservation reservation_{table_};
  bool has_begun_ = false;

  Leases leases_{table_, api_.timeout()};
  std::set<std::string> renewed_;  // The API server has been called for these places and rooms.
  Clock::time_point renewal_due_;

  std::pair<Version, std::uint64_t> seen_{};  // Table and mirror were so at `activated_at_`.
  Clock::time_point activated_at_;
  Clock::duration time_on_failures_{};  // This too counts from `activated_at_`.

  // The dispatcher's threads use the leases and the inbox, so it must come after those.
  ApiDispatcher dispatcher_{api_, leases_, monitor_, inbox_, name_};
  ClaimBinder claim_binder_{mirror_, dispatcher_};
};

}  // namespace berth::kube
