#pragma once

// A ring holds the latest changes to the members of classes, from which a scheduler keeps its own
// counts current. It is in the journal's care, so a batch or a draft sees its own entries.

#include "table/layout.hpp"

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

// The ring has only the last `remembered_movements`.
inline Movement movement_at(const Snapshot& view, std::uint64_t number) {
  return view.get(movement_ring[number % remembered_movements]);
}

}  // namespace berth::table
