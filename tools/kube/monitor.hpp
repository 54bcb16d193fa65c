#pragma once

// berth-kube tells its operator three things: a log, its readiness, and metrics.

#include <berth/status.hpp>

#include <deque>

#include "histogram.hpp"

namespace berth::kube {

// Writes one line to standard error.
void log(std::string_view message);

using Counter = std::atomic<std::uint64_t>;

using tools::Histogram;
using tools::Timer;

// This says how the watch of one kind of object is going.
struct WatchStatus {
  std::string_view resource{};  // It is spelled as for kubectl.
  std::atomic<bool> current = false;
  Counter lists = 0;
  Counter events = 0;
  Counter failures = 0;
};

struct Monitor {
  std::deque<WatchStatus> watched{};  // It is filled before any thread starts.

  Histogram decide{};
  Histogram post_binding{};

  Counter bound = 0;
  Counter failed = 0;    // The API server refused these.
  Counter in_doubt = 0;  // These Bindings may or may not have been made.

  std::atomic<bool> standing_by = false;
  Counter waiting = 0;
  Counter evictions = 0;
  Counter events_dropped = 0;

  // Returns null if the mirror has caught up with all that it watches.
  [[nodiscard]] const WatchStatus* behind() const;
  [[nodiscard]] bool ready() const { return behind() == nullptr; }
  [[nodiscard]] std::string metrics(const Stats& table) const;
};

}  // namespace berth::kube
