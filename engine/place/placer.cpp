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
#include "table/records/leases.hpp"
#include "table/records/nodes.hpp"

namespace berth::engine {
namespace {

// Other writers wait for a search under the lock, so it gets this fraction of the budget.
constexpr std::size_t locked_budget_divisor = 4;
// A search for a gang's victims is long, so it gets the lock only when it would otherwise starve.
constexpr std::uint32_t conflicts_of_a_preempting_gang = 32;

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

void check_ids(std::span<const Member> members) {
  std::unordered_set<std::string_view> ids;
  for (const Member& member : members) {
    for (const auto& id : member.ids) {
      check_name("the allocation's id", id);
      if (!ids.insert(id).second) refuse("the id " + quote(id) + " is given twice");
    }
  }
}

// Returns those of the ids that the table has, each once.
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

// Payloads keep what a move, a preemption and a repeat need to know. Without ids, nobody can ask
// again. `common` has what all the containers share.
void add_payloads(const Allocation& common, std::span<const Member> members,
                  const PlacementPlan& plan, Decision& decision) {
  const std::unordered_set<std::string_view> gone(decision.departures.begin(),
                                                  decision.departures.end());
  const bool has_ids =
      std::ranges::any_of(decision.arrivals, [](const Arrival& each) { return !each.id.empty(); });
  const bool is_job = decision.names_job || !common.job.empty();
  const Assignment* assignment = plan.assignments.data();
  for (Arrival& arrival : decision.arrivals) {
    Allocation own = common;
    own.replaced_itself = gone.contains(arrival.id);
    own.spare = is_job && assignment->copy >= members[assignment->member].least();
    if (arrival.number == 0 && has_ids) own.evicted = plan.ids;
    arrival.payload = table::encode_payload(own);
    ++assignment;
  }
}

// The name is free if all of the job that has it is to be evicted, as when a gang is replaced.
void check_job_is_new(const Snapshot& view, const PlaceOptions& options) {
  const auto job =
      options.job ? table::job_index().find(view, *options.job) : store::Ref<table::JobRecord>{};
  if (!job) return;
  const std::unordered_set<std::string_view> evicted(options.evict.begin(), options.evict.end());
  const auto containers = containers_of(view, job);
  const auto goes = [&](auto container) { return evicted.contains(key_of(view, container)); };
  if (containers.empty() || !std::ranges::all_of(containers, goes))
    throw Error(ErrorCode::conflict, "job " + quote(*options.job) + " exists: release it first");
}

bool takes_held_node(const Snapshot& view, std::span<const Reservation> held,
                     std::span<const Assignment> assignments) {
  return !held.empty() && std::ranges::any_of(assignments, [&](const Assignment& each) {
    return holds_room_on(held, table::name_at(view, table::node_scope, each.slot));
  });
}

bool shares_one_domain(const Snapshot& view, Scope scope, std::span<const Assignment> assignments) {
  return std::ranges::all_of(assignments, [&](const Assignment& assignment) {
    const Index domain = table::index_in(view, scope, assignment.slot);
    return domain != table::nowhere && domain == table::index_in(view, scope, assignments[0].slot);
  });
}

}  // namespace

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

Outcome outcome_of(Decision decision) {
  Outcome outcome{.allocations = std::vector<Allocation>(decision.arrivals.size()),
                  .evicted = std::move(decision.departures)};
  for (const Arrival& arrival : decision.arrivals)
    outcome.allocations[arrival.number] = arrival.allocation();
  return outcome;
}

void check_size_of_answer(std::span<const Member> members) {
  std::size_t bytes = 0;
  for (const Member& member : members) bytes += member.count * member.query->allocation_bytes();
  check_limit("bytes in a gang's allocations, which each repeat their request", bytes,
              limits::answer_bytes);
}

std::size_t spares_of(std::size_t count, std::optional<std::size_t> min_count) {
  if (min_count > count)
    refuse(fmt::format("min_count is {}, above the count of {}", *min_count, count));
  return count - min_count.value_or(count);
}

std::size_t check_placement(std::span<const Member> members, const PlaceOptions& options) {
  const std::size_t containers = check(members, options);
  check_ids(members);
  if (options.job && !options.job->empty()) check_name("the job's name", *options.job);
  if (options.limit && options.limit->count() < 0) refuse("a limit cannot be negative");
  return containers;
}

Outcome Placer::place(table::SharedTable& table, std::span<const Member> members,
                      const PlaceOptions& options) {
  Order order{members, options, check_placement(members, options)};
  const bool is_preempting_gang = order.may_preempt() && !order.is_one_container();
  Committer committer(
      table, evaluator_, options.dry_run,
      is_preempting_gang ? conflicts_of_a_preempting_gang : Committer::usual_conflicts);
  for (;; chooser_.move_away()) {
    order.search_budget =
        committer.decides_under_lock() ? budget_ / locked_budget_divisor : budget_;
    if (order.repairs || committer.decides_under_lock()) committer.lock();
    const auto make = [&](const Snapshot& view) { return decide(view, order); };
    auto decided = is_preempting_gang ? committer.decide_at_length(make) : committer.decide(make);
    auto* decision = std::get_if<Decision>(&decided);
    if (decision == nullptr && !order.repairs)
      return committer.stamped(std::get<Outcome>(std::move(decided)));
    if (decision != nullptr && (options.dry_run || committer.commit(*decision)))
      return committer.stamped(outcome_of(std::move(*decision)));
    committer.unlock();
    // Beside a busy writer, some of so many victims always change. Their nodes seldom need to.
    order.repairs = !order.repairs && is_preempting_gang && !order.plan.ids.empty();
  }
}

// Returns the whole answer if that needs no write: a refusal, or the answer to an earlier call.
std::variant<Decision, Outcome> Placer::decide(const Snapshot& view, Order& order) {
  const PlaceOptions& options = order.options;
  if (auto earlier = first_answer(evaluator_, view, order.members, options))
    return std::move(*earlier);
  for (const Member& member : order.members)
    table::check_admitted(view, owner_of(member.query->request()));
  check_job_is_new(view, options);
  std::vector<std::string> listed = existing(view, options.evict);
  if (auto budgets = budgets_against(view, listed); !budgets.empty()) {
    const std::size_t nodes = table::node_index().size(view);
    for (Reason& reason : budgets) reason.rejected = nodes;
    return Outcome{.failure =
                       Failure{.wanted = order.containers,
                               .explanation = {.total = nodes, .reasons = std::move(budgets)}}};
  }

  auto found = plan(view, order, listed);
  if (auto* failure = std::get_if<Failure>(&found)) return Outcome{.failure = std::move(*failure)};

  order.plan = std::get<PlacementPlan>(std::move(found));
  Decision decision = decision_for(view, order, listed, order.plan);
  if (decision.arrivals.size() == 1 && decision.departures.empty())
    decision.arrivals[0].basis = Basis::of(view, *decision.arrivals[0].query);
  if (options.dry_run) complete(decision, view);
  decision.premise = [this, &order, listed = std::move(listed)](const Snapshot& now) {
    return still_stands(now, order, listed);
  };
  return decision;
}

std::optional<Decision> Placer::start(const Snapshot& view, std::span<const Member> members,
                                      const PlaceOptions& options, const TurnTerms& turn) {
  const Order order{members, options, check(members, options), budget_ / locked_budget_divisor,
                    &turn};
  const std::vector<std::string> listed = existing(view, options.evict);
  if (!budgets_against(view, listed).empty()) return std::nullopt;
  auto found = plan(view, order, listed);
  auto* chosen = std::get_if<PlacementPlan>(&found);
  if (chosen == nullptr) return std::nullopt;
  Decision decision = decision_for(view, order, listed, *chosen);
  const bool needs_no_change =
      !decision.departures.empty() || takes_held_node(view, turn.held, chosen->assignments);
  decision.premise = [needs_no_change, nodes = table::nodes_stamp(view)](const Snapshot& now) {
    return !needs_no_change && table::nodes_stamp(now) == nodes;
  };
  return decision;
}

Decision Placer::decision_for(const Snapshot& view, const Order& order,
                              std::span<const std::string> listed, const PlacementPlan& plan) {
  const PlaceOptions& options = order.options;
  Decision decision{.departures = {listed.begin(), listed.end()}, .lease = options.lease};
  decision.departures.insert(decision.departures.end(), plan.ids.begin(), plan.ids.end());
  add_arrivals(view, order.members, plan.assignments, decision);
  const bool is_close = !options.within.empty() || !options.compact.empty();
  if (!is_close && !options.job && !options.limit && decision.departures.empty()) return decision;

  decision.names_job = !options.job && is_close && decision.arrivals.size() > 1;
  Allocation common{.within = options.within.empty() ? "" : scope_name(view, options.within),
                    .job = options.job.value_or(""),
                    .limit = options.limit};
  if (decision.names_job || !common.job.empty() || common.limit)
    common.started = order.turn != nullptr ? order.turn->now : table::current_instant();
  add_payloads(common, order.members, plan, decision);
  return decision;
}

std::vector<Reservation> Placer::held_against(const Snapshot& view, const Order& order) {
  if (order.turn != nullptr) return {order.turn->held.begin(), order.turn->held.end()};
  if (!table::has_reservations(view)) return {};
  return reservations_against(view, precedence_of(order.members),
                              end_of(table::current_instant(), order.options.limit));
}

std::variant<PlacementPlan, Failure> Placer::plan(const Snapshot& view, const Order& order,
                                                  std::span<const std::string> listed) {
  const std::vector<Reservation> held = held_against(view, order);
  std::optional<Trial> trial;
  const auto prepare = [&](Endings endings) {
    trial.emplace(after_evict_, view);
    evict(*trial, existing(*trial, listed));
    withhold(*trial, held, endings);
  };
  const bool needs_draft = !order.is_one_container() || order.may_preempt();
  if (!listed.empty() || !held.empty() || (needs_draft && table::has_bulk_work(view)))
    prepare(Endings::counted_on);
  const auto state = [&]() -> const Snapshot& { return trial ? *trial : view; };

  if (order.repairs) {
    if (!held.empty()) prepare(Endings::ignored);
    if (auto repaired = repair(state(), order)) return std::move(*repaired);
    return Failure();
  }
  auto found = find_idle_room(state(), order);
  if (auto* idle = std::get_if<PlacementPlan>(&found)) return std::move(*idle);
  std::optional<Preemptor::Refused> refused;
  if (order.may_preempt()) {
    if (!held.empty()) prepare(Endings::ignored);
    auto verdict = preemptor_.find(
        state(), {order.members, order.options, closeness_of(state(), order.options),
                  order.search_budget, order.turn != nullptr ? order.turn->rule : nullptr});
    if (auto* chosen = std::get_if<PlacementPlan>(&verdict)) return std::move(*chosen);
    refused = std::get<Preemptor::Refused>(std::move(verdict));
  }
  if (order.turn != nullptr) return Failure();

  auto& searched = std::get<std::optional<Failure>>(found);
  Failure failure = searched ? std::move(*searched) : refusal(state(), order);
  if (refused) std::move(*refused).add_to(failure);
  for (const Reservation& each : held) {
    failure.search_hints.push_back(fmt::format("room on {} nodes is held for the job {}",
                                               each.nodes().size(), quote(each.job)));
    failure.explanation.hints.push_back(failure.search_hints.back());
  }
  return failure;
}

std::optional<PlacementPlan> Placer::repair(const Snapshot& view, const Order& order) {
  const Closeness closeness = closeness_of(view, order.options);
  const auto has_its_node = [&](const Assignment& each) {
    const Slot pinned = pinned_slot(view, order.members[each.member]);
    return table::node_at(view, each.slot) && (pinned == table::nowhere || pinned == each.slot);
  };
  if (!std::ranges::all_of(order.plan.assignments, has_its_node) ||
      (closeness.within && !shares_one_domain(view, *closeness.within, order.plan.assignments)))
    return std::nullopt;
  for (const Member& member : order.members) member.query->refresh(view);
  return preemptor_.repair(view, {order.members, order.options, closeness, 0}, order.plan);
}

// Looks for room without evicting. It returns a Failure only if a gang's search gave one.
std::variant<PlacementPlan, std::optional<Failure>> Placer::find_idle_room(const Snapshot& view,
                                                                           const Order& order) {
  for (const Member& member : order.members) member.query->refresh(view);
  check_size_of_answer(order.members);
  const Closeness closeness = closeness_of(view, order.options);
  if (!quota_check(view, order.members).passes()) return std::nullopt;
  if (order.is_one_container()) {
    auto assignment = find_one_node(view, order.members[0]);
    if (!assignment) return std::nullopt;
    return PlacementPlan{.assignments = {std::move(*assignment)}};
  }
  Trial trial(draft_, view);
  Finding finding =
      find_gang(evaluator_, chooser_, trial, order.members, closeness, order.search_budget);
  if (auto* assignments = std::get_if<std::vector<Assignment>>(&finding))
    return PlacementPlan{.assignments = std::move(*assignments)};
  return std::get<Failure>(std::move(finding));
}

std::optional<Assignment> Placer::find_one_node(const Snapshot& view, const Member& member) {
  const Query& query = *member.query;
  const auto slot = chooser_.best(view, query, query.plan(), {.pinned = pinned_slot(view, member)});
  if (!slot) return std::nullopt;
  return Assignment{.slot = *slot, .devices = chooser_.best_devices(view, query, *slot)};
}

// Explains a failure that no search has: that of a lone container, or of a member over a quota.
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
                          std::span<const std::string> listed) {
  const PlacementPlan& plan = order.plan;
  if (first_answer(evaluator_, view, order.members, order.options) ||
      !std::ranges::equal(existing(view, order.options.evict), listed))
    return false;
  check_job_is_new(view, order.options);
  if (takes_held_node(view, held_against(view, order), plan.assignments)) return false;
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
