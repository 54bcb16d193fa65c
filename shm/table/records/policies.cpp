#include "policies.hpp"

#include "apps.hpp"
#include "names.hpp"
#include "table/index/shelves.hpp"
#include "table/log/change_log.hpp"

namespace berth::table {
namespace {

constexpr auto partition_index = index_at<PartitionRecord, root, &Root::partitions>;
constexpr auto constraint_shelves = shelves_at<ConstraintRecord, &Root::constraint_shelves>;

std::string key_for(const Constraint& constraint) {
  if (!constraint.name.empty()) check_name("the constraint's name", constraint.name);
  return encode(constraint.app, tag_set("the source tag", constraint.source_tags), constraint.name);
}

std::string shelf_key(std::string_view app, std::string_view tag) {
  return encode(app, tag);
}

// Returns the keys of the shelves on which the constraint may stand.
std::vector<std::string> shelf_keys(const Constraint& constraint) {
  auto tags = tag_set("the source tag", constraint.source_tags);
  if (tags.empty()) tags.emplace_back();
  return transformed(tags, [&](const std::string& tag) { return shelf_key(constraint.app, tag); });
}

void note_constraint_change(Transaction& transaction, PolicySubject shelf) {
  transaction.set(root[&Root::constraints_stamp], transaction.unique_number());
  note_policy_change(transaction, shelf);
}

Constraint read_constraint(const Snapshot& view, Ref<ConstraintRecord> record) {
  return decode<part::key>(Constraint{.expression = payload_of(view, record)},
                           key_of(view, record));
}

void sort_by_key(std::vector<Constraint>& constraints) {
  std::ranges::sort(constraints, {}, [](const Constraint& constraint) {
    return std::tie(constraint.app, constraint.source_tags, constraint.name);
  });
}

void unshelve(Transaction& transaction, Ref<ConstraintRecord> record, std::string_view owner) {
  note_constraint_change(transaction, constraint_shelves().remove(transaction, record));
  if (const auto app = app_index().find(transaction, owner)) {
    constraints_of(app).remove(transaction, record);
    close_app_if_idle(transaction, app);
  }
  constraint_index().erase(transaction, record);
}

}  // namespace

bool put_constraint(Transaction& transaction, const Constraint& constraint) {
  check_utf8("the expression", constraint.expression);
  const std::string key = key_for(constraint);
  const auto replaced = constraint_index().find(transaction, key);
  if (replaced) {
    if (payload_of(transaction, replaced) == constraint.expression) return true;
    unshelve(transaction, replaced, constraint.app);
  }
  const auto record = constraint_index().insert(transaction, key, {}, constraint.expression);
  note_constraint_change(transaction,
                         constraint_shelves().add(transaction, record, shelf_keys(constraint)));
  if (!constraint.app.empty()) {
    check_admitted(transaction, constraint.app);
    constraints_of(register_app(transaction, constraint.app)).push(transaction, record);
  }
  log_put(transaction, read_constraint(transaction, record));
  return static_cast<bool>(replaced);
}

bool remove_constraint(Transaction& transaction, const Constraint& constraint) {
  const auto record = constraint_index().find(transaction, key_for(constraint));
  if (record) erase_constraint(transaction, record);
  return static_cast<bool>(record);
}

void erase_constraint(Transaction& transaction, Ref<ConstraintRecord> record) {
  const Constraint erased = read_constraint(transaction, record);
  unshelve(transaction, record, erased.app);
  log_removal(transaction, erased);
}

std::vector<Constraint> constraints_for(const Snapshot& view, std::string_view app,
                                        std::span<const std::string> tags,
                                        std::vector<PolicySubject>& subjects) {
  std::vector<Constraint> found;
  const auto search = [&](const store::Key& key) {
    subjects.push_back(policy_subject(key));
    constraint_shelves().for_each_on(view, key, [&](Ref<ConstraintRecord> record) {
      Constraint constraint = read_constraint(view, record);
      if (std::ranges::includes(tags, constraint.source_tags))
        found.push_back(std::move(constraint));
    });
  };
  static const store::HashedKey for_all(shelf_key({}, {}));
  search(for_all.get());
  for (const auto& tag : tags) search(shelf_key({}, tag));
  if (!app.empty()) {
    search(shelf_key(app, {}));
    for (const auto& tag : tags) search(shelf_key(app, tag));
  }
  sort_by_key(found);
  return found;
}

bool is_shelved(const Snapshot& view, const Constraint& constraint) {
  const auto record = constraint_index().find(view, key_for(constraint));
  return record && constraint_shelves().holds(view, record, shelf_keys(constraint));
}

std::vector<Constraint> all_constraints(const Snapshot& view) {
  const auto read = [&](auto record) { return read_constraint(view, record); };
  auto found = transformed(constraint_index().all(view), read);
  sort_by_key(found);
  return found;
}

void put_partition(Transaction& transaction, const Partition& partition) {
  check_name("the partition", partition.name);
  const std::uint64_t exclusive = partition.exclusive ? 1 : 0;
  auto record = partition_index().find(transaction, partition.name);
  if (record && transaction.get(record).exclusive == exclusive) return;
  if (!record) record = partition_index().insert(transaction, partition.name);
  transaction.set(record[&PartitionRecord::exclusive], exclusive);
  note_policy_change(transaction, every_request);
  log_put(transaction, partition);
}

bool is_declared_partition(const Snapshot& view, std::string_view name) {
  return static_cast<bool>(partition_index().find(view, name));
}

std::vector<Partition> all_partitions(const Snapshot& view) {
  return transformed(partition_index().in_order_of_key(view), [&](auto record) {
    return Partition{.name = key_of(view, record), .exclusive = view.get(record).exclusive != 0};
  });
}

}  // namespace berth::table
