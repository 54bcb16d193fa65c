#pragma once

// One attachment to a segment of transactional bytes. Threads may share it.

#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "brake.hpp"
#include "origin.hpp"
#include "segment.hpp"
#include "snapshot.hpp"
#include "transaction.hpp"
#include "writer_lock.hpp"

namespace berth::store {

// The heap at one commit, in private memory, for a reader that needs longer than the journal gives.
class HeapCopy {
 public:
  explicit HeapCopy(const Snapshot& source);

  [[nodiscard]] Snapshot view() const { return {bytes_.get(), size_}; }

 private:
  std::size_t size_;
  std::unique_ptr<std::byte[]> bytes_;  // NOLINT(*-avoid-c-arrays): a vector would zero it first
};

class Store {
 public:
  // `origin` is for a sealed segment.
  Store(Segment segment, std::chrono::milliseconds lock_timeout,
        std::unique_ptr<Origin> origin = {});

  // Calls `reader` with the newest snapshot, and again from the start if writers lap it.
  template <class Reader>
  auto read(const Reader& reader) const {
    std::optional<Brake> brake;
    for (int laps = 0;; brake_after(++laps, brake)) {
      try {
        return reader(snapshot());
      } catch (const Lapped&) {
        continue;
      }
    }
  }

  // For a reader that may need longer than a copy of the heap does. If it is lapped it runs again
  // on a copy, so that writers are asked to pause, if at all, only for the copying.
  template <class Reader>
  auto read_at_length(const Reader& reader) const {
    try {
      return reader(snapshot());
    } catch (const Lapped&) {
      return reader(copy().view());
    }
  }

  [[nodiscard]] Snapshot snapshot() const {
    require_current();
    return Snapshot(segment_.memory());
  }

  [[nodiscard]] HeapCopy copy() const;

  // Sleeps until something is committed after `seen`, for at most `timeout`. It may wake early.
  void sleep_after(Position seen, std::chrono::nanoseconds timeout) const;

  [[nodiscard]] const Segment& segment() const { return segment_; }
  // Null unless the segment is a copy.
  [[nodiscard]] const Origin* origin() const { return origin_.get(); }

 private:
  friend class Writer;

  void require_current() const {
    if (segment_.memory().header->retired.load(std::memory_order_relaxed) != 0) check_retired();
  }
  void check_retired() const;
  void brake_after(int laps, std::optional<Brake>& brake) const;
  void wake_sleepers() const noexcept;

  Segment segment_;
  std::unique_ptr<Origin> origin_;
  WriterLock lock_;
  std::string events_;  // the open transaction's; guarded by the writer lock
};

// Holds the writer lock, with a transaction open.
class Writer {
 public:
  explicit Writer(Store& store) : hold_(store), transaction_(store.segment_, store.events_) {
    store.require_current();
  }

  [[nodiscard]] Transaction& transaction() { return transaction_; }

 private:
  class Hold {
   public:
    explicit Hold(Store& store) : store_(store) { store.lock_.lock(); }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      store_.lock_.unlock();
      store_.wake_sleepers();
    }

   private:
    Store& store_;
  };

  Hold hold_;
  Transaction transaction_;
};

}  // namespace berth::store
