#include "count_range.hpp"

#include "constraint/tree.hpp"

namespace berth::engine {
namespace {

using table::Cells;
using table::saturated;

constexpr std::size_t patch_group = 64;
constexpr std::size_t byte_chunk_tiles = store::chunk_bytes / tile_slots;

std::uint32_t patch(Index index, bool verdict) {
  return (index << 1) | (verdict ? 1 : 0);
}

// Returns the end of the copy.
Addend* copy_sparse(const Snapshot& view, Cells cells, Addend* copy) {
  static_assert(std::endian::native == std::endian::little, "a count is the high half of a word");
  const std::size_t places = table::sparse_capacity(cells);
  if (places == 0) return copy;
  view.read(cells.block.offset(), copy, places * sizeof(Addend));
  return copy + kernels->drop_vacant(reinterpret_cast<Word*>(copy), places);
}

Addend* copy_sparse(const Snapshot& view, const Counts& counts, Addend* copy) {
  for (const Index index : counts.ones) *copy++ = {index, 1};
  for (const Cells cells : counts.cells) copy = copy_sparse(view, cells, copy);
  return copy;
}

// Visits the planes, and returns the room that the other parts need. That goes by capacity, so that
// counts may come and go without costing a query an allocation.
template <class Visit>
std::size_t split_off_planes(const Snapshot& view, const Counts& counts, const Visit& visit) {
  std::size_t places = counts.ones.size();
  for (const Cells cells : counts.cells) {
    if (is_paged(cells)) visit(Plane(view.get(paged_part(cells))));
    places += table::sparse_capacity(cells);
  }
  if (counts.own) visit(Plane(*counts.own));
  return places;
}

// Leaves each index once, with the sum of its counts, unless that is zero. `sums` is all zeros, and
// is left so.
std::span<Addend> add_up(std::span<Addend> addends, std::span<std::int32_t> sums) {
  if (std::ranges::any_of(addends, [&](Addend each) { return each.index >= sums.size(); })) {
    store::throw_damaged("a count is of no node or domain");
  }
  for (const Addend each : addends) sums[each.index] += each.count;
  std::size_t kept = 0;
  for (const Addend each : addends) {
    const std::int32_t sum = std::exchange(sums[each.index], 0);
    addends[kept] = {each.index, sum};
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

bool CountRange::take_apart(const Snapshot& view) {
  planes_.clear();
  less_plane_.reset();
  const std::size_t places =
      split_off_planes(view, sum_, [&](const Plane& plane) { planes_.push_back(plane); }) +
      split_off_planes(view, less_, [&](const Plane& plane) { less_plane_ = plane; });
  if (places > 0 && patches_.size() < places + patch_group) {
    addends_.resize(2 * (places + patch_group));
    patches_.resize(addends_.size());
    lows_.resize(addends_.size());
  }
  return places > 0;
}

std::span<Addend> CountRange::addends(const Snapshot& view) {
  Addend* const subtracted = copy_sparse(view, sum_, addends_.data());
  Addend* const end = copy_sparse(view, less_, subtracted);
  for (Addend& each : std::span(subtracted, end)) each.count = -each.count;
  return {addends_.data(), end};
}

void CountRange::prepare(const Snapshot& view, std::size_t extent, Workspace& workspace) {
  patch_groups_ = 0;
  if (take_apart(view)) {
    const bool by_presence = presence_decides() && less_.is_empty();
    if (!by_presence && workspace.sums.size() < extent) workspace.sums.resize(extent);
    const std::size_t count = by_presence
                                  ? patch_presence(view)
                                  : patch_counts(view, add_up(addends(view), workspace.sums));
    std::fill_n(&patches_[count], patch_group, no_patch);
    patch_groups_ = (count + patch_group - 1) / patch_group;
  }

  stored_bits_.reset();
  if (planes_.size() == 1 && patch_groups_ == 0 && presence_decides() && admits(0) != admits(1)) {
    stored_bits_ = {.plane = planes_[0], .inverted = admits(0)};
  }
}

std::size_t CountRange::patch_presence(const Snapshot& view) {
  const bool verdict = admits(1);
  if (verdict == admits(0)) return 0;
  std::uint32_t* end = patches_.data();
  for (const Index index : sum_.ones) *end++ = patch(index, verdict);
  for (const Cells cells : sum_.cells) {
    const std::span copied(addends_.data(), copy_sparse(view, cells, addends_.data()));
    for (const Addend each : copied) *end++ = patch(each.index, verdict);
  }
  return static_cast<std::size_t>(end - patches_.data());
}

std::size_t CountRange::patch_counts(const Snapshot& view, std::span<const Addend> addends) {
  if (max_ < min_) return 0;
  // No branch depends on a count, so the cache misses of many lookups overlap.
  const auto passes = [floor = min_, span = static_cast<Word>(max_ - min_)](std::int64_t count) {
    return static_cast<Word>(count - floor) <= span;
  };
  const auto patch_all = [&](auto scanned_at) {
    std::uint32_t* end = patches_.data();
    for (const Addend each : addends) {
      const std::int64_t scanned = scanned_at(each.index);
      const bool verdict = passes(scanned + each.count);
      *end = patch(each.index, verdict);
      end += verdict != passes(scanned) ? 1 : 0;
    }
    return static_cast<std::size_t>(end - patches_.data());
  };
  if (!has_planes()) return patch_all([](Index) { return 0; });
  if (planes_.size() != 1 || less_plane_) {
    return patch_all([&](Index index) { return planes_count_at(view, index); });
  }
  // Until the patches are made, their memory holds the indexes.
  std::ranges::transform(addends, patches_.begin(), &Addend::index);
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
  for_each_window<byte_chunk_tiles>(window.first_tile, window.end_tile(), [&](Window part) {
    scan_bytes(view, part, bits + (part.first_word() - window.first_word()), workspace);
  });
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
