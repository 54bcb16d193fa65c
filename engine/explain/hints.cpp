#include "explain.hpp"

#include <fmt/core.h>

#include "constraint/optimiser.hpp"
#include "table/index/columns.hpp"

namespace berth::engine {
namespace {

using constraint::Namespace;
using constraint::Subject;

bool is_nowhere(Evaluator& evaluator, const Snapshot& view, Term term) {
  term.scope = constraint::node_scope;
  const Probe probe(term, {});
  Operand operand;
  evaluator.bind(operand, view, probe);
  return operand.is_zero_everywhere();
}

std::optional<std::string> absent_tag_hint(Evaluator& evaluator, const Snapshot& view,
                                           const Query& query, const Clause& clause) {
  const Term& term = clause.tree.term;
  if (clause.tree.kind != Tree::Kind::term || term.subject != Subject::tag || !wants_some(term) ||
      !is_nowhere(evaluator, view, term)) {
    return std::nullopt;
  }
  const std::string_view what = is_bracketed(term.name) ? "the labels" : "the tag";
  if (counts(term, query.newcomer())) {
    return fmt::format(
        "no container has {} {} yet, so '{}' cannot hold for the first one: "
        "set bootstrap",
        what, quote(term.name), clause.wording());
  }
  Term of_anyone = term;
  of_anyone.space = Namespace::all;
  if (is_nowhere(evaluator, view, of_anyone)) return std::nullopt;
  return fmt::format("only other applications have {} {}: write all/{} to count theirs", what,
                     quote(term.name), term.name);
}

template <class Record>
std::vector<std::string> keys_in(const Snapshot& view, store::HashIndex<Record> index) {
  std::vector<std::string> keys;
  for (const auto record : index.all(view)) keys.push_back(key_of(view, record));
  return keys;
}

std::vector<std::string> label_keys(const Snapshot& view) {
  std::vector<std::string> keys;
  for (const std::string& column : keys_in(view, table::column_index())) {
    const auto [kind, owner, name] = table::split_column_key(column);
    if (kind == table::ColumnKind::label_key) keys.emplace_back(owner);
  }
  return keys;
}

// Reports a name that the table does not know, which is usually a typing mistake.
std::optional<std::string> unknown_name_hint(Evaluator& evaluator, const Snapshot& view,
                                             const Clause& clause, std::string_view asker) {
  const Term& term = clause.tree.term;
  if (clause.tree.kind != Tree::Kind::term || term.min < 1) return std::nullopt;
  if (term.subject == Subject::resource && !table::resource_index().find(view, term.name)) {
    return "no node has the resource " + quote(term.name) +
           did_you_mean(term.name, keys_in(view, table::resource_index()));
  }
  if (term.subject == Subject::tag && term.space == Namespace::app_id && term.owner != asker &&
      !table::app_index().find(view, term.owner)) {
    return "there is no application " + quote(term.owner) +
           did_you_mean(term.owner, keys_in(view, table::app_index()));
  }
  if ((term.subject == Subject::label || term.subject == Subject::label_key) &&
      is_nowhere(evaluator, view, {.subject = Subject::label_key, .name = term.name})) {
    return "no node has the label " + quote(term.name) + did_you_mean(term.name, label_keys(view));
  }
  if (term.subject == Subject::partition && term.values.size() == 1 &&
      is_nowhere(evaluator, view, term)) {
    return "no node is in the partition " + quote(term.values[0]);
  }
  return std::nullopt;
}

std::optional<std::string> clash_hint(const Verdict& upper, const Verdict& lower) {
  const Clause& first = *upper.clause;
  const Clause& second = *lower.clause;
  if (first.kind != Clause::Kind::expression || first.level >= second.level) return std::nullopt;
  Bitmap both = upper.passing;
  combine(both, lower.passing, Combine::intersect);
  const Tree joint = optimise(constraint::all_of({first.tree, second.tree}));
  const bool contradict = joint.kind == Tree::Kind::any_of && joint.children.empty();
  if (!contradict && (any_bit(both) || !any_bit(upper.passing) || !any_bit(lower.passing))) {
    return std::nullopt;
  }
  return fmt::format("the {} constraint '{}' clashes with the {}'s '{}': no node passes both",
                     to_string(first.level), first.wording(), to_string(second.level),
                     second.wording());
}

}  // namespace

std::vector<std::string> hints(Evaluator& evaluator, const Snapshot& view, const Query& query,
                               std::span<const Verdict> verdicts) {
  if (table::node_index().size(view) == 0) return {"the table has no nodes"};
  std::vector<std::string> found;
  const auto add = [&](std::optional<std::string> hint) {
    if (hint) found.push_back(std::move(*hint));
  };
  for (const Verdict& verdict : verdicts) {
    const Clause& clause = *verdict.clause;
    const std::size_t before = found.size();
    add(absent_tag_hint(evaluator, view, query, clause));
    add(unknown_name_hint(evaluator, view, clause, owner_of(query.request())));
    for (const Verdict& other : verdicts) add(clash_hint(verdict, other));
    if (found.size() == before && clause.kind == Clause::Kind::expression &&
        clause.level != ConstraintLevel::request && !any_bit(verdict.passing)) {
      found.push_back(fmt::format("the {} constraint '{}' rules out every node by itself",
                                  to_string(clause.level), clause.wording()));
    }
  }
  return found;
}

}  // namespace berth::engine
