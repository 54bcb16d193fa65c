#pragma once

// Decide, then check and commit: the one way in which gangs, resource requests and role groups
// change the table.
//
// The decision is made on a snapshot, outside the lock. One transaction then carries it out, and
// tests it again if the table has changed. After a few conflicts in a row the decision too is made
// under the lock, so that every caller finishes.

#include <berth/answer.hpp>

#include <cstdint>

#include "table/shared_table.hpp"

namespace berth::engine {

// For one call.
class Committer {
 public:
  Committer(table::SharedTable& table, bool dry_run) : table_(table), dry_run_(dry_run) {
    table.tidy();
  }

  // `decide(view)` says whether there is anything to write, which in a dry run there never is. It
  // may be called more than once. `commit(transaction, table_changed)` says whether the decision
  // still held, and so does this. What `commit` leaves in the transaction is kept either way.
  template <class Decide, class Commit>
  bool attempt(const Decide& decide, const Commit& commit) {
    const bool locked = decides_under_lock();
    bool saw_job = false;  // which may yet be undone without a new version
    const auto decide_on_snapshot = [&](const store::Snapshot& view) {
      version_ = table_.version_of(view);
      saw_job = table::has_job(view);
      return decide(view);
    };
    if (!locked && !table_.read(decide_on_snapshot)) return true;
    bool held = true;
    version_ = table_.write([&](store::Transaction& transaction) {
      if (locked && !decide(transaction)) return;
      held = commit(transaction, !locked && (saw_job || transaction.version() != version_));
    });
    conflicts_ += held ? 0 : 1;
    conflicts_in_a_row_ = held ? 0 : conflicts_in_a_row_ + 1;
    return held;
  }

  [[nodiscard]] bool decides_under_lock() const {
    return !dry_run_ && (conflicts_in_a_row_ >= most_conflicts || table_.in_batch());
  }
  // That the last attempt committed, or saw.
  [[nodiscard]] Version version() const { return version_; }
  [[nodiscard]] std::uint32_t conflicts() const { return conflicts_; }
  void stamp(Outcome& outcome) const {
    outcome.version = version_;
    outcome.conflicts = conflicts_;
    if (outcome.failure) outcome.failure->explanation.version = version_;
  }

 private:
  static constexpr std::uint32_t most_conflicts = 3;

  table::SharedTable& table_;
  bool dry_run_;
  Version version_ = 0;
  std::uint32_t conflicts_ = 0;
  std::uint32_t conflicts_in_a_row_ = 0;
};

}  // namespace berth::engine
