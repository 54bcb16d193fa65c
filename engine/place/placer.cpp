#include "placer.hpp"

#include <berth/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "explain.hpp"
#include "names.hpp"
#include "table/index/classes.hpp"
#include "table/index/topology.hpp"
#include "table/log/change_log.hpp"
#include "table/records/allocations.hpp"
#include "table/records/apps.hpp"

namespace berth::engine {
namespace {

// Other writers wait for a search under the lock, so it gets this fraction of the budget.
constexpr std::size_t locked_budget_divisor = 4;

[[noreturn]] void refuse(const std::string& why) {
  throw Error(ErrorCode::invalid_argument, why);
}

// Returns the number of containers.
std::size_t check(std::span<const Member> members, const PlaceOptions& options) {
  constexpr std::chrono::hours longest_lease(24 * 365 * 100);
  if (options.lease && (options.lease->count() <= 0 || *options.lease > longest_lease)) {
    refuse("a lease is from a millisecond to a hundred years");
  }
  check_limit("scopes in 'compact'", options.compact.size(), table::first_level + limits::levels);
  std::size_t containers = 0;
  for (const Member& member : members) {
    check_limit("containers in a gang", member.count, limits::gang_members);
    containers += member.count;
    if (!member.ids.empty() && member.ids.size() != member.count) {
      refuse(fmt::format("a member has {} ids for {} containers", member.ids.size(), member.count));
    }
  }
  check_limit("containers in a gang", containers, limits::gang_members);
  return containers;
}

void check_size_of_answer(std::span<const Member> members) {
  std::size_t bytes = 0;
  for (const Member& member : members) bytes += member.count * member.query->allocation_bytes();
  check_limit("bytes in a gang's allocations, which each repeat their request", bytes,
              limits::answer_bytes);
}

void check_ids(std::span<const Member> members) {
  std::unordered_set<std::string_view> ids;
  for (const Member& member : members) {
    for (const auto& id : member.ids) {
      check_name("the allocation's id", id);
      if (!ids.insert(id).second) refuse("the id " + quote(id) + " is given twice");
    }
  }
}

// Those of the ids that the table has, each once.
std::vector<std::string> existing(const Snapshot& view, std::span<const std::string> ids) {
  std::vector<std::string> found;
  std::unordered_set<std::string_view> seen;
  for (const auto& id : ids) {
    if (table::allocation_index().find(view, id) && seen.insert(id).second) found.push_back(id);
  }
  return found;
}

// A budget that allows so many disruptions has that many fewer for the victims of a preemption.
void evict(Trial& trial, std::span<const std::string> ids) {
  for (const auto& id : ids) {
    const auto container = table::require_allocation(trial, id);
    for (const auto record : budgets_over(trial, class_of(trial, container))) {
      table::StoredBudget stored = read_budget(trial, record);
      if (stored.budget.disruptions_allowed.value_or(0) == 0) continue;
      --*stored.budget.disruptions_allowed;
      put_budget(trial, stored);
    }
    release_allocation(trial, container);
  }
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

// The answer lists the containers member by member.
void add_arrivals(const Snapshot& view, std::span<const Member> members,
                  std::span<const Assignment> assignments, Decision& decision) {
  std::vector<std::size_t> starts(members.size());
  for (const Assignment& assignment : assignments) ++starts[assignment.member];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), std::size_t{0});
  decision.arrivals.reserve(assignments.size());
  for (const Assignment& assignment : assignments) {
    const Member& member = members[assignment.member];
    decision.arrivals.push_back({.query = member.query,
                                 .slot = assignment.slot,
                                 .node = table::name_at(view, table::node_scope, assignment.slot),
                                 .id = member.ids.empty() ? "" : member.ids[assignment.copy],
                                 .number = starts[assignment.member] + assignment.copy,
                                 .devices = assignment.devices});
  }
}

// Payloads keep what a move and a repeat need to know. Without ids, nobody can ask again.
void add_payloads(const std::string& within, std::span<const std::string> victims,
                  Decision& decision) {
  if (within.empty() && decision.departures.empty()) return;
  const std::unordered_set<std::string_view> gone(decision.departures.begin(),
                                                  decision.departures.end());
  const bool has_ids =
      std::ranges::any_of(decision.arrivals, [](const Arrival& each) { return !each.id.empty(); });
  for (Arrival& arrival : decision.arrivals) {
    Allocation own{.within = within, .replaced_itself = gone.contains(arrival.id)};
    if (arrival.number == 0 && has_ids) own.evicted.assign(victims.begin(), victims.end());
    arrival.payload = table::encode_payload(own);
  }
}

bool shares_one_domain(const Snapshot& view, Scope scope, std::span<const Assignment> assignments) {
  return std::ranges::all_of(assignments, [&](const Assignment& assignment) {
    const Index domain = table::index_in(view, scope, assignment.slot);
    return domain != table::nowhere && domain == table::index_in(view, scope, assignments[0].slot);
  });
}

Outcome outcome_of(Decision decision) {
  Outcome outcome{.allocations = std::vector<Allocation>(decision.arrivals.size()),
                  .evicted = std::move(decision.departures)};
  for (const Arrival& arrival : decision.arrivals)
    outcome.allocations[arrival.number] = arrival.allocation();
  return outcome;
}

}  // namespace

Outcome Placer::place(table::SharedTable& table, std::span<const Member> members,
                      const PlaceOptions& options) {
  Order order{members, options, check(members, options)};
  check_ids(members);
  Committer committer(table, evaluator_, options.dry_run);
  for (;; chooser_.move_away()) {
    order.search_budget =
        committer.decides_under_lock() ? budget_ / locked_budget_divisor : budget_;
    auto decided = committer.decide([&](const Snapshot& view) { return decide(view, order); });
    auto* decision = std::get_if<Decision>(&decided);
    if (decision == nullptr) return committer.stamped(std::get<Outcome>(std::move(decided)));
    if (options.dry_run || committer.commit(*decision))
      return committer.stamped(outcome_of(std::move(*decision)));
  }
}

