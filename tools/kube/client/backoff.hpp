#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace berth::kube {

using Clock = std::chrono::steady_clock;

// Sleeps for `time`, and returns false as soon as a stop is requested.
inline bool pause(const std::stop_token& stop, std::chrono::duration<double> time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

// Gives waits that double, from 0.1 s up to `longest`.
class Backoff {
 public:
  explicit Backoff(Clock::duration longest) : longest_(longest) {}

  // Starts the next wait, and returns its end.
  Clock::time_point extend() {
    last_ = std::clamp<Clock::duration>(2 * last_, std::chrono::milliseconds(100), longest_);
    return until_ = Clock::now() + last_;
  }
  void reset() { last_ = {}; }
  [[nodiscard]] Clock::time_point until() const { return until_; }

 private:
  Clock::duration longest_;
  Clock::duration last_{};
  Clock::time_point until_;
};

}  // namespace berth::kube
