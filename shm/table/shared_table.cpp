#include "shared_table.hpp"

#include <berth/error.hpp>

#include <algorithm>
#include <atomic>

#include "table/index/terms.hpp"
#include "table/records/allocations.hpp"
#include "table/records/leases.hpp"

namespace berth::table {
namespace {

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> serial = 0;
  return ++serial;
}

// No answer depends on this work, so its failure fails no write.
void settle_columns(Transaction& transaction) {
  while (has_column_work(transaction)) {
    try {
      // A piece that fails must not take the end of another term's review with it.
      const auto term = terms_under_review().first(transaction);
      do {
        advance_column_work(transaction);
      } while (transaction.get(root[&Root::column_work]).column &&
               term == terms_under_review().first(transaction) && !transaction.has_grown_long());
    } catch (const Error&) {
      transaction.abort();
      give_up_column(transaction);
    }
    transaction.commit();
  }
}

// Columns go between steps, or a term's last member would have to free the whole of one.
void end_step_if_long(Transaction& transaction) {
  if (!transaction.has_grown_long()) return;
  transaction.commit();
  settle_columns(transaction);
}

Version run_bulk_work(Transaction& transaction) {
  while (has_bulk_work(transaction)) {
    end_step_if_long(transaction);
    advance_bulk_work(transaction);
  }
  return transaction.commit();
}

// After a step failed. False if nothing of the bulk work had been committed, or it cannot be
// undone.
bool undo_bulk_work(Transaction& transaction) {
  transaction.abort();
  if (!reverse_bulk_work(transaction)) return false;
  run_bulk_work(transaction);
  return true;
}

}  // namespace

SharedTable::SharedTable(store::Segment segment, std::chrono::milliseconds lock_timeout,
                         std::unique_ptr<store::Origin> origin)
    : store_(std::move(segment), lock_timeout, std::move(origin)), serial_(next_serial()) {}

void SharedTable::catch_up(Transaction& transaction) {
  settle_columns(transaction);
  if (has_bulk_work(transaction)) {
    try {
      run_bulk_work(transaction);
    } catch (const Error&) {
      if (!undo_bulk_work(transaction)) throw;
    }
    settle_columns(transaction);
  }
  if (!first_expired(transaction)) return;
  while (const auto allocation = first_expired(transaction)) {
    expire_allocation(transaction, allocation);
    end_step_if_long(transaction);
  }
  transaction.commit();
}

Version SharedTable::finish(Transaction& transaction) {
  Version version = 0;
  try {
    version = run_bulk_work(transaction);
  } catch (const Error&) {
    undo_bulk_work(transaction);
    throw;
  }
  settle_columns(transaction);
  return version;
}

SharedTable::Batch::Batch(const SharedTable& its_table, Transaction& its_transaction,
                          bool rehearses)
    : table(&its_table),
      transaction(&its_transaction),
      is_rehearsal(rehearses),
      outer(std::exchange(innermost_batch, this)) {}

void SharedTable::Batch::require_whole() const {
  if (failed)
    throw Error(ErrorCode::invalid_argument, "a write in the batch failed, so none of it is kept");
}

SharedTable::OpenBatch::OpenBatch(SharedTable& table) : around_(table.open_batch()) {
  if (around_ != nullptr) return;
  Transaction& transaction = writer_.emplace(table.store_).transaction();
  catch_up(transaction);
  batch_.emplace(table, transaction, false);
}

SharedTable::OpenBatch::~OpenBatch() {
  if (around_ != nullptr) around_->failed = true;
}

Version SharedTable::OpenBatch::commit() {
  if (around_ != nullptr) return std::exchange(around_, nullptr)->transaction->pending_version();
  batch_->require_whole();
  batch_.reset();
  return finish(writer_->transaction());
}

Version SharedTable::batch(const std::function<void()>& work) {
  OpenBatch open(*this);
  work();
  return open.commit();
}

void SharedTable::rehearse(const std::function<void()>& work) const {
  read_at_length([&](const Snapshot& view) {
    store::Draft draft;
    draft.reset(view);
    std::string events;
    Transaction transaction(draft, store_.segment(), events);
    while (has_bulk_work(transaction)) advance_bulk_work(transaction);
    while (const auto expired = first_expired(transaction)) expire_allocation(transaction, expired);
    Batch batch(*this, transaction, true);  // NOLINT(misc-const-correctness): a write marks it
    work();
    batch.require_whole();
  });
}

void SharedTable::tidy() {
  if (store_.segment().access() == store::Access::read_only || in_batch()) return;
  if (read([](const Snapshot& view) { return has_bulk_work(view) || first_expired(view); })) {
    write([](Transaction&) {});
  }
}

Version SharedTable::wait(Version seen, std::chrono::milliseconds timeout) {
  using namespace std::chrono_literals;
  if (in_batch())
    throw Error(ErrorCode::invalid_argument, "a batch cannot wait: nobody else can write");
  const auto now = std::chrono::steady_clock::now;
  // Clamped so that milliseconds::max() means for ever, not an overflow.
  const auto deadline =
      now() + std::clamp<std::chrono::milliseconds>(timeout, 0ms, 24h * 365 * 100);
  for (;;) {
    tidy();
    const auto [position, version, expiry] = read([](const Snapshot& view) {
      return std::tuple(view.position(), view.version(), soonest_expiry(view));
    });
    if (version > seen) return version;
    std::chrono::nanoseconds left = deadline - now();
    if (left <= 0ns) return seen;
    if (const Instant instant = current_instant(); expiry && *expiry < instant + 1h) {
      left = std::min<std::chrono::nanoseconds>(left, std::max(*expiry, instant + 1ms) - instant);
    }
    store_.sleep_after(position, left);
  }
}

}  // namespace berth::table
