#pragma once

// Cells hold a count for each index of one scope, exact to 2^31 - 1. Nearly all are zero.
//
// Few counts are kept sparse, in a small hash table. When scanning that would cost more than
// scanning a bitmap they become paged, and stay so. The memory goes with the last count.

#include "table/layout.hpp"

namespace berth::table {

inline constexpr std::uint32_t saturated = 255;  // in PagedCells::low
inline constexpr std::uint32_t largest_sparse_order = 12;

inline bool is_paged(Cells cells) {
  return cells.block && cells.order == 0;
}

inline At<PagedCells> paged_part(Cells cells) {
  return {cells.block.offset()};
}

// Returns 0 unless the cells are sparse.
inline std::size_t sparse_capacity(Cells cells) {
  if (cells.order > largest_sparse_order) store::throw_damaged("a sparse column is too large");
  return cells.order == 0 ? 0 : std::size_t{1} << cells.order;
}

std::uint32_t count_at(const Snapshot& view, Cells cells, Index index);

[[gnu::always_inline]] inline std::uint32_t count_at(const Snapshot& view, const PagedCells& cells,
                                                     Index index) {
  const std::uint32_t low = cells.low.get(view, index);
  return low == saturated ? low + cells.excess.get(view, index) : low;
}

// `scope` is the one that `index` belongs to. No count goes below zero. A decrease takes no memory.
void add_count(Transaction& transaction, At<Cells> cells, Scope scope, Index index,
               std::int64_t delta);

// Calls add_count in each scope where the location has an index.
void add_everywhere(Transaction& transaction, At<std::array<Cells, scope_limit>> cells,
                    const Location& location, std::int64_t delta);

// Frees a little of the cells' memory, which makes them unreadable. Returns false if none was left.
bool shed_memory(Transaction& transaction, At<Cells> cells);

// Prefetches what add_count will touch.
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
  const At<SparseCell> places{cells.block.offset()};
  for (std::size_t place = 0; place < sparse_capacity(cells); ++place) {
    const SparseCell cell = view.get(places + place);
    if (cell.count != 0) visit(cell.index, cell.count);
  }
}

}  // namespace berth::table
