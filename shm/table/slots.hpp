#pragma once

// Gives each node a slot, so that a verdict on racks becomes a bitmap of nodes at little cost,
// whatever the order in which nodes join.
//
// A group is 8 slots, one byte of a bitmap, and belongs to one rack. A tile is 64 groups, one cache
// line, and belongs to one family of 128 consecutive racks. A family's verdicts are 16 bytes, so a
// byte shuffle looks up a whole vector of groups at once. Empty groups and tiles are given back.

#include <cstddef>

#include "layout.hpp"

namespace berth::table {

inline constexpr std::size_t group_slots = 8;
inline constexpr std::size_t tile_groups = 64;
inline constexpr std::size_t tile_slots = group_slots * tile_groups;
inline constexpr std::size_t family_racks = 128;
inline constexpr std::size_t slot_limit = std::size_t{1} << 26;

inline At<SlotMap> slot_map() {
  return root[&Root::slots];
}

inline std::uint32_t tile_count(const Snapshot& view) {
  return view.get(slot_map()[&SlotMap::tiles]);
}

// Null if the slot is vacant.
inline Ref<NodeRecord> node_at(const Snapshot& view, Slot slot) {
  return element(view, slot_map()[&SlotMap::nodes], slot);
}

inline Slot slot_of(const Snapshot& view, Ref<NodeRecord> node) {
  return view.get(node[&NodeRecord::location][node_scope]);
}

Slot take_slot(Transaction& transaction, Index rack, Ref<NodeRecord> node);
void give_back_slot(Transaction& transaction, Index rack, Slot slot);

}  // namespace berth::table
