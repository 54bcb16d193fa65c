#include "policies.hpp"

#include <algorithm>
#include <tuple>

#include "apps.hpp"
#include "change_log.hpp"
#include "codec.hpp"
#include "names.hpp"

namespace berth::table {
namespace {

HashIndex<ConstraintShelf> shelf_index() {
  return HashIndex<ConstraintShelf>(root[&Root::constraint_shelves]);
}

HashIndex<PartitionRecord> partition_index() {
  return HashIndex<PartitionRecord>(root[&Root::partitions]);
}

auto constraints_on(Ref<ConstraintShelf> shelf) {
  return store::List<ConstraintRecord, &ConstraintRecord::on_shelf>(shelf[&ConstraintShelf::first]);
}

std::string key_for(const Constraint& constraint) {
  if (!constraint.name.empty()) check_name("the constraint's name", constraint.name);
  return encode(constraint.app, tag_set("the source tag", constraint.source_tags), constraint.name);
}

std::string shelf_key(std::string_view app, std::string_view first_tag) {
  return encode(app, first_tag);
}

std::string shelf_key(std::string_view constraint_key) {
  const Constraint constraint = decode_constraint(constraint_key, {});
  return shelf_key(constraint.app,
                   constraint.source_tags.empty() ? std::string() : constraint.source_tags[0]);
}

Constraint read_constraint(const Snapshot& view, Ref<ConstraintRecord> record) {
  return decode_constraint(key_of(view, record), payload_of(view, record));
}

void sort_by_key(std::vector<Constraint>& constraints) {
  std::ranges::sort(constraints, {}, [](const Constraint& constraint) {
    return std::tie(constraint.app, constraint.source_tags, constraint.name);
  });
}

void unshelve(Transaction& transaction, Ref<ConstraintRecord> record, std::string_view key) {
  const auto shelf = shelf_index().find(transaction, shelf_key(key));
  constraints_on(shelf).remove(transaction, record);
  if (!constraints_on(shelf).first(transaction)) shelf_index().erase(transaction, shelf);
  if (const auto app = app_index().find(transaction, decode_constraint(key, {}).app)) {
    constraints_of(app).remove(transaction, record);
    close_app_if_idle(transaction, app);
  }
  constraint_index().erase(transaction, record);
  advance_policy_epoch(transaction);
}

}  // namespace

Constraint decode_constraint(std::string_view key, std::string expression) {
  Constraint constraint{.expression = std::move(expression)};
  Decoder(key).take(constraint.app, constraint.source_tags, constraint.name);
  return constraint;
}

bool put_constraint(Transaction& transaction, const Constraint& constraint) {
  check_utf8("the expression", constraint.expression);
  const std::string key = key_for(constraint);
  const auto replaced = constraint_index().find(transaction, key);
  if (replaced) {
    if (payload_of(transaction, replaced) == constraint.expression) return true;
    unshelve(transaction, replaced, key);
  }
  const auto record = constraint_index().insert(transaction, key, {}, constraint.expression);
  const std::string place = shelf_key(key);
  const auto shelf = shelf_index().find(transaction, place);
  constraints_on(shelf ? shelf : shelf_index().insert(transaction, place))
      .push(transaction, record);
  if (!constraint.app.empty()) {
    constraints_of(open_app(transaction, constraint.app)).push(transaction, record);
  }
  advance_policy_epoch(transaction);
  log_event(transaction, Event::constraint, key, constraint.expression);
  return static_cast<bool>(replaced);
}

bool remove_constraint(Transaction& transaction, const Constraint& constraint) {
  const auto record = constraint_index().find(transaction, key_for(constraint));
  if (record) erase_constraint(transaction, record);
  return static_cast<bool>(record);
}

void erase_constraint(Transaction& transaction, Ref<ConstraintRecord> record) {
  const std::string key = key_of(transaction, record);
  unshelve(transaction, record, key);
  log_event(transaction, Event::constraint_removed, key);
}

std::vector<Constraint> constraints_for(const Snapshot& view, std::string_view app,
                                        std::span<const std::string> tags) {
  std::vector<Constraint> found;
  const auto search = [&](std::string_view owner, std::string_view first_tag) {
    const auto shelf = shelf_index().find(view, shelf_key(owner, first_tag));
    if (!shelf) return;
    constraints_on(shelf).for_each(view, [&](Ref<ConstraintRecord> record) {
      Constraint constraint = read_constraint(view, record);
      if (std::ranges::includes(tags, constraint.source_tags))
        found.push_back(std::move(constraint));
    });
  };
  const auto search_owner = [&](std::string_view owner) {
    search(owner, {});
    for (const auto& tag : tags) search(owner, tag);
  };
  search_owner({});
  if (!app.empty()) search_owner(app);
  sort_by_key(found);
  return found;
}

bool is_shelved(const Snapshot& view, const Constraint& constraint) {
  const std::string key = key_for(constraint);
  const auto record = constraint_index().find(view, key);
  const auto shelf = shelf_index().find(view, shelf_key(key));
  if (!record || !shelf) return false;
  const auto before = view.get(record[&ConstraintRecord::on_shelf]).previous;
  const auto list = constraints_on(shelf);
  return (before ? list.next(view, before) : list.first(view)) == record;
}

std::vector<Constraint> all_constraints(const Snapshot& view) {
  std::vector<Constraint> found;
  for (const auto record : constraint_index().all(view)) {
    found.push_back(read_constraint(view, record));
  }
  sort_by_key(found);
  return found;
}

void put_partition(Transaction& transaction, const Partition& partition) {
  check_name("the partition", partition.name);
  const std::uint64_t exclusive = partition.exclusive ? 1 : 0;
  auto record = partition_index().find(transaction, partition.name);
  if (record && transaction.get(record[&PartitionRecord::exclusive]) == exclusive) return;
  if (!record) record = partition_index().insert(transaction, partition.name);
  transaction.set(record[&PartitionRecord::exclusive], exclusive);
  advance_policy_epoch(transaction);
  log_event(transaction, Event::partition, partition.name, partition.exclusive);
}

bool is_declared_partition(const Snapshot& view, std::string_view name) {
  return static_cast<bool>(partition_index().find(view, name));
}

std::vector<Partition> all_partitions(const Snapshot& view) {
  std::vector<Partition> found;
  for (const auto record : partition_index().all(view)) {
    found.push_back({.name = key_of(view, record),
                     .exclusive = view.get(record[&PartitionRecord::exclusive]) != 0});
  }
  std::ranges::sort(found, {}, &Partition::name);
  return found;
}

}  // namespace berth::table
