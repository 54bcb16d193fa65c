#pragma once

// One attachment to a segment of transactional bytes. Threads may share it.

#include "long_read.hpp"
#include "segment.hpp"
#include "snapshot.hpp"
#include "transaction.hpp"
#include "writer_lock.hpp"

namespace berth::store {

// The table of an earlier format that a private segment was converted from. The copy cannot follow
// that table, so it must not go on answering for long once the table has changed.
class Origin {
 public:
  // `copied` is the commit that the copy has.
  Origin(Segment segment, Position copied) : segment_(std::move(segment)), copied_(copied) {}

  // Throws ErrorCode::bad_table if the table has changed. For its first second a copy answers
  // regardless, so that one command can finish beside a busy writer.
  void require_unchanged() const;

  [[nodiscard]] const Segment& segment() const { return segment_; }

 private:
  Segment segment_;
  Position copied_;
  std::chrono::steady_clock::time_point made_ = std::chrono::steady_clock::now();
};

class Store {
 public:
  // Only a sealed segment has an `origin`.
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

  // Calls a `reader` of much of the table, and again on a private copy if writers lap it.
  template <class Reader>
  auto read_at_length(const Reader& reader) const {
    try {
      RewoundPages pages;
      Snapshot view = snapshot();
      view.keep_rewound_in(pages);
      return reader(view);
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
  // The origin is null unless the segment is a copy.
  [[nodiscard]] const Origin* origin() const { return origin_.get(); }

  // Only a Writer calls these, since it also undoes what a dead holder of the lock has left.
  void lock();
  void unlock() noexcept;

 private:
  friend class Writer;

  void require_current() const {
    if (segment_.memory().header->retired.load(std::memory_order_relaxed) != 0) check_retired();
  }
  void check_retired() const;
  void brake_after(int laps, std::optional<Brake>& brake) const;

  Segment segment_;
  std::unique_ptr<Origin> origin_;
  WriterLock lock_;
  std::string events_;  // the open transaction's; guarded by the writer lock
  // Where the journal was when this attachment last wrote, and last looked for a brake. They start
  // far apart, so that the first write looks.
  std::atomic<Position> wrote_at_ = 0;
  std::atomic<Position> looked_at_ = ~Position{0};
};

// A writer holds the writer lock, with a transaction open.
class Writer {
 public:
  explicit Writer(Store& store) : store_(store) { take_lock(); }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() {
    if (is_attendant_) store_.lock_.stop_attending();
  }

  [[nodiscard]] Transaction& transaction() { return *transaction_; }

  // Makes this writer the table's attendant until it ends. Returns false if another is.
  bool attend() { return is_attendant_ = is_attendant_ || store_.lock_.attend(); }
  [[nodiscard]] const Segment& segment() const { return store_.segment_; }

  // Gives waiting writers their turn. The transaction has been committed, and is a new one after.
  void pause() {
    transaction_.reset();
    hold_.unlock();
    take_lock();
  }

 private:
  void take_lock() {
    hold_.lock();
    transaction_.emplace(store_.segment_, store_.events_);
    store_.require_current();
  }

  Store& store_;
  std::unique_lock<Store> hold_{store_, std::defer_lock};
  std::optional<Transaction> transaction_;
  bool is_attendant_ = false;
};

}  // namespace berth::store
