#include "writer_lock.hpp"

#include <berth/progress.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <bit>
#include <mutex>
#include <thread>

#include "names.hpp"
#include "pacer.hpp"
#include "shared_bytes.hpp"

namespace berth::store {
namespace {

using Clock = std::chrono::steady_clock;

// The word:  process id (32 bits) | token (31) | somebody sleeps (1).  The futex is its low half.
static_assert(std::endian::native == std::endian::little);
constexpr std::uint64_t sleeper_bit = 1;
constexpr std::uint32_t token_mask = lock_bytes::tokens;

constexpr std::chrono::milliseconds nap{2};
constexpr int looks_while_spinning = 1000;

thread_local constinit Pacer pacer;
// When the thread took the lock, if its pacer was watching then.
thread_local constinit Clock::time_point held_since;

void await_turn(Header& header) {
  held_since = Clock::now();
  const auto turn = pacer.arrive(held_since, header.booked_until);
  if (turn == held_since) return;
  std::this_thread::sleep_until(turn);
  pacer.begin_period(held_since = Clock::now());
}

std::uint32_t token_of(std::uint64_t word) {
  return static_cast<std::uint32_t>(word) >> 1;
}

std::int32_t process_of(std::uint64_t word) {
  return static_cast<std::int32_t>(word >> 32);
}

// The kernel is asked through the segment's own description, which holds no token and so sees ours.
// Only a write lock counts: another program's read lock must not keep a dead owner alive.
bool is_alive(const Segment& segment, std::uint64_t owner) {
  return segment.file().is_barred(F_RDLCK, token_of(owner), 1);
}

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

// A forked child shares its parent's file descriptions, and would keep a dead parent's byte locked.
// So the child drops them all, and enrols afresh if it ever writes.
class ForkWatch {
 public:
  static ForkWatch& instance() {
    static auto* const watch = new ForkWatch;  // outlives tables with static storage
    return *watch;
  }

  std::mutex mutex;
  std::vector<WriterLock*> locks;

 private:
  ForkWatch() {
    ::pthread_atfork([] { instance().mutex.lock(); }, [] { instance().mutex.unlock(); }, in_child);
  }

