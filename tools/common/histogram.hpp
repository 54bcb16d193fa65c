#pragma once

// A histogram counts durations, in buckets at most 1/32 wide. Threads may share one, and so may
// processes that share its memory.

#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstdint>

namespace berth::tools {

class Histogram {
 public:
  using Duration = std::chrono::nanoseconds;

  void add(Duration duration) {
    buckets_.at(bucket_of(duration)).fetch_add(1, std::memory_order_relaxed);
    total_.fetch_add(duration.count(), std::memory_order_relaxed);
  }

  void add(const Histogram& other) {
    for (std::size_t i = 0; i < buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
    total_ += other.total_;
  }

  [[nodiscard]] Duration total() const { return Duration(total_); }

  // The count includes the whole of the bucket that `most` is in.
  [[nodiscard]] std::uint64_t count(Duration most = Duration::max()) const {
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i <= bucket_of(most); ++i) sum += buckets_[i];
    return sum;
  }

  // Returns the end of the bucket that holds this share's duration, or 0 if there is none.
  [[nodiscard]] Duration quantile(double share) const {
    double left = share * static_cast<double>(count());
    for (std::size_t i = 0; i < buckets_.size(); ++i) {
      left -= static_cast<double>(buckets_[i]);
      if (left < 0) return end_of(i);
    }
    return {};
  }

 private:
  static constexpr std::size_t per_doubling = 32;

  static std::size_t bucket_of(Duration duration) {
    const auto nanoseconds = static_cast<std::uint64_t>(duration.count());
    const auto shift = std::bit_width(nanoseconds / (2 * per_doubling));
    return (per_doubling * shift) + (nanoseconds >> shift);
  }

  static Duration end_of(std::size_t bucket) {
    const std::size_t shift = bucket < 2 * per_doubling ? 0 : (bucket / per_doubling) - 1;
    return Duration((bucket - (per_doubling * shift) + 1) << shift);
  }

  std::array<std::atomic<std::uint64_t>, 64 * per_doubling> buckets_{};
  std::atomic<std::int64_t> total_ = 0;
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

}  // namespace berth::tools
