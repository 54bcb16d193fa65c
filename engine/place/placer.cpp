#include "placer.hpp"

#include <berth/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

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
  check_limit("scopes in 'compact'", options.compact.size(), table::first_level + limits::levels);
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

void check_size_of_answer(std::span<const Want> wants) {
  std::size_t bytes = 0;
  for (const Want& want : wants) bytes += want.count * want.query->allocation_bytes();
  check_limit("bytes in a gang's allocations, which each repeat their request", bytes,
              limits::answer_bytes);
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

// Those of the strict budgets that the evictions would break.
std::vector<Reason> budgets_against(const Snapshot& view, std::span<const std::string> ids) {
  if (ids.empty() || !table::has_budgets(view)) return {};
  std::vector<BudgetCheck::Class> stopped;
  for (const std::string_view id : std::set<std::string_view>(ids.begin(), ids.end())) {
    if (const auto record = table::allocation_index().find(view, id)) {
      stopped.push_back(class_of(view, record));
    }
  }
  BudgetCheck budgets(view);
  std::vector<Reason> reasons;
  for (const auto* broken : budgets.broken_by(stopped)) {
    if (is_strict(broken)) reasons.push_back(broken->reason());
  }
  return reasons;
}

Closeness closeness_of(const Snapshot& view, const PlaceOptions& options) {
  Closeness closeness;
  if (options.within.empty() && options.compact.empty()) return closeness;
  const auto scope_of = [&](const std::string& text) {
    return scope_named(scope_name(view, text), level_names(view));
  };
  if (!options.within.empty()) closeness.within = scope_of(options.within);
  for (const auto& text : options.compact) {
    const Scope scope = scope_of(text);
    if (std::ranges::count(closeness.compact, scope) > 0) {
      refuse("'compact' has the scope " + quote(text) + " twice");
    }
    closeness.compact.push_back(scope);
  }
  return closeness;
}

// Where each member's containers start in the answer.
std::vector<std::size_t> member_starts(std::size_t members, std::span<const Step> steps) {
  std::vector<std::size_t> starts;
  if (members == 1) return starts;
  starts.resize(members);
  for (const Step& step : steps) ++starts[step.member];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), std::size_t{0});
  return starts;
}

std::size_t place_in_answer(const Step& step, std::span<const std::size_t> starts) {
  return (starts.empty() ? 0 : starts[step.member]) + step.copy;
}

// A batch is one version, however many placements it has.
std::string usual_id(const Snapshot& view, std::size_t number) {
  const fmt::format_int version(table::next_version(view));
  const fmt::format_int count(view.get(table::busy[&table::Busy::placements]) + number);
  return concatenated({"c", {version.data(), version.size()}, "-", {count.data(), count.size()}});
}

// What the commit of a lone container will look up.
class Arrival {
 public:
  Arrival(const Snapshot& view, const Want& want)
      : view_(view),
        description_(want.query->description()),
        kind_(class_hash(description_)),
        id_({}, store::Key(want.ids.empty() ? usual_id(view, 0) : want.ids[0]).hash) {}

  void prefetch_buckets() const {
    prefetch_class_buckets(view_, description_, kind_);
    table::allocation_index().prefetch_bucket(view_, id_);
  }

  // A while later.
  void prefetch_records(Slot slot) const {
    prefetch_class_records(view_, description_, kind_);
    table::allocation_index().prefetch_record(view_, id_);
    view_.prefetch(table::node_at(view_, slot).offset(), sizeof(table::NodeRecord));
  }

 private:
  const Snapshot& view_;
  table::Description description_;
  std::uint32_t kind_;
  store::Key id_;
};

}  // namespace

std::string fresh_id(const Snapshot& view, std::size_t number, const IdSet& reserved) {
  std::string id = usual_id(view, number);
  // A table restored from a dump counts its versions afresh.
  while (table::allocation_index().find(view, id) || reserved.contains(id)) id += 'x';
  return id;
}

Outcome Placer::place(table::SharedTable& table, std::span<const Want> wants,
                      const PlaceOptions& options) {
  const std::size_t containers = check(wants, options);
  IdSet ids = checked_ids(wants);
  Committer committer(table, options.dry_run);
  const Order order{wants, options, containers, std::move(ids), committer};
  std::optional<Outcome> outcome;
  const auto needs_write = [&](const Snapshot& view) { return !(outcome = decide(view, order)); };
  const auto write = [&](Transaction& transaction, bool table_changed) {
    outcome = commit(transaction, order, table_changed);
    if (!outcome) transaction.abort();
    return outcome.has_value();
  };
  while (!committer.attempt(needs_write, write)) chooser_.move_away();
  committer.stamp(*outcome);
  return std::move(*outcome);
}

