#pragma once

// A count for each index of one scope, nearly all of them zero, exact to 2^31 - 1.
//
// Few counts are kept sparse, in a small hash table. When scanning that would cost more than
// scanning a bitmap they become paged, and stay so. The memory goes with the last count.

#include <array>
#include <bit>
#include <cstdint>

#include "layout.hpp"

namespace berth::table {

inline constexpr std::uint32_t saturated = 255;  // in PagedCells::low

inline bool is_paged(Cells cells) {
  return cells.block && cells.order == 0;
}

inline At<PagedCells> paged_part(Cells cells) {
  return {cells.block.offset()};
}

std::uint32_t count_at(const Snapshot& view, Cells cells, Index index);
std::uint32_t count_at(const Snapshot& view, const PagedCells& cells, Index index);

// `scope` is the one that `index` belongs to. No count goes below zero. A decrease takes no memory.
void add_count(Transaction& transaction, At<Cells> cells, Scope scope, Index index,
               std::int64_t delta);

// Says that add_count is coming.
void prefetch_count(const Snapshot& view, Cells cells, Index index);

// Calls `visit(index, count)` for each count that is not zero, in no order.
template <class Visit>
void for_each_count(const Snapshot& view, Cells cells, const Visit& visit) {
  if (is_paged(cells)) {
    const PagedCells paged = view.get(paged_part(cells));
    const std::size_t words = std::size_t{paged.present.capacity} * paged.present.per_chunk;
    for (std::size_t word = 0; word < words; ++word) {
      for (auto bits = paged.present.get(view, word); bits != 0; bits &= bits - 1) {
        const auto index = static_cast<Index>((word * 64) + std::countr_zero(bits));
        visit(index, count_at(view, paged, index));
      }
    }
    return;
  }
  std::array<SparseCell, 64> part;
  const std::size_t capacity = cells.block ? std::size_t{1} << cells.order : 0;
  for (std::size_t first = 0; first < capacity; first += part.size()) {
    const std::size_t length = std::min(part.size(), capacity);
    view.read(cells.block.offset() + (first * sizeof(SparseCell)), part.data(),
              length * sizeof(SparseCell));
    // Which places are vacant cannot be predicted, so they are found without a branch.
    std::uint64_t taken = 0;
    for (std::size_t i = 0; i < length; ++i) taken |= std::uint64_t{part[i].count != 0} << i;
    for (; taken != 0; taken &= taken - 1) {
      const SparseCell cell = part[std::countr_zero(taken)];
      visit(cell.index, cell.count);
    }
  }
}

}  // namespace berth::table
