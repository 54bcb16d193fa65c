#include "count_range.hpp"

#include <algorithm>
#include <bit>

#include "constraint/tree.hpp"
#include "table/cells.hpp"

namespace berth::engine {
namespace {

using table::Cells;
using table::PagedCells;
using table::saturated;

constexpr std::size_t patch_group = 64;
constexpr std::size_t byte_chunk_tiles = store::chunk_bytes / tile_slots;

std::uint32_t patch(Index index, bool verdict) {
  return (index << 1) | (verdict ? 1 : 0);
}

// An addend is a SparseCell, taken as one word.
static_assert(std::endian::native == std::endian::little);

Word addend(Index index, std::int64_t count) {
  return index | (static_cast<Word>(count) << 32);
}

Index index_of(Word addend) {
  return static_cast<Index>(addend);
}

std::int32_t count_of(Word addend) {
  return static_cast<std::int32_t>(addend >> 32);
}

// Returns the end of the copy.
Word* copy_sparse(const Snapshot& view, Cells cells, Word* copy) {
  const std::size_t places = table::sparse_capacity(cells);
  if (places == 0) return copy;
  view.read(cells.block.offset(), copy, places * sizeof(Word));
  return copy + kernels::drop_vacant(copy, places);
}

// Leaves each index once, with the sum of its counts.
std::span<Word> add_up(std::span<Word> addends) {
  std::ranges::sort(addends, {}, index_of);
  std::size_t kept = 0;
  for (const Word each : addends) {
    if (kept > 0 && index_of(addends[kept - 1]) == index_of(each)) {
      addends[kept - 1] += addend(0, count_of(each));
    } else {
      addends[kept++] = each;
    }
  }
  return addends.first(kept);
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
  // By capacity, so that counts may come and go without costing a query an allocation.
  std::size_t places = ones_.size() + table::sparse_capacity(less_);
  for (const Cells cells : sum_) {
    places += table::sparse_capacity(cells);
    if (is_paged(cells)) paged_.push_back(view.get(paged_part(cells)));
  }
  paged_less_ = is_paged(less_) ? view.get(paged_part(less_)) : PagedCells{};
  patch_groups_ = 0;
  if (places > 0) make_patches(view, places);

  stored_bits_.reset();
  if (paged_.size() == 1 && patch_groups_ == 0 && presence_decides() && admits(0) != admits(1)) {
    stored_bits_ = {.bits = paged_[0].present, .inverted = admits(0)};
  }
}

void CountRange::make_patches(const Snapshot& view, std::size_t places) {
  if (patches_.size() < places + patch_group) {
    addends_.resize(places + patch_group);
    patches_.resize(places + patch_group);
  }
  const auto addends = gather_sparse(view);
  const std::size_t count =
      presence_decides() && !less_.block ? patch_presence(addends) : patch_counts(view, addends);
  std::fill_n(&patches_[count], patch_group, kernels::no_patch);
  patch_groups_ = (count + patch_group - 1) / patch_group;
}

std::span<Word> CountRange::gather_sparse(const Snapshot& view) {
  Word* end = addends_.data();
  for (const Index index : ones_) *end++ = addend(index, 1);
  for (const Cells cells : sum_) end = copy_sparse(view, cells, end);
  Word* const subtracted = end;
  end = copy_sparse(view, less_, end);
  for (Word& each : std::span(subtracted, end)) each = addend(index_of(each), -count_of(each));
  return {addends_.data(), end};
}

std::size_t CountRange::patch_presence(std::span<const Word> addends) {
  const bool verdict = admits(1);
  if (verdict == admits(0)) return 0;
  std::ranges::transform(addends, patches_.begin(),
                         [&](Word each) { return patch(index_of(each), verdict); });
  return addends.size();
}

std::size_t CountRange::patch_counts(const Snapshot& view, std::span<Word> addends) {
  const std::size_t sources =
      ones_.size() + (sum_.size() - paged_.size()) + (table::sparse_capacity(less_) > 0 ? 1 : 0);
  if (sources > 1) addends = add_up(addends);
  if (max_ < min_) return 0;
  // No branch depends on a count, so the cache misses of many lookups overlap.
  const auto passes = [floor = min_, span = static_cast<Word>(max_ - min_)](std::int64_t count) {
    return static_cast<Word>(count - floor) <= span;
  };
  const auto patch_all = [&](const auto& scanned_at) {
    std::uint32_t* end = patches_.data();
    for (const Word each : addends) {
      const std::int64_t scanned = scanned_at(index_of(each));
      const bool verdict = passes(scanned + count_of(each));
      *end = patch(index_of(each), verdict);
      end += verdict != passes(scanned) ? 1 : 0;
    }
    return static_cast<std::size_t>(end - patches_.data());
  };
  if (paged_.size() > 1 || is_paged(less_)) {
    return patch_all([&](Index index) { return paged_count_at(view, index); });
  }
  const PagedCells cells = paged_.empty() ? PagedCells{} : paged_[0];
  for (const Word each : addends) cells.low.prefetch(view, index_of(each));
  return patch_all([&](Index index) { return table::count_at(view, cells, index); });
}

void CountRange::apply_patches(Window window, Word* bits) const {
  kernels::patch(bits, window.first_index(), window.tiles, patches_.data(), patch_groups_);
}

void CountRange::apply(const Snapshot& view, Window window, Combine mode, Word* bits,
                       Workspace& workspace) const {
  if (stored_bits_) {
    return workspace.scan(
        view, stored_bits_->bits, window.first_word(), window.words(), [&](const Word* stored) {
          kernels::combine(bits, stored, window.tiles, mode, stored_bits_->inverted);
        });
  }
  // Where nothing is counted the register is to stay as it is, so only the patches are left.
  const Combine neutral = admits(0) ? Combine::intersect : Combine::unite;
  if (paged_.empty() && !is_paged(less_) && mode == neutral) {
    return apply_patches(window, bits);
  }
  Word* verdicts = mode == Combine::assign ? bits : workspace.term.data();
  scan_paged(view, window, verdicts, workspace);
  apply_patches(window, verdicts);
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
