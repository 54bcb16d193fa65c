#include "bulk_work.hpp"

#include "table/records/allocations.hpp"
#include "table/records/apps.hpp"
#include "table/records/asks.hpp"
#include "table/records/nodes.hpp"
#include "table/records/policies.hpp"
#include "table/records/shares.hpp"

namespace berth::table {
namespace {

void release(Transaction& transaction, Ref<AllocationRecord> allocation, ReleasedIds* released) {
  if (released != nullptr) released->push_back(key_of(transaction, allocation));
  release_allocation(transaction, allocation);
}

void advance_node_removal(Transaction& transaction, Ref<NodeRecord> node, ReleasedIds* released) {
  if (const auto allocation = allocations_on(node).first(transaction)) {
    return release(transaction, allocation, released);
  }
  erase_node(transaction, node);
  transaction.set(bulk_work, {});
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
  transaction.set(bulk_work, {});
  close_app_if_idle(transaction, app);
  note_policy_change(transaction, policy_subject(id));
  log_removal(transaction, Application{id});
}

}  // namespace

void start_removing_node(Transaction& transaction, std::string_view name) {
  transaction.set(bulk_work,
                  {.kind = BulkWork::Kind::remove_node, .node = require_node(transaction, name)});
}

void start_removing_app(Transaction& transaction, std::string_view id) {
  const auto app = app_index().find(transaction, id);
  if (!app) return;
  if (transaction.get(paused_work).app == app) transaction.set(paused_work, {});
  transaction.set(bulk_work, {.kind = BulkWork::Kind::remove_app, .app = app});
}

std::vector<std::string> start_releasing_job(Transaction& transaction, std::string_view name) {
  const auto job = job_index().find(transaction, name);
  if (!job) return {};
  transaction.set(bulk_work, {.kind = BulkWork::Kind::release_job});
  transaction.set(jobs()[&Jobs::ending], job);
  return transformed(containers_of(transaction, job),
                     [&](auto each) { return key_of(transaction, each); });
}

void advance_bulk_work(Transaction& transaction, ReleasedIds* released) {
  const BulkWork work = transaction.get(bulk_work);
  switch (work.kind) {
    case BulkWork::Kind::remove_node:
      return advance_node_removal(transaction, work.node, released);
    case BulkWork::Kind::remove_app:
      return advance_app_removal(transaction, work.app, released);
    case BulkWork::Kind::release_job:
      if (advance_job_release(transaction, transaction.get(jobs()[&Jobs::ending])))
        transaction.set(bulk_work, {});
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
  const BulkWork::Kind kind = view.get(bulk_work).kind;
  return (kind == BulkWork::Kind::remove_app || kind == BulkWork::Kind::build_level) &&
         !has_paused_work(view);
}

void swap_paused_work(Transaction& transaction) {
  const BulkWork paused = transaction.get(paused_work);
  transaction.set(paused_work, transaction.get(bulk_work));
  transaction.set(bulk_work, paused);
}

}  // namespace berth::table
