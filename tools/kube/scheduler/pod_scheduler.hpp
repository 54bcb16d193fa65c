#pragma once

// Schedules the pods that name it. One thread decides, and takes each place in the table under a
// lease, where the next decision sees it; others tell the API server.

#include <condition_variable>
#include <functional>
#include <mutex>

#include "api_dispatcher.hpp"
#include "scheduling_queue.hpp"

namespace berth::kube {

class PodScheduler {
 public:
  PodScheduler(Table table, Api& api, Binder& binder, Monitor& monitor, std::string name,
               Courier::Deadline may_send_until);

  // For MirrorOptions::on_waiting.
  void hear(const std::string& id, const Pod* waiting);
  // Until it is told to stop.
  void run(const std::stop_token& stop, Mirror& mirror);

 private:
  using Party = std::span<Waiter* const>;

  void post(std::function<void()> news);
  void take_news(const std::stop_token& stop, Clock::time_point until);
  // What a courier calls: it has this thread call `then`, if the pod still waits.
  Courier::Done when_done(const Waiter& waiter,
                          std::function<void(Waiter&, const std::string&)> then);

  void renew_leases();
  Clock::time_point act();
  void finish_started_gangs();
  Clock::time_point wake_if_changed();
  void take_turn(Waiter& first);
  std::vector<Waiter*> still_to_place(Party party);
  void place(Party party, bool has_started);
  void preempt(Party party, const Applicants& applicants, const std::string& why);
  bool awaits_victims(Party party);
  void bind(Waiter& waiter, std::string node, Hold hold);
  void back_off(Waiter& waiter, const std::string& failure);
  void refuse(Party party, const Complaint& complaint);
  void tell(Waiter& waiter, const Complaint& complaint);

  Table table_;
  Scheduler scheduler_;
  Binder& binder_;
  Monitor& monitor_;
  std::string name_;
  Courier::Deadline may_send_until_;
  Mirror* mirror_ = nullptr;
  WaitingRoom room_;
  bool has_begun_ = false;
  std::set<std::string> leases_;  // of places and rooms for which the API server has been called
  Clock::time_point renewal_due_;

  std::pair<Version, std::uint64_t> seen_{};  // the table and the mirror, when the parked last woke
  Clock::time_point woke_;
  Clock::duration spent_in_vain_{};  // since then

  std::mutex mutex_;  // for the news alone
  std::condition_variable_any posted_;
  std::vector<std::function<void()>> news_;
  Courier courier_;  // last, since its threads post news
};

// Releases the rooms that an earlier process held for nominated pods; and with `places`, the leases
// of its Bindings too.
void release_leftovers(const Table& table, bool places);

}  // namespace berth::kube
