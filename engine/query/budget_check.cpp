#include "budget_check.hpp"

#include <berth/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "constraint/expression_parser.hpp"
#include "constraint/printer.hpp"
#include "plan.hpp"
#include "resolver.hpp"
#include "table/allocations.hpp"
#include "table/classes.hpp"
#include "table/nodes.hpp"

namespace berth::engine {

table::StoredBudget parse_budget(Budget budget) {
  Term term = constraint::parse_target(constraint::node_scope, budget.target);
  if (term.space == constraint::Namespace::not_self) {
    throw Error(ErrorCode::invalid_argument,
                "a budget belongs to no application, so its target cannot be not-self");
  }
  if (budget.disruptions_allowed && budget.min_running != 0) {
    throw Error(ErrorCode::invalid_argument,
                "a budget has min_running or disruptions_allowed, not both");
  }
  resolve_namespace(term, {});
  budget.target = target_text(term);
  return {.budget = std::move(budget), .covered = as_guard(term)};
}

BudgetState read_budget_state(const Snapshot& view, store::Ref<table::AllowanceRecord> record) {
  auto [budget, covered] = table::read_budget(view, record);
  const table::Selection selection = selection_for(guarded_count(covered));
  table::ClassFinder finder;
  finder.bind(view, selection);
  return {.budget = std::move(budget), .running = finder.count()};
}

std::vector<BudgetCheck::Class> classes_of(const Snapshot& view, std::span<const std::string> ids) {
  std::vector<BudgetCheck::Class> classes(ids.size());
  std::ranges::transform(ids, classes.begin(), [&](const std::string& id) {
    return class_of(view, table::require_allocation(view, id));
  });
  return classes;
}

Reason BudgetCheck::Standing::reason() const {
  const std::string rule = budget.disruptions_allowed
                               ? fmt::format("{} disruptions", *budget.disruptions_allowed)
                               : fmt::format("at least {}", budget.min_running);
  return {.level = ConstraintLevel::global,
          .constraint = fmt::format("{}budget {}: {} of {}", budget.strict ? "strict " : "",
                                    budget.name, rule, budget.target),
          .on_node = Observation{.observed = static_cast<std::int64_t>(running),
                                 .min = budget.min_running,
                                 .detail = fmt::format("{} running, so {} may stop", running,
                                                       std::max<std::int64_t>(slack(), 0))},
          .kind = ReasonKind::budget};
}

const BudgetCheck::Standings& BudgetCheck::over(Class of) {
  static const Standings none;
  if (!has_budgets_) return none;
  const auto [entry, fresh] = by_class_.try_emplace(of.word);
  if (!fresh) return entry->second;
  for (const auto record : table::budgets_over(view_, of)) {
    const auto [standing, unread] = standings_.try_emplace(record.word);
    if (unread) standing->second = {read_budget_state(view_, record)};
    entry->second.push_back(&standing->second);
  }
  return entry->second;
}

const BudgetCheck::Standing* BudgetCheck::forbidding(Class of) {
  for (const Standing* each : over(of)) {
    if (is_strict(each) && each->slack() <= 0) return each;
  }
  return nullptr;
}

BudgetCheck::Standings BudgetCheck::broken_by(std::span<const Class> stopped) {
  Standings broken;
  std::map<const Standing*, std::int64_t> drawn;
  for (const Class of : stopped) {
    for (const Standing* each : over(of)) {
      if (drawn[each]++ == std::max<std::int64_t>(each->slack(), 0)) broken.push_back(each);
    }
  }
  return broken;
}

void BudgetCheck::add_to(Explanation& explanation) {
  if (!has_budgets_ || explanation.node.empty()) return;
  std::map<std::string_view, const Standing*> by_name;
  allocations_on(table::require_node(view_, explanation.node)).for_each(view_, [&](auto container) {
    for (const Standing* each : over(class_of(view_, container))) by_name[each->budget.name] = each;
  });
  for (const auto& [name, standing] : by_name) {
    const Reason reason = standing->reason();
    explanation.hints.push_back(fmt::format("containers here are under the {} ({})",
                                            reason.constraint, reason.on_node->detail));
  }
}

}  // namespace berth::engine
