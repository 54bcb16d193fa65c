#include "nodes.hpp"

#include <berth/error.hpp>

#include <algorithm>
#include <limits>
#include <set>

#include "change_log.hpp"
#include "classes.hpp"
#include "codec.hpp"
#include "movements.hpp"
#include "names.hpp"
#include "resources.hpp"
#include "signals.hpp"
#include "slots.hpp"
#include "term_columns.hpp"
#include "topology.hpp"

namespace berth::table {
namespace {

// Checks the node, and gives it the one form that equal nodes share.
void normalise(Node& node) {
  check_name("the node's name", node.name);
  if (node.rack.empty()) node.rack = default_rack;
  check_name("the rack", node.rack);
  if (!node.partition.empty()) check_name("the partition", node.partition);
  check_resources(node.capacity);
  check_limit("labels", node.labels.size(), limits::labels);
  for (const auto& [key, value] : node.labels) check_label(key, value);
  const std::set<std::pair<std::string, std::string>> ordered(node.labels.begin(),
                                                              node.labels.end());
  node.labels = Labels(ordered.begin(), ordered.end());
}

std::string encode_node(const Node& node) {
  return encode(node.rack, node.partition, node.labels, node.capacity, node.schedulable);
}

// Every resource that the node or an allocation on it names.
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

void change_capacity(Transaction& transaction, Slot slot, const Resources& before,
                     const Resources& after) {
  for (const auto& [name, amount] : after) {
    const auto old = before.find(name);
    if (old == before.end()) {
      add_free(transaction, use_resource(transaction, name), slot, amount.thousandths());
    } else {
      add_free(transaction, resource_index().find(transaction, name), slot,
               amount.thousandths() - old->second.thousandths());
    }
  }
  for (const auto& [name, amount] : before) {
    if (after.contains(name)) continue;
    const auto resource = resource_index().find(transaction, name);
    add_free(transaction, resource, slot, -amount.thousandths());
    stop_using(transaction, resource);
  }
}

Index open_level_domain(Transaction& transaction, const Node& node, Scope scope) {
  const auto name = domain_name(node, level_at(transaction, scope));
  return name ? open_domain(transaction, scope, *name) : nowhere;
}

// Where the node now belongs. It keeps its slot unless its rack is another.
Location locate(Transaction& transaction, Ref<NodeRecord> record, const Node& node,
                const Location& before) {
  Location after = only_in(rack_scope, open_domain(transaction, rack_scope, node.rack));
  after[node_scope] = before[node_scope];
  if (after[rack_scope] != before[rack_scope]) {
    after[node_scope] = take_slot(transaction, after[rack_scope], record);
    transaction.set(record[&NodeRecord::seated_version], next_version(transaction));
  }
  for (Scope scope = first_level; scope < scope_count(transaction); ++scope) {
    after[scope] = open_level_domain(transaction, node, scope);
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
    std::erase_if(old_tally, [&](const auto& entry) { return new_tally.erase(entry.first) != 0; });
  } else if (before[node_scope] != nowhere) {
    move_containers(transaction, record, before, after);
  }
  add_tally(transaction, new_tally, after);
  remove_tally(transaction, old_tally, before);
}

}  // namespace

Node decode_node(std::string name, std::string_view details) {
  Node node{.name = std::move(name)};
  Decoder(details).take(node.rack, node.partition, node.labels, node.capacity, node.schedulable);
  return node;
}

Node read_node(const Snapshot& view, Ref<NodeRecord> node) {
  return decode_node(key_of(view, node), view.text(view.get(node[&NodeRecord::details])));
}

NodeState read_node_state(const Snapshot& view, Ref<NodeRecord> node) {
  NodeState state{.node = read_node(view, node),
                  .allocations = view.get(node[&NodeRecord::allocation_count])};
  const Resources& capacity = state.node.capacity;
  const Slot slot = slot_of(view, node);
  const auto account = [&](const std::string& name, std::int64_t whole) {
    const std::int64_t free = free_at(view, name, slot);
    if (whole == 0 && free == 0 && !capacity.contains(name)) return;
    std::int64_t used = 0;
    if (__builtin_sub_overflow(whole, free, &used)) used = std::numeric_limits<std::int64_t>::max();
    state.used[name] = Quantity::from_thousandths(used);
    state.free[name] = Quantity::from_thousandths(std::max<std::int64_t>(free, 0));
  };
  for (const auto& [name, amount] : capacity) account(name, amount.thousandths());
  // An allocation may use what the node lacks.
  if (resource_index().size(view) > capacity.size() && state.allocations != 0) {
    for (const auto& name : resources_named(view, node, {})) {
      if (!capacity.contains(name)) account(name, 0);
    }
  }
  return state;
}

Ref<NodeRecord> require_node(const Snapshot& view, store::Key name) {
  const auto node = node_index().find(view, name);
  if (!node) throw Error(ErrorCode::not_found, "there is no node " + quote(name.text));
  return node;
}

Tally own_tally(const Node& node) {
  Tally tally;
  for (const auto& [key, value] : node.labels) {
    tally[column_key(ColumnKind::label_key, canonical_key(key))] = 1;
    tally[column_key(ColumnKind::label, canonical_key(key), value)] = 1;
  }
  if (!node.partition.empty()) {
    tally[column_key(ColumnKind::partition, {}, node.partition)] = 1;
    tally[column_key(ColumnKind::partitioned)] = 1;
  }
  if (node.schedulable) tally[column_key(ColumnKind::schedulable)] = 1;
  return tally;
}

void put_node(Transaction& transaction, Node node) {
  normalise(node);
  const std::string details = encode_node(node);
  Node old{.schedulable = false};  // a new node starts as one that adds nothing, nowhere
  auto record = node_index().find(transaction, node.name);
  if (record) {
    old = read_node(transaction, record);
    if (old == node) return;
  } else {
    NodeRecord fresh;
    fresh.location.fill(nowhere);
    fresh.release_version = next_version(transaction);  // it may have been here before
    record = node_index().insert(transaction, node.name, fresh);
  }

  const Location before = transaction.get(record[&NodeRecord::location]);
  const Location after = locate(transaction, record, node, before);
  Tally tally = own_tally(node);
  require_removable(transaction, tally.size());
  move_counts(transaction, record, own_tally(old), std::move(tally), before, after);
  if (before[node_scope] != after[node_scope]) {
    for (const auto& name : resources_named(transaction, record, old.capacity)) {
      move_free(transaction, name, before[node_scope], after[node_scope]);
    }
  }
  change_capacity(transaction, after[node_scope], old.capacity, node.capacity);
  resettle(transaction, before, after);
  transaction.set(record[&NodeRecord::location], after);
  assign(transaction, record[&NodeRecord::details], details);
  send_signal(transaction, node_changed);
  log_event(transaction, Event::node, node.name, details);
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
  if (update.capacity) {
    if (!update.merge_keys) node.capacity.clear();
    for (const auto& [name, amount] : *update.capacity) node.capacity[name] = amount;
  }
  put_node(transaction, std::move(node));
}

void erase_node(Transaction& transaction, Ref<NodeRecord> node) {
  const Node value = read_node(transaction, node);
  const Location location = transaction.get(node[&NodeRecord::location]);
  remove_tally(transaction, own_tally(value), location);
  change_capacity(transaction, location[node_scope], value.capacity, {});
  resettle(transaction, location, only_in(node_scope, nowhere));
  assign(transaction, node[&NodeRecord::details], {});
  node_index().erase(transaction, node);
  note_movement(transaction, Movement::upheaval);
  send_signal(transaction, node_changed);
  log_event(transaction, Event::node_removed, value.name);
}

void enter_level(Transaction& transaction, Ref<NodeRecord> node, Scope scope) {
  const Node value = read_node(transaction, node);
  const Index domain = open_level_domain(transaction, value, scope);
  if (domain == nowhere) return;
  const Tally own = own_tally(value);
  const TermTally of_containers = term_tally(transaction, node);
  // If a later node fails, this must be undone: twice over, for the domain and the step's start.
  require_removable(transaction, own.size() + of_containers.size(), 2);
  join_domain(transaction, scope, domain, slot_of(transaction, node));
  add_tally(transaction, own, only_in(scope, domain));
  add_tally(transaction, of_containers, only_in(scope, domain), 1);
  transaction.set(node[&NodeRecord::location][scope], domain);
}

void leave_level(Transaction& transaction, Ref<NodeRecord> node, Scope scope) {
  const Index domain = transaction.get(node[&NodeRecord::location][scope]);
  if (domain == nowhere) return;
  add_tally(transaction, term_tally(transaction, node), only_in(scope, domain), -1);
  remove_tally(transaction, own_tally(read_node(transaction, node)), only_in(scope, domain));
  leave_domain(transaction, scope, domain, slot_of(transaction, node));
  transaction.set(node[&NodeRecord::location][scope], nowhere);
}

}  // namespace berth::table
