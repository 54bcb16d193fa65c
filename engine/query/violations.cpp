#include "violations.hpp"

#include <unordered_map>

#include "constraint/optimiser.hpp"
#include "evaluator.hpp"
#include "query.hpp"
#include "store/draft.hpp"
#include "table/codec.hpp"
#include "table/footprint.hpp"
#include "table/jobs.hpp"

namespace berth::engine {
namespace {

// Nothing if the allocation has no constraint.
std::optional<Plan> kept_plan(const Snapshot& view, const Allocation& allocation) {
  Query query(kept_request(allocation));
  query.refresh(view);
  Tree kept;
  for (const Clause& clause : query.merged().clauses) {
    if (clause.kind == Clause::Kind::expression || clause.kind == Clause::Kind::selector) {
      kept.children.push_back(clause.tree);
    }
  }
  if (kept.children.empty()) return std::nullopt;
  return query.plan_of(optimise(std::move(kept)));
}

}  // namespace

void keep_violating(const Snapshot& view, std::vector<Allocation>& allocations) {
  std::unordered_map<std::string, std::optional<Plan>> plans;
  Evaluator evaluator;
  Binding binding;
  store::Draft draft;
  std::erase_if(allocations, [&](const Allocation& allocation) {
    const auto [plan, fresh] =
        plans.try_emplace(table::encode(allocation.app, allocation.tags, allocation.expression,
                                        allocation.selector, allocation.bootstrap));
    if (fresh) plan->second = kept_plan(view, allocation);
    if (!plan->second) return true;

    const auto record = table::allocation_index().find(view, allocation.id);
    const auto node = view.get(record[&table::AllocationRecord::node]);
    const table::StoredFootprint stored(view, record);
    table::Footprint footprint = stored.get();
    // Those columns are part-way, and the evaluator does without them.
    if (table::is_retagging(view)) footprint.app_tags = {};
    draft.reset(view);
    store::Transaction without(draft);
    apply_footprint(without, footprint, node, -1);
    evaluator.bind(binding, without, *plan->second);
    return evaluator.holds(binding, slot_of(view, node));
  });
}

}  // namespace berth::engine
