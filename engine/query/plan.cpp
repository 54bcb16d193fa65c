#include "plan.hpp"

#include <berth/error.hpp>

#include <algorithm>

#include "constraint/optimiser.hpp"
#include "names.hpp"
#include "table/columns.hpp"
#include "table/topology.hpp"

namespace berth::engine {
namespace {

using constraint::Namespace;
using constraint::Subject;
using table::column_key;
using table::ColumnKind;

table::Selection select(const Term& term, table::Selection::Owners owners) {
  if (term.subject == Subject::guard) return {term.name, owners};
  return {term.name, term.requirements, owners};
}

std::string value_key(const Term& term, const std::string& value) {
  switch (term.subject) {
    case Subject::label:
      return column_key(ColumnKind::label, term.name, value);
    case Subject::host:
      return column_key(ColumnKind::label, constraint::host_key, value);
    case Subject::partition:
      return column_key(ColumnKind::partition, {}, value);
    default:
      return table::domain_key(table::rack_scope, value);
  }
}

void add_keys(const Term& term, std::vector<HashedKey>& keys) {
  const auto add = [&](std::string key) { keys.emplace_back(std::move(key)); };
  switch (term.subject) {
    case Subject::resource:
      return add(term.name);
    case Subject::label_key:
    case Subject::label_above:
    case Subject::label_below:
      return add(column_key(ColumnKind::label_key, term.name));
    case Subject::partitioned:
      return add(column_key(ColumnKind::partitioned));
    case Subject::schedulable:
      return add(column_key(ColumnKind::schedulable));
    case Subject::node:
      add(column_key(ColumnKind::schedulable));
      return add(column_key(ColumnKind::cordoned));
    case Subject::taint:
      return add(column_key(ColumnKind::tainted, term.name));
    case Subject::tag:
    case Subject::guard:
    case Subject::node_name:
      return;
    case Subject::label:
    case Subject::host:
    case Subject::partition:
    case Subject::rack_name:
      break;
  }
  keys.reserve(term.values.size());
  for (const auto& value : term.values) add(value_key(term, value));
}

}  // namespace

Scope scope_named(const std::string& name, std::span<const std::string> levels) {
  if (name == constraint::node_scope) return table::node_scope;
  if (name == constraint::rack_scope) return table::rack_scope;
  const auto level = std::ranges::find(levels, name);
  if (level == levels.end()) throw Error(ErrorCode::not_found, "there is no scope " + quote(name));
  return table::first_level + static_cast<Scope>(level - levels.begin());
}

table::Selection selection_for(const Term& term) {
  if (term.space == Namespace::app_id) return select(term, {.app = term.owner});
  if (term.space == Namespace::app_tag) return select(term, {.app_tag = term.owner});
  return select(term, {});
}

Probe::Probe(Term&& resolved, std::span<const std::string> levels)
    : term(std::move(resolved)), scope(scope_named(term.scope, levels)) {
  add_keys(term, keys);
  if (!counts_containers(term)) return;
  selections.push_back(selection_for(term));
  if (term.space == Namespace::not_self) selections.push_back(select(term, {.app = term.owner}));
}

Plan::Plan(Tree tree, std::span<const std::string> levels, SpreadPlans its_spreads)
    : spreads(std::move(its_spreads)) {
  constraint::Program program = assemble(std::move(tree));
  code = std::move(program.code);
  registers = program.registers;
  probes.reserve(program.terms.size());
  for (Term& term : program.terms) probes.emplace_back(std::move(term), levels);
  for (const std::uint32_t number : program.required) probes[number].required = true;
}

SpreadPlans plan_spreads(const Merged& merged, std::span<const std::string> levels) {
  if (merged.spread.empty()) return {};
  auto plans = std::make_shared<std::vector<SpreadPlan>>(merged.spread.size());
  for (std::size_t i = 0; i < plans->size(); ++i) {
    SpreadPlan& plan = (*plans)[i];
    plan.eligible = Plan(optimise(eligible_nodes(merged, merged.spread[i])), levels);
    plan.min_domains = merged.spread[i].min_domains;
    if (!counts_only_eligible(merged.spread[i])) continue;
    Term on_nodes = merged.spread_terms[i];
    on_nodes.scope = constraint::node_scope;
    plan.on_nodes.emplace(std::move(on_nodes), levels);
  }
  return plans;
}

}  // namespace berth::engine
