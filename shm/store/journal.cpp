#include "journal.hpp"

#include "snapshot.hpp"

namespace berth::store::journal {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

// The record at `head` is written before `head` moves, so a full ring is already one too many.
void require_unlapped(const Memory& memory, Position snapshot) {
  std::atomic_thread_fence(std::memory_order_acquire);
  if (memory.header->head.load(relaxed) - snapshot >= memory.journal_records) throw Lapped();
}

// Until the lap test, a record may be anything at all, so it is trusted with no address or length.
void rewind_page(const Memory& memory, Position snapshot, Offset offset, std::byte* copy,
                 std::size_t bytes) {
  Position stamp = stamp_of(memory, offset).load(std::memory_order_acquire);
  if (stamp <= snapshot) return;
  if (stamp > memory.header->head.load(relaxed)) throw_damaged("a page is stamped in the future");
  require_unlapped(memory, snapshot);
  while (stamp > snapshot) {
    UndoRecord& record = record_at(memory, stamp - 1);
    const Offset word = Offset{shared(record.word).load(relaxed)} * word_bytes;
    const Offset from = std::max(word, offset);
    const Offset to = std::min(word + word_bytes, offset + bytes);
    if (from < to) {
      const Word old_value = shared(record.old_value).load(relaxed);
      std::memcpy(copy + (from - offset),
                  reinterpret_cast<const std::byte*>(&old_value) + (from - word), to - from);
    }
    stamp -= std::clamp<Position>(shared(record.distance).load(relaxed), 1, stamp);
  }
  require_unlapped(memory, snapshot);
}

}  // namespace

void roll_back(const Memory& memory) noexcept {
  const Position head = memory.header->head.load(relaxed);
  const Position committed = memory.header->committed.load(relaxed);
  if (head == committed) return;
  // The two bounds matter only to a table that lost power, whose journal may hold anything.
  const Position oldest = std::max(committed, head - std::min(head, memory.journal_records));
  const std::uint64_t heap_words = memory.header->backed_heap_bytes.load(relaxed) / word_bytes;
  for (Position position = head; position > oldest; --position) {
    const UndoRecord& record = record_at(memory, position - 1);
    if (record.word >= heap_words) continue;
    shared_at<Word>(memory.heap + (record.word * word_bytes)).store(record.old_value, relaxed);
    crash_point();
  }
  memory.header->committed.store(head, std::memory_order_release);
  crash_point();
}

void rewind(const Memory& memory, Position snapshot, Offset offset, std::byte* copy,
            std::size_t bytes) {
  for_each_page(offset, bytes, [&](Offset start, std::size_t length) {
    rewind_page(memory, snapshot, start, copy + (start - offset), length);
  });
}

}  // namespace berth::store::journal
