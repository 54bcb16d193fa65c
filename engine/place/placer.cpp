#include "placer.hpp"

#include <fmt/core.h>

#include <numeric>
#include <variant>

#include "explain.hpp"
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

std::size_t containers_in(std::span<const Member> members) {
  std::size_t containers = 0;
  for (const Member& member : members) containers += member.count;
  return containers;
}

void check_sizes(std::span<const Member> members, const PlaceOptions& options) {
  constexpr std::chrono::hours longest_lease(24 * 365 * 100);
  if (options.lease && (options.lease->count() <= 0 || *options.lease > longest_lease)) {
    refuse("a lease is from a millisecond to a hundred years");
  }
  check_limit("scopes in 'compact'", options.compact.size(), table::first_level + limits::levels);
  for (const Member& member : members) {
    check_limit("containers in a gang", member.count, limits::gang_members);
    if (!member.ids.empty() && member.ids.size() != member.count) {
      refuse(fmt::format("a member has {} ids for {} containers", member.ids.size(), member.count));
    }
  }
  check_limit("containers in a gang", containers_in(members), limits::gang_members);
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

// The name is free if all of the job that has it is to be evicted, as when a gang is replaced.
void check_job_is_new(const Snapshot& view, const PlaceOptions& options) {
  const auto job =
      options.job ? table::job_index().find(view, *options.job) : store::Ref<table::JobRecord>{};
  if (!job) return;
  const std::unordered_set<std::string_view> evicted(options.evict.begin(), options.evict.end());
  const auto containers = containers_of(view, job);
  const auto goes = [&](auto container) { return evicted.contains(key_of(view, container)); };
  if (containers.empty() || !std::ranges::all_of(containers, goes))
    refuse("job " + quote(*options.job) + " exists: release it first", ErrorCode::conflict);
}

// Explains a failure that no search has: that of a lone container, or of a member over a quota.
Failure refusal(Evaluator& evaluator, const Snapshot& view, std::span<const Member> members) {
  Failure failure;
  QuotaCheck quotas(view);
  for (const Member& member : members) {
    if (quotas.passes()) failure.member = &member - members.data();
    quotas.add(member.query->request(), member.least());
    failure.wanted += member.least();
  }
  const Member& member = members[failure.member];
  failure.explanation = explain(evaluator, view, *member.query, member.node);
  quotas.add_to(failure.explanation);
  return failure;
}

// A placement is one call of Placer::place, or one start of a job. It may decide several times.
struct Placement {
  [[nodiscard]] bool is_one_container() const {
    return members.size() == 1 && members[0].count == 1 && members[0].spare == 0 &&
           options.within.empty() && options.compact.empty();
  }

  [[nodiscard]] bool may_preempt() const {
    return turn != nullptr ? turn->may_evict : options.preempt || !options.may_evict.empty();
  }

  // Returns the whole answer if that needs no write: a refusal, or the answer to an earlier call.
  std::variant<Decision, Outcome> decide(const Snapshot& view) {
    if (auto earlier = first_answer(memory.evaluator, view, members, options))
      return std::move(*earlier);
    for (const Member& member : members)
      table::check_admitted(view, owner_of(member.query->request()));
    check_job_is_new(view, options);
    listed = existing(view, options.evict);
    if (auto budgets = budgets_against(view, listed); !budgets.empty()) {
      const std::size_t nodes = table::node_index().size(view);
      for (Reason& reason : budgets) reason.rejected = nodes;
      return Outcome{.failure = Failure{.wanted = containers_in(members),
                                        .explanation = {.total = nodes, .reasons = budgets}}};
    }
    auto found = find_plan(view);
    if (auto* failure = std::get_if<Failure>(&found))
      return Outcome{.failure = std::move(*failure)};
    plan = std::get<PlacementPlan>(std::move(found));
    Decision decision = decision_on(view);
    if (decision.arrivals.size() == 1 && decision.departures.empty())
      decision.arrivals[0].basis = Basis::of(view, *decision.arrivals[0].query);
    if (options.dry_run) complete(decision, view);
    decision.premise = [this](const Snapshot& now) { return still_stands(now); };
    return decision;
  }

  std::variant<PlacementPlan, Failure> find_plan(const Snapshot& view) {
    const std::vector<Reservation> held = held_against(view);
    std::optional<Trial> trial;
    const auto prepare = [&](Endings endings) {
      trial.emplace(memory.after_evict, view);
      evict(*trial, existing(*trial, listed));
      withhold(*trial, held, endings);
    };
    const bool needs_draft = !is_one_container() || may_preempt();
    if (!listed.empty() || !held.empty() || (needs_draft && table::has_bulk_work(view)))
      prepare(repairs ? Endings::ignored : Endings::counted_on);
    const auto state = [&]() -> const Snapshot& { return trial ? *trial : view; };
    if (repairs) return repair(state());

    Finding idle = find_idle_room(state());
    if (!idle.failure) return PlacementPlan{.assignments = std::move(idle.assignments)};
    if (!may_preempt()) return explained(state(), std::move(*idle.failure), held, nullptr);
    if (!held.empty()) prepare(Endings::ignored);
    PreemptionContext context = context_on(state());
    if (auto chosen = plan_preemption(context)) return std::move(*chosen);
    return explained(state(), std::move(*idle.failure), held, &context);
  }

  PreemptionContext context_on(const Snapshot& view) {
    for (const Member& member : members) member.query->refresh(view);
    VictimRule* rule = turn != nullptr ? turn->rule : nullptr;
    return {memory, view, members, options, closeness_of(view, options), search_budget, rule};
  }

  [[nodiscard]] std::vector<Reservation> held_against(const Snapshot& view) const {
    if (turn != nullptr) return {turn->held.begin(), turn->held.end()};
    if (!table::has_reservations(view)) return {};
    return reservations_against(view, precedence_of(members),
                                end_of(table::current_instant(), options.limit));
  }

  // Looks for room without evicting. A failure is empty unless a gang's search gave it.
  Finding find_idle_room(const Snapshot& view) {
    for (const Member& member : members) member.query->refresh(view);
    check_size_of_answer(members);
    const Closeness closeness = closeness_of(view, options);
    if (!quota_check(view, members).passes()) return {.failure = Failure()};
    Chooser& chooser = memory.chooser;
    if (!is_one_container()) {
      Trial trial(memory.for_search, view);
      return find_gang(memory.evaluator, chooser, trial, members, closeness, search_budget);
    }
    const Query& query = *members[0].query;
    const auto slot = chooser.best(view, query, query.plan(), {pinned_slot(view, members[0])});
    if (!slot) return {.failure = Failure()};
    return {.assignments = {{.slot = *slot, .devices = chooser.best_devices(view, query, *slot)}}};
  }

  // `preemption` is null if none was tried. Nobody asks why a job did not start at its turn.
  Failure explained(const Snapshot& view, Failure failure, std::span<const Reservation> held,
                    const PreemptionContext* preemption) {
    if (turn != nullptr) return failure;
    if (failure.wanted == 0) failure = refusal(memory.evaluator, view, members);
    if (preemption != nullptr) explain_no_preemption(*preemption, failure);
    for (const Reservation& each : held) {
      add_search_hint(failure, fmt::format("room on {} nodes is held for the job {}",
                                           each.nodes().size(), quote(each.job)));
    }
    return failure;
  }

  std::variant<PlacementPlan, Failure> repair(const Snapshot& view) {
    const auto has_its_node = [&](const Assignment& each) {
      const Slot pinned = pinned_slot(view, members[each.member]);
      return table::node_at(view, each.slot) && (pinned == table::nowhere || pinned == each.slot);
    };
    if (!std::ranges::all_of(plan.assignments, has_its_node) || !is_together(view))
      return Failure();
    PreemptionContext context = context_on(view);
    if (auto repaired = repair_preemption(context, plan)) return std::move(*repaired);
    return Failure();
  }

  [[nodiscard]] Decision decision_on(const Snapshot& view) const {
    Decision decision{.departures = listed, .arrivals = arrivals_on(view), .lease = options.lease};
    decision.departures.insert(decision.departures.end(), plan.ids.begin(), plan.ids.end());
    const bool is_close = !options.within.empty() || !options.compact.empty();
    decision.names_job = !options.job && is_close && decision.arrivals.size() > 1;
    if (is_close || options.job || options.limit || !decision.departures.empty())
      add_payloads(view, decision);
    return decision;
  }

  // The answer lists the containers member by member.
  [[nodiscard]] std::vector<Arrival> arrivals_on(const Snapshot& view) const {
    std::vector<std::size_t> starts(members.size());
    for (const Assignment& each : plan.assignments) ++starts[each.member];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), std::size_t{0});
    return transformed(plan.assignments, [&](const Assignment& each) {
      const Member& member = members[each.member];
      return Arrival{.query = member.query,
                     .slot = each.slot,
                     .node = table::name_at(view, table::node_scope, each.slot),
                     .id = member.ids.empty() ? "" : member.ids[each.copy],
                     .number = starts[each.member] + each.copy,
                     .devices = each.devices};
    });
  }

  // Payloads keep what a move, a preemption and a repeat need to know. A repeat needs ids.
  void add_payloads(const Snapshot& view, Decision& decision) const {
    Allocation common{.within = options.within.empty() ? "" : scope_name(view, options.within),
                      .job = options.job.value_or(""),
                      .limit = options.limit};
    const bool is_job = decision.names_job || !common.job.empty();
    if (is_job || common.limit)
      common.started = turn != nullptr ? turn->now : table::current_instant();
    const std::unordered_set<std::string_view> gone(decision.departures.begin(),
                                                    decision.departures.end());
    const bool has_ids = std::ranges::any_of(decision.arrivals,
                                             [](const Arrival& each) { return !each.id.empty(); });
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

  [[nodiscard]] bool takes_held_node(const Snapshot& view) const {
    const std::vector<Reservation> held = held_against(view);
    return !held.empty() && std::ranges::any_of(plan.assignments, [&](const Assignment& each) {
      return holds_room_on(held, table::name_at(view, table::node_scope, each.slot));
    });
  }

  [[nodiscard]] bool is_together(const Snapshot& view) const {
    const std::optional<Scope> within = closeness_of(view, options).within;
    return !within || std::ranges::all_of(plan.assignments, [&](const Assignment& each) {
      const Index first = table::index_in(view, *within, plan.assignments[0].slot);
      return first != table::nowhere && table::index_in(view, *within, each.slot) == first;
    });
  }

  // Tests what the commit cannot know that a decision relied on.
  bool still_stands(const Snapshot& view) {
    if (first_answer(memory.evaluator, view, members, options) ||
        existing(view, options.evict) != listed)
      return false;
    check_job_is_new(view, options);
    if (takes_held_node(view) || !is_together(view)) return false;
    if (plan.ids.empty()) return true;
    std::optional<Trial> trial;
    if (!listed.empty()) evict(trial.emplace(memory.after_evict, view), listed);
    PreemptionContext context = context_on(trial ? *trial : view);
    return preemption_holds(context, plan);
  }

  PlacementMemory& memory;
  std::span<const Member> members;
  const PlaceOptions& options;
  std::size_t search_budget = 0;
  const TurnTerms* turn = nullptr;
  // The last decision found these of `evict` on the table, and chose this plan.
  std::vector<std::string> listed{};
  PlacementPlan plan{};
  bool repairs = false;  // The next decision keeps to that plan's nodes.
};

}  // namespace

