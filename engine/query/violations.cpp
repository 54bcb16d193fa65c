#include "violations.hpp"

#include <unordered_map>

#include "constraint/optimiser.hpp"
#include "evaluator.hpp"
#include "kept_rules.hpp"
#include "query.hpp"
#include "store/draft.hpp"
#include "table/classes.hpp"

namespace berth::engine {
namespace {

// Nothing if the allocation has no constraint.
std::optional<Plan> kept_plan(const Snapshot& view, const Allocation& allocation) {
  Request request = kept_request(allocation);
  request.partition.reset();  // which its queue may since have been refused
  request.prefer.clear();
  request.spread.clear();
  request.score.clear();
  Query query(std::move(request));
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
  std::unordered_map<std::uint32_t, std::optional<Plan>> plans;  // by class
  Evaluator evaluator;
  Binding binding;
  store::Draft draft;
  std::erase_if(allocations, [&](const Allocation& allocation) {
    const auto record = table::allocation_index().find(view, allocation.id);
    const auto [plan, fresh] = plans.try_emplace(class_of(view, record).word);
    if (fresh) plan->second = kept_plan(view, allocation);
    if (!plan->second) return true;

    const auto node = view.get(record[&table::AllocationRecord::node]);
    draft.reset(view);
    store::Transaction without(draft);
    leave_class(without, record);
    evaluator.bind(binding, without, *plan->second);
    return evaluator.holds(binding, slot_of(view, node));
  });
}

}  // namespace berth::engine
