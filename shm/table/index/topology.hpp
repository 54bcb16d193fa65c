#pragma once

// The topology says which rack, and which value of each declared level, a slot belongs to.
//
// Slots are given to nodes so that a verdict on racks becomes a bitmap of nodes at little cost,
// whatever the order in which nodes join. A group is 8 slots, one byte of a bitmap, and belongs to
// one rack. A tile is 64 groups, one cache line, and belongs to one family of 128 consecutive
// racks. A family's verdicts are 16 bytes, so a byte shuffle looks up a whole vector of groups at
// once. Empty groups and tiles are given back.

#include <berth/cluster.hpp>
#include <berth/status.hpp>

#include "table/layout.hpp"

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

// Returns null if the slot is vacant.
inline Ref<NodeRecord> node_at(const Snapshot& view, Slot slot) {
  return element(view, slot_map()[&SlotMap::nodes], slot);
}

inline Slot slot_of(const Snapshot& view, Ref<NodeRecord> node) {
  return view.get(node[&NodeRecord::location][node_scope]);
}

Slot take_slot(Transaction& transaction, Index rack, Ref<NodeRecord> node);
void give_back_slot(Transaction& transaction, Index rack, Slot slot);

inline At<ScopeRecord> scope_record(Scope scope) {
  return root[&Root::scopes][scope];
}

// Returns one past the last scope that has been in force. A level that is removed leaves its scope
// vacant, for the next level to take.
inline Scope scope_count(const Snapshot& view) {
  return first_level + static_cast<Scope>(view.get(root[&Root::level_count]));
}

// Returns false for a scope that is vacant or staged.
bool is_in_force(const Snapshot& view, Scope level);

inline std::uint64_t levels_stamp(const Snapshot& view) {
  return view.get(root[&Root::levels_stamp]);
}

// Returns one past the greatest index that the scope has used.
std::size_t extent_of(const Snapshot& view, Scope scope);

// Returns the index of the slot's domain in the scope, or `nowhere`.
inline Index index_in(const Snapshot& view, Scope scope, Slot slot) {
  if (scope == node_scope) return slot;
  return element(view, scope_record(scope)[&ScopeRecord::domain_of_slot], slot) - 1;
}

// Returns a location that is `nowhere` in every other scope.
Location only_in(Scope scope, Index index);

Level level_at(const Snapshot& view, Scope scope);
// Returns the levels that are in force, in the order of their declaration.
std::vector<Level> levels(const Snapshot& view);

// Returns nothing if the node lacks the level's label, and the least value if it has several.
std::optional<std::string_view> domain_name(const Node& node, const Level& level);

std::string domain_key(Scope scope, std::string_view name);
Ref<DomainRecord> domain_at(const Snapshot& view, Scope scope, Index index);
// Returns the name of a domain, or at node scope the name of a node.
std::string name_at(const Snapshot& view, Scope scope, Index index);

// Finds or makes the domain that the node belongs to, or returns `nowhere` if it has none. The
// caller gives a new one a member in the same transaction.
Index open_domain(Transaction& transaction, Scope scope, const Node& node);
void join_domain(Transaction& transaction, Scope scope, Index index, Slot slot);
// The domain is erased with its last member.
void leave_domain(Transaction& transaction, Scope scope, Index index, Slot slot);

// A scope is *staged* while bulk work puts the nodes into its domains, or takes them out. No
// request can name it then. A level goes from vacant to staged to in force, and back the same way.
Scope staged_scope(const Snapshot& view);

// A container or a node must be small enough to leave this many scopes in one transaction. There is
// always room for all the levels, so only a scope beyond those raises the number.
inline constexpr std::size_t usual_scopes = first_level + limits::levels;
std::size_t scopes_to_leave(const Snapshot& view);

// Implements Table::usage. It reads counts, not allocations.
Usage read_usage(const Snapshot& view, std::size_t most_tags);

}  // namespace berth::table
