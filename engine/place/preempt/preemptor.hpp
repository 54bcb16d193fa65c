#pragma once

// These functions find whom to evict for a placement that does not fit.

#include "domain_search.hpp"
#include "victim_selector.hpp"

namespace berth::engine {

// A scheduler keeps this from one placement to the next. It belongs to one thread.
struct PlacementMemory {
  Evaluator& evaluator;
  Chooser chooser;
  NodeOccupancy occupancy{};
  store::Draft after_evict{};  // This is the table without `evict` and the held room.
  store::Draft for_eviction_trial{};
  store::Draft for_search{};
};

// A context is one placement on one snapshot. Its queries must be refreshed.
struct PreemptionContext {
  PlacementMemory& memory;
  const Snapshot& view;
  std::span<const Member> members;
  const PlaceOptions& options;
  Closeness closeness;
  std::size_t search_budget = 0;
  VictimRule* rule = nullptr;

  VictimFilter filter{view, memory.occupancy, members, options, rule};
  BudgetCheck budgets{view};
  EvictionTrial eviction_trial{memory.evaluator, filter, memory.for_eviction_trial, members};
  std::unique_ptr<VictimSelector> selector =
      VictimSelector::of(options.victim_order, filter, eviction_trial, budgets);
  bool is_in_doubt = false;  // If set, a failure does not prove that there are no victims.
};

// A plan says where a gang goes and whom it evicts, in terms that outlast the snapshot.
struct PlacementPlan {
  std::vector<Assignment> assignments{};
  std::vector<std::string> ids{};  // The victims, in alphabetical order.
  Cost cost{};
};

std::optional<PlacementPlan> plan_preemption(PreemptionContext& context);
// Adds why there was no such plan to the failure that the placement had without any eviction.
void explain_no_preemption(const PreemptionContext& context, Failure& failure);
// Chooses victims again on an earlier plan's nodes, which exist, and searches for no others.
// Returns nothing if that would take a higher precedence, or break more budgets.
std::optional<PlacementPlan> repair_preemption(PreemptionContext& context,
                                               const PlacementPlan& earlier);
// Returns whether on a changed table the plan's victims all may go, must go, and cost no more.
bool preemption_holds(PreemptionContext& context, const PlacementPlan& plan);

// Returns the gang without its spares.
std::vector<Member> least_gang(std::span<const Member> members);

// ---- The searches behind those

// Finds victims for the gang without its spares, by the usual search on a draft from which
// candidates are taken. It clears the cheapest nodes, twice as many each time, until the gang fits.
// The lowest precedence goes first, and what a budget would miss goes last. Then the candidates
// that need not go come back.
std::optional<Eviction> find_gang_victims(PreemptionContext& context);

// Spares each victim without whom the gang fits somehow, on these nodes or others.
void spare_by_searching(PreemptionContext& context, Eviction& eviction);

// Use this when the victims that a greedy search took first have used up what a VictimRule allows.
// It tries the sets that the rule allows, one domain at a time, and misses none if they are few.
std::optional<Eviction> find_legal_victims(PreemptionContext& context);

// Every search but one that could prove the gang hopeless gets this fraction of the budget.
inline constexpr std::size_t probing_divisor = 64;

// Searches for the least gang on the trial, and leaves the trial as it was.
Finding search_on(PreemptionContext& context, Trial& trial, std::size_t budget);
// Brings back those of the candidates that the containers do not need gone.
std::optional<Eviction> choice_for(PreemptionContext& context, std::vector<Assignment> assignments,
                                   std::vector<Candidate> candidates);

}  // namespace berth::engine
