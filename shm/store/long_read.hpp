#pragma once

// What lets a slow reader finish beside writers that would lap it, from the cheapest to the
// dearest.

#include <mutex>
#include <unordered_map>

#include "segment.hpp"
#include "snapshot.hpp"

namespace berth::store {

// The pages that writers have changed under one long read, as they were at its snapshot. A busy
// page's chain of undo records grows while the read lasts, so walking it at each look would make
// the read's cost quadratic. Threads may share these pages.
class RewoundPages {
 public:
  // Does what journal::rewind does. `snapshot` must be the same in every call.
  void rewind(const Memory& memory, Position snapshot, Offset offset, std::byte* copy,
              std::size_t bytes);

 private:
  using Page = std::array<std::byte, page_bytes>;

  const Page& page_at(const Memory& memory, Position snapshot, Offset start);

  std::mutex mutex_;
  std::unordered_map<Offset, Page> pages_;
};

// The heap at one commit, in private memory, for a reader that needs longer than the journal gives.
// Copying may itself outlast the journal, so it goes in passes, each of which copies only the pages
// stamped since the one before began. The first pass that writers do not lap leaves the copy whole.
class HeapCopy {
 public:
  HeapCopy() = default;
  // Copies, in one pass, a heap that nobody is changing.
  explicit HeapCopy(const Snapshot& source) { catch_up_with(source); }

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

// A reader's request that writers pause. Writers look for one in each quarter of the journal.
// A brake is a read lock on a byte of the file, which needs no write permission. The byte's offset
// is the time at which the brake lapses, so a reader that is stopped slows nobody past that, and
// one that dies releases it at once.
class Brake {
 public:
  static constexpr std::chrono::milliseconds longest{4000};

  // The brake stays on until it is destroyed, or for at most `duration`.
  Brake(const Segment& segment, std::chrono::milliseconds duration);

  // Waits while any brake is on, for at most `longest`.
  static void honour(const Segment& segment);

 private:
  Descriptor file_;
};

}  // namespace berth::store
