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

At<BulkWork> paused_work() {
  return root[&Root::paused_work];
}

bool resume_level(Transaction& transaction) {
  if (transaction.get(paused_work()).kind != BulkWork::Kind::build_level) return false;
  swap_paused_work(transaction);
  return true;
}

void release(Transaction& transaction, Ref<AllocationRecord> allocation, ReleasedIds* released) {
  if (released != nullptr) released->push_back(key_of(transaction, allocation));
  release_allocation(transaction, allocation);
}

// ---- Removals

void advance_node_removal(Transaction& transaction, Ref<NodeRecord> node, ReleasedIds* released) {
  if (const auto allocation = allocations_on(node).first(transaction)) {
    return release(transaction, allocation, released);
  }
  erase_node(transaction, node);
  finish(transaction);
}

void advance_app_removal(Transaction& transaction, Ref<AppRecord> app, ReleasedIds* released) {
  if (const auto request = requests_of(app).first(transaction)) {
    return erase_ask(transaction, entries_of(request).first(transaction));
  }
  if (const auto allocation = allocations_of(app).first(transaction)) {
    return release(transaction, allocation, released);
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
      // This is a step of its own, since clearing two reused chunks would fill the smallest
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

void start_removing_node(Transaction& transaction, std::string_view name) {
  start(transaction, BulkWork::Kind::remove_node, require_node(transaction, name));
}

void start_removing_app(Transaction& transaction, std::string_view id) {
  const auto app = app_index().find(transaction, id);
  if (!app) return;
  if (transaction.get(paused_work()).app == app) transaction.set(paused_work(), {});
  start(transaction, BulkWork::Kind::remove_app, {}, app);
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
  if (resume_level(transaction)) return;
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
  if (resume_level(transaction)) return;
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

void advance_bulk_work(Transaction& transaction, ReleasedIds* released) {
  const BulkWork work = transaction.get(bulk_work());
  switch (work.kind) {
    case BulkWork::Kind::remove_node:
      return advance_node_removal(transaction, work.node, released);
    case BulkWork::Kind::remove_app:
      return advance_app_removal(transaction, work.app, released);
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

void finish_bulk_work(Transaction& transaction) {
  while (has_bulk_work(transaction)) advance_bulk_work(transaction);
  swap_paused_work(transaction);
  while (has_bulk_work(transaction)) advance_bulk_work(transaction);
}

bool can_pause_bulk_work(const Snapshot& view) {
  const BulkWork::Kind kind = view.get(bulk_work()).kind;
  return (kind == BulkWork::Kind::remove_app || kind == BulkWork::Kind::build_level) &&
         !has_paused_work(view);
}

void swap_paused_work(Transaction& transaction) {
  const BulkWork paused = transaction.get(paused_work());
  transaction.set(paused_work(), transaction.get(bulk_work()));
  transaction.set(bulk_work(), paused);
}

bool reverse_bulk_work(Transaction& transaction) {
  if (transaction.get(bulk_work()[&BulkWork::kind]) != BulkWork::Kind::build_level) return false;
  transaction.set(bulk_work()[&BulkWork::kind], BulkWork::Kind::drop_level);
  return true;
}

}  // namespace berth::table
