#include "transaction.hpp"

#include <berth/error.hpp>

#include <fmt/core.h>

#include <array>

#include "brake.hpp"
#include "crash_point.hpp"
#include "event_ring.hpp"
#include "journal.hpp"

namespace berth::store {
namespace {

[[noreturn]] void refuse_size(const Memory& memory) {
  throw Error(ErrorCode::limit,
              fmt::format("too much for one transaction: it would change more than {} words. Split "
                          "it, or create the table with a larger journal",
                          memory.journal_records - 1));
}

}  // namespace

Transaction::Transaction(const Segment& segment, std::string& events)
    : Snapshot(segment.memory(), exclusive), segment_(&segment), events_(&events) {
  abort();  // the previous holder's transaction, if it died in one
}

Transaction::Transaction(Draft& draft) : Snapshot(draft.base()) {
  read_through(draft);
}

Transaction::~Transaction() {
  if (head_ != start_) journal::roll_back(memory_);
}

void Transaction::abort() {
  journal::roll_back(memory_);
  head_ = memory_.header->head.load(std::memory_order_relaxed);
  begin();
}

void Transaction::begin() {
  start_ = head_;
  never_committed_ = get(arena_state[&ArenaState::top]);
  events_->clear();
}

inline void Transaction::store(Offset offset, Word old_value, Word value) {
  if (value == old_value) return;
  if (offset >= never_committed_) {
    shared_at<Word>(memory_.heap + offset).store(value, std::memory_order_relaxed);
    crash_point();
    return;
  }
  if (head_ + 1 - start_ >= memory_.journal_records) refuse_size(memory_);
  journal::store(memory_, head_++, offset, old_value, value);
}

void Transaction::write_within_word(Offset offset, Word bits, std::size_t bytes) {
  if (draft_ != nullptr) {
    return draft_->write(offset, reinterpret_cast<const std::byte*>(&bits), bytes);
  }
  const Offset word = offset & ~(word_bytes - 1);
  const auto shift = 8 * (offset - word);
  const Word mask = (~Word{0} >> (8 * (word_bytes - bytes))) << shift;
  const Word old_value = *reinterpret_cast<const Word*>(address_of(word, word_bytes));
  store(word, old_value, (old_value & ~mask) | (bits << shift));
}

void Transaction::write(Offset offset, const void* source, std::size_t bytes) {
  const auto* from = static_cast<const std::byte*>(source);
  if (draft_ != nullptr) return draft_->write(offset, from, bytes);
  for (const Offset end = offset + bytes; offset < end;) {
    const std::size_t length = std::min(word_bytes - (offset % word_bytes), end - offset);
    Word bits = 0;
    if (length == word_bytes) {
      std::memcpy(&bits, from, word_bytes);
      store(offset, *reinterpret_cast<const Word*>(address_of(offset, word_bytes)), bits);
    } else {
      std::memcpy(&bits, from, length);
      write_within_word(offset, bits, length);
    }
    offset += length;
    from += length;
  }
}

void Transaction::zero(Offset offset, std::size_t bytes) {
  static constexpr std::array<std::byte, page_bytes> zeros{};
  for_each_page(offset, bytes,
                [&](Offset start, std::size_t length) { write(start, zeros.data(), length); });
}

void Transaction::back(Offset end) {
  if (end <= heap_bytes_ || draft_ != nullptr) return;
  segment_->grow(end);
  extend(memory_.header->backed_heap_bytes.load(std::memory_order_relaxed));
}

std::string Transaction::events_after(std::uint64_t version) const {
  const Ledger history = get(ledger);
  std::string events;
  auto cursor = event_ring::seek(memory_, history, version).value_or(history.events_end);
  while (cursor < history.events_end) {
    const auto frame = event_ring::read(memory_, cursor);
    if (!frame) break;
    events += frame->events;
    cursor = frame->next;
  }
  return events_ == nullptr ? events : events + *events_;
}

std::uint64_t Transaction::pending_version() const {
  return version() + (events_ == nullptr || events_->empty() ? 0 : 1);
}

std::uint64_t Transaction::commit() {
  Ledger history = get(ledger);
  if (!events_->empty()) {
    ++history.version;
    history.events_end = event_ring::append(memory_, history, *events_);
    set(ledger, history);
  }
  if (head_ == start_) return history.version;
  memory_.header->committed.store(head_, std::memory_order_release);
  crash_point();

  const Position quarter = memory_.journal_records / 4;
  const bool entered_quarter = (head_ ^ start_) >= quarter;
  begin();
  if (entered_quarter) Brake::honour(*segment_);
  return history.version;
}

}  // namespace berth::store
