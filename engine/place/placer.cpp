#include "placer.hpp"

#include <berth/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "names.hpp"
#include "query/explain.hpp"
#include "repeat.hpp"
#include "table/allocations.hpp"
#include "table/apps.hpp"
#include "table/change_log.hpp"
#include "table/classes.hpp"
#include "table/devices.hpp"
#include "table/leases.hpp"
#include "table/topology.hpp"

namespace berth::engine {
namespace {

using store::Transaction;

constexpr std::uint32_t most_conflicts = 3;
// Other writers wait for a search under the lock, so it gets this fraction of the budget.
constexpr std::size_t locked_budget_divisor = 4;

[[noreturn]] void refuse(const std::string& why) {
  throw Error(ErrorCode::invalid_argument, why);
}

// Returns the number of containers.
std::size_t check(std::span<const Want> wants, const PlaceOptions& options) {
  constexpr std::chrono::hours longest_lease(24 * 365 * 100);
  if (options.lease && (options.lease->count() <= 0 || *options.lease > longest_lease)) {
    refuse("a lease is from a millisecond to a hundred years");
  }
  std::size_t containers = 0;
  for (const Want& want : wants) {
    check_limit("containers in a gang", want.count, limits::gang_members);
    containers += want.count;
    if (!want.ids.empty() && want.ids.size() != want.count) {
      refuse(fmt::format("a member has {} ids for {} containers", want.ids.size(), want.count));
    }
  }
  check_limit("containers in a gang", containers, limits::gang_members);
  return containers;
}

IdSet checked_ids(std::span<const Want> wants) {
  IdSet ids;
  for (const Want& want : wants) {
    for (const auto& id : want.ids) {
      check_name("the allocation's id", id);
      if (!ids.insert(id).second) refuse("the id " + quote(id) + " is given twice");
    }
  }
  return ids;
}

std::vector<std::string> evict(Transaction& transaction, std::span<const std::string> ids) {
  std::vector<std::string> evicted;
  for (const auto& id : ids) {
    const auto record = table::allocation_index().find(transaction, id);
    if (!record) continue;
    release_allocation(transaction, record);
    evicted.push_back(id);
  }
  return evicted;
}

// Where each member's containers start in the answer.
std::vector<std::size_t> member_starts(std::span<const Want> wants) {
  std::vector<std::size_t> starts;
  if (wants.size() == 1) return starts;
  std::size_t next = 0;
  for (const Want& want : wants) starts.push_back(std::exchange(next, next + want.count));
  return starts;
}

std::size_t place_in_answer(const Step& step, std::span<const std::size_t> starts) {
  return (starts.empty() ? 0 : starts[step.member]) + step.copy;
}

}  // namespace

std::string fresh_id(const Snapshot& view, std::size_t number, const IdSet& reserved) {
  std::string id = "c" + std::to_string(table::next_version(view));
  // A batch is one version, however many placements it has.
  id.append("-").append(std::to_string(view.get(table::busy[&table::Busy::placements]) + number));
  // A table restored from a dump counts its versions afresh.
  while (table::allocation_index().find(view, id) || reserved.contains(id)) id += 'x';
  return id;
}

Outcome Placer::place(table::SharedTable& table, std::span<const Want> wants,
                      const PlaceOptions& options) {
  Order order{.wants = wants,
              .options = options,
              .containers = check(wants, options),
              .ids = checked_ids(wants)};
  std::optional<Outcome> outcome;
  Version version = 0;
  bool saw_job = false;  // which may yet be undone without a new version
  table.tidy();
  while (!outcome) {
    const bool optimistic =
        options.dry_run || (order.conflicts < most_conflicts && !table.in_batch());
    if (optimistic) {
      outcome = table.read([&](const Snapshot& view) {
        version = table.version_of(view);
        saw_job = table::has_job(view);
        return decide(view, order, budget_);
      });
      if (outcome) break;
    }
    version = table.write([&](Transaction& transaction) {
      if (!optimistic) outcome = decide(transaction, order, budget_ / locked_budget_divisor);
      if (outcome) return;
      const bool changed = optimistic && (saw_job || transaction.version() != version);
      outcome = commit(transaction, order, changed);
      if (outcome) return;
      transaction.abort();
      ++order.conflicts;
      chooser_.move_away();
    });
  }
  outcome->version = version;
  outcome->conflicts = order.conflicts;
  if (outcome->failure) outcome->failure->explanation.version = version;
  return std::move(*outcome);
}

// The whole answer, if that needs no write. Otherwise nothing, and steps_ are to be committed.
std::optional<Outcome> Placer::decide(const Snapshot& view, const Order& order,
                                      std::size_t budget) {
  if (auto made = first_answer(evaluator_, view, order.wants, order.options)) {
    return made;
  }
  for (const Want& want : order.wants) table::check_admitted(view, owner_of(want.query->request()));
  if (auto failure = find_nodes(view, order, budget)) return Outcome{.failure = std::move(failure)};
  if (!order.options.dry_run) return std::nullopt;
  Outcome outcome{.allocations = allocations(view, order)};
  IdSet listed;
  for (const auto& id : order.options.evict) {
    if (table::allocation_index().find(view, id) && listed.insert(id).second) {
      outcome.evicted.push_back(id);
    }
  }
  return outcome;
}

std::optional<Failure> Placer::find_nodes(const Snapshot& view, const Order& order,
                                          std::size_t budget) {
  if (order.wants.size() == 1 && order.containers == 1 && order.options.evict.empty()) {
    return find_one_node(view, order.wants[0]);
  }
  draft_.reset(view);
  Transaction trial(draft_);
  // Counts may change only between jobs, on a draft as on the table.
  while (table::has_job(trial)) table::advance_job(trial);
  evict(trial, order.options.evict);
  for (const Want& want : order.wants) want.query->refresh(trial);
  Finding finding = search(evaluator_, chooser_, draft_, order.wants, budget);
  if (auto* failure = std::get_if<Failure>(&finding)) return std::move(*failure);
  steps_ = std::get<std::vector<Step>>(std::move(finding));
  return std::nullopt;
}

std::optional<Failure> Placer::find_one_node(const Snapshot& view, const Want& want) {
  Query& query = *want.query;
  query.refresh(view);
  const auto slot = chooser_.best(view, query, query.plan(), pinned_slot(view, want));
  if (!slot)
    return Failure{.wanted = 1, .explanation = explain(evaluator_, view, query, want.node)};
  steps_.assign(1, {.slot = *slot, .devices = chooser_.best_devices(view, query, *slot)});
  return std::nullopt;
}

// What steps_ would make, in the order of the members.
std::vector<Allocation> Placer::allocations(const Snapshot& view, const Order& order) const {
  std::optional<Instant> expiry;
  if (order.options.lease) expiry = table::current_instant() + *order.options.lease;
  const auto starts = member_starts(order.wants);
  std::vector<Allocation> made(order.containers);
  for (const Step& step : steps_) {
    const Want& want = order.wants[step.member];
    const std::size_t place = place_in_answer(step, starts);
    made[place] = want.query->pattern();
    made[place].id = want.ids.empty() ? fresh_id(view, place, order.ids) : want.ids[step.copy];
    made[place].node = table::name_at(view, table::node_scope, step.slot);
    made[place].lease_expiry = expiry;
    made[place].devices = step.devices;
  }
  return made;
}

// Nothing if the table has changed against the steps: the transaction is then to be aborted.
std::optional<Outcome> Placer::commit(Transaction& transaction, const Order& order, bool recheck) {
  if (recheck) {
    if (auto made = first_answer(evaluator_, transaction, order.wants, order.options)) {
      return made;
    }
    const auto is_vacant = [&](const Step& step) {
      return !table::node_at(transaction, step.slot);
    };
    if (std::ranges::any_of(steps_, is_vacant)) return std::nullopt;
  }
  Outcome outcome{.evicted = evict(transaction, order.options.evict)};
  const IdSet evicted(outcome.evicted.begin(), outcome.evicted.end());
  outcome.allocations = allocations(transaction, order);
  const auto starts = member_starts(order.wants);
  for (const Step& step : steps_) {
    const Want& want = order.wants[step.member];
    if (recheck && !still_passes(transaction, want, step.slot)) return std::nullopt;
    Allocation& allocation = outcome.allocations[place_in_answer(step, starts)];
    table::Particulars particulars{.id = allocation.id,
                                   .lease_expiry = allocation.lease_expiry,
                                   .payload = {.replaced_itself = evicted.contains(allocation.id)}};
    // If another has taken its devices meanwhile, others of the node will do.
    particulars.devices = table::keep_devices(transaction, allocation.resources, step.slot,
                                              step.devices, table::Keep::if_they_have_room);
    const auto added =
        add_allocation(transaction, particulars, open_class(transaction, want.query->description()),
                       table::node_at(transaction, step.slot));
    allocation.devices = held_devices(transaction, added);
  }
  if (recheck && order.containers > 1 && !limits_still_hold(transaction, order))
    return std::nullopt;
  transaction.add(table::busy[&table::Busy::placements],
                  static_cast<std::int64_t>(order.containers));
  transaction.add(table::busy[&table::Busy::conflicts], order.conflicts);
  return outcome;
}

// The slot may be another node's by now. That node will do if it passes.
bool Placer::still_passes(const Snapshot& view, const Want& want, Slot slot) {
  if (!want.node.empty() && pinned_slot(view, want) != slot) return false;
  want.query->refresh(view);
  evaluator_.bind(binding_, view, want.query->plan());
  return evaluator_.holds(binding_, slot);
}

// With the whole gang on the table: a later member may have filled what an earlier one limits.
bool Placer::limits_still_hold(const Snapshot& view, const Order& order) const {
  std::map<table::Guard, Probe> probes;
  Operand count;
  for (const Step& step : steps_) {
    const Query& query = *order.wants[step.member].query;
    for (const table::Guard& limit : query.merged().limits) {
      auto probe = probes.find(limit);
      if (probe == probes.end()) {
        probe = probes.try_emplace(limit, guarded_count(limit), query.policies().levels).first;
      }
      evaluator_.bind(count, view, probe->second);
      const bool leaves_itself_out = limit.most == 0 && binds(limit, query.newcomer());
      if (count.observe(view, step.slot) > limit.most + (leaves_itself_out ? 1 : 0)) return false;
    }
  }
  return true;
}

}  // namespace berth::engine