// Returns the whole answer if that needs no write: a refusal, or the answer to an earlier call.
std::variant<Decision, Outcome> Placer::decide(const Snapshot& view, const Order& order) {
  const PlaceOptions& options = order.options;
  if (auto earlier = first_answer(evaluator_, view, order.members, options))
    return std::move(*earlier);
  for (const Member& member : order.members)
    table::check_admitted(view, owner_of(member.query->request()));
  std::vector<std::string> listed = existing(view, options.evict);
  if (auto budgets = budgets_against(view, listed); !budgets.empty()) {
    const std::size_t nodes = table::node_index().size(view);
    for (Reason& reason : budgets) reason.rejected = nodes;
    return Outcome{.failure =
                       Failure{.wanted = order.containers,
                               .explanation = {.total = nodes, .reasons = std::move(budgets)}}};
  }

  std::optional<Trial> trial;
  const bool needs_draft = !order.is_one_container() || order.may_preempt();
  if (!listed.empty() || (needs_draft && table::has_bulk_work(view))) {
    trial.emplace(after_evict_, view);
    evict(*trial, existing(*trial, listed));
  }
  auto found = find_room(trial ? *trial : view, order);
  if (auto* failure = std::get_if<Failure>(&found)) return Outcome{.failure = std::move(*failure)};

  PlacementPlan& plan = std::get<PlacementPlan>(found);
  Decision decision{.departures = listed, .lease = options.lease};
  decision.departures.insert(decision.departures.end(), plan.ids.begin(), plan.ids.end());
  add_arrivals(view, order.members, plan.assignments, decision);
  add_payloads(options.within.empty() ? "" : scope_name(view, options.within), plan.ids, decision);
  if (decision.arrivals.size() == 1 && decision.departures.empty())
    decision.arrivals[0].basis = Basis::of(view, *decision.arrivals[0].query);
  if (options.dry_run) complete(decision, view);
  decision.premise = [this, &order, listed = std::move(listed), plan = std::move(plan)](
                         const Snapshot& now) { return still_stands(now, order, listed, plan); };
  return decision;
}

std::variant<PlacementPlan, Failure> Placer::find_room(const Snapshot& view, const Order& order) {
  for (const Member& member : order.members) member.query->refresh(view);
  check_size_of_answer(order.members);
  const Closeness closeness = closeness_of(view, order.options);
  std::optional<Failure> failure;
  if (!quota_check(view, order.members).passes()) {
    // Only a preemption can help.
  } else if (order.is_one_container()) {
    if (auto assignment = find_one_node(view, order.members[0]))
      return PlacementPlan{.assignments = {std::move(*assignment)}};
  } else {
    Trial trial(draft_, view);
    Finding finding =
        find_gang(evaluator_, chooser_, trial, order.members, closeness, order.search_budget);
    if (auto* assignments = std::get_if<std::vector<Assignment>>(&finding))
      return PlacementPlan{.assignments = std::move(*assignments)};
    failure = std::get<Failure>(std::move(finding));
  }
  if (!order.may_preempt()) return failure ? std::move(*failure) : refusal(view, order);

  auto verdict =
      preemptor_.find(view, {order.members, order.options, closeness, order.search_budget});
  if (auto* plan = std::get_if<PlacementPlan>(&verdict)) return std::move(*plan);
  if (!failure) failure = refusal(view, order);
  std::get<Preemptor::Refused>(std::move(verdict)).add_to(*failure);
  return std::move(*failure);
}

std::optional<Assignment> Placer::find_one_node(const Snapshot& view, const Member& member) {
  const Query& query = *member.query;
  const auto slot = chooser_.best(view, query, query.plan(), {.pinned = pinned_slot(view, member)});
  if (!slot) return std::nullopt;
  return Assignment{.slot = *slot, .devices = chooser_.best_devices(view, query, *slot)};
}

// Where no search has said why: for a lone container, or for the member that exceeds a quota.
Failure Placer::refusal(const Snapshot& view, const Order& order) {
  Failure failure;
  QuotaCheck quotas(view);
  for (const Member& member : order.members) {
    if (quotas.passes()) failure.member = &member - order.members.data();
    quotas.add(member.query->request(), member.least());
    failure.wanted += member.least();
  }
  const Member& member = order.members[failure.member];
  failure.explanation = explain(evaluator_, view, *member.query, member.node);
  quotas.add_to(failure.explanation);
  return failure;
}

// Tests what the commit cannot know that a decision relied on.
bool Placer::still_stands(const Snapshot& view, const Order& order,
                          std::span<const std::string> listed, const PlacementPlan& plan) {
  if (first_answer(evaluator_, view, order.members, order.options) ||
      !std::ranges::equal(existing(view, order.options.evict), listed))
    return false;
  const Closeness closeness = closeness_of(view, order.options);
  if (closeness.within && !shares_one_domain(view, *closeness.within, plan.assignments))
    return false;
  if (plan.ids.empty()) return true;
  std::optional<Trial> trial;
  if (!listed.empty()) evict(trial.emplace(after_evict_, view), listed);
  const Snapshot& after = trial ? *trial : view;
  for (const Member& member : order.members) member.query->refresh(after);
  return preemptor_.still_holds(after, {order.members, order.options, closeness, 0}, plan);
}

}  // namespace berth::engine
