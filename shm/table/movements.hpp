#pragma once

// A ring of the latest changes to the members of classes, from which a scheduler keeps counts of
// its own current. It is in the journal's care, so a batch or a draft sees its own entries.

#include <cstdint>

#include "layout.hpp"

namespace berth::table {

inline std::uint64_t movements_made(const Snapshot& view) {
  return view.get(busy[&Busy::movements]);
}

inline void note_movement(Transaction& transaction, Movement::Kind kind, Ref<ClassRecord> of = {},
                          Slot slot = 0) {
  const std::uint64_t number = transaction.add(busy[&Busy::movements], 1) - 1;
  transaction.set(movement_ring[number % remembered_movements],
                  {.of = of, .slot = slot & Movement::slot_mask, .kind = kind});
}

// Calls `visit` with the entries from `first` up to `end`, which the ring still has, until it
// returns false. Returns whether it never did.
template <class Visit>
bool for_each_movement(const Snapshot& view, std::uint64_t first, std::uint64_t end,
                       const Visit& visit) {
  for (; first < end; ++first) {
    if (!visit(view.get(movement_ring[first % remembered_movements]))) return false;
  }
  return true;
}

}  // namespace berth::table
