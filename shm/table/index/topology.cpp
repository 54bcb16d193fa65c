#include "topology.hpp"

#include <tuple>

#include "cells.hpp"
#include "names.hpp"
#include "terms.hpp"

namespace berth::table {
namespace {

// This is one owner's list in a RoomLists.
struct RoomList {
  [[nodiscard]] auto heads() const { return slot_map()[lists][&RoomLists::first]; }
  [[nodiscard]] auto links() const {
    return [this](std::uint32_t number) {
      return writable(transaction, slot_map()[lists][&RoomLists::neighbours], number - 1);
    };
  }

  [[nodiscard]] std::optional<std::uint32_t> first() const {
    const std::uint32_t number = element(transaction, heads(), owner);
    return number == 0 ? std::nullopt : std::optional(number - 1);
  }

  void push(std::uint32_t unit) const {
    link_first(transaction, writable(transaction, heads(), owner), unit + 1, links());
  }

  void remove(std::uint32_t unit) const {
    link_out(transaction, writable(transaction, heads(), owner), unit + 1, links());
  }

  Transaction& transaction;
  RoomLists SlotMap::* lists;
  std::size_t owner = 0;
};

// Slots are taken from groups just as groups are from tiles: a unit has a bit for each part.

template <class Bits, class NewUnit>
std::uint32_t take_part(RoomList list, PagedArray<Bits> SlotMap::* taken, const NewUnit& new_unit) {
  if (!list.first()) list.push(new_unit());
  const std::uint32_t unit = *list.first();
  const auto at = writable(list.transaction, slot_map()[taken], unit);
  const Bits before = list.transaction.get(at);
  const auto after = static_cast<Bits>(before | (before + 1));
  list.transaction.set(at, after);
  if (after == std::numeric_limits<Bits>::max()) list.remove(unit);
  return (unit * std::numeric_limits<Bits>::digits) + std::countr_one(before);
}

// Returns true if that leaves the unit empty, and so without an owner.
template <class Bits>
bool give_back_part(RoomList list, PagedArray<Bits> SlotMap::* taken, std::uint32_t part) {
  constexpr unsigned parts = std::numeric_limits<Bits>::digits;
  const auto at = writable(list.transaction, slot_map()[taken], part / parts);
  const Bits before = list.transaction.get(at);
  const auto after = static_cast<Bits>(before & ~(Bits{1} << (part % parts)));
  list.transaction.set(at, after);
  if (before == std::numeric_limits<Bits>::max()) list.push(part / parts);
  if (after == 0) list.remove(part / parts);
  return after == 0;
}

std::uint32_t take_tile(Transaction& transaction, std::uint32_t family) {
  const RoomList spare{transaction, &SlotMap::spare_tiles};
  if (!spare.first()) {
    const std::uint32_t tiles = transaction.add(slot_map()[&SlotMap::tiles], 1);
    if (tiles * tile_slots > slot_limit) throw Error(ErrorCode::limit, "too many nodes and racks");
    // A new tile passes through the list, so that giving it back will need no memory.
    spare.push(tiles - 1);
  }
  const std::uint32_t tile = *spare.first();
  spare.remove(tile);
  set_element(transaction, slot_map()[&SlotMap::tile_family], tile, family);
  return tile;
}

std::uint32_t take_group(Transaction& transaction, Index rack) {
  const std::uint32_t family = rack / family_racks;
  const std::uint32_t group =
      take_part({transaction, &SlotMap::tiles_of_family, family}, &SlotMap::taken_groups,
                [&] { return take_tile(transaction, family); });
  set_element(transaction, slot_map()[&SlotMap::group_rack], group, rack % family_racks);
  return group;
}

Index take_index(Transaction& transaction, At<ScopeRecord> scope) {
  const std::uint32_t size = transaction.add(scope[&ScopeRecord::size], 1);
  const std::uint32_t extent = transaction.get(scope[&ScopeRecord::extent]);
  const auto spare = scope[&ScopeRecord::spare_indexes];
  if (size <= extent) return element(transaction, spare, extent - size);
  writable(transaction, spare, extent);  // Giving the index back must need no memory.
  transaction.set(scope[&ScopeRecord::extent], size);
  return extent;
}

std::vector<Usage::Tag> commonest_tags(const Snapshot& view, std::size_t most) {
  std::vector<Usage::Tag> tags;
  for (const auto term : term_index().all(view)) {
    const std::string key = key_of(view, term);
    if (kind_of_term(key) != TermKind::tag) continue;
    tags.push_back({.name = key.substr(1), .containers = view.get(term[&TermRecord::members])});
  }
  std::ranges::sort(tags, [](const Usage::Tag& left, const Usage::Tag& right) {
    return std::tie(right.containers, left.name) < std::tie(left.containers, right.name);
  });
  tags.resize(std::min(tags.size(), most));
  return tags;
}

std::uint64_t containers_in(const Snapshot& view, const DomainRecord& rack) {
  const auto any = term_index().find(view, term_key(TermKind::any));
  if (!any) return 0;
  if (const auto column = view.get(any[&TermRecord::column])) {
    return count_at(view, view.get(column[rack_scope]), rack.index);
  }
  std::uint64_t containers = 0;
  for_each_count(view, rack.members, [&](Slot slot, std::uint32_t) {
    containers += view.get(node_at(view, slot)[&NodeRecord::allocation_count]);
  });
  return containers;
}

}  // namespace

Slot take_slot(Transaction& transaction, Index rack, Ref<NodeRecord> node) {
  const Slot slot = take_part({transaction, &SlotMap::groups_of_rack, rack}, &SlotMap::taken_slots,
                              [&] { return take_group(transaction, rack); });
  set_element(transaction, slot_map()[&SlotMap::nodes], slot, node);
  return slot;
}

void give_back_slot(Transaction& transaction, Index rack, Slot slot) {
  set_element(transaction, slot_map()[&SlotMap::nodes], slot, {});
  if (give_back_part({transaction, &SlotMap::groups_of_rack, rack}, &SlotMap::taken_slots, slot) &&
      give_back_part({transaction, &SlotMap::tiles_of_family, rack / family_racks},
                     &SlotMap::taken_groups, slot / group_slots)) {
    RoomList{transaction, &SlotMap::spare_tiles}.push(slot / tile_slots);
  }
}

std::size_t extent_of(const Snapshot& view, Scope scope) {
  if (scope == node_scope) return tile_count(view) * tile_slots;
  return view.get(scope_record(scope)[&ScopeRecord::extent]);
}

Location only_in(Scope scope, Index index) {
  Location location;
  location.fill(nowhere);
  location[scope] = index;
  return location;
}

Level level_at(const Snapshot& view, Scope scope) {
  const ScopeRecord record = view.get(scope_record(scope));
  return {.name = view.text(record.name), .label = view.text(record.label)};
}

bool is_in_force(const Snapshot& view, Scope level) {
  return level < scope_count(view) && level != staged_scope(view) &&
         view.get(scope_record(level)[&ScopeRecord::name]).size != 0;
}

std::vector<Level> levels(const Snapshot& view) {
  std::multimap<std::uint64_t, Scope> by_age;
  for (Scope scope = first_level; scope < scope_count(view); ++scope) {
    if (is_in_force(view, scope)) by_age.emplace(view.get(root[&Root::declared_at][scope]), scope);
  }
  return transformed(by_age, [&](const auto& each) { return level_at(view, each.second); });
}

std::optional<std::string_view> domain_name(const Node& node, const Level& level) {
  std::optional<std::string_view> least;
  for (const auto& [key, value] : node.labels) {
    if (canonical_key(key) == canonical_key(level.label) && (!least || value < *least)) {
      least = value;
    }
  }
  return least;
}

std::string domain_key(Scope scope, std::string_view name) {
  return static_cast<char>(scope) + std::string(name);
}

Ref<DomainRecord> domain_at(const Snapshot& view, Scope scope, Index index) {
  return element(view, scope_record(scope)[&ScopeRecord::domains], index);
}

std::string name_at(const Snapshot& view, Scope scope, Index index) {
  if (scope == node_scope) return key_of(view, node_at(view, index));
  return key_of(view, domain_at(view, scope, index)).erase(0, 1);
}

Index open_domain(Transaction& transaction, Scope scope, const Node& node) {
  std::optional<std::string_view> name = node.rack;
  if (scope != rack_scope) name = domain_name(node, level_at(transaction, scope));
  if (!name) return nowhere;
  const std::string key = domain_key(scope, *name);
  if (const auto domain = domain_index().find(transaction, key)) {
    return transaction.get(domain[&DomainRecord::index]);
  }
  DomainRecord fresh;
  fresh.index = take_index(transaction, scope_record(scope));
  set_element(transaction, scope_record(scope)[&ScopeRecord::domains], fresh.index,
              domain_index().insert(transaction, key, fresh));
  return fresh.index;
}

void join_domain(Transaction& transaction, Scope scope, Index index, Slot slot) {
  const auto members = domain_at(transaction, scope, index)[&DomainRecord::members];
  add_count(transaction, members, node_scope, slot, 1);
  set_element(transaction, scope_record(scope)[&ScopeRecord::domain_of_slot], slot, index + 1);
}

void leave_domain(Transaction& transaction, Scope scope, Index index, Slot slot) {
  const auto record = scope_record(scope);
  const auto domain = domain_at(transaction, scope, index);
  add_count(transaction, domain[&DomainRecord::members], node_scope, slot, -1);
  set_element(transaction, record[&ScopeRecord::domain_of_slot], slot, 0);
  if (transaction.get(domain[&DomainRecord::members]).size != 0) return;
  domain_index().erase(transaction, domain);
  set_element(transaction, record[&ScopeRecord::domains], index, {});
  const ScopeRecord before = transaction.get(record);
  set_element(transaction, record[&ScopeRecord::spare_indexes], before.extent - before.size, index);
  transaction.set(record[&ScopeRecord::size], before.size - 1);
}

// A table of format 2 staged only the scope after its last, and did not say so.
Scope staged_scope(const Snapshot& view) {
  const auto scope = static_cast<Scope>(view.get(root[&Root::staged_scope]));
  return scope != 0 ? scope : scope_count(view);
}

std::size_t scopes_to_leave(const Snapshot& view) {
  return std::max<std::size_t>(
      {usual_scopes, scope_count(view), view.get(root[&Root::staged_scope]) + 1});
}

Usage read_usage(const Snapshot& view, std::size_t most_tags) {
  std::vector<Usage::Rack> racks;
  for (Index index = 0; index < extent_of(view, rack_scope); ++index) {
    const auto rack = domain_at(view, rack_scope, index);
    if (!rack) continue;
    racks.push_back({.name = name_at(view, rack_scope, index),
                     .nodes = view.get(rack[&DomainRecord::members]).size,
                     .containers = containers_in(view, view.get(rack))});
  }
  std::ranges::sort(racks, {}, &Usage::Rack::name);
  return {.tags = commonest_tags(view, most_tags), .racks = std::move(racks)};
}

}  // namespace berth::table
