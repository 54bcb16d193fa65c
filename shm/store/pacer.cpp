#include "pacer.hpp"

namespace berth::store {

void Pacer::begin_period(Clock::time_point now) {
  period_start_ = now;
  held_ = waited_ = {};
}

void Pacer::meet_rival(Clock::time_point now, Clock::duration waited) {
  if (!is_watching_) begin_period(now - waited);
  is_watching_ = true;
  waited_ += waited;
}

Pacer::Clock::time_point Pacer::arrive(Clock::time_point now,
                                       std::atomic<Clock::rep>& booked_until) {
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

}  // namespace berth::store