// The whole answer, if that needs no write. Otherwise nothing, and steps_ are to be committed.
std::optional<Outcome> Placer::decide(const Snapshot& view, const Order& order) {
  if (auto made = first_answer(evaluator_, view, order.wants, order.options)) {
    return made;
  }
  for (const Want& want : order.wants) table::check_admitted(view, owner_of(want.query->request()));
  if (auto failure = find_nodes(view, order)) return Outcome{.failure = std::move(failure)};
  if (!order.options.dry_run) return std::nullopt;
  Outcome outcome;
  IdSet listed;
  for (const auto& id : order.options.evict) {
    if (table::allocation_index().find(view, id) && listed.insert(id).second) {
      outcome.evicted.push_back(id);
    }
  }
  outcome.evicted.insert(outcome.evicted.end(), warrant_.ids.begin(), warrant_.ids.end());
  outcome.allocations = allocations(view, order, outcome.evicted);
  return outcome;
}

std::size_t Placer::budget_for(const Order& order) const {
  return order.committer.decides_under_lock() ? budget_ / locked_budget_divisor : budget_;
}

std::optional<Failure> Placer::find_nodes(const Snapshot& view, const Order& order) {
  warrant_ = {};
  const auto& listed = order.options.evict;
  const bool needs_draft = !order.is_one_container() || order.may_preempt();
  if (listed.empty() && !(needs_draft && table::has_job(view))) return find_room(view, order);
  if (auto budgets = budgets_against(view, listed); !budgets.empty()) {
    const std::size_t nodes = table::node_index().size(view);
    for (Reason& reason : budgets) reason.rejected = nodes;
    return Failure{.wanted = order.containers,
                   .explanation = {.total = nodes, .reasons = std::move(budgets)}};
  }
  Trial trial(after_evict_, view);
  evict(trial, listed);
  return find_room(trial, order);
}

std::optional<Failure> Placer::find_room(const Snapshot& view, const Order& order) {
  for (const Want& want : order.wants) want.query->refresh(view);
  check_size_of_answer(order.wants);
  const Closeness closeness = closeness_of(view, order.options);
  std::optional<Failure> failure;
  if (!quota_check(view, order.wants).passes()) {
    // Only a preemption can help.
  } else if (order.is_one_container()) {
    if (find_one_node(view, order)) return std::nullopt;
  } else {
    Trial trial(draft_, view);
    Finding finding =
        find_gang(evaluator_, chooser_, trial, order.wants, closeness, budget_for(order));
    if (auto* steps = std::get_if<std::vector<Step>>(&finding)) {
      steps_ = std::move(*steps);
      return std::nullopt;
    }
    failure = std::get<Failure>(std::move(finding));
  }
  if (!order.may_preempt()) return failure ? std::move(*failure) : refusal(view, order);

  auto verdict =
      preemptor_.find(view, {order.wants, order.options, closeness, budget_for(order)}, steps_);
  if (auto* warrant = std::get_if<Warrant>(&verdict)) {
    warrant_ = std::move(*warrant);
    return std::nullopt;
  }
  if (!failure) failure = refusal(view, order);
  std::get<Preemptor::Refused>(std::move(verdict)).add_to(*failure);
  return failure;
}

bool Placer::find_one_node(const Snapshot& view, const Order& order) {
  const Want& want = order.wants[0];
  const Query& query = *want.query;
  // The commit's cache misses are taken during the search, and so outside the lock.
  std::optional<Arrival> arrival;
  if (!order.options.dry_run) arrival.emplace(view, want).prefetch_buckets();
  const auto slot = chooser_.best(view, query, query.plan(), {.pinned = pinned_slot(view, want)});
  if (!slot) return false;
  if (arrival) arrival->prefetch_records(*slot);
  steps_.assign(1, {.slot = *slot, .devices = chooser_.best_devices(view, query, *slot)});
  return true;
}

// Where no search has said why: for a lone container, or for the member that exceeds a quota.
Failure Placer::refusal(const Snapshot& view, const Order& order) {
  Failure failure;
  QuotaCheck quotas(view);
  for (const Want& want : order.wants) {
    if (quotas.passes()) failure.member = &want - order.wants.data();
    quotas.add(want.query->request(), want.least());
    failure.wanted += want.least();
  }
  const Want& want = order.wants[failure.member];
  failure.explanation = explain(evaluator_, view, *want.query, want.node);
  quotas.add_to(failure.explanation);
  return failure;
}

