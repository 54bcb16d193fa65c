#pragma once

// A count for every index, as the kernels scan it: paged cells in the table, or a private column.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "private_column.hpp"
#include "table/cells.hpp"
#include "workspace.hpp"

namespace berth::engine {

class Plane {
 public:
  Plane() = default;
  explicit Plane(const table::PagedCells& stored) : stored_(stored) {}
  explicit Plane(const PrivateColumn& own) : own_(&own) {}

  [[nodiscard, gnu::always_inline]] std::uint32_t count_at(const Snapshot& view,
                                                           Index index) const {
    return own_ != nullptr ? own_->count_at(index) : table::count_at(view, stored_, index);
  }

  // The same for many at once, as far as `saturated`.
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
