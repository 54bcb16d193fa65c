#pragma once

// A Preemptor finds whom to evict for a placement that does not fit.

#include <berth/answer.hpp>
#include <berth/request.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "chooser.hpp"
#include "domain_search.hpp"
#include "occupancy.hpp"
#include "victim_selector.hpp"

namespace berth::engine {

// A scheduler keeps this from one placement to the next.
struct PreemptionMemory {
  Evaluator& evaluator;
  Chooser& chooser;
  NodeOccupancy occupancy{};
  store::Draft for_eviction_trial{};
  store::Draft for_search{};
};

// This is a placement that does not fit. Its queries must be refreshed.
struct PreemptionRequest {
  std::span<const Member> members;
  const PlaceOptions& options;
  const Closeness& closeness;
  std::size_t search_budget;
  VictimRule* rule = nullptr;
};

struct Eviction {
  std::vector<Assignment> assignments;
  VictimSet choice;
};

// The searches for victims share this, for one placement on one snapshot.
struct PreemptionContext {
  PreemptionContext(PreemptionMemory& its_memory, const Snapshot& its_view,
                    const PreemptionRequest& its_request)
      : memory(its_memory),
        view(its_view),
        request(its_request),
        filter(view, memory.occupancy, request.members, request.options, request.rule),
        budgets(view),
        eviction_trial(memory.evaluator, view, memory.occupancy, memory.for_eviction_trial,
                       request.members),
        selector(VictimSelector::of(request.options.victim_order, view, filter, eviction_trial,
                                    budgets)) {}

  PreemptionMemory& memory;
  const Snapshot& view;
  const PreemptionRequest& request;
  const VictimFilter filter;
  BudgetCheck budgets;
  EvictionTrial eviction_trial;
  std::unique_ptr<VictimSelector> selector;
  bool is_in_doubt = false;  // If set, a failure does not prove that there are no victims.
};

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

// Returns the gang without its spares.
std::vector<Member> least_gang(std::span<const Member> members);
// Searches for the gang on the trial, and leaves the trial as it was.
Finding search_on(PreemptionContext& context, Trial& trial, std::span<const Member> members,
                  std::size_t budget);
// Brings back those of the candidates that the containers do not need gone.
std::optional<Eviction> choice_for(PreemptionContext& context, std::vector<Assignment> assignments,
                                   std::vector<Candidate> candidates);

// A plan says where a gang goes and whom it evicts, in terms that outlast the snapshot.
struct PlacementPlan {
  std::vector<Assignment> assignments{};
  std::vector<std::string> ids{};  // The victims, in alphabetical order.
  Cost cost{};
};

// A preemptor belongs to one thread.
class Preemptor {
 public:
  Preemptor(Evaluator& evaluator, Chooser& chooser) : memory_{evaluator, chooser} {}

  struct Refused {
    Refusal why = Refusal::impossible;
    std::vector<Reason> budgets{};  // The strict budgets that stood in the way.

    // Adds this refusal to the failure that the placement had without any eviction.
    void add_to(Failure& failure) &&;
  };

  std::variant<PlacementPlan, Refused> find(const Snapshot& view, const PreemptionRequest& request);
  // Chooses victims again on an earlier plan's nodes, which exist, and searches for no others.
  // Returns nothing if that would take a higher precedence, or break more budgets.
  std::optional<PlacementPlan> repair(const Snapshot& view, const PreemptionRequest& request,
                                      const PlacementPlan& earlier);

  // Returns whether on a changed table the plan's victims all may go, must go, and cost no more.
  bool still_holds(const Snapshot& view, const PreemptionRequest& request,
                   const PlacementPlan& plan);

  [[nodiscard]] const NodeOccupancy& occupancy() const { return memory_.occupancy; }

 private:
  std::optional<Eviction> search(PreemptionContext& context);
  void add_spares(const PreemptionContext& context, Eviction& eviction);
  PlacementPlan plan_of(const PreemptionContext& context, Eviction eviction);

  PreemptionMemory memory_;
};

}  // namespace berth::engine
