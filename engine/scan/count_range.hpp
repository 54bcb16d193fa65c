#pragma once

// A CountRange tests whether a count is between two bounds, for every index of one scope. The count
// is a sum of parts, less some others. Its planes are scanned by kernels; then the few indexes that
// its sparse parts touch are patched with their exact verdicts.

#include "bitmap.hpp"
#include "plane.hpp"
#include "table/layout.hpp"

namespace berth::engine {

// These are parts of a count, which are added together.
class Counts {
 public:
  void clear();
  void add(table::Cells added) {
    if (added.block) cells.push_back(added);
  }

  [[nodiscard]] bool is_empty() const {
    return cells.empty() && ones.empty() && (!own || own->total() == 0);
  }
  [[nodiscard]] std::int64_t count_at(const Snapshot& view, Index index) const;

  std::vector<table::Cells> cells;
  std::shared_ptr<const PrivateColumn> own;
  mutable std::vector<Index> ones;  // Each adds 1 at its index. Frequent lookups sort them.

 private:
  mutable std::size_t lookups_ = 0;
};

// An addend is a sparse count, which may be negative. It has the layout of a table::SparseCell.
struct alignas(Word) Addend {
  Index index;
  std::int32_t count;
};

// These verdicts are simply a plane's bitmap, or its opposite.
struct StoredBits {
  Plane plane;
  bool inverted = false;
};

class CountRange {
 public:
  void clear() {
    sum_.clear();
    less_.clear();
  }
  [[nodiscard]] Counts& sum() { return sum_; }
  // What is subtracted must be a subset of the sum, with at most one plane.
  [[nodiscard]] Counts& less() { return less_; }
  void set_bounds(std::int64_t min, std::int64_t max) {
    min_ = min;
    max_ = max;
  }

  [[nodiscard]] std::int64_t min() const { return min_; }
  [[nodiscard]] std::int64_t max() const { return max_; }
  [[nodiscard]] bool admits(std::int64_t count) const { return min_ <= count && count <= max_; }
  [[nodiscard]] bool is_zero_everywhere() const { return sum_.is_empty(); }
  [[nodiscard]] std::int64_t count_at(const Snapshot& view, Index index) const;

  // Sorts the parts into planes and sparse counts. Returns whether there may be any of the latter.
  bool take_apart(const Snapshot& view);
  // These three give what take_apart() found. The addends that are subtracted come negated.
  [[nodiscard]] std::span<const Plane> planes() const { return planes_; }
  [[nodiscard]] const std::optional<Plane>& less_plane() const { return less_plane_; }
  std::span<Addend> addends(const Snapshot& view);

  // Call this after the last change, and before apply(). Every index must be below `extent`.
  void prepare(const Snapshot& view, std::size_t extent, Workspace& workspace);
  [[nodiscard]] const std::optional<StoredBits>& stored_bits() const { return stored_bits_; }
  // Combines the window's verdicts into `bits`, as `mode` says.
  void apply(const Snapshot& view, Window window, Combine mode, Word* bits,
             Workspace& workspace) const;

 private:
  // Returns whether all counts above zero have one verdict, so that the presence bits are enough.
  [[nodiscard]] bool presence_decides() const;
  [[nodiscard]] bool has_planes() const { return !planes_.empty() || less_plane_; }
  [[nodiscard]] std::int64_t planes_count_at(const Snapshot& view, Index index) const;

  // Both return how many patches they made.
  std::size_t patch_presence(const Snapshot& view);
  std::size_t patch_counts(const Snapshot& view, std::span<const Addend> addends);

  void scan_planes(const Snapshot& view, Window window, Word* bits, Workspace& workspace) const;
  void scan_presence(const Snapshot& view, Window window, Word* bits, Workspace& workspace) const;
  void scan_bytes(const Snapshot& view, Window window, Word* bits, Workspace& workspace) const;

  Counts sum_;
  Counts less_;
  std::int64_t min_ = 0;
  std::int64_t max_ = 0;

  std::vector<Plane> planes_;
  std::optional<Plane> less_plane_;
  std::optional<StoredBits> stored_bits_;
  // These three never shrink, so that a warm query allocates nothing.
  std::vector<Addend> addends_;
  std::vector<std::uint32_t> patches_;  // see Kernels::patch
  std::vector<std::uint8_t> lows_;      // The plane's low byte at the index of each addend.
  std::size_t patch_groups_ = 0;
};

}  // namespace berth::engine
