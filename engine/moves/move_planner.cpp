#include "move_planner.hpp"

#include <berth/error.hpp>
#include <berth/progress.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "allowance_checks.hpp"
#include "explain.hpp"
#include "incumbents.hpp"
#include "table/index/classes.hpp"
#include "table/index/topology.hpp"
#include "table/records/allocations.hpp"
#include "table/records/apps.hpp"
#include "table/records/leases.hpp"

namespace berth::engine {
namespace {

bool is_as_planned(const Snapshot& view, const PlannedMove& planned) {
  const auto container = table::require_allocation(view, planned.arrival.id);
  const table::AllocationRecord record = view.get(container);
  const Arrival now = arrival_of(view, container, *planned.group);
  const auto home = home_of(view, container);
  return key_of(view, record.node) == planned.from &&
         description_of(view, record.membership.of) == planned.group->description &&
         now.payload == planned.arrival.payload &&
         now.lease_expiry == planned.arrival.lease_expiry &&
         (!home || table::index_in(view, home->scope, planned.arrival.slot) == home->domain);
}

}  // namespace

Decision PlannedMove::decision() const {
  return {.departures = {arrival.id},
          .arrivals = {arrival},
          .premise = [this](const Snapshot& view) { return is_as_planned(view, *this); }};
}

Arrival arrival_of(const Snapshot& view, store::Ref<table::AllocationRecord> container,
                   ReplicaGroup& group) {
  Allocation own = read_payload(view, container);
  // A limit goes on counting from the start of its job.
  if (own.job.empty() && !own.limit) own.started.reset();
  if (own.grant) own.grant->locality = Locality::off_switch;
  return {.query = &*group.query,
          .description = &group.description,
          .id = key_of(view, container),
          .lease_expiry = table::lease_expiry(view, container),
          .payload = table::encode_payload(own),
          .kind = Arrival::Kind::moved};
}

std::optional<Home> home_of(const Snapshot& view, store::Ref<table::AllocationRecord> container) {
  const std::string within = read_payload(view, container).within;
  if (within.empty()) return std::nullopt;
  const Scope scope = scope_named(within, level_names(view));
  const Index domain = view.get(view.get(container).node).location[scope];
  return domain == table::nowhere ? std::nullopt : std::optional(Home{scope, domain});
}

Reason plain_reason(const Snapshot& view, std::string constraint, std::string detail) {
  return {.level = ConstraintLevel::global,
          .constraint = std::move(constraint),
          .rejected = table::node_index().size(view),
          .on_node = Observation{.detail = std::move(detail)}};
}

std::vector<Movable> MovePlanner::list_movables(
    std::span<const store::Ref<table::AllocationRecord>> containers) {
  BudgetCheck budgets(trial_);
  std::unordered_map<std::uint32_t, std::size_t> known;  // by a class's Ref::word
  std::vector<Movable> movables;
  movables.reserve(containers.size());
  for (const auto container : containers) {
    const table::AllocationRecord record = trial_.get(container);
    const auto of = record.membership.of;
    const auto [entry, fresh] = known.try_emplace(of.word, groups_.size());
    if (fresh) {
      ReplicaGroup& group = *groups_.emplace_back(std::make_shared<ReplicaGroup>());
      const auto guard_keys = read_class(trial_, of, group.pattern);
      group.description = {group.pattern, guard_keys};
      if (const auto* budget = budgets.forbidding(of)) {
        group.bar = budget->reason();
        group.bar->rejected = table::node_index().size(trial_);
      }
    }
    const Slot slot = slot_of(trial_, record.node);
    movables.push_back({container, entry->second, slot, slot});
  }
  return movables;
}

Query& MovePlanner::query_of(const Movable& movable) {
  ReplicaGroup& group = *groups_[movable.group];
  if (!group.query) {
    Request request = table::request_of(group.pattern);
    if (packs_) {
      request.strategy = Strategy::least_waste;
      request.score.clear();
      std::erase_if(request.spread, [](const Spread& each) { return each.soft; });
    }
    group.query.emplace(std::move(request), evaluator_.cache());
  }
  group.query->refresh(trial_);
  return *group.query;
}

// Queue rules that came after it may refuse its application, or its partition.
const std::optional<Reason>& MovePlanner::bar(const Movable& movable) {
  ReplicaGroup& group = *groups_[movable.group];
  if (group.bar || group.query) return group.bar;
  try {
    table::check_admitted(trial_, group.pattern.app);
    query_of(movable);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::bad_table) throw;
    group.bar = plain_reason(trial_, "queue rules", error.what());
  }
  return group.bar;
}

