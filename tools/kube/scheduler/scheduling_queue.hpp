#pragma once

// The queue holds the pods that wait for this scheduler. As in kube-scheduler, an active pod is due
// a try, and an unschedulable one waits for the cluster to change. Threads may not share it.

#include "kube/client/backoff.hpp"
#include "kube/model/pod.hpp"

namespace berth::kube {

// Pods go by priority, and then by age.
bool goes_before(const Pod& left, const Pod& right);

struct QueuedPod : Pod {
  Clock::time_point waiting_since{};
  Clock::time_point in_doubt_until{};  // A Binding to its place may yet show in the watch.
  bool is_busy = false;                // Its Binding or its evictions are under way.
  bool is_updating_condition = false;
  Backoff failure_backoff{std::chrono::seconds(10)};
  Backoff condition_backoff{std::chrono::seconds(60)};
  std::vector<std::string> victims{};  // The pod waits for these to end.
  std::vector<Preference> shunned{};   // Its volumes could not be bound in these places.
  Clock::time_point retry_time = Clock::time_point::max();  // Only the queue sets it.
};

class SchedulingQueue {
 public:
  // The pod becomes active, unless nothing that matters has changed.
  void put(Pod pod);
  void remove(const std::string& id);
  [[nodiscard]] QueuedPod* find(const std::string& id) { return find_in(pods_, id); }
  [[nodiscard]] std::size_t size() const { return pods_.size(); }

  QueuedPod* first_active() { return active_.empty() ? nullptr : *active_.begin(); }
  // Returns the pod, or its whole gang in order. None of them stays active or unschedulable.
  std::vector<QueuedPod*> take(QueuedPod& queued, bool with_gang);
  [[nodiscard]] const auto& gangs() const { return gangs_; }

  // Each gives the pod another try: now, when the cluster changes, or by some time.
  void activate(QueuedPod& queued) { active_.insert(&queued); }
  void add_unschedulable(QueuedPod& queued) { unschedulable_.insert(&queued); }
  void retry_at(QueuedPod& queued, Clock::time_point when);

  [[nodiscard]] bool has_unschedulable() const { return !unschedulable_.empty(); }
  void activate_unschedulable() { active_.merge(std::exchange(unschedulable_, {})); }
  // Activates the pods whose retry has come, and returns the time of the next.
  Clock::time_point activate_due();

 private:
  struct Earlier {
    bool operator()(const Pod* left, const Pod* right) const { return goes_before(*left, *right); }
  };
  using Queue = std::set<QueuedPod*, Earlier>;

  void unlist(QueuedPod& queued);

  std::unordered_map<std::string, QueuedPod> pods_;  // The key is the id.
  std::map<std::string, Queue> gangs_;               // The key is the gang's.
  Queue active_;
  Queue unschedulable_;
  std::set<std::pair<Clock::time_point, QueuedPod*>> retries_;
};

}  // namespace berth::kube
