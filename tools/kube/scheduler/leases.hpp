#pragma once

// A pod's place is held in the table under a lease until the pod is known to be bound, and so is
// the room of a nominee. Any number of threads may share one Leases.

#include <fmt/core.h>
#include <berth/producer.hpp>

#include "kube/monitor.hpp"

namespace berth::kube {

class Leases {
 public:
  // A Binding may take the timeout to be let in, again to be sent, and again to be answered.
  Leases(Table table, std::chrono::milliseconds timeout)
      : table_(std::move(table)), producer_(table_), length_(4 * timeout) {}

  [[nodiscard]] std::chrono::milliseconds length() const { return length_; }
  [[nodiscard]] Instant new_expiry() const {
    return std::chrono::ceil<Instant::duration>(std::chrono::system_clock::now()) + length_;
  }

  // Returns the allocation, if there is one. A lease on it then has most of its time left.
  std::optional<Allocation> renew(const std::string& id) {
    auto held = table_.allocation(id);
    const auto is_running_out = [&] {
      return held && held->lease_expiry && *held->lease_expiry < new_expiry() - length_ / 8;
    };
    if (!is_running_out()) return held;
    table_.batch([&] {
      held = table_.allocation(id);
      if (!is_running_out()) return;
      held->lease_expiry = new_expiry();
      producer_.release(id);
      producer_.allocate(*held);
    });
    return held;
  }

  // Leaves what is no longer a lease to the mirror: someone has bound the pod.
  void release(const std::string& id) {
    if (!table_.allocation(id)) return;
    table_.batch([&] {
      const auto held = table_.allocation(id);
      if (held && held->lease_expiry) producer_.release(id);
    });
  }

  // The pod is bound, so from here on the mirror puts right whatever goes wrong.
  void confirm(const std::string& id) try { producer_.confirm(id); } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found) return;  // The pod has been deleted already.
    log(fmt::format("cannot confirm {}: {}", id, error.what()));
  }

 private:
  Table table_;
  Producer producer_;
  std::chrono::milliseconds length_;
};

}  // namespace berth::kube