std::optional<Reason> MovePlanner::pin(const Movable& movable) {
  if (const auto& reason = bar(movable)) return reason;
  const auto grant = read_payload(trial_, movable.container).grant;
  if (grant && grant->locality != Locality::off_switch) {
    return plain_reason(trial_, "locality",
                        "it was granted for a host or a rack: ask for it again");
  }
  const Allocation& common = pattern(movable.group);
  if (roles::is_instance(key_of(trial_, movable.container), common.app, common.tags)) {
    return plain_reason(trial_, "role group", "it is a role's instance: name a node for it");
  }
  return std::nullopt;
}

void MovePlanner::sort_by_difficulty(std::vector<Movable*>& movables) {
  std::unordered_map<std::size_t, std::size_t> choices;  // by group
  Binding binding;
  Bitmap passing;
  for (const Movable* movable : movables) {
    const auto [entry, fresh] = choices.try_emplace(movable->group);
    if (!fresh || bar(*movable)) continue;
    evaluator_.bind(binding, trial_, query_of(*movable).plan());
    evaluator_.scan(binding, passing);
    entry->second = count_bits(passing);
  }
  std::ranges::stable_sort(movables, [&](const Movable* left, const Movable* right) {
    const Allocation& first = pattern(left->group);
    const Allocation& second = pattern(right->group);
    return std::tie(second.precedence, choices.at(left->group), second.resources) <
           std::tie(first.precedence, choices.at(right->group), first.resources);
  });
}

bool MovePlanner::move(Movable& movable, Confines confines) {
  Progress::report("planning moves", moves());
  const Query& query = query_of(movable);
  const auto before = trial_.mark();
  Arrival arrival = arrival_of(trial_, movable.container, *groups_[movable.group]);
  const auto home = home_of(trial_, movable.container);
  release_allocation(trial_, movable.container);
  std::optional<Region> at_home;
  if (home) {
    confines.region =
        &at_home.emplace(trial_, home->scope, std::span(&home->domain, 1), confines.region);
  }
  const auto slot = chooser_.best(trial_, query, query.plan(), confines);
  if (!slot || *slot == movable.origin) {
    trial_.undo_to(before);
    return false;
  }
  arrival.slot = *slot;
  arrival.node = table::name_at(trial_, table::node_scope, *slot);
  arrival.devices = chooser_.best_devices(trial_, query, *slot);
  add_arrival(trial_, arrival);
  plan_.moves.push_back({.from = table::name_at(trial_, table::node_scope, movable.origin),
                         .group = groups_[movable.group],
                         .arrival = std::move(arrival)});
  movable.slot = *slot;
  moved_.push_back(&movable);
  return true;
}

void MovePlanner::undo_to(Mark mark) {
  trial_.undo_to(mark.draft);
  for (; moved_.size() > mark.moves; moved_.pop_back()) {
    moved_.back()->slot = moved_.back()->origin;
    plan_.moves.pop_back();
  }
}

Explanation MovePlanner::explain(const Movable& movable, std::string_view node) {
  const Query& query = query_of(movable);
  const auto before = trial_.mark();
  const std::string within = read_payload(trial_, movable.container).within;
  const auto home = home_of(trial_, movable.container);
  release_allocation(trial_, movable.container);
  Explanation explanation = engine::explain(evaluator_, trial_, query, node);
  if (home) {
    const std::string domain = table::name_at(trial_, home->scope, home->domain);
    Reason& reason = explanation.reasons.emplace_back(
        plain_reason(trial_, fmt::format("within {} {}", within, domain),
                     fmt::format("its gang was placed in one {}, which it cannot leave", within)));
    reason.rejected -= Region(trial_, home->scope, {&home->domain, 1}, nullptr).slots().size();
  }
  trial_.undo_to(before);
  return explanation;
}

void MovePlanner::give_up_on(const Movable& movable) {
  if (auto reason = pin(movable)) return give_up_on(movable, {std::move(*reason)});
  std::vector<Reason> reasons = explain(movable).reasons;
  std::erase_if(reasons, [](const Reason& reason) { return reason.rejected == 0; });
  give_up_on(movable, std::move(reasons));
}

void MovePlanner::give_up_on(const Movable& movable, std::vector<Reason> reasons) {
  plan_.stuck.push_back({.id = key_of(trial_, movable.container), .reasons = std::move(reasons)});
}

MovePlan MovePlanner::take_plan() {
  std::ranges::sort(plan_.stuck, {}, &Stuck::id);
  return std::move(plan_);
}

}  // namespace berth::engine
