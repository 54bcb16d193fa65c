#include "transaction.hpp"

#include <fmt/core.h>

#include "event_ring.hpp"
#include "text.hpp"

namespace berth::store {
namespace {

[[noreturn, gnu::noinline]] void refuse_size(const Memory& memory) {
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

Transaction::Transaction(const Segment& segment, std::string& events, Unjournalled)
    : Transaction(segment, events) {
  journalled_ = false;
  begin();
}

Transaction::Transaction(Draft& draft) : Snapshot(draft.base()) {
  draft_ = &draft;
  quiet_bytes_ = 0;
}

Transaction::Transaction(Draft& draft, const Segment& segment, std::string& events)
    : Transaction(draft) {
  segment_ = &segment;
  events_ = &events;
}

Transaction::~Transaction() {
  if (head_ != start_) journal::roll_back(memory_);
}

// A draft's memory is the table's, whose open transaction is somebody else's.
void Transaction::require_real() const {
  if (draft_ != nullptr) refuse("a draft is neither committed nor aborted, but dropped");
}

void Transaction::abort() {
  require_real();
  journal::roll_back(memory_);
  head_ = memory_.header->head.load(std::memory_order_relaxed);
  begin();
}

void Transaction::begin() {
  start_ = head_;
  full_at_ = start_ + memory_.journal_records - 1;
  lineage_ = (start_ << 1) | 1;
  never_committed_ = journalled_ ? get(arena_state[&ArenaState::top]) : 0;
  events_->clear();
}

// The caller has checked that the word is within the heap, and that `value` changes it.
[[gnu::always_inline]] inline void Transaction::store(const Memory& memory, Offset offset,
                                                      Word value) {
  const auto word = shared_at<Word>(memory.heap + offset);
  if (offset >= never_committed_) {
    word.store(value, std::memory_order_relaxed);
    crash_point();
    return;
  }
  if (head_ == full_at_) refuse_size(memory_);
  journal::store(memory, head_++, offset, word.load(std::memory_order_relaxed), value);
}

// The compiler reads a member again after each atomic store, but not a copy.
void Transaction::store(Offset offset, Word value) {
  store(Memory(memory_), offset, value);
}

// `offset` must be the start of a word.
void Transaction::write_words(Offset offset, const std::byte* source, std::size_t words) {
  const Memory memory = memory_;
  const auto* stored = reinterpret_cast<const Word*>(address_of(offset, words * word_bytes));
  for (std::size_t i = 0; i < words; ++i) {
    Word value = 0;
    std::memcpy(&value, source + (i * word_bytes), word_bytes);
    if (stored[i] != value) store(memory, offset + (i * word_bytes), value);
  }
}

void Transaction::write_draft(Offset offset, Word bits, std::size_t bytes) {
  draft_->write(offset, reinterpret_cast<const std::byte*>(&bits), bytes);
}

void Transaction::write(Offset offset, const void* source, std::size_t bytes) {
  const auto* from = static_cast<const std::byte*>(source);
  if (draft_ != nullptr) return draft_->write(offset, from, bytes);
  for (const Offset end = offset + bytes; offset < end;) {
    std::size_t length = std::min(word_bytes - (offset % word_bytes), end - offset);
    if (length == word_bytes) {
      length = (end - offset) / word_bytes * word_bytes;
      write_words(offset, from, length / word_bytes);
    } else {
      Word bits = 0;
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
  heap_bytes_ = quiet_bytes_ = memory_.header->backed_heap_bytes.load(std::memory_order_relaxed);
}

// Only a nearly full journal gets fresh memory, and within a bound, or the heap would only grow.
bool Transaction::wants_fresh_memory(std::size_t bytes) const {
  const std::uint64_t after_filling_it = head_ - start_ + (bytes / word_bytes);
  if (draft_ != nullptr || after_filling_it < memory_.journal_records / 4 * 3) return false;
  const Identity& identity = memory_.header->identity;
  const Offset top = get(arena_state[&ArenaState::top]);
  const bool little_is_unused = top - get(arena_state[&ArenaState::used_bytes]) <
                                first_block_offset + (8 * identity.journal_bytes);
  // A frame is an array's chunk, which is zeroed at once: no smaller transaction could avoid that.
  const bool has_no_choice = bytes == frame_bytes && after_filling_it >= memory_.journal_records;
  return (little_is_unused || has_no_choice) &&
         top + region_header_bytes + (2 * std::max(bytes, frame_bytes)) <= identity.max_heap_bytes;
}

std::uint64_t Transaction::pending_version() const {
  return version() + (events_ == nullptr || events_->empty() ? 0 : 1);
}

std::uint64_t Transaction::commit() {
  require_real();
  Ledger history = get(ledger);
  if (!events_->empty()) {
    ++history.version;
    history.events_end = event_ring::append(memory_, history, *events_);
    set(ledger, history);
  }
  if (!journalled_) memory_.header->head = ++head_;  // so that unique_number() moves on
  if (head_ == start_) return history.version;
  memory_.header->committed.store(head_, std::memory_order_release);
  crash_point();
  begin();
  return history.version;
}

}  // namespace berth::store