  static void in_child() {
    for (WriterLock* lock : instance().locks) {
      lock->proof_of_life_ = Descriptor();
      lock->claim_ = 0;
      lock->holds_ = 0;
    }
    instance().mutex.unlock();
  }
};

WriterLock::WriterLock(const Segment& segment, std::chrono::milliseconds patience)
    : segment_(segment), word_(segment.memory().header->lock), patience_(patience) {
  ForkWatch& watch = ForkWatch::instance();
  const std::lock_guard guard(watch.mutex);
  watch.locks.push_back(this);
}

WriterLock::~WriterLock() {
  ForkWatch& watch = ForkWatch::instance();
  const std::lock_guard guard(watch.mutex);
  std::erase(watch.locks, this);
  proof_of_life_ = Descriptor();
}

std::uint64_t WriterLock::enrol() {
  if (segment_.access() == Access::read_only) {
    throw Error(ErrorCode::permission, "table " + quote(segment_.name()) + " is open read-only");
  }
  const auto start = Clock::now();
  while (!try_to_enrol()) {
    if (std::chrono::floor<std::chrono::milliseconds>(Clock::now() - start) >= patience_) {
      throw Error(ErrorCode::timeout,
                  fmt::format("timed out: another program, such as a backup, has kept the file of "
                              "table {} locked for {} ms",
                              quote(segment_.name()), patience_.count()));
    }
    Progress::report("waiting for the writer lock");
    std::this_thread::sleep_for(5 * nap);
  }
  return claim_;
}

// Returns false if another program's lock is in the way.
bool WriterLock::try_to_enrol() {
  const std::lock_guard guard(ForkWatch::instance().mutex);
  if (claim_ != 0) return true;
  proof_of_life_ = segment_.file().reopen(O_RDWR);
  for (;;) {
    // The counter wraps, so pass over tokens that are in use or that a dead owner left in the word.
    const std::uint32_t token = ++segment_.memory().header->next_token & token_mask;
    if (token == 0 || token == token_of(word_)) continue;
    if (proof_of_life_.try_lock_byte(F_WRLCK, token)) {
      claim_ = (static_cast<std::uint64_t>(::getpid()) << 32) | (token << 1);
      return true;
    }
    if (!proof_of_life_.has_byte_locked_alone(token, 1)) return false;
  }
}

// A process takes a page fault at its first touch of each page, and with the lock held every other
// writer waits for that too. So one that keeps writing maps the file first, a piece at a time.
void WriterLock::map_ahead() {
  constexpr std::uint64_t few_holds = 64;
  constexpr std::uint64_t piece_bytes = 512 << 10;
  const std::uint64_t holds = holds_.load(std::memory_order_relaxed);
  const std::uint64_t end = holds < few_holds ? 0 : (holds - few_holds + 1) * piece_bytes;
  if (end > segment_.file_bytes()) return;
  holds_.store(holds + 1, std::memory_order_relaxed);
  if (end > 0) segment_.populate(end - piece_bytes, piece_bytes);
}

void WriterLock::lock() {
  std::uint64_t claim = claim_.load(std::memory_order_acquire);
  if (claim == 0) claim = enrol();
  map_ahead();
  if (pacer.is_watching()) await_turn(*segment_.memory().header);
  if (std::uint64_t free = 0; !word_.compare_exchange_strong(free, claim)) {
    const auto start = Clock::now();
    if (!spin(claim)) wait(claim);
    held_since = Clock::now();
    pacer.meet_rival(held_since, held_since - start);
  }
  crash_point();
}

// A waiter spins for about as long as an ordinary transaction takes.
bool WriterLock::spin(std::uint64_t claim) {
  for (int look = 0; look < looks_while_spinning; ++look) {
    relax();
    std::uint64_t seen = word_.load(std::memory_order_relaxed);
    if (seen == 0 && word_.compare_exchange_strong(seen, claim)) return true;
  }
  return false;
}

void WriterLock::wait(std::uint64_t claim) {
  Header& header = *segment_.memory().header;
  std::pair<std::uint64_t, Position> progress;
  auto progress_at = Clock::now();
  for (;;) {
    // Whoever has slept takes the lock with the bit set, since others may be sleeping still.
    std::uint64_t seen = word_.load();
    const bool orphaned = seen != 0 && !is_alive(segment_, seen);
    if (seen == 0 || orphaned) {
      if (!word_.compare_exchange_strong(seen, claim | sleeper_bit)) continue;
      if (orphaned) ++header.recoveries;
      return;
    }
    if (!word_.compare_exchange_strong(seen, seen | sleeper_bit)) continue;
    seen |= sleeper_bit;

    if (const std::pair now{seen, header.head.load()}; now != progress) {
      progress = now;
      progress_at = Clock::now();
    } else if (std::chrono::floor<std::chrono::milliseconds>(Clock::now() - progress_at) >=
               patience_) {
      throw Error(ErrorCode::timeout,
                  fmt::format("timed out: process {} has held the writer lock of table {} for {} "
                              "ms without moving. If it is stopped, continue it or kill it",
                              process_of(seen), quote(segment_.name()), patience_.count()));
    }
    Progress::report("waiting for the writer lock");
    futex_wait(&word_, static_cast<std::uint32_t>(seen), nap);
  }
}

void WriterLock::unlock() noexcept {
  const std::uint64_t held = word_.exchange(0);
  crash_point();
  if (pacer.is_watching()) pacer.hold(Clock::now() - held_since);
  if ((held & sleeper_bit) == 0) return;
  futex_wake(&word_, 1);
  // A holder that comes straight back would otherwise keep the lock from a sleeper for ever.
  pacer.meet_rival(Clock::now(), Pacer::slice / 8);
}

bool WriterLock::attend() {
  return !has_attendant(segment_) && proof_of_life_.try_lock_byte(F_WRLCK, lock_bytes::attendant);
}

bool has_attendant(const Segment& segment) {
  return segment.file().is_barred(F_RDLCK, lock_bytes::attendant, 1);
}

bool has_writers(const Segment& segment) {
  return segment.file().is_barred(F_RDLCK, lock_bytes::first_token, lock_bytes::tokens);
}

std::optional<std::int32_t> lock_holder(const Segment& segment) {
  const std::uint64_t owner = segment.memory().header->lock.load();
  if (owner == 0 || !is_alive(segment, owner)) return std::nullopt;
  return process_of(owner);
}

}  // namespace berth::store
