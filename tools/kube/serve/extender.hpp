#pragma once

// The four calls of kube-scheduler's extender protocol. Any number of threads may share one.
//
// `filter` only advises: kube-scheduler filters the next pod before the last is bound. It is `bind`
// that makes a rule hold, by checking it and taking the place in one transaction.

#include <berth/producer.hpp>
#include <berth/scheduler.hpp>

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "calls.hpp"
#include "kube/mirror/mirror.hpp"
#include "kube/monitor.hpp"
#include "kube/scheduler/binder.hpp"

namespace berth::kube {

// `bind` is told only a pod's name, and may come before the mirror has heard of it. So `filter`
// leaves the pod here. The oldest are dropped.
class RecentPods {
 public:
  void put(const Pod& pod);
  std::optional<Pod> find(const std::string& id);

 private:
  static constexpr std::size_t generation_pods = 4096;

  std::mutex mutex_;
  std::unordered_map<std::string, Pod> newer_;
  std::unordered_map<std::string, Pod> older_;
};

// kube-scheduler tries a waiting pod again when it hears of a change, which may be a moment before
// the mirror does. A stale "no" would then stand for minutes. So `filter` waits a little before it
// refuses every node, but for no more than a small share of the time: other pods wait behind it.
class RefusalDelay {
 public:
  // Until when this call may wait.
  std::chrono::steady_clock::time_point take();

 private:
  std::mutex mutex_;
  std::chrono::steady_clock::time_point spent_until_;
};

class Extender {
 public:
  Extender(Table table, Mirror& mirror, Binder& binder, Monitor& monitor);

  // Each returns the reply's JSON.
  std::string filter(const ExtenderArgs& args);
  std::string prioritize(const ExtenderArgs& args);
  std::string preempt(const PreemptionArgs& args);
  std::string bind(const Binding& binding);

 private:
  std::string filter_by_rules(const ExtenderArgs& args);
  Hold hold_place(const Binding& binding);
  void place(const Pod& pod, const std::string& node);
  Hold hold_unchecked(const Pod& pod, const std::string& node);

  Table table_;
  Mirror& mirror_;
  Binder& binder_;
  Monitor& monitor_;
  std::atomic<int> binds_ = 0;  // under way
  RecentPods recent_;
  RefusalDelay refusal_delay_;
};

}  // namespace berth::kube
