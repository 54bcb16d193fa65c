#include "nodes.hpp"

#include <fmt/core.h>

#include "names.hpp"
#include "shares.hpp"
#include "table/index/devices.hpp"
#include "table/index/resources.hpp"
#include "table/index/terms.hpp"
#include "table/index/topology.hpp"
#include "table/log/change_log.hpp"
#include "table/log/movements.hpp"
#include "table/log/signals.hpp"

namespace berth::table {
namespace {

void count_devices_as_capacity(Node& node) {
  for (const auto& [name, count] : node.devices) {
    check_limit("devices of one resource", count, limits::devices);
    const Quantity whole = Quantity::from_thousandths(count * whole_device);
    if (const Quantity told = node.capacity.try_emplace(name, whole).first->second; told != whole) {
      refuse(
          fmt::format("node {} has {} devices of {}, so its capacity cannot be {}: give "
                      "'devices' to change them",
                      quote(node.name), count, quote(name), told.to_string()));
    }
  }
}

// Checks the node, and gives it the one form that equal nodes share.
void normalise(Node& node) {
  check_name("the node's name", node.name);
  if (node.rack.empty()) node.rack = default_rack;
  check_name("the rack", node.rack);
  if (!node.partition.empty()) check_name("the partition", node.partition);
  count_devices_as_capacity(node);
  check_resources(node.capacity);
  berth::normalise(node.taints);
  check_limit("labels", node.labels.size(), limits::labels);
  for (const auto& [key, value] : node.labels) check_label(key, value);
  const std::set<std::pair<std::string, std::string>> ordered(node.labels.begin(),
                                                              node.labels.end());
  node.labels = Labels(ordered.begin(), ordered.end());
}

// Call this before the change, since a batch can still read a change that has failed part-way.
void announce_node_change(Transaction& transaction) {
  transaction.set(root[&Root::nodes_stamp], transaction.unique_number());
  send_signal(transaction, node_changed);
}

// Returns every resource that the node or an allocation on it names.
std::set<std::string> resources_named(const Snapshot& view, Ref<NodeRecord> node,
                                      const Resources& capacity) {
  std::set<std::string> names;
  for (const auto& [name, amount] : capacity) names.insert(name);
  allocations_on(node).for_each(view, [&](Ref<AllocationRecord> container) {
    for_each_resource(view, class_of(view, container),
                      [&](ResourceLink link) { names.insert(key_of(view, link.resource)); });
  });
  return names;
}

void change_resources(Transaction& transaction, Ref<NodeRecord> record, const Node& before,
                      const Node& after) {
  const Slot slot = slot_of(transaction, record);
  count_schedulable(transaction, before, after);
  for (const auto& [name, count] : before.devices) {
    if (!after.devices.contains(name)) set_device_count(transaction, record, name, 0);
  }
  for (const auto& [name, amount] : after.capacity) {
    const auto resource = before.capacity.contains(name) ? resource_index().find(transaction, name)
                                                         : use_resource(transaction, name);
    set_capacity(transaction, resource, slot, amount.thousandths());
  }
  for (const auto& [name, amount] : before.capacity) {
    if (after.capacity.contains(name)) continue;
    const auto resource = resource_index().find(transaction, name);
    set_capacity(transaction, resource, slot, 0);
    stop_using(transaction, resource);
  }
  for (const auto& [name, count] : after.devices)
    set_device_count(transaction, record, name, count);
}

// Returns where the node now belongs. It keeps its slot unless its rack has changed.
Location locate(Transaction& transaction, Ref<NodeRecord> record, const Node& node,
                const Location& before) {
  Location after = only_in(rack_scope, open_domain(transaction, rack_scope, node));
  after[node_scope] = before[node_scope];
  if (after[rack_scope] != before[rack_scope]) {
    after[node_scope] = take_slot(transaction, after[rack_scope], record);
    transaction.set(record[&NodeRecord::seated_version], next_version(transaction));
  }
  for (Scope scope = first_level; scope < scope_count(transaction); ++scope) {
    if (is_in_force(transaction, scope)) after[scope] = open_domain(transaction, scope, node);
  }
  // The building of a level will not come back to a slot that it has passed.
  if (const BulkWork paused = transaction.get(paused_work);
      paused.kind == BulkWork::Kind::build_level && after[node_scope] < paused.slot) {
    const Scope staged = staged_scope(transaction);
    after[staged] = open_domain(transaction, staged, node);
  }
  return after;
}

// Moves the node's memberships, and gives back the slot that it has left.
void resettle(Transaction& transaction, const Location& before, const Location& after) {
  const Slot from = before[node_scope];
  const Slot to = after[node_scope];
  for (Scope scope = rack_scope; scope < scope_limit; ++scope) {
    if (from == to && before[scope] == after[scope]) continue;
    // A domain must not lose its last member on the way; one slot has only one domain at a time.
    const bool leaves = before[scope] != nowhere;
    if (leaves && from == to) leave_domain(transaction, scope, before[scope], from);
    if (after[scope] != nowhere) join_domain(transaction, scope, after[scope], to);
    if (leaves && from != to) leave_domain(transaction, scope, before[scope], from);
  }
  if (from != to && from != nowhere) give_back_slot(transaction, before[rack_scope], from);
}

void move_containers(Transaction& transaction, Ref<NodeRecord> node, const Location& before,
                     const Location& after) {
  const TermTally tally = term_tally(transaction, node);
  add_tally(transaction, tally, after, 1);
  add_tally(transaction, tally, before, -1);
  allocations_on(node).for_each(transaction, [&](Ref<AllocationRecord> container) {
    const auto place = transaction.get(container[&AllocationRecord::membership]).place;
    transaction.set(place[&Member::slot], after[node_scope]);
  });
  note_movement(transaction, Movement::upheaval);
}

void move_counts(Transaction& transaction, Ref<NodeRecord> record, Tally old_tally, Tally new_tally,
                 const Location& before, const Location& after) {
  if (before == after) {
    std::erase_if(old_tally, [&](const auto& key) { return new_tally.erase(key) != 0; });
  } else if (before[node_scope] != nowhere) {
    move_containers(transaction, record, before, after);
  }
  add_tally(transaction, new_tally, after);
  remove_tally(transaction, old_tally, before);
}

}  // namespace

Node read_node(const Snapshot& view, Ref<NodeRecord> node) {
  return decode(Node{key_of(view, node)}, view.text(node[&NodeRecord::details]));
}

std::int64_t NodeStateReader::free_at(const std::string& name, Slot slot) {
  const auto [known, fresh] = resources_.try_emplace(name);
  if (fresh) {
    if (const auto record = resource_index().find(view_, name)) known->second = view_.get(record);
  }
  return known->second.free.get(view_, slot) + known->second.scattered.get(view_, slot);
}

NodeState NodeStateReader::read(Ref<NodeRecord> node) {
  const NodeRecord record = view_.get(node);
  details_.resize(record.details.size);
  view_.read(record.details.bytes.offset(), details_.data(), details_.size());
  NodeState state{.node = decode(Node{key_of(view_, node)}, details_),
                  .allocations = record.allocation_count};
  const Resources& capacity = state.node.capacity;
  const auto account = [&](const std::string& name, std::int64_t whole) {
    const std::int64_t free = free_at(name, record.location[node_scope]);
    if (whole == 0 && free == 0 && !capacity.contains(name)) return;
    std::int64_t used = 0;
    if (__builtin_sub_overflow(whole, free, &used)) used = INT64_MAX;
    state.used.emplace_hint(state.used.end(), name, Quantity::from_thousandths(used));
    state.free.emplace_hint(state.free.end(), name,
                            Quantity::from_thousandths(std::max<std::int64_t>(free, 0)));
  };
  for (const auto& [name, amount] : capacity) account(name, amount.thousandths());
  // An allocation may use what the node lacks.
  if (state.allocations != 0 && resource_index().size(view_) > capacity.size()) {
    for (const auto& name : resources_named(view_, node, {})) {
      if (!capacity.contains(name)) account(name, 0);
    }
  }
  return state;
}

Ref<NodeRecord> require_node(const Snapshot& view, store::Key name) {
  if (const auto node = node_index().find(view, name)) return node;
  throw Error(ErrorCode::not_found, "there is no node " + quote(name.text));
}

Tally own_tally(const Node& node) {
  Tally tally;
  for (const auto& [key, value] : node.labels) {
    tally.insert(column_key(ColumnKind::label_key, canonical_key(key)));
    tally.insert(column_key(ColumnKind::label, canonical_key(key), value));
  }
  if (!node.partition.empty()) {
    tally.insert(column_key(ColumnKind::partition, {}, node.partition));
    tally.insert(column_key(ColumnKind::partitioned));
  }
  for (const Taint& taint : node.taints) {
    tally.insert(taint_key(taint));
    tally.insert(*parent_key(taint_key(taint)));
  }
  tally.insert(column_key(node.schedulable ? ColumnKind::schedulable : ColumnKind::cordoned));
  return tally;
}

void put_node(Transaction& transaction, Node node) {
  auto record = node_index().find(transaction, node.name);
  const Node old = record ? read_node(transaction, record) : Node();

  normalise(node);
  if (old == node) return;
  announce_node_change(transaction);
  if (!record) {
    NodeRecord fresh;
    fresh.location.fill(nowhere);
    fresh.release_version = next_version(transaction);  // It may have existed before.
    record = node_index().insert(transaction, node.name, fresh);
  }

  const Location before = transaction.get(record[&NodeRecord::location]);
  const Location after = locate(transaction, record, node, before);
  Tally tally = own_tally(node);
  require_removable(transaction, tally.size(), scopes_to_leave(transaction));
  move_counts(transaction, record, before[node_scope] == nowhere ? Tally() : own_tally(old),
              std::move(tally), before, after);
  if (before[node_scope] != after[node_scope]) {
    for (const auto& name : resources_named(transaction, record, old.capacity)) {
      move_resource(transaction, name, before[node_scope], after[node_scope]);
    }
  }
  resettle(transaction, before, after);
  transaction.set(record[&NodeRecord::location], after);
  change_resources(transaction, record, old, node);
  assign(transaction, record[&NodeRecord::details], encode(only<part::value>(node)));
  log_put(transaction, node);
}

void update_node(Transaction& transaction, const NodeUpdate& update) {
  const auto record = node_index().find(transaction, update.name);
  Node node = record ? read_node(transaction, record) : Node{.name = update.name};
  node.rack = update.rack.value_or(node.rack);
  node.partition = update.partition.value_or(node.partition);
  node.schedulable = update.schedulable.value_or(node.schedulable);
  if (update.labels) {
    std::set<std::string_view> replaced;
    for (const auto& [key, value] : *update.labels) replaced.insert(canonical_key(key));
    std::erase_if(node.labels, [&](const auto& label) {
      return !update.merge_keys || replaced.contains(canonical_key(label.first));
    });
    node.labels.insert(update.labels->begin(), update.labels->end());
  }
  if (update.devices) {
    if (!update.merge_keys) node.devices.clear();
    for (const auto& [name, count] : *update.devices) {
      node.devices[name] = count;
      node.capacity.erase(name);
    }
  }
  node.taints = update.taints.value_or(node.taints);
  if (update.capacity) {
    if (!update.merge_keys) node.capacity.clear();
    for (const auto& [name, amount] : *update.capacity) node.capacity[name] = amount;
  }
  put_node(transaction, std::move(node));
}

void erase_node(Transaction& transaction, Ref<NodeRecord> node) {
  const Node value = read_node(transaction, node);
  const Location location = transaction.get(node[&NodeRecord::location]);
  announce_node_change(transaction);
  remove_tally(transaction, own_tally(value), location);
  change_resources(transaction, node, value, {});
  resettle(transaction, location, only_in(node_scope, nowhere));
  assign(transaction, node[&NodeRecord::details], {});
  node_index().erase(transaction, node);
  note_movement(transaction, Movement::upheaval);
  log_removal(transaction, value);
}

}  // namespace berth::table
