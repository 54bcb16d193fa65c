#pragma once

// Schedules the pods that name it. One thread decides, and takes each place in the table under a
// lease, where the next decision sees it; others tell the API server.

#include <condition_variable>
#include <functional>
#include <mutex>

#include "api_dispatcher.hpp"
#include "claim_binder.hpp"
#include "gang_reservation.hpp"
#include "scheduling_queue.hpp"

namespace berth::kube {

class PodScheduler {
 public:
  PodScheduler(Table table, Api& api, Binder& binder, Monitor& monitor, std::string name,
               Clock::duration overdue, ApiDispatcher::Deadline may_send_until);

  // This is for MirrorOptions::on_waiting.
  void on_pod_change(const std::string& id, const Pod* waiting);
  void run(const std::stop_token& stop, Mirror& mirror);

 private:
  using QueuedPods = std::span<QueuedPod* const>;

  void post(std::function<void()> task);
  void run_inbox(const std::stop_token& stop, Clock::time_point until);
  // Returns a callback for the dispatcher that has this thread call `then` if the pod still waits.
  ApiDispatcher::Done when_done(const QueuedPod& queued,
                                std::function<void(QueuedPod&, const std::string&)> then);

  void renew_leases();
  Clock::time_point step();
  void finish_started_gangs();
  Clock::time_point activate_if_changed();
  void schedule_one(QueuedPod& first);
  std::vector<QueuedPod*> still_to_place(QueuedPods gang);
  void place(QueuedPods gang, bool has_started);
  void preempt(QueuedPods gang, const PreparedPods& prepared, const std::string& why);
  void hold_if_overdue(QueuedPods gang, const PreparedPods& prepared);
  void release_reservation(QueuedPods gang);
  bool awaits_victims(QueuedPods gang);
  void bind_again(QueuedPod& queued, const std::string& node);
  void bind_claims(QueuedPods gang, const std::vector<Binding>& places, Hold hold);
  void bind(QueuedPod& queued, const Binding& place, Hold hold);
  void end_binding(QueuedPod& queued, const std::string& failure);
  void withdraw_claims(std::span<const Pod* const> pods, bool lacks_room);
  void release_hold(const std::string& id);
  void back_off(QueuedPod& queued, const std::string& failure);
  void refuse(QueuedPods gang, const PodCondition& condition);
  void update_condition(QueuedPod& queued, const PodCondition& condition);

  Table table_;
  Scheduler scheduler_;
  Binder& binder_;
  Monitor& monitor_;
  std::string name_;
  Clock::duration overdue_;
  ApiDispatcher::Deadline may_send_until_;
  Mirror* mirror_ = nullptr;
  SchedulingQueue queue_;
  ForeignNominations foreign_;
  GangReservation reservation_{table_, scheduler_};
  ClaimBinder claim_binder_;
  bool has_begun_ = false;
  std::set<std::string> leases_;  // The API server has been called for these places and rooms.
  Clock::time_point renewal_due_;

  std::pair<Version, std::uint64_t> seen_{};  // Table and mirror were so at `activated_at_`.
  Clock::time_point activated_at_;
  Clock::duration time_on_failures_{};  // This too counts from `activated_at_`.

  std::mutex mutex_;  // It guards the inbox alone.
  std::condition_variable_any posted_;
  std::vector<std::function<void()>> inbox_;
  ApiDispatcher dispatcher_;  // It comes last, since its threads post to the inbox.
};

// Releases the rooms that an earlier process held for pods and gangs; and with `places`, the leases
// of its Bindings too.
void release_leftovers(const Table& table, bool places);

}  // namespace berth::kube