Closeness closeness_of(const Snapshot& view, const PlaceOptions& options) {
  Closeness closeness;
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

void check_placement(std::span<const Member> members, const PlaceOptions& options) {
  check_sizes(members, options);
  std::unordered_set<std::string_view> ids;
  for (const Member& member : members) {
    for (const auto& id : member.ids) {
      check_name("the allocation's id", id);
      if (!ids.insert(id).second) refuse("the id " + quote(id) + " is given twice");
    }
  }
  if (options.job && !options.job->empty()) check_name("the job's name", *options.job);
  if (options.limit && options.limit->count() < 0) refuse("a limit cannot be negative");
}

Outcome Placer::place(table::SharedTable& table, std::span<const Member> members,
                      const PlaceOptions& options) {
  check_placement(members, options);
  Placement placement{memory_, members, options};
  const bool is_preempting_gang = placement.may_preempt() && !placement.is_one_container();
  Committer committer(
      table, memory_.evaluator, options.dry_run,
      is_preempting_gang ? conflicts_of_a_preempting_gang : Committer::usual_conflicts);
  for (;; memory_.chooser.move_away()) {
    placement.search_budget =
        budget_ / (committer.decides_under_lock() ? locked_budget_divisor : 1);
    if (placement.repairs || committer.decides_under_lock()) committer.lock();
    const auto make = [&](const Snapshot& view) { return placement.decide(view); };
    auto decided = is_preempting_gang ? committer.decide_at_length(make) : committer.decide(make);
    auto* decision = std::get_if<Decision>(&decided);
    if (decision == nullptr && !placement.repairs)
      return committer.stamped(std::get<Outcome>(std::move(decided)));
    if (decision != nullptr && (options.dry_run || committer.commit(*decision)))
      return committer.stamped(outcome_of(std::move(*decision)));
    committer.unlock();
    // Beside a busy writer, some of so many victims always change. Their nodes seldom need to.
    placement.repairs = !placement.repairs && is_preempting_gang && !placement.plan.ids.empty();
  }
}

std::optional<Decision> Placer::start(const Snapshot& view, std::span<const Member> members,
                                      const PlaceOptions& options, const TurnTerms& turn) {
  check_sizes(members, options);
  Placement placement{memory_, members, options, budget_ / locked_budget_divisor, &turn};
  placement.listed = existing(view, options.evict);
  if (!budgets_against(view, placement.listed).empty()) return std::nullopt;
  auto found = placement.find_plan(view);
  if (std::holds_alternative<Failure>(found)) return std::nullopt;
  placement.plan = std::get<PlacementPlan>(std::move(found));
  Decision decision = placement.decision_on(view);
  const bool needs_no_change = !decision.departures.empty() || placement.takes_held_node(view);
  decision.premise = [needs_no_change, nodes = table::nodes_stamp(view)](const Snapshot& now) {
    return !needs_no_change && table::nodes_stamp(now) == nodes;
  };
  return decision;
}

}  // namespace berth::engine
