#pragma once

// What berth-kube tells its operator: a log, its readiness, and metrics.

#include <berth/status.hpp>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace berth::kube {

// One line to standard error.
void log(std::string_view message);

using Counter = std::atomic<std::uint64_t>;

class Histogram {
 public:
  void add(std::chrono::nanoseconds took);
  // In Prometheus's text format.
  [[nodiscard]] std::string text(std::string_view name, std::string_view labels) const;

 private:
  static constexpr auto bounds_s = std::to_array(
      {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0});

  std::array<Counter, bounds_s.size() + 1> counts_{};
  Counter total_ns_ = 0;
};

// Adds its own lifetime to a histogram.
class Timer {
 public:
  explicit Timer(Histogram& histogram) : histogram_(histogram) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { histogram_.add(std::chrono::steady_clock::now() - start_); }

 private:
  Histogram& histogram_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// How the following of one kind of object is going.
struct Progress {
  std::string_view resource{};  // as in the API's paths
  std::string_view group = "/api/v1";
  std::atomic<bool> current = false;
  Counter lists = 0;
  Counter events = 0;
  Counter failures = 0;
};

struct Monitor {
  Progress nodes{.resource = "nodes"};
  Progress pods{.resource = "pods"};
  Progress namespaces{.resource = "namespaces"};
  Progress budgets{.resource = "poddisruptionbudgets", .group = "/apis/policy/v1"};
  std::vector<const Progress*> followed{&nodes, &pods};  // fixed before any thread starts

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
  [[nodiscard]] const Progress* behind() const;
  [[nodiscard]] bool ready() const { return behind() == nullptr; }
  // In Prometheus's text format.
  [[nodiscard]] std::string metrics(const Stats& table) const;
};

}  // namespace berth::kube
