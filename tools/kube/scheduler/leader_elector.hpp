#pragma once

// Elects a leader among the schedulers of one name, on a Lease.
//
// A standby takes the Lease when it has stood unchanged for its duration, by the standby's own
// clock. The leader stops sending one timeout before that could be, and asks the API server to give
// up on a Binding after that timeout. So the list that a new leader starts from has every old
// Binding.

#include "kube/client/writes.hpp"

namespace berth::kube {

// This is a Lease of Kubernetes, as it was read.
struct LeaseRecord {
  std::string holder{};  // It is empty if nobody leads.
  std::chrono::seconds duration{};
  std::int64_t transitions = 0;
  std::string resource_version{};  // It is empty if there is no such Lease yet.
  std::string json = "{}";
};

class LeaderElector {
 public:
  LeaderElector(Api& api, std::string space, const std::string& scheduler);

  // Returns true once this process leads, or false if it is told to stop first.
  bool acquire(const std::stop_token& stop);
  // Renews the Lease until it is told to stop, or returns false when it has lost it.
  bool keep_renewing(const std::stop_token& stop);
  // Lets a standby take over at once, unless a write is in doubt. Nothing may be in flight.
  void release();

  // Says why this process can neither lead nor stand by, or nothing. Any thread may ask.
  [[nodiscard]] std::string failure() const;

 private:
  bool exchange(const Call& call);
  bool read() { return exchange({.method = "GET", .path = leases_path_ + '/' + name_}); }
  bool write(const std::string& holder);
  [[nodiscard]] bool is_free() const;
  // An empty failure says that all is well again.
  void report(const std::string& failure);

  Api& api_;
  std::string space_;
  std::string name_;
  std::string leases_path_ = "/apis/coordination.k8s.io/v1/namespaces/" + space_ + "/leases";
  std::string identity_;
  std::chrono::seconds duration_;
  LeaseRecord seen_;
  Clock::time_point seen_since_;
  mutable std::mutex mutex_;
  std::string failure_ = "it has not been read yet";  // The mutex guards this alone.
};

}  // namespace berth::kube
