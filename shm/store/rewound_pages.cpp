#include "rewound_pages.hpp"

#include <cstring>

#include "journal.hpp"

namespace berth::store {

void RewoundPages::rewind(const Memory& memory, Position snapshot, Offset offset, std::byte* copy,
                          std::size_t bytes) {
  for_each_page(offset, bytes, [&](Offset start, std::size_t length) {
    if (journal::stamp_of(memory, start).load(std::memory_order_relaxed) <= snapshot) return;
    const Page& page = page_at(memory, snapshot, start - (start % page_bytes));
    std::memcpy(copy + (start - offset), &page[start % page_bytes], length);
  });
}

const RewoundPages::Page& RewoundPages::page_at(const Memory& memory, Position snapshot,
                                                Offset start) {
  const std::lock_guard guard(mutex_);
  if (const auto known = pages_.find(start); known != pages_.end()) return known->second;
  Page page;
  read_in_place([&] { std::memcpy(page.data(), memory.heap + start, page_bytes); });
  journal::rewind(memory, snapshot, start, page.data(), page_bytes);
  return pages_.emplace(start, page).first->second;
}

}  // namespace berth::store
