#include "jobs.hpp"

#include <berth/error.hpp>

#include <algorithm>
#include <iterator>

#include "allocations.hpp"
#include "apps.hpp"
#include "asks.hpp"
#include "change_log.hpp"
#include "footprint.hpp"
#include "names.hpp"
#include "nodes.hpp"
#include "policies.hpp"
#include "slots.hpp"
#include "topology.hpp"

namespace berth::table {
namespace {

At<Job> current_job() {
  return root[&Root::job];
}

void start(Transaction& transaction, Job::Kind kind, Ref<NodeRecord> node = {},
           Ref<AppRecord> app = {}) {
  Job job;
  job.kind = kind;
  job.node = node;
  job.app = app;
  if (app) job.next = allocations_of(app).first(transaction);
  transaction.set(current_job(), job);
}

void finish(Transaction& transaction) {
  assign(transaction, current_job()[&Job::details], {});
  transaction.set(current_job(), {});
}

template <class List>
std::vector<std::string> ids_in(const Snapshot& view, const List& list) {
  std::vector<std::string> ids;
  list.for_each(view, [&](Ref<AllocationRecord> record) { ids.push_back(key_of(view, record)); });
  std::ranges::reverse(ids);
  return ids;
}

// ---- Removals

void advance_node_removal(Transaction& transaction, Ref<NodeRecord> node) {
  if (const auto allocation = allocations_on(node).first(transaction)) {
    return release_allocation(transaction, allocation);
  }
  erase_node(transaction, node);
  finish(transaction);
}

// An application that is not declared goes by itself with its last possession, so the job finds it
// afresh by its id.
void advance_app_removal(Transaction& transaction, const Job& job) {
  const std::string id = transaction.text(job.details);
  if (const auto app = app_index().find(transaction, id)) {
    if (const auto request = requests_of(app).first(transaction)) {
      return erase_ask(transaction, entries_of(request).first(transaction));
    }
    if (const auto allocation = allocations_of(app).first(transaction)) {
      return release_allocation(transaction, allocation);
    }
    if (const auto constraint = constraints_of(app).first(transaction)) {
      return erase_constraint(transaction, constraint);
    }
    assign(transaction, app[&AppRecord::details], {});
    close_app_if_idle(transaction, app);
    advance_policy_epoch(transaction);
  }
  log_event(transaction, Event::app_removed, id);
  finish(transaction);
}

// ---- Levels: the slots before Job::slot have their domains

void advance_level(Transaction& transaction, Slot slot) {
  const Scope scope = scope_count(transaction);
  if (slot < extent_of(transaction, node_scope)) {
    if (const auto node = node_at(transaction, slot)) enter_level(transaction, node, scope);
    return transaction.set(current_job()[&Job::slot], slot + 1);
  }
  const Level level = level_at(transaction, scope);
  transaction.add(root[&Root::level_count], 1);
  advance_policy_epoch(transaction);
  log_event(transaction, Event::level, level.name, level.label);
  finish(transaction);
}

void retreat_level(Transaction& transaction, Slot slot) {
  if (slot == 0) {
    stage_level(transaction, {});
    return finish(transaction);
  }
  if (const auto node = node_at(transaction, slot - 1)) {
    leave_level(transaction, node, scope_count(transaction));
  }
  transaction.set(current_job()[&Job::slot], slot - 1);
}

// ---- Application tags
//
// First the new tags are counted. Then the job's details and the application's change places, and
// the old tags are uncounted. Both passes work on the tags that the job has and the application
// has not.

std::size_t columns_with(Footprint footprint, std::span<const std::string> app_tags) {
  footprint.app_tags = app_tags;
  std::size_t columns = 0;
  footprint.for_each_column(true, [&](std::string_view) { ++columns; });
  return columns;
}

void recount_next(Transaction& transaction, const Job& job, int sign) {
  std::vector<std::string> not_in_force;
  std::ranges::set_difference(app_tags_in(transaction, job.details), app_tags(transaction, job.app),
                              std::back_inserter(not_in_force));
  if (not_in_force.empty()) return transaction.set(current_job()[&Job::next], job.stop);

  const auto node = transaction.get(job.next[&AllocationRecord::node]);
  const Location location = transaction.get(node[&NodeRecord::location]);
  const StoredFootprint stored(transaction, job.next);
  if (sign > 0)
    require_removable(transaction,
                      columns_with(stored.get(), app_tags_in(transaction, job.details)));
  stored.get().for_each_tag([&](std::string_view tag) {
    for (const auto& app_tag : not_in_force) {
      add_to_column(transaction, column_key(ColumnKind::tagged_app_tag, app_tag, tag), location,
                    sign);
    }
  });
  transaction.set(current_job()[&Job::next], allocations_of(job.app).next(transaction, job.next));
}

// From the first allocation up to where the counting had come.
void turn_to_uncounting(Transaction& transaction, Job job) {
  job.kind = Job::Kind::uncount_app_tags;
  job.stop = job.next;
  job.next = allocations_of(job.app).first(transaction);
  transaction.set(current_job(), job);
}

void put_details_in_force(Transaction& transaction, Job job) {
  const auto details = job.app[&AppRecord::details];
  const Blob in_force = std::exchange(job.details, transaction.get(details));
  transaction.set(details, in_force);
  advance_policy_epoch(transaction);
  log_event(transaction, Event::app, key_of(transaction, job.app), transaction.text(in_force));
  turn_to_uncounting(transaction, job);
}

}  // namespace

std::vector<std::string> start_removing_node(Transaction& transaction, std::string_view name) {
  const auto node = require_node(transaction, name);
  start(transaction, Job::Kind::remove_node, node);
  return ids_in(transaction, allocations_on(node));
}

std::vector<std::string> start_removing_app(Transaction& transaction, std::string_view id) {
  const auto app = app_index().find(transaction, id);
  if (!app) return {};
  start(transaction, Job::Kind::remove_app);
  assign(transaction, current_job()[&Job::details], id);
  return ids_in(transaction, allocations_of(app));
}

void start_level(Transaction& transaction, Level level) {
  check_tag("the level", level.name);
  check_name("the level's label", level.label);
  for (char& letter : level.name) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  if (level.name == "node" || level.name == "rack") {
    throw Error(ErrorCode::invalid_argument, quote(level.name) + " is a scope already");
  }
  const auto declared = levels(transaction);
  if (const auto same = std::ranges::find(declared, level.name, &Level::name);
      same != declared.end()) {
    if (canonical_key(same->label) == canonical_key(level.label)) return;
    throw Error(ErrorCode::conflict, "level " + quote(level.name) + " is declared on the label " +
                                         quote(same->label) +
                                         ", and cannot be changed: declare it under another name, "
                                         "or apply a corrected dump to a new table");
  }
  check_limit("levels", declared.size() + 1, limits::levels);
  stage_level(transaction, level);
  start(transaction, Job::Kind::build_level);
}

void start_declaring_app(Transaction& transaction, const Application& application) {
  const std::string details = encode_app(application);
  check_name("the application's id", application.id);
  auto app = app_index().find(transaction, application.id);
  if (!app) app = app_index().insert(transaction, application.id);
  if (transaction.text(transaction.get(app[&AppRecord::details])) == details) return;
  start(transaction, Job::Kind::count_app_tags, {}, app);
  assign(transaction, current_job()[&Job::details], details);
}

void advance_job(Transaction& transaction) {
  const Job job = transaction.get(current_job());
  switch (job.kind) {
    case Job::Kind::remove_node:
      return advance_node_removal(transaction, job.node);
    case Job::Kind::remove_app:
      return advance_app_removal(transaction, job);
    case Job::Kind::build_level:
      return advance_level(transaction, job.slot);
    case Job::Kind::drop_level:
      return retreat_level(transaction, job.slot);
    case Job::Kind::count_app_tags:
      return job.next ? recount_next(transaction, job, 1) : put_details_in_force(transaction, job);
    case Job::Kind::uncount_app_tags:
      return job.next != job.stop ? recount_next(transaction, job, -1) : finish(transaction);
    default:
      store::throw_damaged("its unfinished work is of no known kind");
  }
}

bool reverse_job(Transaction& transaction) {
  const Job job = transaction.get(current_job());
  if (job.kind == Job::Kind::build_level) {
    transaction.set(current_job()[&Job::kind], Job::Kind::drop_level);
    return true;
  }
  if (job.kind != Job::Kind::count_app_tags) return false;
  turn_to_uncounting(transaction, job);
  return true;
}

}  // namespace berth::table
