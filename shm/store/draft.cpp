#include "draft.hpp"

#include <utility>

namespace berth::store {
namespace {

constexpr std::size_t first_slots = 256;

std::uint32_t page_number(Offset offset) {
  return static_cast<std::uint32_t>(offset / page_bytes);
}

// A draft's lineage is even, since a real transaction's is odd.
std::uint64_t fresh_lineage() {
  static std::atomic<std::uint64_t> last = 0;
  return last.fetch_add(2, std::memory_order_relaxed) + 2;
}

}  // namespace

std::uint64_t Draft::unique_number() {
  return fresh_lineage() | (std::uint64_t{1} << 63);
}

void Draft::reset(const Snapshot& base) {
  base_ = base;
  slots_.assign(first_slots, {});
  pages_.clear();
  undo_.clear();
  lineage_ = fresh_lineage();
}

std::size_t Draft::slot_for(std::uint32_t page) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = ((page * 0x9e37'79b9'7f4a'7c15) >> 32) & mask;
  while (slots_[slot].page != 0 && slots_[slot].page != page) slot = (slot + 1) & mask;
  return slot;
}

std::uint32_t Draft::copy_of(std::uint32_t page) {
  if (const Slot slot = slots_[slot_for(page)]; slot.page != 0) return slot.copy;
  if (pages_.size() * 4 >= slots_.size()) {
    for (const Slot slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 4))) {
      if (slot.page != 0) slots_[slot_for(slot.page)] = slot;
    }
  }
  const auto copy = static_cast<std::uint32_t>(pages_.size());
  read_base_page(page, pages_.emplace_back());
  slots_[slot_for(page)] = {.page = page, .copy = copy};
  return copy;
}

// A draft's arena may run past the end of the real heap, and a copy's ends in mid-page.
void Draft::read_base_page(std::uint32_t page, Page& bytes) const {
  const Offset offset = page * page_bytes;
  if (const Draft* below = base_.draft_) {
    const Slot slot = below->slots_[below->slot_for(page)];
    if (slot.page == 0) return below->read_base_page(page, bytes);
    bytes = below->pages_[slot.copy];
  } else if (offset < base_.heap_bytes_) {
    base_.read(offset, bytes.data(), std::min<Offset>(page_bytes, base_.heap_bytes_ - offset));
  }
}

bool Draft::has_copied(Offset offset, std::size_t bytes) const {
  if (pages_.empty()) return false;
  for (std::uint32_t page = page_number(offset); page * page_bytes < offset + bytes; ++page) {
    if (slots_[slot_for(page)].page != 0) return true;
  }
  return false;
}

void Draft::read(Offset offset, std::byte* copy, std::size_t bytes) const {
  for_each_page(offset, bytes, [&](Offset start, std::size_t length) {
    const Slot slot = slots_[slot_for(page_number(start))];
    if (slot.page == 0) return base_.read(start, copy + (start - offset), length);
    const auto* page = reinterpret_cast<const std::byte*>(pages_[slot.copy].data());
    std::memcpy(copy + (start - offset), page + (start % page_bytes), length);
  });
}

void Draft::write(Offset offset, const std::byte* source, std::size_t bytes) {
  for_each_page(offset, bytes, [&](Offset start, std::size_t length) {
    const std::uint32_t copy = copy_of(page_number(start));
    Page& page = pages_[copy];
    const auto first = static_cast<std::uint32_t>(start % page_bytes);
    for (std::uint32_t word = first / word_bytes; word * word_bytes < first + length; ++word) {
      undo_.push_back({.copy = copy, .word = word, .old_value = page[word]});
    }
    std::memcpy(reinterpret_cast<std::byte*>(page.data()) + first, source + (start - offset),
                length);
  });
}

void Draft::undo_to(Mark mark) {
  lineage_ = fresh_lineage();
  for (; undo_.size() > mark; undo_.pop_back()) {
    const Undo& undo = undo_.back();
    pages_[undo.copy][undo.word] = undo.old_value;
  }
}

}  // namespace berth::store