// What steps_ would make, in the order of the members.
std::vector<Allocation> Placer::allocations(const Snapshot& view, const Order& order,
                                            std::span<const std::string> evicted) const {
  const IdSet gone(evicted.begin(), evicted.end());
  std::optional<Instant> expiry;
  if (order.options.lease) expiry = table::current_instant() + *order.options.lease;
  const std::string within =
      order.options.within.empty() ? std::string() : scope_name(view, order.options.within);
  const auto starts = member_starts(order.wants.size(), steps_);
  std::vector<Allocation> made(steps_.size());
  for (const Step& step : steps_) {
    const Want& want = order.wants[step.member];
    const std::size_t place = place_in_answer(step, starts);
    want.query->describe_in(made[place]);
    made[place].id = want.ids.empty() ? fresh_id(view, place, order.ids) : want.ids[step.copy];
    made[place].node = table::name_at(view, table::node_scope, step.slot);
    made[place].lease_expiry = expiry;
    made[place].devices = step.devices;
    made[place].within = within;
    made[place].replaced_itself = !want.ids.empty() && gone.contains(made[place].id);
  }
  // Without ids nobody can ask again.
  if (!made.empty() && !order.ids.empty()) made[0].evicted = warrant_.ids;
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
    if (std::ranges::any_of(steps_, is_vacant) || !is_still_within(transaction, order) ||
        !budgets_against(transaction, order.options.evict).empty()) {
      return std::nullopt;
    }
  }
  Outcome outcome{.evicted = evict(transaction, order.options.evict)};
  if (recheck && !may_still_evict(transaction, order)) return std::nullopt;
  std::ranges::move(evict(transaction, warrant_.ids), std::back_inserter(outcome.evicted));
  if (recheck && !quota_check(transaction, order.wants, steps_).passes()) return std::nullopt;
  if (!add_all(transaction, order, recheck, outcome)) return std::nullopt;
  transaction.add(table::busy[&table::Busy::placements], std::ssize(steps_));
  transaction.add(table::busy[&table::Busy::conflicts], order.committer.conflicts());
  return outcome;
}

bool Placer::may_still_evict(const Snapshot& view, const Order& order) {
  if (warrant_.ids.empty()) return true;
  for (const Want& want : order.wants) want.query->refresh(view);
  const Closeness closeness = closeness_of(view, order.options);
  return preemptor_.still_holds(view, {order.wants, order.options, closeness, 0}, steps_, warrant_);
}

// False if one of them no longer passes.
bool Placer::add_all(Transaction& transaction, const Order& order, bool recheck, Outcome& outcome) {
  // A transaction asks for the pages' stamps as well, which the search had no use for.
  if (order.is_one_container()) {
    const table::Description description = order.wants[0].query->description();
    prefetch_class_buckets(transaction, description, class_hash(description));
  }
  outcome.allocations = allocations(transaction, order, outcome.evicted);
  const auto starts = member_starts(order.wants.size(), steps_);
  for (const Step& step : steps_) {
    const Want& want = order.wants[step.member];
    if (recheck && !still_passes(transaction, want, step.slot)) return false;
    Allocation& allocation = outcome.allocations[place_in_answer(step, starts)];
    table::Particulars particulars{.id = allocation.id,
                                   .lease_expiry = allocation.lease_expiry,
                                   .payload = table::encode_payload(allocation)};

    // If another has taken its devices meanwhile, others of the node will do.
    particulars.devices = table::keep_devices(transaction, allocation.resources, step.slot,
                                              step.devices, table::Keep::if_they_have_room);
    const auto added =
        add_allocation(transaction, particulars, open_class(transaction, want.query->description()),
                       table::node_at(transaction, step.slot));
    allocation.devices = held_devices(transaction, added);
  }
  return !recheck || steps_.size() == 1 ||
         limits_hold(evaluator_, transaction, order.wants, steps_);
}

// The slot may be another node's by now. That node will do if it passes.
bool Placer::still_passes(const Snapshot& view, const Want& want, Slot slot) {
  if (!want.node.empty() && pinned_slot(view, want) != slot) return false;
  want.query->refresh(view);
  evaluator_.bind(binding_, view, want.query->plan());
  return evaluator_.holds(binding_, slot);
}

bool Placer::is_still_within(const Snapshot& view, const Order& order) const {
  const std::optional<Scope> scope = closeness_of(view, order.options).within;
  return !scope || std::ranges::all_of(steps_, [&](const Step& step) {
    const Index domain = table::index_in(view, *scope, step.slot);
    return domain != table::nowhere && domain == table::index_in(view, *scope, steps_[0].slot);
  });
}

}  // namespace berth::engine
