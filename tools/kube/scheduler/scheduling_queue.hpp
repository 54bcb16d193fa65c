#pragma once

// The pods that wait for this scheduler, and whose turn it is. One thread at a time.

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "kube/client/api.hpp"
#include "kube/model/pod.hpp"

namespace berth::kube {

// Waits that double: the first is 0.1 s.
class Patience {
 public:
  explicit Patience(Clock::duration longest) : longest_(longest) {}

  [[nodiscard]] Clock::time_point until() const { return until_; }
  void wait_again() {
    last_ = std::min<Clock::duration>(
        std::max<Clock::duration>(2 * last_, std::chrono::milliseconds(100)), longest_);
    until_ = Clock::now() + last_;
  }

 private:
  Clock::duration longest_;
  Clock::duration last_{};
  Clock::time_point until_;
};

struct Waiter {
  Pod pod{};
  bool is_busy = false;     // with a Binding, or with evictions
  bool is_telling = false;  // with its condition
  Patience after_failure{std::chrono::seconds(10)};
  Patience after_telling{std::chrono::seconds(60)};
  std::vector<std::string> victims{};                  // whose end it waits for
  Clock::time_point alarm = Clock::time_point::max();  // the room's own
};

class WaitingRoom {
 public:
  // It gets a turn, unless nothing that matters has changed.
  void put(Pod pod);
  void remove(const std::string& id);
  [[nodiscard]] Waiter* find(const std::string& id);
  [[nodiscard]] std::size_t size() const { return waiters_.size(); }

  // Of those that have a turn, the first by priority and then by age; or null. Its turn is used.
  Waiter* next();
  [[nodiscard]] bool has_next() const { return !turns_.empty(); }
  // It and the rest of its gang, in order. Their turns are used.
  std::vector<Waiter*> party_of(Waiter& waiter);
  // One of each.
  std::vector<Waiter*> gangs();

  // Each gives it another turn: now, when the cluster changes, or by some time.
  void wake(Waiter& waiter) { turns_.insert(&waiter); }
  void park(Waiter& waiter) { parked_.insert(&waiter); }
  void set_alarm(Waiter& waiter, Clock::time_point when);

  [[nodiscard]] bool has_parked() const { return !parked_.empty(); }
  void wake_parked() { turns_.merge(std::exchange(parked_, {})); }
  // Returns when the next will ring.
  Clock::time_point ring_alarms();

 private:
  struct Earlier {
    bool operator()(const Waiter* left, const Waiter* right) const;
  };
  using Queue = std::set<Waiter*, Earlier>;

  void unlist(Waiter& waiter);

  std::unordered_map<std::string, Waiter> waiters_;             // by id
  std::map<std::pair<std::string, std::string>, Queue> gangs_;  // by namespace and name
  Queue turns_;
  Queue parked_;
  std::set<std::pair<Clock::time_point, Waiter*>> alarms_;
};

}  // namespace berth::kube
