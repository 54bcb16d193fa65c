#include "store.hpp"

#include <berth/error.hpp>

#include <climits>
#include <thread>

#include "crash_point.hpp"
#include "names.hpp"

namespace berth::store {
namespace {

using namespace std::chrono_literals;

constexpr int laps_before_braking = 2;
constexpr int most_laps = 16;

// A writer can die between its commit and waking the sleepers. They then sleep this long.
constexpr std::chrono::nanoseconds longest_sleep = 1s;
// A read-only process cannot say that it is sleeping, so nobody wakes it.
constexpr std::chrono::nanoseconds read_only_sleep = 5ms;

}  // namespace

HeapCopy::HeapCopy(const Snapshot& source)
    : size_(std::min(source.get(arena_state[&ArenaState::top]), largest_heap_bytes)) {
  std::byte last{};
  source.read(size_ - 1, &last, 1);  // refuses a damaged size before it costs memory
  // NOLINTNEXTLINE(*-avoid-c-arrays)
  bytes_ = std::make_unique_for_overwrite<std::byte[]>(size_);
  for (Offset region = 0; region < size_; region += region_bytes) {
    const Offset first = region + region_stamp_bytes;
    const Offset end = std::min<Offset>(size_, region + region_bytes);
    if (first < end) source.read(first, &bytes_[first], end - first);
  }
}

Store::Store(Segment segment, std::chrono::milliseconds lock_timeout,
             std::unique_ptr<Origin> origin)
    : segment_(std::move(segment)), origin_(std::move(origin)), lock_(segment_, lock_timeout) {}

HeapCopy Store::copy() const {
  return read([](const Snapshot& view) { return HeapCopy(view); });
}

void Store::check_retired() const {
  if (origin_) return origin_->require_unchanged();
  throw Error(ErrorCode::bad_table, "table " + quote(segment_.name()) +
                                        " has been rebuilt: open it again. If that does not help, "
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

void Store::wake_sleepers() const noexcept {
  Header& header = *segment_.memory().header;
  if (header.sleepers.load() == 0) return;
  header.sleepers.store(0);
  crash_point();
  ++header.bell;
  futex_wake(&header.bell, INT_MAX);
}

}  // namespace berth::store
