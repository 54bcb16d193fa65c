#include "store.hpp"

#include <fmt/core.h>

#include <climits>
#include <thread>

#include "names.hpp"

namespace berth::store {
namespace {

using namespace std::chrono_literals;

constexpr int laps_before_braking = 2;
constexpr int passes_before_braking = 32;
constexpr int most_laps = 16;

// A writer can die between its commit and waking the sleepers. They then sleep this long.
constexpr std::chrono::nanoseconds longest_sleep = 1s;
// A read-only process cannot say that it is sleeping, so nobody wakes it.
constexpr std::chrono::nanoseconds read_only_sleep = 5ms;

}  // namespace

void Origin::require_unchanged() const {
  const Header& header = *segment_.memory().header;
  const bool has_changed =
      header.committed != copied_ || (header.retired != 0 && !segment_.has_its_name());
  if (!has_changed || std::chrono::steady_clock::now() < made_ + std::chrono::seconds(1)) return;
  throw Error(ErrorCode::bad_table,
              fmt::format("table {} has changed since it was opened, and one of format {} is read "
                          "from a copy: run 'berth upgrade' on it, and open it again",
                          quote(segment_.name()), segment_.format()));
}

Store::Store(Segment segment, std::chrono::milliseconds lock_timeout,
             std::unique_ptr<Origin> origin)
    : segment_(std::move(segment)), origin_(std::move(origin)), lock_(segment_, lock_timeout) {}

HeapCopy Store::copy() const {
  HeapCopy copy;
  for (int pass = 0; pass < passes_before_braking; ++pass) {
    try {
      copy.catch_up_with(snapshot());
      return copy;
    } catch (const Lapped&) {
      continue;
    }
  }
  // The journal is too small for the heap: even a look at each stamp outlasts it.
  read([&](const Snapshot& view) { copy.catch_up_with(view); });
  return copy;
}

void Store::check_retired() const {
  if (origin_) return origin_->require_unchanged();
  throw Error(ErrorCode::bad_table,
              "table " + quote(segment_.name()) +
                  " has been rebuilt or destroyed: open it again. If that does not help, "
                  "the repair was cut short" +
                  std::string(damage_remedy));
}

void Store::brake_after(int laps, std::optional<Brake>& brake) const {
  if (laps == most_laps) {
    throw Error(ErrorCode::fell_behind, "writers keep overtaking this read of table " +
                                            quote(segment_.name()) +
                                            ": ask for less, or give the table a larger journal");
  }
  if (laps >= laps_before_braking)
    brake.emplace(segment_, 500ms * (1 << (laps - laps_before_braking)));
}

// A brake is honoured before the lock is taken: a writer that slept with it would time others out.
void Store::lock() {
  constexpr auto relaxed = std::memory_order_relaxed;
  const Position position = wrote_at_.load(relaxed);
  if ((position ^ looked_at_.load(relaxed)) >= segment_.memory().journal_records / 4) {
    Brake::honour(segment_);
    looked_at_.store(position, relaxed);
  }
  lock_.lock();
}

void Store::unlock() noexcept {
  Header& header = *segment_.memory().header;
  wrote_at_.store(header.head.load(std::memory_order_relaxed), std::memory_order_relaxed);
  lock_.unlock();
  if (header.sleepers.load() == 0) return;
  header.sleepers.store(0);
  crash_point();
  ++header.bell;
  futex_wake(&header.bell, INT_MAX);
}

// The sleeper raises its flag and then looks at `committed`; the writer commits and then, after the
// full fence of unlocking, looks at the flag. One of them sees the other.
void Store::sleep_after(Position seen, std::chrono::nanoseconds timeout) const {
  if (segment_.access() == Access::read_only) {
    return std::this_thread::sleep_for(std::min(timeout, read_only_sleep));
  }
  Header& header = *segment_.memory().header;
  const std::uint32_t bell = header.bell.load();
  header.sleepers.store(1);
  if (header.committed.load() == seen) {
    futex_wait(&header.bell, bell, std::min(timeout, longest_sleep));
  }
}

}  // namespace berth::store
