#include "allowance_checks.hpp"

#include <fmt/core.h>

#include "constraint/printer.hpp"
#include "operand.hpp"
#include "table/records/nodes.hpp"

namespace berth::engine {

std::string amount_text(table::Wide thousandths) {
  return Quantity::from_thousandths(clamped(thousandths)).to_string();
}

void QuotaCheck::charge(const Request& request, std::size_t count) {
  for (table::QuotaLine& line : table::quota_lines_over(view_, owner_of(request))) {
    const auto need = request.resources.find(line.resource);
    if (need == request.resources.end()) continue;
    auto known = std::ranges::find_if(charges_, [&](const Charge& each) {
      return each.line.key() == line.key() && each.line.most == line.most;
    });
    if (known == charges_.end()) known = charges_.insert(known, {std::move(line)});
    known->wanted += table::Wide{need->second.thousandths()} * count;
  }
}

double QuotaCheck::relief_by(store::Ref<table::ClassRecord> of) const {
  if (passes()) return 0;
  const auto app = view_.get(of[&table::ClassRecord::app]);
  const auto lines = table::quota_lines_over(view_, key_of(view_, app));
  double relief = 0;
  table::for_each_resource(view_, of, [&](table::ResourceLink link) {
    for (const Charge& each : charges_) {
      if (each.fits() || key_of(view_, link.resource) != each.line.resource ||
          std::ranges::count(lines, each.line.key(), &table::QuotaLine::key) == 0)
        continue;
      const auto lacking = static_cast<double>(each.line.used + each.wanted - each.line.most);
      relief += std::min(static_cast<double>(link.thousandths) / lacking, 1.0);
    }
  });
  return relief;
}

Reason QuotaCheck::reason_for(const Charge& charge) const {
  const auto& [quota, subject, resource, most, used, is_of_queue] = charge.line;
  const std::string name = quota.empty() ? "ceiling of " + subject : "quota " + quota;
  const std::string detail =
      fmt::format("{} of {} is used, of {}; needs {} more", amount_text(used), resource,
                  amount_text(most), amount_text(charge.wanted));
  return {.level = ConstraintLevel::global,
          .constraint = fmt::format("{}: {}<={}", name, resource, amount_text(most)),
          .source = subject,
          .rejected = charge.fits() ? 0 : table::node_index().size(view_),
          .on_node = Observation{.holds = charge.fits(),
                                 .observed = clamped(used),
                                 .max = clamped(most),
                                 .detail = detail},
          .kind = ReasonKind::quota,
          .subject = resource};
}

std::vector<Reason> QuotaCheck::objections() const {
  std::vector<Reason> reasons;
  for (const Charge& each : charges_) {
    if (!each.fits()) reasons.push_back(reason_for(each));
  }
  return reasons;
}

void QuotaCheck::add_to(Explanation& explanation) const {
  for (const Charge& each : charges_) {
    if (each.wanted != 0) explanation.reasons.push_back(reason_for(each));
  }
  if (!passes()) explanation.count = 0;
}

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
