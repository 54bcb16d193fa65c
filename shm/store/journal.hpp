#pragma once

// A ring of undo records: the one mechanism behind atomicity, recovery and lock-free reads.
//
// The heap is changed in place, and each word's old value is journalled first. So
//  - a writer, or the next one if it died, can put the old values back;
//  - a reader can work out what any page held at an earlier commit, until the ring laps it.
//
// Invariants:
//  - committed <= head < committed + the ring's size; the records between are one transaction's.
//  - A word changes only after its record is in the ring and its page's stamp is past that record.
//  - Neither `head`, `committed` nor a stamp ever moves back, so recovery can be killed and rerun.

#include <limits>

#include "layout.hpp"
#include "shared_bytes.hpp"

namespace berth::store {

// A read throws this if its undo records have been overwritten. Store::read then starts again.
struct Lapped {};

namespace journal {

inline UndoRecord& record_at(const Memory& memory, Position position) {
  return memory.journal[position & (memory.journal_records - 1)];
}

inline std::atomic_ref<Position> stamp_of(const Memory& memory, Offset offset) {
  return shared_at<Position>(memory.heap + stamp_offset(offset));
}

// Changes one word, writing the record at `head`. The order of these stores is the protocol.
inline void store(const Memory& memory, Position head, Offset offset, Word old_value, Word value) {
  constexpr auto relaxed = std::memory_order_relaxed;
  constexpr Position furthest = std::numeric_limits<std::uint32_t>::max();
  const auto stamp = stamp_of(memory, offset);
  const Position distance = std::min(head + 1 - stamp.load(relaxed), furthest);

  UndoRecord& record = record_at(memory, head);
  __builtin_prefetch(&record + 32, 1);  // past its end, the ring is followed by the events
  shared(record.word).store(static_cast<std::uint32_t>(offset / word_bytes), relaxed);
  shared(record.distance).store(static_cast<std::uint32_t>(distance), relaxed);
  shared(record.old_value).store(old_value, relaxed);
  crash_point();
  memory.header->head.store(head + 1, std::memory_order_release);
  crash_point();
  stamp.store(head + 1, std::memory_order_release);
  crash_point();
  std::atomic_thread_fence(std::memory_order_release);
  shared_at<Word>(memory.heap + offset).store(value, relaxed);
  crash_point();
}

// Undoes whatever is not committed. The caller holds the writer lock.
void roll_back(const Memory& memory) noexcept;

// Turns `copy`, which was read in place from `offset`, into what those bytes were at `snapshot`.
void rewind(const Memory& memory, Position snapshot, Offset offset, std::byte* copy,
            std::size_t bytes);

}  // namespace journal
}  // namespace berth::store
