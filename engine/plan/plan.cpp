#include "plan.hpp"

#include "table/index/columns.hpp"

namespace berth::engine {
namespace {

using constraint::Namespace;
using constraint::Subject;
using table::column_key;
using table::ColumnKind;

table::Selection::Owners owners_of(const Term& term) {
  if (term.space == Namespace::app_id) return {.app = term.owner};
  if (term.space == Namespace::app_tag) return {.app_tag = term.owner};
  return {};
}

void select(const Term& term, table::Selection::Owners owners,
            std::vector<table::Selection>& selections) {
  if (term.subject == Subject::guard) {
    selections.emplace_back(term.name, owners);
  } else {
    selections.emplace_back(term.name, term.requirements, owners);
  }
}

void add_keys(const Term& term, std::vector<HashedKey>& keys) {
  const auto add = [&](std::string key) { keys.emplace_back(std::move(key)); };
  const auto add_values = [&](ColumnKind kind, std::string_view owner) {
    keys.reserve(term.values.size());
    for (const auto& value : term.values) add(column_key(kind, owner, value));
  };
  switch (term.subject) {
    case Subject::label:
      return add_values(ColumnKind::label, term.name);
    case Subject::host:
      return add_values(ColumnKind::label, constraint::host_key);
    case Subject::partition:
      return add_values(ColumnKind::partition, {});
    case Subject::rack_name:
      for (const auto& rack : term.values) add(table::domain_key(table::rack_scope, rack));
      return;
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
    case Subject::resource:
    case Subject::tag:
    case Subject::guard:
    case Subject::node_name:
      return;
  }
}

}  // namespace

Scope scope_named(const std::string& name, Levels levels) {
  if (name == constraint::node_scope) return table::node_scope;
  if (name == constraint::rack_scope) return table::rack_scope;
  const auto level = std::ranges::find(levels, name);
  if (level == levels.end()) throw Error(ErrorCode::not_found, "there is no scope " + quote(name));
  return table::first_level + static_cast<Scope>(level - levels.begin());
}

table::Selection selection_for(const Term& term) {
  return {term.name, term.requirements, owners_of(term)};
}

Probe::Probe(const Term& resolved, Levels levels, bool kept)
    : copy_(kept ? nullptr : std::make_shared<Term>(resolved)),
      term(kept ? resolved : *copy_),
      scope(scope_named(term.scope, levels)) {
  if (term.subject == Subject::resource) name_hash_ = store::Key(term.name).hash;
  add_keys(term, keys);
  if (!counts_containers(term)) return;
  selections.reserve(term.space == Namespace::not_self ? 2 : 1);
  select(term, owners_of(term), selections);
  if (term.space == Namespace::not_self) select(term, {.app = term.owner}, selections);
}

Plan::Plan(const Tree& tree, Levels levels, SpreadPlans its_spreads)
    : Plan(nullptr, std::array{Conjunct(tree)}, levels, std::move(its_spreads)) {}

Plan::Plan(std::shared_ptr<const Plan> first, std::span<const Conjunct> parts, Levels levels,
           SpreadPlans its_spreads, std::shared_ptr<const void> keeper)
    : spreads(std::move(its_spreads)), first_(std::move(first)), keeper_(std::move(keeper)) {
  constraint::Program program;
  if (first_) {
    program.code.reserve(first_->code.size() + (2 * parts.size()) + 1);
    program.code = first_->code;
    program.registers = first_->registers;
    program.terms.reserve(first_->probes.size() + parts.size());
    for (const Probe& probe : first_->probes) program.terms.emplace_back(probe.term);
  }
  const std::size_t shared = program.terms.size();
  extend(program, parts);
  code = std::move(program.code);
  registers = program.registers;

  probes.reserve(program.terms.size());
  if (first_) probes = first_->probes;
  if (program.terms.size() == shared) return;
  own_ = std::make_shared<std::vector<Probe>>();
  own_->reserve(program.terms.size() - shared);
  for (const Term& term : std::span(program.terms).subspan(shared)) {
    probes.emplace_back(own_->emplace_back(term, levels, keeper_ != nullptr));
  }
  for (const std::uint32_t number : program.required) (*own_)[number - shared].required = true;
}

ScorePlan::ScorePlan(const score::Formula& formula, Levels levels, SpreadPlans its_spreads)
    : spreads(std::move(its_spreads)) {
  score::Program program = assemble(formula);
  code = std::move(program.code);
  registers = program.registers;
  compares_nodes =
      std::ranges::count(code, score::Opcode::highest, &score::Instruction::opcode) > 0;
  for (const std::string& name : program.resources) resources.emplace_back(name);
  for (const Term& term : program.counts) counts.emplace_back(term, levels);
  for (const Tree& tree : program.tests) tests.emplace_back(tree, levels);
}

}  // namespace berth::engine
