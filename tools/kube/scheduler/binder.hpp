#pragma once

// Posts the Binding of a pod whose place is held under a lease, and settles the lease by the
// answer. Any number of threads may share one.

#include <berth/producer.hpp>

#include <atomic>
#include <optional>

#include "kube/client/writes.hpp"
#include "kube/monitor.hpp"

namespace berth::kube {

enum class Hold : std::uint8_t {
  fresh,  // The place is released if the Binding is refused.
  kept,   // The place stays: an earlier Binding's success may be why this one is refused.
};

// Says whether a write that has failed may yet have taken effect.
bool leaves_doubt(const Reply& reply);

class Binder {
 public:
  Binder(Table table, Api& api, Monitor& monitor);

  // A Binding may take the timeout to be let in, again to be sent, and again to be answered.
  [[nodiscard]] std::chrono::milliseconds lease() const { return 4 * api_.timeout(); }
  [[nodiscard]] Instant lease_expiry() const;
  // Returns the allocation, if there is one. A lease on it then has most of its time left.
  std::optional<Allocation> renew(const std::string& id);
  // Leaves what is no longer a lease to the mirror: someone has bound the pod.
  void release(const std::string& id);

  // Returns why the pod is not known to be bound, or nothing. It is not sent after `not_after`.
  std::string post(const Binding& binding, Hold hold, Clock::time_point not_after);
  // Sends a write that must not take effect once another process leads.
  Reply send(Call call, Clock::time_point not_after);
  // Says whether a write that has returned may still take effect.
  [[nodiscard]] bool is_in_doubt() const { return Clock::now() < settled_at_.load(); }

 private:
  void confirm(const std::string& id);

  Table table_;
  Producer producer_;
  Api& api_;
  Monitor& monitor_;
  std::atomic<Clock::time_point> settled_at_{};
};

}  // namespace berth::kube
