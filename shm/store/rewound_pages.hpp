#pragma once

// The pages that writers have changed under one long read, as they were at its snapshot.
//
// A busy page's chain of undo records grows for as long as the read lasts. Walking it at each look
// would make the read's cost quadratic; with these, no record is walked twice.

#include <array>
#include <cstddef>
#include <mutex>
#include <unordered_map>

#include "layout.hpp"
#include "shared_bytes.hpp"

namespace berth::store {

// Threads may share it.
class RewoundPages {
 public:
  // As journal::rewind. `snapshot` is the same in every call.
  void rewind(const Memory& memory, Position snapshot, Offset offset, std::byte* copy,
              std::size_t bytes);

 private:
  using Page = std::array<std::byte, page_bytes>;

  const Page& page_at(const Memory& memory, Position snapshot, Offset start);

  std::mutex mutex_;
  std::unordered_map<Offset, Page> pages_;
};

}  // namespace berth::store
