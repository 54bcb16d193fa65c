#pragma once

// What berth-kube tells its operator: a log, its readiness, and metrics.

#include <berth/status.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "histogram.hpp"

namespace berth::kube {

// One line to standard error.
void log(std::string_view message);

using Counter = std::atomic<std::uint64_t>;

using tools::Histogram;
using tools::Timer;

// How the following of one kind of object is going.
struct WatchStatus {
  std::string_view resource{};  // as in the API's paths
  std::string_view group = "/api/v1";
  std::atomic<bool> current = false;
  Counter lists = 0;
  Counter events = 0;
  Counter failures = 0;
};

struct Monitor {
  WatchStatus nodes{.resource = "nodes"};
  WatchStatus pods{.resource = "pods"};
  WatchStatus namespaces{.resource = "namespaces"};
  WatchStatus budgets{.resource = "poddisruptionbudgets", .group = "/apis/policy/v1"};
  std::vector<const WatchStatus*> watched{&nodes, &pods};  // fixed before any thread starts

  Histogram filter{};
  Histogram prioritize{};
  Histogram preempt{};
  Histogram bind{};
  Histogram post_binding{};  // the API server's share of `bind`

  Counter bound = 0;
  Counter refused = 0;   // by Berth
  Counter failed = 0;    // by the API server
  Counter in_doubt = 0;  // the Binding may or may not have been made
  Counter bad_requests = 0;

  // As a scheduler.
  std::atomic<bool> standing_by = false;
  Counter waiting = 0;
  Counter evictions = 0;
  Counter events_dropped = 0;
  Histogram decide{};

  // Null if the mirror has caught up with all that it follows.
  [[nodiscard]] const WatchStatus* behind() const;
  [[nodiscard]] bool ready() const { return behind() == nullptr; }
  // In Prometheus's text format.
  [[nodiscard]] std::string metrics(const Stats& table) const;
};

}  // namespace berth::kube
