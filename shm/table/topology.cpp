#include "topology.hpp"

#include "cells.hpp"
#include "names.hpp"
#include "slots.hpp"

namespace berth::table {
namespace {

Index take_index(Transaction& transaction, At<ScopeRecord> scope) {
  const std::uint32_t size = transaction.add(scope[&ScopeRecord::size], 1);
  const std::uint32_t extent = transaction.get(scope[&ScopeRecord::extent]);
  const auto spare = scope[&ScopeRecord::spare_indexes];
  if (size <= extent) return element(transaction, spare, extent - size);
  writable(transaction, spare, extent);  // so that giving it back will need no memory
  transaction.set(scope[&ScopeRecord::extent], size);
  return extent;
}

void give_back_index(Transaction& transaction, At<ScopeRecord> scope, Index index) {
  const ScopeRecord before = transaction.get(scope);
  set_element(transaction, scope[&ScopeRecord::spare_indexes], before.extent - before.size, index);
  transaction.set(scope[&ScopeRecord::size], before.size - 1);
}

}  // namespace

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

std::vector<Level> levels(const Snapshot& view) {
  std::vector<Level> found;
  for (Scope scope = first_level; scope < scope_count(view); ++scope) {
    found.push_back(level_at(view, scope));
  }
  return found;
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

Index open_domain(Transaction& transaction, Scope scope, std::string_view name) {
  const std::string key = domain_key(scope, name);
  if (const auto domain = domain_index().find(transaction, key)) {
    return transaction.get(domain[&DomainRecord::index]);
  }
  DomainRecord fresh;
  fresh.index = take_index(transaction, scope_record(scope));
  set_element(transaction, scope_record(scope)[&ScopeRecord::domains], fresh.index,
              domain_index().insert(transaction, key, fresh));
  return fresh.index;
}

bool make_room_for_slot(Transaction& transaction, Scope scope, Slot slot) {
  const auto domains = scope_record(scope)[&ScopeRecord::domain_of_slot];
  if (transaction.get(domains).chunk_of(transaction, slot)) return false;
  writable(transaction, domains, slot);
  return true;
}

void join_domain(Transaction& transaction, Scope scope, Index index, Slot slot) {
  const auto members = domain_at(transaction, scope, index)[&DomainRecord::members];
  add_count(transaction, members, node_scope, slot, 1);
  set_element(transaction, scope_record(scope)[&ScopeRecord::domain_of_slot], slot, index + 1);
}

void leave_domain(Transaction& transaction, Scope scope, Index index, Slot slot) {
  const auto domain = domain_at(transaction, scope, index);
  add_count(transaction, domain[&DomainRecord::members], node_scope, slot, -1);
  set_element(transaction, scope_record(scope)[&ScopeRecord::domain_of_slot], slot, 0);
  if (transaction.get(domain[&DomainRecord::members]).size != 0) return;
  domain_index().erase(transaction, domain);
  set_element(transaction, scope_record(scope)[&ScopeRecord::domains], index, {});
  give_back_index(transaction, scope_record(scope), index);
}

void stage_level(Transaction& transaction, const Level& level) {
  const auto scope = scope_record(scope_count(transaction));
  assign(transaction, scope[&ScopeRecord::name], level.name);
  assign(transaction, scope[&ScopeRecord::label], level.label);
  clear(transaction, scope[&ScopeRecord::domains]);
  clear(transaction, scope[&ScopeRecord::domain_of_slot]);
  clear(transaction, scope[&ScopeRecord::spare_indexes]);
  transaction.set(scope[&ScopeRecord::extent], 0);
}

}  // namespace berth::table
