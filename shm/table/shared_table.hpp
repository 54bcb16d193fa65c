#pragma once

// Every read and write of a table goes through this class. Threads may share it.

#include <berth/cluster.hpp>

#include "bulk_work.hpp"
#include "layout.hpp"
#include "store/store.hpp"
#include "table/index/topology.hpp"

namespace berth::table {

class SharedTable {
 public:
  SharedTable(store::Segment segment, std::chrono::milliseconds lock_timeout,
              std::unique_ptr<store::Origin> origin = {})
      : store_(std::move(segment), lock_timeout, std::move(origin)) {}

  // Calls `reader` with a snapshot, perhaps more than once; in a batch, with the batch's state.
  template <class Reader>
  auto read(const Reader& reader) const {
    if (const Batch* batch = open_batch()) {
      return reader(static_cast<const Snapshot&>(*batch->transaction));
    }
    return store_.read(reader);
  }

  // Works like read(), for a reader that may take long.
  template <class Reader>
  auto read_at_length(const Reader& reader) const {
    return in_batch() ? read(reader) : store_.read_at_length(reader);
  }

  // Calls `change` once with a transaction, finishes any bulk work that it starts, and commits.
  // Before that it finishes a dead writer's bulk work and releases the leases that have expired.
  // Other writers may come between the steps of long work.
  template <class Change>
  Version write(const Change& change, ReleasedIds* released = nullptr) {
    if (Batch* batch = open_batch()) {
      const bool failed_before = std::exchange(batch->failed, true);
      change(*batch->transaction);
      while (has_bulk_work(*batch->transaction)) advance_bulk_work(*batch->transaction, released);
      batch->failed = failed_before;
      return batch->transaction->pending_version();
    }
    store::Writer writer(store_);
    catch_up(writer);
    change(writer.transaction());
    return finish(writer, released);
  }

  class OpenBatch;
  // Makes the reads and writes that this thread does inside `work` one transaction.
  Version batch(const std::function<void()>& work);
  // Runs a batch on a draft, which is then dropped. Like a reader, `work` may run more than once.
  void rehearse(const std::function<void()>& work) const;
  [[nodiscard]] bool in_batch() const { return open_batch() != nullptr; }
  // A rehearsal does not hold the writer lock.
  [[nodiscard]] bool in_rehearsal() const { return in_batch() && open_batch()->is_rehearsal; }

  // Returns the version that a reader saw, or in a batch the one that the batch will have.
  [[nodiscard]] Version version_of(const Snapshot& view) const {
    const Batch* batch = open_batch();
    return batch != nullptr ? batch->transaction->pending_version() : view.version();
  }

  // Does what any write would do first, if there is something to do and this handle may write.
  void tidy();

  // Implements Table::wait.
  Version wait(Version seen, std::chrono::milliseconds timeout);

  [[nodiscard]] const store::Store& store() const { return store_; }
  // Each SharedTable in a process has a different serial number.
  [[nodiscard]] std::uint64_t serial() const { return serial_; }

 private:
  // While a Batch exists, this thread's reads and writes go to its transaction.
  struct Batch {
    Batch(const SharedTable& its_table, Transaction& its_transaction, bool rehearses)
        : table(&its_table), transaction(&its_transaction), is_rehearsal(rehearses) {}
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;
    ~Batch() { innermost_batch = outer; }

    const SharedTable* table;
    Transaction* transaction;
    bool is_rehearsal;
    Batch* outer = std::exchange(innermost_batch, this);  // It was open before this one.
    bool failed = false;  // A write threw part-way, so the batch must not commit.

    void require_whole() const;
  };

  [[nodiscard]] Batch* open_batch() const {
    Batch* batch = innermost_batch;
    while (batch != nullptr && batch->table != this) batch = batch->outer;
    return batch;
  }

  static void catch_up(store::Writer& writer);
  static Version finish(store::Writer& writer, ReleasedIds* released = nullptr);

  static inline thread_local Batch* innermost_batch = nullptr;
  static inline std::atomic<std::uint64_t> last_serial = 0;

  store::Store store_;
  std::uint64_t serial_ = ++last_serial;
};

// This keeps a batch open while it exists, for a caller that cannot put its work in a function. One
// thread makes and destroys these, the newest first. Without `commit` nothing is kept, and a batch
// on the same table that encloses this one fails too.
class SharedTable::OpenBatch {
 public:
  explicit OpenBatch(SharedTable& table);
  OpenBatch(const OpenBatch&) = delete;
  OpenBatch& operator=(const OpenBatch&) = delete;
  ~OpenBatch();

  Version commit();

 private:
  Batch* around_;
  std::optional<store::Writer> writer_;
  std::optional<Batch> batch_;
};

}  // namespace berth::table
