#include "count_range.hpp"

#include <algorithm>
#include <bit>

#include "constraint/tree.hpp"
#include "table/index/cells.hpp"

namespace berth::engine {
namespace {

using table::Cells;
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
  return copy + kernels->drop_vacant(copy, places);
}

Word* copy_sparse(const Snapshot& view, const Counts& counts, Word* copy) {
  for (const Index index : counts.ones) *copy++ = addend(index, 1);
  for (const Cells cells : counts.cells) copy = copy_sparse(view, cells, copy);
  return copy;
}

// This goes by capacity, so that counts may come and go without costing a query an allocation.
std::size_t sparse_places(const Counts& counts) {
  std::size_t places = counts.ones.size();
  for (const Cells cells : counts.cells) places += table::sparse_capacity(cells);
  return places;
}

template <class Visit>
void for_each_plane(const Snapshot& view, const Counts& counts, const Visit& visit) {
  for (const Cells cells : counts.cells) {
    if (is_paged(cells)) visit(Plane(view.get(paged_part(cells))));
  }
  if (counts.own) visit(Plane(*counts.own));
}

// Leaves each index once, with the sum of its counts, unless that is zero. `sums` is all zeros, and
// is left so.
std::span<Word> add_up(std::span<Word> addends, std::span<std::int32_t> sums) {
  if (std::ranges::any_of(addends, [&](Word each) { return index_of(each) >= sums.size(); })) {
    store::throw_damaged("a count is of no node or domain");
  }
  for (const Word each : addends) sums[index_of(each)] += count_of(each);
  std::size_t kept = 0;
  for (const Word each : addends) {
    const std::int32_t sum = std::exchange(sums[index_of(each)], 0);
    addends[kept] = addend(index_of(each), sum);
    kept += sum != 0 ? 1 : 0;
  }
  return addends.first(kept);
}

}  // namespace

void Counts::clear() {
  cells.clear();
  own.reset();
  ones.clear();
  lookups_ = 0;
}

std::int64_t Counts::count_at(const Snapshot& view, Index index) const {
  constexpr std::size_t lookups_worth_a_sort = 16;
  std::int64_t count = own ? own->count_at(index) : 0;
  for (const Cells each : cells) count += table::count_at(view, each, index);
  if (ones.empty()) return count;
  if (++lookups_ < lookups_worth_a_sort) return count + std::ranges::count(ones, index);
  if (lookups_ == lookups_worth_a_sort) std::ranges::sort(ones);
  return count + std::ssize(std::ranges::equal_range(ones, index));
}

std::int64_t CountRange::count_at(const Snapshot& view, Index index) const {
  const std::int64_t count = sum_.count_at(view, index);
  return count == 0 ? 0 : count - less_.count_at(view, index);
}

bool CountRange::presence_decides() const {
  return !less_plane_ && (max_ < 1 || (min_ <= 1 && max_ >= constraint::unbounded));
}

std::int64_t CountRange::planes_count_at(const Snapshot& view, Index index) const {
  std::int64_t count = 0;
  for (const Plane& plane : planes_) count += plane.count_at(view, index);
  return less_plane_ ? count - less_plane_->count_at(view, index) : count;
}

void CountRange::prepare(const Snapshot& view, std::size_t extent, Workspace& workspace) {
  planes_.clear();
  less_plane_.reset();
  for_each_plane(view, sum_, [&](const Plane& plane) { planes_.push_back(plane); });
  for_each_plane(view, less_, [&](const Plane& plane) { less_plane_ = plane; });
  patch_groups_ = 0;
  if (const std::size_t places = sparse_places(sum_) + sparse_places(less_); places > 0) {
    make_patches(view, places, extent, workspace);
  }

  stored_bits_.reset();
  if (planes_.size() == 1 && patch_groups_ == 0 && presence_decides() && admits(0) != admits(1)) {
    stored_bits_ = {.plane = planes_[0], .inverted = admits(0)};
  }
}

void CountRange::make_patches(const Snapshot& view, std::size_t places, std::size_t extent,
                              Workspace& workspace) {
  if (patches_.size() < places + patch_group) {
    addends_.resize(2 * (places + patch_group));
    patches_.resize(addends_.size());
    lows_.resize(addends_.size());
  }
  const std::size_t count =
      presence_decides() && less_.is_empty()
          ? patch_presence(view)
          : patch_counts(view, add_up(gather_sparse(view), workspace.zeroed_sums(extent)));
  std::fill_n(&patches_[count], patch_group, no_patch);
  patch_groups_ = (count + patch_group - 1) / patch_group;
}

std::span<Word> CountRange::gather_sparse(const Snapshot& view) {
  Word* const subtracted = copy_sparse(view, sum_, addends_.data());
  Word* const end = copy_sparse(view, less_, subtracted);
  for (Word& each : std::span(subtracted, end)) each = addend(index_of(each), -count_of(each));
  return {addends_.data(), end};
}

