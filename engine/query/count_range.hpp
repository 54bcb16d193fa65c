#pragma once

// "Is this count between two bounds?", for every index of one scope. The count is a sum of stored
// cells. Its paged parts are scanned by kernels; then the few indexes that its sparse parts touch
// are patched with their exact verdicts.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "bitmap.hpp"
#include "table/layout.hpp"
#include "workspace.hpp"

namespace berth::engine {

// Verdicts that are simply a stored bitmap, or its opposite.
struct StoredBits {
  store::PagedArray<Word> bits;
  bool inverted = false;
};

class CountRange {
 public:
  void clear();
  void add(table::Cells cells);
  // At most once, and of cells that count a subset of what is added.
  void subtract(table::Cells cells) { less_ = cells; }
  void add_one_at(Index index);
  void set_bounds(std::int64_t min, std::int64_t max);

  [[nodiscard]] std::int64_t min() const { return min_; }
  [[nodiscard]] std::int64_t max() const { return max_; }
  [[nodiscard]] bool admits(std::int64_t count) const { return min_ <= count && count <= max_; }
  [[nodiscard]] bool is_zero_everywhere() const { return sum_.empty() && ones_.empty(); }
  [[nodiscard]] std::int64_t count_at(const Snapshot& view, Index index) const;

  // Asks for the sparse cells that prepare() will read.
  void prefetch(const Snapshot& view) const;
  // After the last change, and before apply().
  void prepare(const Snapshot& view);
  [[nodiscard]] const std::optional<StoredBits>& stored_bits() const { return stored_bits_; }
  // bits = bits (mode) the window's verdicts.
  void apply(const Snapshot& view, Window window, Combine mode, Word* bits,
             Workspace& workspace) const;

 private:
  // Whether a bit for each index decides, patches apart: all counts above zero have one verdict.
  [[nodiscard]] bool presence_decides() const;
  [[nodiscard]] std::int64_t paged_count_at(const Snapshot& view, Index index) const;

  void make_patches(const Snapshot& view, std::size_t places);
  std::span<Word> gather_sparse(const Snapshot& view);
  // Both return how many patches they made.
  std::size_t patch_presence(std::span<const Word> addends);
  std::size_t patch_counts(const Snapshot& view, std::span<Word> addends);
  void apply_patches(Window window, Word* bits) const;

  void scan_paged(const Snapshot& view, Window window, Word* bits, Workspace& workspace) const;
  void scan_presence(const Snapshot& view, Window window, Word* bits, Workspace& workspace) const;
  void scan_bytes(const Snapshot& view, Window window, Word* bits, Workspace& workspace) const;

  std::vector<table::Cells> sum_;
  table::Cells less_;
  std::vector<Index> ones_;
  std::int64_t min_ = 0;
  std::int64_t max_ = 0;

  // Made by prepare().
  std::vector<table::PagedCells> paged_;
  table::PagedCells paged_less_;
  std::optional<StoredBits> stored_bits_;
  // These two never shrink, so that a warm query allocates nothing.
  std::vector<Word> addends_;           // the sparse counts; those of `less_` are negated
  std::vector<std::uint32_t> patches_;  // see kernels::patch
  std::size_t patch_groups_ = 0;
};

}  // namespace berth::engine
