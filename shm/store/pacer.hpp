#pragma once

// Writers that alternate pass some fifty cache lines between their cores in each transaction. So
// two that each hold the lock for most of their time get less done together than one alone.
//
// Such a busy writer therefore takes turns with its rivals. It books the next free slice of time,
// sleeps until then, and has the caches to itself. Slices are booked in order, so nobody starves.
// A writer that mostly thinks books nothing, and takes the lock between any two transactions.
//
// A booking is only a hint, and no answer depends on it. A writer that dies leaves its slice idle.

#include <atomic>
#include <chrono>

namespace berth::store {

// Each thread has one. It reads no clock, and its caller need not until the thread meets a rival.
class Pacer {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::duration slice = std::chrono::milliseconds(2);
  // A later booking is from another clock, as a time namespace has, and is ignored.
  static constexpr Clock::duration longest_wait = 256 * slice;

  // Whether the thread has met a rival lately. Only then do `hold` and `arrive` need calling.
  [[nodiscard]] bool is_watching() const { return is_watching_; }

  // The thread waited for the lock, or kept another waiting, for that long until `now`.
  void meet_rival(Clock::time_point now, Clock::duration waited) {
    if (!is_watching_) begin_period(now - waited);
    is_watching_ = true;
    waited_ += waited;
  }

  void hold(Clock::duration held) { held_ += held; }

  // The thread wants the lock. Returns when it should ask: later than `now` if it booked a slice.
  // `booked_until` is the end of the last slice that any writer has booked.
  Clock::time_point arrive(Clock::time_point now, std::atomic<Clock::rep>& booked_until) {
    const Clock::duration elapsed = now - period_start_;
    if (elapsed < slice) return now;

    Clock::rep booked = booked_until.load(std::memory_order_relaxed);
    const auto is_ahead = [&] {
      return booked > now.time_since_epoch().count() &&
             booked <= (now + longest_wait).time_since_epoch().count();
    };
    const bool is_busy = 2 * held_ > elapsed - waited_;
    // A rival that writes only now and then is not worth sleeping for.
    const bool is_crowded = is_ahead() || waited_ > slice / 16;
    is_watching_ = is_ahead() || waited_ > Clock::duration();
    begin_period(now);
    if (!is_busy || !is_crowded) return now;

    for (;;) {
      // If no slice is booked, the first is the rival's.
      const auto start = is_ahead() ? Clock::time_point(Clock::duration(booked)) : now + slice;
      if (booked_until.compare_exchange_weak(booked, (start + slice).time_since_epoch().count()))
        return start;
    }
  }

  // The thread has slept until its slice, which starts now.
  void begin_period(Clock::time_point now) {
    period_start_ = now;
    held_ = waited_ = {};
  }

 private:
  bool is_watching_ = false;
  // A thread is judged by periods, each at least as long as a slice.
  Clock::time_point period_start_;
  Clock::duration held_{};
  Clock::duration waited_{};
};

}  // namespace berth::store
