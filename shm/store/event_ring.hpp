#pragma once

// The bytes of the change log: one frame for each version, in a ring that never waits for a reader.
//
//   frame:  size (4 bytes) | version (8) | events | size again, to walk backwards
//
// Frames bypass the journal. One becomes real only when Ledger::events_end, which is journalled, is
// committed past it, so a writer that dies leaves nothing that is read. Before it overwrites
// anything a writer raises Header::events_claimed, and a reader tests that after it has copied.

#include <optional>
#include <string>
#include <string_view>

#include "layout.hpp"

namespace berth::store::event_ring {

// A cursor counts the bytes ever appended.
using Cursor = std::uint64_t;

struct Frame {
  std::uint64_t version = 0;
  std::string events;
  Cursor next = 0;
};

// Writes the frame of `history.version` at `history.events_end`, and returns its end.
Cursor append(const Memory& memory, const Ledger& history, std::string_view events);

// Returns the frame at `cursor`, which is before a committed events_end, unless it is overwritten.
std::optional<Frame> read(const Memory& memory, Cursor cursor);

// Returns where the frames after `version` start, unless some of them are overwritten.
std::optional<Cursor> seek(const Memory& memory, const Ledger& history, std::uint64_t version);
// Returns where the surviving frames after `version` start. The caller holds the writer lock.
Cursor oldest_after(const Memory& memory, const Ledger& history, std::uint64_t version);

}  // namespace berth::store::event_ring
