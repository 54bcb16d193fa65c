#include "count_range.hpp"

#include <algorithm>

#include "constraint/tree.hpp"
#include "table/cells.hpp"

namespace berth::engine {
namespace {

using table::Cells;
using table::PagedCells;
using table::saturated;

constexpr std::size_t byte_chunk_tiles = store::chunk_bytes / tile_slots;

std::uint32_t patch(Index index, bool verdict) {
  return (index << 1) | (verdict ? 1 : 0);
}

// Which patches are in the window cannot be predicted, so they are picked out without a branch.
void apply_patches(std::span<const std::uint32_t> patches, Window window, Word* bits) {
  const std::uint32_t first = patch(window.first_index(), false);
  const std::uint32_t span = patch(window.indexes(), false);
  for (std::size_t done = 0; done < patches.size(); done += 64) {
    const auto some = patches.subspan(done, std::min<std::size_t>(64, patches.size() - done));
    Word inside = 0;
    for (std::size_t i = 0; i < some.size(); ++i) inside |= Word{some[i] - first < span} << i;
    for (; inside != 0; inside &= inside - 1) {
      const std::uint32_t each = some[std::countr_zero(inside)] - first;
      assign_bit(bits, each >> 1, (each & 1) != 0);
    }
  }
}

}  // namespace

void CountRange::clear() {
  sum_.clear();
  less_ = {};
  ones_.clear();
}

void CountRange::add(Cells cells) {
  if (cells.block) sum_.push_back(cells);
}

void CountRange::add_one_at(Index index) {
  if (index != table::nowhere) ones_.push_back(index);
}

void CountRange::set_bounds(std::int64_t min, std::int64_t max) {
  min_ = min;
  max_ = max;
}

std::int64_t CountRange::count_at(const Snapshot& view, Index index) const {
  std::int64_t count = std::ranges::count(ones_, index);
  for (const Cells cells : sum_) count += table::count_at(view, cells, index);
  return less_.block ? count - table::count_at(view, less_, index) : count;
}

bool CountRange::presence_decides() const {
  return !is_paged(less_) && (max_ < 1 || (min_ <= 1 && max_ >= constraint::unbounded));
}

std::int64_t CountRange::paged_count_at(const Snapshot& view, Index index) const {
  std::int64_t count = 0;
  for (const PagedCells& cells : paged_) count += table::count_at(view, cells, index);
  return is_paged(less_) ? count - table::count_at(view, paged_less_, index) : count;
}

void CountRange::prefetch(const Snapshot& view) const {
  constexpr std::size_t enough_to_start_a_stream = 512;
  for (const Cells cells : {sum_.empty() ? Cells{} : sum_[0], less_}) {
    if (cells.order != 0) view.prefetch(cells.block.offset(), enough_to_start_a_stream);
  }
}

void CountRange::prepare(const Snapshot& view) {
  paged_.clear();
  patches_.clear();
  std::size_t sparse_size = ones_.size();
  const auto load = [&](Cells cells) {
    // By capacity, so that counts may come and go without costing a query an allocation.
    if (!is_paged(cells)) sparse_size += cells.block ? std::size_t{1} << cells.order : 0;
    return is_paged(cells);
  };
  for (const Cells cells : sum_) {
    if (load(cells)) paged_.push_back(view.get(paged_part(cells)));
  }
  paged_less_ = load(less_) ? view.get(paged_part(less_)) : PagedCells{};
  if (sparse_size == 0) return;
  patches_.reserve(sparse_size);
  if (presence_decides() && !less_.block) return patch_presence(view);
  addends_.reserve(sparse_size);
  patch_counts(view);
}

void CountRange::patch_presence(const Snapshot& view) {
  const bool verdict = admits(1);
  if (verdict == admits(0)) return;
  for (const Index index : ones_) patches_.push_back(patch(index, verdict));
  for (const Cells cells : sum_) {
    if (is_paged(cells)) continue;
    for_each_count(view, cells,
                   [&](Index index, std::uint32_t) { patches_.push_back(patch(index, verdict)); });
  }
}

void CountRange::patch_counts(const Snapshot& view) {
  addends_.clear();
  for (const Index index : ones_) addends_.push_back({.index = index, .count = 1});
  std::size_t sources = ones_.size();
  const auto gather = [&](Cells cells, int sign) {
    if (!cells.block || is_paged(cells)) return;
    ++sources;
    for_each_count(view, cells, [&](Index index, std::uint32_t count) {
      addends_.push_back({.index = index, .count = sign * static_cast<std::int32_t>(count)});
    });
  };
  for (const Cells cells : sum_) gather(cells, 1);
  gather(less_, -1);
  if (sources > 1) std::ranges::sort(addends_, {}, &Addend::index);

  for (const PagedCells& cells : paged_) {
    for (const Addend& addend : addends_) cells.low.prefetch(view, addend.index);
  }
  const bool any_paged = !paged_.empty() || is_paged(less_);
  for (std::size_t i = 0; i < addends_.size();) {
    const Index index = addends_[i].index;
    std::int64_t count = any_paged ? paged_count_at(view, index) : 0;
    for (; i < addends_.size() && addends_[i].index == index; ++i) count += addends_[i].count;
    if (any_paged || admits(count) != admits(0)) patches_.push_back(patch(index, admits(count)));
  }
}

void CountRange::apply(const Snapshot& view, Window window, Combine mode, Word* bits,
                       Workspace& workspace) const {
  if (paged_.size() == 1 && patches_.empty() && presence_decides() && admits(0) != admits(1)) {
    return workspace.scan(view, paged_[0].present, window.first_word(), window.words(),
                          [&](const Word* present) {
                            kernels::combine(bits, present, window.tiles, mode, admits(0));
                          });
  }
  Word* verdicts = mode == Combine::assign ? bits : workspace.term.data();
  scan_paged(view, window, verdicts, workspace);
  apply_patches(patches_, window, verdicts);
  if (verdicts != bits) kernels::combine(bits, verdicts, window.tiles, mode, false);
}

void CountRange::scan_paged(const Snapshot& view, Window window, Word* bits,
                            Workspace& workspace) const {
  if (paged_.empty() && !is_paged(less_)) return fill(bits, window, admits(0));
  if (presence_decides()) return scan_presence(view, window, bits, workspace);
  if (paged_.size() != 1) {
    for (Index place = 0; place < window.indexes(); ++place) {
      assign_bit(bits, place, admits(paged_count_at(view, window.first_index() + place)));
    }
    return;
  }
  for (std::size_t tile = window.first_tile; tile < window.end_tile();) {
    const std::size_t tiles =
        std::min(window.end_tile() - tile, byte_chunk_tiles - (tile % byte_chunk_tiles));
    scan_bytes(view, {.first_tile = tile, .tiles = tiles},
               bits + ((tile - window.first_tile) * tile_words), workspace);
    tile += tiles;
  }
}

void CountRange::scan_presence(const Snapshot& view, Window window, Word* bits,
                               Workspace& workspace) const {
  const bool where_absent = admits(0);
  if (where_absent == admits(1)) return fill(bits, window, where_absent);
  Combine mode = Combine::assign;
  for (const PagedCells& cells : paged_) {
    workspace.scan(view, cells.present, window.first_word(), window.words(),
                   [&](const Word* present) {
                     kernels::combine(bits, present, window.tiles, mode, where_absent);
                   });
    mode = where_absent ? Combine::intersect : Combine::unite;
  }
}

// For a window within one chunk of the byte counts.
void CountRange::scan_bytes(const Snapshot& view, Window window, Word* bits,
                            Workspace& workspace) const {
  const PagedCells& cells = paged_[0];
  const auto scan = [&](const PagedCells& source, const auto& kernel) {
    workspace.scan(view, source.low, window.first_index(), window.indexes(), kernel);
  };
  const auto test = [&](const std::uint8_t* counts) {
    if (min_ > std::min<std::int64_t>(max_, saturated)) return fill(bits, window, false);
    kernels::within(bits, counts, window.tiles, static_cast<std::uint8_t>(min_),
                    static_cast<std::uint8_t>(std::min<std::int64_t>(max_, saturated)));
  };
  if (is_paged(less_)) {
    std::uint8_t* difference = workspace.counts.data();
    scan(cells, [&](const std::uint8_t* all) { std::copy_n(all, window.indexes(), difference); });
    scan(paged_less_,
         [&](const std::uint8_t* own) { kernels::subtract(difference, own, window.tiles); });
    test(difference);
  } else {
    scan(cells, test);
  }

  // A saturated byte needs its exact count only if the bounds tell large counts apart.
  const bool bytes_decide =
      !is_paged(less_) && min_ <= saturated && (max_ < saturated || max_ >= constraint::unbounded);
  if (bytes_decide || cells.excess.capacity == 0) return;
  std::array<Word, byte_chunk_tiles * tile_words> full{};
  scan(cells, [&](const std::uint8_t* counts) {
    kernels::within(full.data(), counts, window.tiles, saturated, saturated);
  });
  for_each_bit(full, [&](Index place) {
    assign_bit(bits, place, admits(paged_count_at(view, window.first_index() + place)));
  });
}

}  // namespace berth::engine
