#include "preemptor.hpp"

namespace berth::engine {
namespace {

// Finds the node whose victims cost the least, for one container that is within its quotas. It is a
// branch and bound. A node is tried only if two bounds say that it could beat the best so far: one
// from columns, which rules out nearly all, and then the CostEstimator's.
class NodeSearch {
 public:
  explicit NodeSearch(PreemptionContext& context)
      : context_(context),
        estimator_(context.memory.evaluator, context.filter, *context.members[0].query) {
    const Slot pinned = pinned_slot(context.view, context.members[0]);
    if (pinned != table::nowhere) {
      const Bitmap only = nodes_of_domains(context.view, table::node_scope, {&pinned, 1});
      combine(clear_, only, Combine::intersect);
      combine(crowded_, only, Combine::intersect);
    }
    subtract(crowded_, clear_);
    const auto& precedences = context.memory.occupancy.precedences();
    if (!precedences.empty()) unbeatable_ = {.top = precedences.begin()->first, .victims = 1};
  }

  std::optional<Eviction> run() {
    for_each_promising(clear_, [&](Slot slot) {
      if (estimator_.price_of_room(slot) < limit()) try_node(slot);
    });
    // Crowded nodes are costly to try, and may share their victims, so the cheapest go first.
    std::vector<Estimate> estimates;
    for_each_promising(crowded_, [&](Slot slot) {
      if (estimator_.price_of_room(slot) >= limit()) return;
      estimates.emplace_back(std::max(estimator_.price_of_all(slot), unbeatable_), slot);
    });
    std::ranges::stable_sort(estimates, {}, &Estimate::first);
    for (const auto& [price, slot] : estimates) {
      if (price < limit()) try_node(slot);
    }
    return std::move(best_);
  }

 private:
  using Estimate = std::pair<Price, Slot>;

  // Returns the price that a node must be below. An estimate knows nothing of budgets.
  [[nodiscard]] Price limit() const {
    if (!best_ || best_->cost.budgets_broken != 0) return Price::prohibitive();
    return context_.selector->limit_after(best_->cost, unbeatable_);
  }

  // Each scheduler starts at a tile of its own, so that they seldom want the same victims.
  template <class Visit>
  void for_each_promising(Bitmap& nodes, const Visit& visit) {
    for (std::size_t i = 0; i < tiles_ && limit() > unbeatable_; ++i) {
      const std::size_t tile = ((context_.memory.chooser.salt() % tiles_) + i) % tiles_;
      const std::span bits(&nodes[tile * tile_words], tile_words);
      std::optional<Price> applied;
      for (Index place = 0; limit() > unbeatable_; ++place) {
        if (applied != limit() && any_bit(bits))
          estimator_.keep_promising(tile, *(applied = limit()), bits.data());
        place = next_bit(bits, place);
        if (place == table::nowhere) break;
        visit(static_cast<Slot>((tile * tile_slots) + place));
      }
    }
  }

  // Where the best so far breaks a budget, a dearer node may be better, unless it breaks as many.
  bool is_ruled_out_by_budgets(Slot slot) {
    if (!best_ || best_->cost.budgets_broken == 0) return false;
    const Cost& best = best_->cost;
    const Price at_any_precedence = estimator_.price_of_all(slot, NodeOccupancy::highest);
    if (at_any_precedence == Price::prohibitive()) return true;
    const std::size_t broken =
        context_.selector->least_broken(candidates_, at_any_precedence.victims);
    if (broken != best.budgets_broken) return broken > best.budgets_broken;
    return estimator_.price_of_all(slot) >= context_.selector->limit_after(best, unbeatable_);
  }

  void try_node(Slot slot) {
    const std::array assignments{Assignment{.slot = slot}};
    const bool only_room = has_bit(clear_, slot) && !context_.eviction_trial.needs_company();
    candidates_.clear();
    estimator_.add_neighbours(slot, candidates_);
    if (!only_room && !context_.options.evict_on_node_only)
      estimator_.add_distant(slot, candidates_);
    if (is_ruled_out_by_budgets(slot)) return;
    context_.selector->drop_dearer(candidates_, limit());
    context_.eviction_trial.set_assignments(assignments, only_room);
    auto choice = context_.selector->select(candidates_);
    if (!choice || (best_ && choice->cost >= best_->cost)) return;
    best_ = std::move(choice);
    best_->assignments = {assignments[0]};
  }

