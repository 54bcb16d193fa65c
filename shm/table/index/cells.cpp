#include "cells.hpp"

#include <berth/error.hpp>

#include "topology.hpp"

namespace berth::table {
namespace {

using store::Word;

constexpr std::size_t always_sparse_capacity = 256;
constexpr std::size_t largest_sparse_capacity = 1 << largest_sparse_order;
// A sparse place costs a query about as much as this many indexes of a paged column.
constexpr std::size_t indexes_per_sparse_place = 32;

std::uint32_t changed_count(std::uint32_t count, std::int64_t delta) {
  const std::int64_t sum = count + delta;
  if (sum < 0) store::throw_damaged("a count would go below zero");
  if (sum > std::numeric_limits<std::int32_t>::max()) {
    throw Error(ErrorCode::limit, "a count would pass 2147483647");
  }
  return static_cast<std::uint32_t>(sum);
}

// The table uses open addressing with linear probing, and is never full.
class SparseTable {
 public:
  explicit SparseTable(Cells cells) : cells_(cells) {}

  [[nodiscard]] std::uint32_t capacity() const { return 1U << cells_.order; }
  [[nodiscard]] At<SparseCell> at(std::uint32_t place) const {
    return At<SparseCell>{cells_.block.offset()} + place;
  }
  [[nodiscard]] std::uint32_t home(Index index) const {
    return (index * 0x9e37'79b1U) >> (32 - cells_.order);
  }
  [[nodiscard]] std::uint32_t wrap(std::uint32_t place) const { return place & (capacity() - 1); }

  // Returns the place that has `index`, or the vacant one where it would go, and the count there.
  [[nodiscard]] std::pair<std::uint32_t, std::uint32_t> probe(const Snapshot& view,
                                                              Index index) const {
    for (std::uint32_t step = 0; step < capacity(); ++step) {
      const std::uint32_t place = wrap(home(index) + step);
      const SparseCell cell = view.get(at(place));
      if (cell.count == 0 || cell.index == index) return {place, cell.count};
    }
    store::throw_damaged("a sparse column has no vacant place");
  }

  // Moves later cells back over the gap, so that no probe stops short of them.
  void vacate(Transaction& transaction, std::uint32_t gap) const {
    for (std::uint32_t place = wrap(gap + 1);; place = wrap(place + 1)) {
      const SparseCell cell = transaction.get(at(place));
      if (cell.count == 0) break;
      if (wrap(place - home(cell.index)) < wrap(place - gap)) continue;
      transaction.set(at(gap), cell);
      gap = place;
    }
    transaction.set(at(gap), {});
  }

 private:
  Cells cells_;
};

// These three return the change in the number of counts that are not zero.

int add_sparse(Transaction& transaction, Cells cells, Index index, std::int64_t delta) {
  const SparseTable table(cells);
  const auto [place, before] = table.probe(transaction, index);
  const std::uint32_t after = changed_count(before, delta);
  if (after == 0) {
    table.vacate(transaction, place);
    return -1;
  }
  transaction.set(table.at(place), {.index = index, .count = after});
  return before == 0 ? 1 : 0;
}

int add_paged(Transaction& transaction, At<PagedCells> cells, Index index, std::int64_t delta) {
  const auto low = writable(transaction, cells[&PagedCells::low], index);
  std::uint32_t before = transaction.get(low);
  if (before == saturated) before += element(transaction, cells[&PagedCells::excess], index);
  const std::uint32_t after = changed_count(before, delta);

  transaction.set(low, static_cast<std::uint8_t>(std::min(after, saturated)));
  if (std::max(before, after) > saturated) {
    set_element(transaction, cells[&PagedCells::excess], index,
                std::max(after, saturated) - saturated);
  }
  if (before != 0 && after != 0) return 0;
  const auto word = writable(transaction, cells[&PagedCells::present], index / 64);
  transaction.set(word, transaction.get(word) ^ (Word{1} << (index % 64)));
  return before == 0 ? 1 : -1;
}

int add_to(Transaction& transaction, Cells cells, Index index, std::int64_t delta) {
  return is_paged(cells) ? add_paged(transaction, paged_part(cells), index, delta)
                         : add_sparse(transaction, cells, index, delta);
}

// With fewer counts than chunks, one chunk is empty. Freeing one as each count goes leaves little
// for the last, whose transaction could not free them all.
void shed_an_empty_chunk(Transaction& transaction, Cells cells) {
  constexpr std::size_t per_chunk = decltype(PagedCells::low)::per_chunk;
  const PagedCells paged = transaction.get(paged_part(cells));
  if (cells.size >= paged.low.capacity) return;
  std::array<Word, per_chunk / 64> present;
  for (std::size_t first = 0; first < paged.low.capacity * per_chunk; first += per_chunk) {
    if (!paged.low.chunk_of(transaction, first)) continue;
    paged.present.read(transaction, first / 64, present.size(), present.data());
    if (present != decltype(present){}) continue;
    return drop_chunk(transaction, paged_part(cells)[&PagedCells::low], first);
  }
}

void free_block(Transaction& transaction, Cells cells) {
  if (!is_paged(cells)) return deallocate(transaction, cells.block, std::size_t{1} << cells.order);
  const auto paged = paged_part(cells);
  clear(transaction, paged[&PagedCells::present]);
  clear(transaction, paged[&PagedCells::low]);
  clear(transaction, paged[&PagedCells::excess]);
  deallocate(transaction, paged.offset, sizeof(PagedCells));
}

bool has_room(Cells cells) {
  return is_paged(cells) || (cells.block && (cells.size + 1U) * 4 <= (3U << cells.order));
}

// Moves the counts to a sparse table of twice the size, or to paged cells.
Cells outgrow(Transaction& transaction, Cells old, Scope scope) {
  const std::size_t capacity = std::size_t{2} << old.order;
  const bool paged = capacity > std::clamp(extent_of(transaction, scope) / indexes_per_sparse_place,
                                           always_sparse_capacity, largest_sparse_capacity);
  Cells grown = old;
  grown.order = paged ? 0 : old.order + 1;
  grown.block = store::allocate_zeroed<Word>(
      transaction, paged ? sizeof(PagedCells) / store::word_bytes : capacity);
  for_each_count(transaction, old, [&](Index index, std::uint32_t count) {
    add_to(transaction, grown, index, count);
  });
  free_block(transaction, old);
  return grown;
}

}  // namespace

std::uint32_t count_at(const Snapshot& view, Cells cells, Index index) {
  if (!cells.block) return 0;
  if (is_paged(cells)) return count_at(view, view.get(paged_part(cells)), index);
  return SparseTable(cells).probe(view, index).second;
}

bool shed_memory(Transaction& transaction, At<Cells> cells) {
  const Cells counts = transaction.get(cells);
  if (!counts.block) return false;
  const auto paged = paged_part(counts);
  if (is_paged(counts) && (shed_chunk(transaction, paged[&PagedCells::present]) ||
                           shed_chunk(transaction, paged[&PagedCells::low]) ||
                           shed_chunk(transaction, paged[&PagedCells::excess]))) {
    return true;
  }
  free_block(transaction, counts);
  transaction.set(cells, {});
  return true;
}

void prefetch_count(const Snapshot& view, Cells cells, Index index) {
  if (is_paged(cells)) {
    const PagedCells paged = view.get(paged_part(cells));
    paged.low.prefetch(view, index);
    paged.present.prefetch(view, index / 64);
  } else if (cells.block) {
    const SparseTable table(cells);
    view.prefetch(table.at(table.home(index)).offset);
  }
}

void add_everywhere(Transaction& transaction, At<std::array<Cells, scope_limit>> cells,
                    const Location& location, std::int64_t delta) {
  // A level that is being declared comes just after those in force.
  const Scope end = std::min<Scope>(scope_count(transaction) + 1, scope_limit);
  for (Scope scope = 0; scope < end; ++scope) {
    if (location[scope] == nowhere) continue;
    add_count(transaction, cells[scope], scope, location[scope], delta);
  }
}

void add_count(Transaction& transaction, At<Cells> cells, Scope scope, Index index,
               std::int64_t delta) {
  Cells counts = transaction.get(cells);
  if (!counts.block && delta < 0) store::throw_damaged("a count is missing");
  const bool grows = delta > 0 && !has_room(counts);
  if (grows) counts = outgrow(transaction, counts, scope);
  const int more = add_to(transaction, counts, index, delta);
  if (more == 0 && !grows) return;
  counts.size += more;
  if (counts.size == 0) {
    free_block(transaction, counts);
    counts = {};
  } else if (delta < 0 && is_paged(counts)) {
    shed_an_empty_chunk(transaction, counts);
  }
  transaction.set(cells, counts);
}

}  // namespace berth::table
