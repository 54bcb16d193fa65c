#pragma once

// The heap at one commit, in private memory, for a reader that needs longer than the journal gives.
//
// Copying may itself outlast the journal. So it goes in passes, each of which copies only the pages
// stamped since the one before began, and is the shorter for it. The first that writers do not lap
// leaves the copy whole.

#include <cstddef>
#include <memory>

#include "snapshot.hpp"

namespace berth::store {

class HeapCopy {
 public:
  HeapCopy() = default;
  // Of a heap that nobody is changing.
  explicit HeapCopy(const Snapshot& source);

  // Makes one pass. If it throws Lapped there is no view(), until a later commit's pass succeeds.
  void catch_up_with(const Snapshot& source);

  [[nodiscard]] Snapshot view() const { return {bytes_.get(), size_}; }

 private:
  void grow_to(std::size_t size);

  std::unique_ptr<std::byte[]> bytes_;  // NOLINT(*-avoid-c-arrays): a vector would zero it first
  std::size_t capacity_ = 0;
  std::size_t size_ = 0;
  Position position_ = 0;  // a page stamped no later than this is right
};

}  // namespace berth::store