  PreemptionContext& context_;
  CostEstimator estimator_;
  Bitmap clear_ = estimator_.clear_nodes();  // The nodes that lack only room.
  // These are the other nodes, on which evictions might mend a count.
  Bitmap crowded_ = estimator_.possible_nodes(false);
  std::size_t tiles_ = clear_.size() / tile_words;
  Price unbeatable_ = Price::prohibitive();
  std::vector<Candidate> candidates_;
  std::optional<Eviction> best_;
};

// Returns the candidates among an earlier plan's victims and the containers on its nodes.
std::vector<Candidate> candidates_of(PreemptionContext& context, const PlacementPlan& plan) {
  const Snapshot& view = context.view;
  std::vector<Candidate> candidates;
  std::unordered_set<std::uint32_t> seen;
  const auto add = [&](store::Ref<table::AllocationRecord> container) {
    if (!container || !seen.insert(container.word).second) return;
    const Candidate candidate = context.memory.occupancy.candidate_of(view, container);
    if (context.filter.covers(candidate)) candidates.push_back(candidate);
  };
  for (const auto& id : plan.ids) add(table::allocation_index().find(view, id));
  for (const Assignment& assignment : plan.assignments)
    allocations_on(table::node_at(view, assignment.slot)).for_each(view, add);
  return candidates;
}

std::optional<Eviction> find_victims(PreemptionContext& context) {
  const bool is_lone = context.members.size() == 1 && context.members[0].least() == 1 &&
                       !context.closeness.within &&
                       quota_check(context.view, context.members).passes();
  auto eviction = is_lone ? NodeSearch(context).run() : find_gang_victims(context);
  if (!eviction && context.filter.has_objected()) eviction = find_legal_victims(context);

  if (!eviction || (is_lone && !context.selector->tries_other_nodes())) return eviction;
  // A lone container's victims are of no use to it on another node, unless it counts them there.
  const auto is_seen_afar = std::bind_front(&EvictionTrial::is_seen_afar, &context.eviction_trial);
  if (!is_lone || std::ranges::any_of(eviction->victims, is_seen_afar))
    spare_by_searching(context, *eviction);
  return eviction;
}

// Containers beyond the least gang evict nobody, but take what room is left.
void add_spares(PreemptionContext& context, Eviction& eviction) {
  PlacementMemory& memory = context.memory;
  Trial trial(memory.for_search, context.view);
  for (const Candidate& victim : eviction.victims) trial.take_off(victim.container);
  Finding finding = find_gang(memory.evaluator, memory.chooser, trial, context.members,
                              context.closeness, context.search_budget);
  if (!finding.failure) eviction.assignments = std::move(finding.assignments);
}

// Devices are settled only now that it is known who stays.
PlacementPlan plan_for(PreemptionContext& context, Eviction eviction) {
  PlacementPlan plan{.assignments = std::move(eviction.assignments), .cost = eviction.cost};
  for (const Candidate& victim : eviction.victims)
    plan.ids.push_back(key_of(context.view, victim.container));
  std::ranges::sort(plan.ids);
  if (!table::has_devices(context.view)) return plan;
  Trial trial(context.memory.for_search, context.view);
  for (const Candidate& victim : eviction.victims) trial.take_off(victim.container);
  for (Assignment& each : plan.assignments) {
    const Member& member = context.members[each.member];
    if (each.devices.empty())
      each.devices = context.memory.chooser.best_devices(trial, *member.query, each.slot);
    each.devices = add_assignment(trial, member, each);
  }
  return plan;
}

}  // namespace

std::optional<PlacementPlan> plan_preemption(PreemptionContext& context) {
  context.memory.occupancy.catch_up(context.view);
  auto eviction = find_victims(context);
  if (!eviction) return std::nullopt;
  if (std::ranges::any_of(context.members, &Member::spare)) add_spares(context, *eviction);
  return plan_for(context, std::move(*eviction));
}

void explain_no_preemption(const PreemptionContext& context, Failure& failure) {
  constexpr std::size_t most_named = 10;
  const std::span obstacles(context.selector->obstacles());
  for (const auto* each : obstacles.first(std::min(obstacles.size(), most_named)))
    failure.explanation.reasons.push_back(each->reason());
  if (context.is_in_doubt) failure.why = Refusal::gave_up;
  add_search_hint(failure, context.is_in_doubt ? "no way was found to make room by evicting"
                                               : "evicting what may go would not make room");
}

std::optional<PlacementPlan> repair_preemption(PreemptionContext& context,
                                               const PlacementPlan& earlier) {
  std::vector<Assignment> assignments = earlier.assignments;
  const auto spares = std::ranges::stable_partition(assignments, [&](const Assignment& each) {
    return each.copy < context.members[each.member].least();
  });
  auto eviction =
      choice_for(context, {assignments.begin(), spares.begin()}, candidates_of(context, earlier));
  if (!eviction || eviction->cost.budgets_broken > earlier.cost.budgets_broken ||
      eviction->cost.top > earlier.cost.top)
    return std::nullopt;
  for (std::size_t kept = spares.size(); kept > 0; kept /= 2) {
    const auto some = std::span(assignments).first(assignments.size() - spares.size() + kept);
    context.eviction_trial.set_assignments(some, false);
    context.eviction_trial.take_off(eviction->victims);
    if (!context.eviction_trial.passes()) continue;
    eviction->assignments.assign(some.begin(), some.end());
    break;
  }
  return plan_for(context, std::move(*eviction));
}

bool preemption_holds(PreemptionContext& context, const PlacementPlan& plan) {
  const Snapshot& view = context.view;
  if (plan.assignments.size() == 1 && !context.closeness.within) {
    const Member& lone = context.members[plan.assignments[0].member];
    if (lone.node.empty() && quota_check(view, context.members).passes() &&
        context.memory.evaluator.holds_anywhere(view, lone.query->plan()))
      return false;
  }
  std::vector<Candidate> victims;
  for (const auto& id : plan.ids) {
    const auto container = table::allocation_index().find(view, id);
    if (!container) return false;
    victims.push_back(context.memory.occupancy.candidate_of(view, container));
    if (!context.filter.covers(victims.back())) return false;
  }
  context.eviction_trial.set_assignments(plan.assignments, false);
  const auto choice = context.selector->select(victims);
  return choice && choice->victims.size() == victims.size() && choice->cost <= plan.cost;
}

}  // namespace berth::engine
