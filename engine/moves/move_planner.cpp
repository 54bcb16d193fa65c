#include "move_planner.hpp"

#include <berth/progress.hpp>

#include <fmt/core.h>

#include "domain_search.hpp"
#include "explain.hpp"
#include "incumbents.hpp"
#include "table/records/allocations.hpp"
#include "table/records/apps.hpp"
#include "table/records/leases.hpp"

namespace berth::engine {
namespace {

// A container must stay in this domain, because its gang was placed `within` one.
struct Home {
  Scope scope;
  Index domain;
};

// Returns the container as it will arrive on another node, but for that node and its devices.
Arrival arrival_of(const Snapshot& view, Container container, ReplicaGroup& group) {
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

std::optional<Home> home_of(const Snapshot& view, Container container) {
  const std::string within = read_payload(view, container).within;
  if (within.empty()) return std::nullopt;
  const Scope scope = scope_named(within, level_names(view));
  const Index domain = view.get(view.get(container).node).location[scope];
  return domain == table::nowhere ? std::nullopt : std::optional(Home{scope, domain});
}

bool is_role_instance(const Snapshot& view, const Movable& movable) {
  const Allocation& common = movable.group->pattern;
  return roles::is_instance(key_of(view, movable.container), common.app, common.tags);
}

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

Reason plain_reason(const Snapshot& view, std::string constraint, std::string detail) {
  return {.level = ConstraintLevel::global,
          .constraint = std::move(constraint),
          .rejected = table::node_index().size(view),
          .on_node = Observation{.detail = std::move(detail)}};
}

Containers all_containers(const Snapshot& view) {
  Containers containers;
  for (const auto of : table::class_index().all(view))
    for_each_member(view, of,
                    [&](table::Member member) { containers.push_back(member.container); });
  return containers;
}

Movables MovePlanner::enlist(const Containers& containers) {
  BudgetCheck budgets(trial_);
  std::unordered_map<std::uint32_t, std::shared_ptr<ReplicaGroup>> by_class;
  Movables movables;
  movables_.reserve(containers.size());
  for (const auto container : containers) {
    const table::AllocationRecord record = trial_.get(container);
    const auto of = record.membership.of;
    std::shared_ptr<ReplicaGroup>& group = by_class[of.word];
    if (!group) {
      group = std::make_shared<ReplicaGroup>();
      const auto guard_keys = read_class(trial_, of, group->pattern);
      group->description = {group->pattern, guard_keys};
      if (const auto* budget = budgets.forbidding(of)) {
        group->bar = budget->reason();
        group->bar->rejected = table::node_index().size(trial_);
      }
    }
    const Slot slot = slot_of(trial_, record.node);
    movables.push_back(&movables_.emplace_back(Movable{container, group, slot, slot}));
  }
  return movables;
}

Movables MovePlanner::enlist_unless_resident(const Containers& containers) {
  Movables movables = enlist(containers);
  std::erase_if(movables, [&](const Movable* each) {
    return each->group->pattern.labels.contains(roles::every_node_label) &&
           is_role_instance(trial_, *each);
  });
  return movables;
}

Query& MovePlanner::query_of(const Movable& movable) {
  ReplicaGroup& group = *movable.group;
  if (!group.query) {
    Request request = table::request_of(group.pattern);
    if (packs_) {
      request.strategy = Strategy::least_waste;
      request.score.clear();
    }
    group.query.emplace(std::move(request), evaluator_.cache());
  }
  group.query->refresh(trial_);
  return *group.query;
}

// Queue rules that came after it may refuse its application, or its partition.
const std::optional<Reason>& MovePlanner::bar(const Movable& movable) {
  ReplicaGroup& group = *movable.group;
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
  if (is_role_instance(trial_, movable))
    return plain_reason(trial_, "role group", "it is a role's instance: name a node for it");
  return std::nullopt;
}

void MovePlanner::sort_by_difficulty(Movables& movables) {
  std::unordered_map<std::shared_ptr<ReplicaGroup>, std::size_t> choices;
  for (const Movable* movable : movables) {
    const auto [entry, fresh] = choices.try_emplace(movable->group);
    if (!fresh || is_out_of_time() || bar(*movable)) continue;
    entry->second = count_bits(evaluator_.nodes_where(trial_, query_of(*movable).plan()));
  }
  std::ranges::stable_sort(movables, [&](const Movable* left, const Movable* right) {
    const Allocation& first = left->group->pattern;
    const Allocation& second = right->group->pattern;
    return std::tie(second.precedence, choices.at(left->group), second.resources) <
           std::tie(first.precedence, choices.at(right->group), first.resources);
  });
}

bool MovePlanner::is_out_of_time() {
  plan_.finished = plan_.finished && Clock::now() < deadline_;
  return !plan_.finished;
}

void MovePlanner::put_on(const Destination& destination) {
  const auto& [movable, slot, devices] = destination;
  trial_.put_on(movable->container, slot, movable->group->description, devices);
  movable->slot = slot;
  draft_.forget_marks();
}

bool MovePlanner::move(Movable& movable, Confines confines, const DeviceIndexes& devices) {
  if (is_out_of_time()) return false;
  Progress::report("planning moves", moves());
  const Query& query = query_of(movable);
  std::optional<Region> at_home;
  if (const auto home = home_of(trial_, movable.container)) {
    confines.region =
        &at_home.emplace(trial_, home->scope, std::span(&home->domain, 1), confines.region);
  }
  Destination back = where_is(movable);
  trial_.take_off(movable.container);
  const auto slot = chooser_.best(trial_, query, query.plan(), confines);
  if (!slot || *slot == movable.origin) {
    put_on(back);
    return false;
  }
  DeviceIndexes chosen = table::keep_devices(trial_, query.request().resources, *slot, devices,
                                             table::Keep::if_they_have_room);
  chosen.merge(chooser_.best_devices(trial_, query, *slot));
  put_on({&movable, *slot, std::move(chosen)});
  steps_.push_back(std::move(back));
  return true;
}

// A neighbour that fails after the move may have failed before it.
std::optional<Harm> MovePlanner::harm_to_neighbours(Movable& movable) {
  const std::array both{movable.slot, movable.origin};
  const auto slots = std::span(both).first(has_bit(condemned_, movable.origin) ? 1 : 2);
  const Containers after = checker_.violating_neighbours(trial_, movable.container, slots);
  if (after.empty()) return std::nullopt;
  const Destination destination = where_is(movable);
  take_back_to(moves() - 1);
  const Containers before = checker_.violating_neighbours(trial_, movable.container, slots);
  const auto harm = new_violation(trial_, before, after);
  if (!harm) repeat(destination);
  return harm;
}

// After a move that harms somebody, the next best node is tried: outside the domain that it spoilt,
// or inside the one where it was missed.
bool MovePlanner::move_harmlessly(Movable& movable, Confines confines,
                                  const DeviceIndexes& devices) {
  constexpr std::size_t own_tries = 32;
  const std::size_t moves_before = moves();
  auto verdicts = checker_.distant_verdicts(trial_, movable.container);
  for (auto& each : verdicts) {
    if (!condemned_.empty()) subtract(each.passing, condemned_);
  }
  std::optional<Region> rest;
  for (std::size_t tries = 1; move(movable, confines, devices); ++tries) {
    const Slot slot = movable.slot;
    auto harm = checker_.distant_harm(trial_, movable.container, verdicts);
    if (!harm) harm = harm_to_neighbours(movable);
    if (!harm) return true;
    take_back_to(moves_before);
    if (tries >= own_tries && further_tries_ == 0) break;
    further_tries_ -= tries >= own_tries ? 1 : 0;

    if (!rest) rest = confines.region != nullptr ? *confines.region : Region(present_nodes(trial_));
    confines.region = &*rest;
    rest->remove(slot);
    const auto domain_of = [&](Slot each) { return table::index_in(trial_, harm->scope, each); };
    const Index harmed = domain_of(harm->slot);
    const Index joined = domain_of(slot);
    if (harmed != joined && harmed == domain_of(movable.origin)) {
      rest = Region(trial_, harm->scope, {&harmed, 1}, &*rest);
    } else if (harm->scope != table::node_scope && joined != table::nowhere) {
      Bitmap others = rest->bits();
      subtract(others, nodes_of_domains(trial_, harm->scope, {&joined, 1}));
      rest = Region(std::move(others));
    }
  }
  return false;
}

void MovePlanner::repeat(const Destination& destination) {
  steps_.push_back(where_is(*destination.movable));
  trial_.take_off(destination.movable->container);
  put_on(destination);
}

std::vector<Destination> MovePlanner::destinations() const {
  return transformed(steps_, [&](const Destination& step) { return where_is(*step.movable); });
}

void MovePlanner::take_back_to(std::size_t moves) {
  for (; steps_.size() > moves; steps_.pop_back()) {
    trial_.take_off(steps_.back().movable->container);
    put_on(steps_.back());
  }
}

std::vector<Destination> MovePlanner::search(const Movables& movables, std::size_t budget) {
  const auto before = trial_.mark();
  for (const Movable* each : movables) trial_.take_off(each->container);
  auto members = transformed(movables, [&](Movable* each) { return Member{&query_of(*each)}; });
  const auto without_them = trial_.mark();
  Finding finding = find_gang(evaluator_, chooser_, trial_, members, {}, budget);
  if (finding.failure && !is_out_of_time()) {
    trial_.undo_to(without_them);
    for (Member& member : members) member.spare = 1;
    finding = find_gang(evaluator_, chooser_, trial_, members, {}, budget);
  }
  trial_.undo_to(before);
  return transformed(finding.assignments, [&](const Assignment& each) {
    return Destination{movables[each.member], each.slot, each.devices};
  });
}

Explanation MovePlanner::explain(const Movable& movable, std::string_view node) {
  const Query& query = query_of(movable);
  const auto before = trial_.mark();
  const std::string within = read_payload(trial_, movable.container).within;
  const auto home = home_of(trial_, movable.container);
  trial_.take_off(movable.container);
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

void MovePlanner::give_up_on(const Movable& movable, std::optional<Reason> reason) {
  if (!reason) reason = pin(movable);
  std::vector<Reason> reasons = reason ? std::vector{*reason} : explain(movable).reasons;
  std::erase_if(reasons, [](const Reason& each) { return each.rejected == 0; });
  plan_.stuck.push_back({.id = key_of(trial_, movable.container), .reasons = std::move(reasons)});
}

MovePlan MovePlanner::take_plan() {
  for (auto& [movable, slot, devices] : destinations()) {
    Arrival arrival = arrival_of(trial_, movable->container, *movable->group);
    arrival.slot = slot;
    arrival.node = table::name_at(trial_, table::node_scope, slot);
    arrival.devices = std::move(devices);
    plan_.moves.push_back({.from = table::name_at(trial_, table::node_scope, movable->origin),
                           .group = movable->group,
                           .arrival = std::move(arrival)});
  }
  std::ranges::sort(plan_.stuck, {}, &Stuck::id);
  return std::move(plan_);
}

}  // namespace berth::engine
