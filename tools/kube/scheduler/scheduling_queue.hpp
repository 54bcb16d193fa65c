#pragma once

// The pods that wait for this scheduler, and whose turn it is. One thread at a time.

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "kube/client/backoff.hpp"
#include "kube/model/pod.hpp"

namespace berth::kube {

struct QueuedPod {
  Pod pod{};
  bool is_busy = false;                // with a Binding, or with evictions
  bool is_updating_condition = false;  // with its condition
  Backoff failure_backoff{std::chrono::seconds(10)};
  Backoff condition_backoff{std::chrono::seconds(60)};
  std::vector<std::string> victims{};                       // whose end it waits for
  Clock::time_point retry_time = Clock::time_point::max();  // the room's own
};

class SchedulingQueue {
 public:
  // It gets a turn, unless nothing that matters has changed.
  void put(Pod pod);
  void remove(const std::string& id);
  [[nodiscard]] QueuedPod* find(const std::string& id);
  [[nodiscard]] std::size_t size() const { return pods_.size(); }

  // Of those that have a turn, the first by priority and then by age; or null. Its turn is used.
  QueuedPod* pop();
  [[nodiscard]] bool has_active() const { return !active_.empty(); }
  // It and the rest of its gang, in order. Their turns are used.
  std::vector<QueuedPod*> pop_gang(QueuedPod& queued);
  // One of each.
  std::vector<QueuedPod*> gangs();

  // Each gives it another turn: now, when the cluster changes, or by some time.
  void activate(QueuedPod& queued) { active_.insert(&queued); }
  void add_unschedulable(QueuedPod& queued) { unschedulable_.insert(&queued); }
  void retry_at(QueuedPod& queued, Clock::time_point when);

  [[nodiscard]] bool has_unschedulable() const { return !unschedulable_.empty(); }
  void activate_unschedulable() { active_.merge(std::exchange(unschedulable_, {})); }
  // Returns when the next will ring.
  Clock::time_point activate_due();

 private:
  struct Earlier {
    bool operator()(const QueuedPod* left, const QueuedPod* right) const;
  };
  using Queue = std::set<QueuedPod*, Earlier>;

  void unlist(QueuedPod& queued);

  std::unordered_map<std::string, QueuedPod> pods_;             // by id
  std::map<std::pair<std::string, std::string>, Queue> gangs_;  // by namespace and name
  Queue active_;
  Queue unschedulable_;
  std::set<std::pair<Clock::time_point, QueuedPod*>> retries_;
};

}  // namespace berth::kube
