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

std::vector<std::string> keys_for(const Term& term) {
  switch (term.subject) {
    case Subject::resource:
      return {term.name};
    case Subject::label_key:
    case Subject::label_above:
    case Subject::label_below:
      return {column_key(ColumnKind::label_key, term.name)};
    case Subject::partitioned:
      return {column_key(ColumnKind::partitioned)};
    case Subject::schedulable:
      return {column_key(ColumnKind::schedulable)};
    case Subject::node:
      return {column_key(ColumnKind::schedulable), column_key(ColumnKind::cordoned)};
    case Subject::taint:
      return {column_key(ColumnKind::tainted, term.name)};
    case Subject::tag:
    case Subject::guard:
    case Subject::node_name:
      return {};
    case Subject::label:
    case Subject::host:
    case Subject::partition:
    case Subject::rack_name:
      break;
  }
  std::vector<std::string> keys;
  keys.reserve(term.values.size());
  for (const auto& value : term.values) keys.push_back(value_key(term, value));
  return keys;
}

void collect_required(const Tree& tree, std::vector<const Term*>& terms) {
  if (tree.kind == Tree::Kind::term) terms.push_back(&tree.term);
  if (tree.kind != Tree::Kind::all_of) return;
  for (const Tree& child : tree.children) collect_required(child, terms);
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

Probe::Probe(Term resolved, std::span<const std::string> levels)
    : term(std::move(resolved)), scope(scope_named(term.scope, levels)) {
  for (std::string& key : keys_for(term)) keys.emplace_back(std::move(key));
  if (!counts_containers(term)) return;
  selections.push_back(selection_for(term));
  if (term.space == Namespace::not_self) selections.push_back(select(term, {.app = term.owner}));
}

Plan::Plan(const Tree& tree, std::span<const std::string> levels, SpreadPlans its_spreads)
    : program(assemble(tree)), spreads(std::move(its_spreads)) {
  std::vector<const Term*> required;
  collect_required(tree, required);
  const auto before = [](const Term* left, const Term* right) { return *left < *right; };
  std::ranges::sort(required, before);
  probes.reserve(program.terms.size());
  for (const Term& term : program.terms) {
    probes.emplace_back(term, levels).required =
        std::ranges::binary_search(required, &term, before);
  }
}

SpreadPlans plan_spreads(const Merged& merged, std::span<const std::string> levels) {
  if (merged.spread.empty()) return {};
  auto plans = std::make_shared<std::vector<SpreadPlan>>(merged.spread.size());
  for (std::size_t i = 0; i < plans->size(); ++i) {
    const SpreadRule& rule = merged.spread_rules[i];
    SpreadPlan& plan = (*plans)[i];
    plan.eligible = Plan(optimise(rule.eligible), levels);
    plan.min_domains = merged.spread[i].min_domains;
    if (!rule.counts_only_eligible) continue;
    Term on_nodes = rule.term;
    on_nodes.scope = constraint::node_scope;
    plan.on_nodes.emplace(std::move(on_nodes), levels);
  }
  return plans;
}

}  // namespace berth::engine
