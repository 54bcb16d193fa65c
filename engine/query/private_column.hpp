#pragma once

// A count for each index of one scope, in a scheduler's own memory. It has the three planes of a
// paged column, so that the same kernels scan it.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "bitmap.hpp"
#include "table/cells.hpp"

namespace berth::engine {

class PrivateColumn {
 public:
  // Keeps the counts. It covers whole tiles, and one past the extent, as a scan of domains does.
  void cover(std::size_t extent) {
    const std::size_t indexes = ((extent / tile_slots) + 1) * tile_slots;
    if (indexes <= low_.size()) return;
    low_.resize(indexes);
    present_.resize(indexes / 64);
  }

  void clear() {
    std::ranges::fill(low_, 0);
    std::ranges::fill(present_, 0);
    std::ranges::fill(excess_, 0);
    total_ = 0;
  }

  // `sign` is 1 or -1. An index that it does not cover, such as `nowhere`, counts nothing.
  void add(Index index, int sign) {
    if (index >= low_.size()) return;
    total_ += sign;
    std::uint8_t& low = low_[index];
    if (low == table::saturated && (sign > 0 || excess_at(index) > 0)) [[unlikely]] {
      excess_.resize(low_.size());
      excess_[index] += sign;
      return;
    }
    low += sign;
    assign_bit(present_.data(), index, low != 0);
  }

  [[nodiscard]] std::uint32_t count_at(Index index) const {
    const std::uint32_t low = index < low_.size() ? low_[index] : 0;
    return low == table::saturated ? low + excess_at(index) : low;
  }

  [[nodiscard]] std::uint64_t total() const { return total_; }
  [[nodiscard]] const Word* present() const { return present_.data(); }
  [[nodiscard]] const std::uint8_t* low() const { return low_.data(); }
  [[nodiscard]] bool has_excess() const { return !excess_.empty(); }
  [[nodiscard]] std::size_t bytes() const {
    return low_.size() + (present_.size() * sizeof(Word)) +
           (excess_.size() * sizeof(std::uint32_t));
  }

 private:
  [[nodiscard]] std::uint32_t excess_at(Index index) const {
    return index < excess_.size() ? excess_[index] : 0;
  }

  Bitmap present_;
  std::vector<std::uint8_t, CacheAligned<std::uint8_t>> low_;
  std::vector<std::uint32_t> excess_;  // empty until a count saturates
  std::uint64_t total_ = 0;
};

}  // namespace berth::engine