std::size_t CountRange::patch_presence(const Snapshot& view) {
  const bool verdict = admits(1);
  if (verdict == admits(0)) return 0;
  std::uint32_t* end = patches_.data();
  for (const Index index : sum_.ones) *end++ = patch(index, verdict);
  for (const Cells cells : sum_.cells) {
    const std::span copied(addends_.data(), copy_sparse(view, cells, addends_.data()));
    for (const Word each : copied) *end++ = patch(index_of(each), verdict);
  }
  return static_cast<std::size_t>(end - patches_.data());
}

std::size_t CountRange::patch_counts(const Snapshot& view, std::span<const Word> addends) {
  if (max_ < min_) return 0;
  // No branch depends on a count, so the cache misses of many lookups overlap.
  const auto passes = [floor = min_, span = static_cast<Word>(max_ - min_)](std::int64_t count) {
    return static_cast<Word>(count - floor) <= span;
  };
  const auto patch_all = [&](auto scanned_at) {
    std::uint32_t* end = patches_.data();
    for (const Word each : addends) {
      const std::int64_t scanned = scanned_at(index_of(each));
      const bool verdict = passes(scanned + count_of(each));
      *end = patch(index_of(each), verdict);
      end += verdict != passes(scanned) ? 1 : 0;
    }
    return static_cast<std::size_t>(end - patches_.data());
  };
  if (!has_planes()) return patch_all([](Index) { return 0; });
  if (planes_.size() != 1 || less_plane_) {
    return patch_all([&](Index index) { return planes_count_at(view, index); });
  }
  // Until the patches are made, their memory holds the indexes.
  std::ranges::transform(addends, patches_.begin(), index_of);
  planes_[0].gather_low(view, {patches_.data(), addends.size()}, lows_.data());
  return patch_all([&, low = lows_.data()](Index index) mutable {
    const std::uint32_t count = *low++;
    return count == saturated ? planes_[0].count_at(view, index) : count;
  });
}

void CountRange::apply(const Snapshot& view, Window window, Combine mode, Word* bits,
                       Workspace& workspace) const {
  if (stored_bits_) {
    return stored_bits_->plane.scan_present(view, window, workspace, [&](const Word* stored) {
      kernels->combine(bits, stored, window.tiles, mode, stored_bits_->inverted);
    });
  }
  // Where nothing is counted the register is to stay as it is, so only the patches are left.
  const Combine neutral = admits(0) ? Combine::intersect : Combine::unite;
  const bool only_patches = !has_planes() && mode == neutral;
  Word* verdicts = only_patches || mode == Combine::assign ? bits : workspace.term.data();
  if (!only_patches) scan_planes(view, window, verdicts, workspace);
  kernels->patch(verdicts, window.first_index(), window.tiles, patches_.data(), patch_groups_);
  if (verdicts != bits) kernels->combine(bits, verdicts, window.tiles, mode, false);
}

void CountRange::scan_planes(const Snapshot& view, Window window, Word* bits,
                             Workspace& workspace) const {
  if (!has_planes()) return fill(bits, window, admits(0));
  if (presence_decides()) return scan_presence(view, window, bits, workspace);
  if (planes_.size() != 1) {
    for (Index place = 0; place < window.indexes(); ++place) {
      assign_bit(bits, place, admits(planes_count_at(view, window.first_index() + place)));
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
  for (const Plane& plane : planes_) {
    plane.scan_present(view, window, workspace, [&](const Word* present) {
      kernels->combine(bits, present, window.tiles, mode, where_absent);
    });
    mode = where_absent ? Combine::intersect : Combine::unite;
  }
}

// The window must lie within one chunk of the byte counts.
void CountRange::scan_bytes(const Snapshot& view, Window window, Word* bits,
                            Workspace& workspace) const {
  const Plane& cells = planes_[0];
  const auto scan = [&](const Plane& source, const auto& kernel) {
    source.scan_low(view, window, workspace, kernel);
  };
  const auto test = [&](const std::uint8_t* counts) {
    if (min_ > std::min<std::int64_t>(max_, saturated)) return fill(bits, window, false);
    kernels->within(bits, counts, window.tiles, static_cast<std::uint8_t>(min_),
                    static_cast<std::uint8_t>(std::min<std::int64_t>(max_, saturated)));
  };
  if (less_plane_) {
    std::uint8_t* difference = workspace.counts.data();
    scan(cells, [&](const std::uint8_t* all) { std::copy_n(all, window.indexes(), difference); });
    scan(*less_plane_,
         [&](const std::uint8_t* own) { kernels->subtract(difference, own, window.tiles); });
    test(difference);
  } else {
    scan(cells, test);
  }

  // A saturated byte needs its exact count only if the bounds tell large counts apart.
  const bool bytes_decide =
      !less_plane_ && min_ <= saturated && (max_ < saturated || max_ >= constraint::unbounded);
  if (bytes_decide || !cells.has_excess()) return;
  std::array<Word, byte_chunk_tiles * tile_words> full{};
  scan(cells, [&](const std::uint8_t* counts) {
    kernels->within(full.data(), counts, window.tiles, saturated, saturated);
  });
  for_each_bit(full, [&](Index place) {
    assign_bit(bits, place, admits(planes_count_at(view, window.first_index() + place)));
  });
}

}  // namespace berth::engine
