#pragma once

// Elects a leader among the schedulers of one name, on a Lease.
//
// A standby takes the Lease when it has stood unchanged for its duration, by the standby's own
// clock. The leader stops sending one timeout before that could be, and asks the API server to give
// up on a Binding after that timeout. So the list that a new leader starts from has every old
// Binding.

#include <atomic>
#include <mutex>
#include <stop_token>
#include <string>

#include "kube/client/writes.hpp"

namespace berth::kube {

class LeaderElector {
 public:
  LeaderElector(Api& api, std::string space, const std::string& scheduler);

  // Returns true once this process leads, or false if it is told to stop first.
  bool acquire(const std::stop_token& stop);
  // Renews the Lease until it is told to stop, or returns false when it has lost it.
  bool keep_renewing(const std::stop_token& stop);
  // Lets a standby take over at once. Nothing may be in flight.
  void release();

  // Any thread may ask these two. The failure says why this process can neither lead nor stand by,
  // and is empty if it can.
  [[nodiscard]] std::string failure() const;
  [[nodiscard]] Clock::time_point may_send_until() const {
    return renewed_.load() + duration_ - api_.timeout();
  }

 private:
  bool read();
  bool write(const std::string& holder);
  [[nodiscard]] bool is_free() const;
  // An empty failure says that all is well again.
  void report(const std::string& failure);

  Api& api_;
  std::string space_;
  std::string name_;
  std::string identity_;
  std::chrono::seconds duration_;
  LeaseRecord seen_;
  Clock::time_point seen_since_;
  std::atomic<Clock::time_point> renewed_{};  // The last renewal that worked began then.
  mutable std::mutex mutex_;
  std::string failure_ = "it has not been read yet";  // The mutex guards this alone.
};

}  // namespace berth::kube
