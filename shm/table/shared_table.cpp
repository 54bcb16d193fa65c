#include "shared_table.hpp"

#include "table/index/terms.hpp"
#include "table/records/allocations.hpp"
#include "table/records/leases.hpp"
#include "text.hpp"

namespace berth::table {
namespace {

// No answer depends on this work, so its failure fails no write.
void settle_columns(Transaction& transaction) {
  while (has_column_work(transaction)) {
    try {
      // A piece that fails must not take the end of another term's review with it.
      const auto term = terms_under_review().first(transaction);
      do {
        advance_column_work(transaction);
      } while (transaction.get(column_work).column &&
               term == terms_under_review().first(transaction) && !transaction.has_grown_long());
    } catch (const Error&) {
      transaction.abort();
      give_up_column(transaction);
    }
    transaction.commit();
  }
}

// Columns are dropped between steps, or a term's last member would have to free a whole one.
void run_bulk_work(Transaction& transaction) {
  while (has_bulk_work(transaction)) {
    if (transaction.has_grown_long()) {
      transaction.commit();
      settle_columns(transaction);
    }
    advance_bulk_work(transaction);
  }
  transaction.commit();
}

// Call this after a failed step. Building a level needs memory and undoing it needs none, so a full
// table never holds up a release. Returns false unless there was a committed level to undo.
bool undo_bulk_work(Transaction& transaction) {
  transaction.abort();
  if (transaction.get(bulk_work).kind != BulkWork::Kind::build_level) return false;
  transaction.set(bulk_work[&BulkWork::kind], BulkWork::Kind::drop_level);
  run_bulk_work(transaction);
  return true;
}

bool has_abandoned_work(const Snapshot& view, const store::Segment& segment) {
  return has_bulk_work(view) || (has_paused_work(view) && !store::has_attendant(segment));
}

// This never pauses: a caller who knows that the work's starter is dead must find the work done.
void finish_abandoned_work(store::Writer& writer) {
  Transaction& transaction = writer.transaction();
  settle_columns(transaction);
  while (has_abandoned_work(transaction, writer.segment())) {
    if (!has_bulk_work(transaction)) {
      swap_paused_work(transaction);
      transaction.commit();
    }
    try {
      run_bulk_work(transaction);
    } catch (const Error&) {
      if (!undo_bulk_work(transaction)) throw;
    }
    settle_columns(transaction);
  }
}

// A level reads much and writes little for each node, so the journal alone would let it run long.
void advance_until_pause(Transaction& transaction, ReleasedIds* released) {
  constexpr std::size_t most_steps = 2048;
  for (std::size_t steps = 0; has_bulk_work(transaction) && !transaction.has_grown_long();
       ++steps) {
    if (steps == most_steps && can_pause_bulk_work(transaction)) return;
    advance_bulk_work(transaction, released);
  }
}

// Paused work belongs to its attendant, so a later writer must not become the attendant meanwhile.
bool may_pause(store::Writer& writer) {
  return !has_paused_work(writer.transaction()) && writer.attend();
}

}  // namespace

// The first writer to meet many leases that have ended releases them all. One that comes between
// its steps does one step, and goes on.
void SharedTable::catch_up(store::Writer& writer) {
  for (;; writer.pause()) {
    finish_abandoned_work(writer);
    Transaction& transaction = writer.transaction();
    auto expired = first_expired(transaction);
    if (!expired) return;
    for (; expired && !transaction.has_grown_long(); expired = first_expired(transaction))
      expire_allocation(transaction, expired);
    transaction.commit();
    settle_columns(transaction);
    if (!expired || !may_pause(writer)) return;
  }
}

Version SharedTable::finish(store::Writer& writer, ReleasedIds* released) {
  for (;;) {
    Transaction& transaction = writer.transaction();
    Version version = 0;
    bool is_done = false;
    bool pauses = false;
    try {
      advance_until_pause(transaction, released);
      is_done = !has_bulk_work(transaction);
      pauses = !is_done && can_pause_bulk_work(transaction) && may_pause(writer);
      if (pauses) swap_paused_work(transaction);
      version = transaction.commit();
    } catch (const Error&) {
      undo_bulk_work(transaction);
      throw;
    }
    settle_columns(transaction);
    if (is_done) return version;
    if (!pauses) continue;
    writer.pause();
    finish_abandoned_work(writer);
    // The resumption is committed by itself, so that a step which fails finds work to undo.
    swap_paused_work(writer.transaction());
    writer.transaction().commit();
  }
}

void SharedTable::Batch::require_whole() const {
  if (failed) refuse("a write in the batch failed, so none of it is kept");
}

SharedTable::OpenBatch::OpenBatch(SharedTable& table) : around_(table.open_batch()) {
  if (around_ != nullptr) return;
  catch_up(writer_.emplace(table.store_));
  batch_.emplace(table, writer_->transaction(), false);
}

SharedTable::OpenBatch::~OpenBatch() {
  if (around_ != nullptr) around_->failed = true;
}

Version SharedTable::OpenBatch::commit() {
  if (around_ != nullptr) return std::exchange(around_, nullptr)->transaction->pending_version();
  batch_->require_whole();
  batch_.reset();
  return finish(*writer_);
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
    finish_bulk_work(transaction);
    while (const auto expired = first_expired(transaction)) expire_allocation(transaction, expired);
    Batch batch(*this, transaction, true);  // NOLINT(misc-const-correctness): a write marks it
    work();
    batch.require_whole();
  });
}

void SharedTable::tidy() {
  if (store_.segment().access() == store::Access::read_only || in_batch()) return;
  const auto is_untidy = [&](const Snapshot& view) {
    return has_abandoned_work(view, store_.segment()) || first_expired(view);
  };
  while (read(is_untidy)) write([](Transaction&) {});
}

Version SharedTable::wait(Version seen, std::chrono::milliseconds timeout) {
  using namespace std::chrono_literals;
  if (in_batch()) refuse("a batch cannot wait: nobody else can write");
  const auto now = std::chrono::steady_clock::now;
  // The timeout is clamped so that milliseconds::max() means for ever, not an overflow.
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
