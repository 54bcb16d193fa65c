#pragma once

#include "bitmap.hpp"
#include "store/paged_array.hpp"
#include "table/index/cells.hpp"

namespace berth::engine {

// A workspace is one thread's working memory, and its way of running kernels on shared memory.
struct Workspace {
  // Calls `kernel(elements)` for a run of an array that lies in one chunk. A kernel that scans
  // another array does so at the next `depth`.
  template <class T, class Kernel>
  void scan(const Snapshot& view, store::PagedArray<T> array, std::size_t first, std::size_t count,
            const Kernel& kernel, std::size_t depth = 0) {
    const auto typed = [&](const std::byte* bytes) { kernel(reinterpret_cast<const T*>(bytes)); };
    const store::Ref<T> chunk = array.chunk_of(view, first);
    if (!chunk) return typed(zeros.data());
    const store::Offset offset = (chunk.at() + (first % array.per_chunk)).offset;
    std::byte* spare = spares[depth].data();
    if (copying) {
      view.read(offset, spare, count * sizeof(T));
      return typed(spare);
    }
    if (!view.scan(offset, count * sizeof(T), spare, typed)) torn = true;
  }

  // Runs `work`, which scans in place. In the rare case that a writer changed a page under a
  // kernel, runs it again on copies: so it must not depend on what it wrote the first time.
  template <class Work>
  void validated(const Work& work) {
    copying = torn = false;
    work();
    if (!torn) return;
    copying = true;
    work();
  }

  using Chunk = std::array<std::byte, store::chunk_bytes>;
  alignas(store::cache_line_bytes) static constexpr Chunk zeros{};

  alignas(store::cache_line_bytes) std::array<Chunk, 3> spares;
  // A term's verdicts wait here until they are combined into a register.
  alignas(store::cache_line_bytes) std::array<Word, block_words> term;
  std::array<std::uint8_t, store::chunk_bytes> counts;
  std::vector<std::int32_t> sums;  // Each user leaves these all zero again.
  bool copying = false;
  bool torn = false;
};

// A private column has a count for each index of one scope, in a scheduler's own memory. It has the
// three arrays of a paged column, so that the same kernels scan it.
class PrivateColumn {
 public:
  // Grows the column, keeping its counts, to whole tiles that reach past `extent` as a scan does.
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

  // `sign` is 1 or -1. An index outside the column, such as `nowhere`, is ignored.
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
  std::vector<std::uint32_t> excess_;  // This is empty until a count saturates.
  std::uint64_t total_ = 0;
};

// A plane is a count for every index, as kernels scan it: paged cells, or a private column.
class Plane {
 public:
  Plane() = default;
  explicit Plane(const table::PagedCells& stored) : stored_(stored) {}
  explicit Plane(const PrivateColumn& own) : own_(&own) {}

  [[nodiscard, gnu::always_inline]] std::uint32_t count_at(const Snapshot& view,
                                                           Index index) const {
    return own_ != nullptr ? own_->count_at(index) : table::count_at(view, stored_, index);
  }

  // Reads many counts at once, each capped at `saturated`.
  void gather_low(const Snapshot& view, std::span<const Index> indexes, std::uint8_t* low) const {
    if (own_ == nullptr) return stored_.low.gather(view, indexes, low);
    for (const Index index : indexes) *low++ = own_->low()[index];
  }

  void read_low(const Snapshot& view, Index first, std::span<std::uint8_t> low) const {
    if (own_ == nullptr) return stored_.low.read(view, first, low.size(), low.data());
    std::copy_n(own_->low() + first, low.size(), low.data());
  }

  [[nodiscard]] bool has_excess() const {
    return own_ != nullptr ? own_->has_excess() : stored_.excess.capacity != 0;
  }

  // Both call `kernel` with the window's part, which lies in one chunk. See Workspace::scan.
  template <class Kernel>
  void scan_present(const Snapshot& view, Window window, Workspace& workspace, const Kernel& kernel,
                    std::size_t depth = 0) const {
    if (own_ != nullptr) return kernel(own_->present() + window.first_word());
    workspace.scan(view, stored_.present, window.first_word(), window.words(), kernel, depth);
  }

  template <class Kernel>
  void scan_low(const Snapshot& view, Window window, Workspace& workspace,
                const Kernel& kernel) const {
    if (own_ != nullptr) return kernel(own_->low() + window.first_index());
    workspace.scan(view, stored_.low, window.first_index(), window.indexes(), kernel);
  }

 private:
  table::PagedCells stored_;
  const PrivateColumn* own_ = nullptr;
};

}  // namespace berth::engine
