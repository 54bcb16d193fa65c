#include "bulk_work.hpp"

#include <berth/error.hpp>

#include <algorithm>

#include "names.hpp"
#include "table/index/topology.hpp"
#include "table/log/change_log.hpp"
#include "table/log/signals.hpp"
#include "table/records/allocations.hpp"
#include "table/records/apps.hpp"
#include "table/records/asks.hpp"
#include "table/records/levels.hpp"
#include "table/records/nodes.hpp"
#include "table/records/policies.hpp"
#include "table/records/shares.hpp"

namespace berth::table {
namespace {

At<BulkWork> bulk_work() {
  return root[&Root::bulk_work];
}

void start(Transaction& transaction, BulkWork::Kind kind, Ref<NodeRecord> node = {},
           Ref<AppRecord> app = {}) {
  transaction.set(bulk_work(), {.kind = kind, .slot = 0, .node = node, .app = app});
}

void finish(Transaction& transaction) {
  transaction.set(bulk_work(), {});
}

template <class List>
std::vector<std::string> ids_in(const Snapshot& view, const List& list) {
  std::vector<std::string> ids;
  list.for_each(view, [&](Ref<AllocationRecord> record) { ids.push_back(key_of(view, record)); });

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

void advance_app_removal(Transaction& transaction, Ref<AppRecord> app) {
  if (const auto request = requests_of(app).first(transaction)) {
    return erase_ask(transaction, entries_of(request).first(transaction));
  }
  if (const auto allocation = allocations_of(app).first(transaction)) {
    return release_allocation(transaction, allocation);
  }
  if (const auto job = first_job_of(transaction, app)) {
    advance_job_release(transaction, job);
    return;
  }
  if (const auto constraint = constraints_of(app).first(transaction)) {
    return erase_constraint(transaction, constraint);
  }
  const std::string id = key_of(transaction, app);
  assign(transaction, app[&AppRecord::details], {});
  set_queue(transaction, app, {});
  finish(transaction);
  close_app_if_idle(transaction, app);
  note_policy_change(transaction, policy_subject(id));
  log_removal(transaction, Application{id});
}

// ---- Levels: the slots before BulkWork::slot have their domains

void normalise_level(Level& level) {
  if (level.name == "label/" + level.label && std::ranges::all_of(level.label, is_word_character)) {
    return check_name("the level's label", level.label);
  }
  check_tag("the level", level.name);
  check_name("the level's label", level.label);
  level.name = lower_case(level.name);
  if (level.name == "node" || level.name == "rack") {
    throw Error(ErrorCode::invalid_argument, quote(level.name) + " is a scope already");
  }
}

void advance_level(Transaction& transaction, Slot slot) {
  const Scope scope = staged_scope(transaction);
  if (slot < extent_of(transaction, node_scope)) {
    if (const auto node = node_at(transaction, slot)) {
      // In a step of its own: clearing two chunks that were used before would fill the least
      // journal.
      if (make_room_for_slot(transaction, scope, slot)) return;
      enter_level(transaction, node, scope);
    }
    return transaction.set(bulk_work()[&BulkWork::slot], slot + 1);
  }
  admit_staged_level(transaction);
  finish(transaction);
}

void retreat_level(Transaction& transaction, Slot slot) {
  if (slot == 0) {
    vacate_staged_scope(transaction);
    return finish(transaction);
  }
  if (const auto node = node_at(transaction, slot - 1)) {
    leave_level(transaction, node, staged_scope(transaction));
  }
  transaction.set(bulk_work()[&BulkWork::slot], slot - 1);
}

}  // namespace

std::vector<std::string> start_removing_node(Transaction& transaction, std::string_view name) {
  const auto node = require_node(transaction, name);
  start(transaction, BulkWork::Kind::remove_node, node);
  return ids_in(transaction, allocations_on(node));
}

std::vector<std::string> start_removing_app(Transaction& transaction, std::string_view id) {
  const auto app = app_index().find(transaction, id);
  if (!app) return {};
  start(transaction, BulkWork::Kind::remove_app, {}, app);
  return ids_in(transaction, allocations_of(app));
}

std::vector<std::string> start_releasing_job(Transaction& transaction, std::string_view name) {
  std::vector<std::string> ids;
  const auto job = job_index().find(transaction, name);
  if (!job) return ids;
  start(transaction, BulkWork::Kind::release_job);
  transaction.set(jobs()[&Jobs::ending], job);
  for (const auto container : containers_of(transaction, job))
    ids.push_back(key_of(transaction, container));
  return ids;
}

void start_level(Transaction& transaction, Level level) {
  normalise_level(level);
  const auto declared = levels(transaction);
  if (const auto same = std::ranges::find(declared, level.name, &Level::name);
      same != declared.end()) {
    if (canonical_key(same->label) == canonical_key(level.label)) return;
    throw Error(ErrorCode::conflict, "level " + quote(level.name) + " is declared on the label " +
                                         quote(same->label) +
                                         ", and cannot be changed: declare it under another name, "
                                         "or apply a corrected dump to a new table");
  }
  const bool by_label = is_label_scope(level.name);
  const auto alike = std::ranges::count(
      declared, by_label, [](const Level& each) { return is_label_scope(each.name); });
  check_limit(by_label ? "label scopes" : "levels", alike + 1,
              by_label ? limits::label_scopes : limits::levels);
  stage_level(transaction, level);
  start(transaction, BulkWork::Kind::build_level);
}

void start_removing_level(Transaction& transaction, std::string_view name) {
  if (!is_label_scope(name))
    throw Error(ErrorCode::invalid_argument, quote(name) + " is not a label scope, so it stays");
  Scope scope = first_level;
  while (scope < scope_count(transaction) && level_at(transaction, scope).name != name) ++scope;
  if (!is_in_force(transaction, scope)) return;
  if (is_scope_named(transaction, name)) {
    throw Error(ErrorCode::conflict,
                quote(name) + " is named by a container, a constraint, a request or a job");
  }
  // No step may fail, since there is no way back.
  for (const auto node : node_index().all(transaction)) require_can_leave(transaction, node, scope);
  withdraw_level(transaction, scope);
  transaction.set(bulk_work(), {.kind = BulkWork::Kind::drop_level,
                                .slot = static_cast<Slot>(extent_of(transaction, node_scope)),
                                .node = {},
                                .app = {}});
}

void advance_bulk_work(Transaction& transaction) {
  const BulkWork work = transaction.get(bulk_work());
  switch (work.kind) {
    case BulkWork::Kind::remove_node:
      return advance_node_removal(transaction, work.node);
    case BulkWork::Kind::remove_app:
      return advance_app_removal(transaction, work.app);
    case BulkWork::Kind::release_job:
      if (advance_job_release(transaction, transaction.get(jobs()[&Jobs::ending])))
        finish(transaction);
      return;
    case BulkWork::Kind::build_level:
      return advance_level(transaction, work.slot);
    case BulkWork::Kind::drop_level:
      return retreat_level(transaction, work.slot);
    default:
      store::throw_damaged("its unfinished work is of no known kind");
  }
}

bool reverse_bulk_work(Transaction& transaction) {
  if (transaction.get(bulk_work()[&BulkWork::kind]) != BulkWork::Kind::build_level) return false;
  transaction.set(bulk_work()[&BulkWork::kind], BulkWork::Kind::drop_level);
  return true;
}

}  // namespace berth::table
