// Simplifies from the leaves up. Each group's parts are sorted, which puts duplicates and terms on
// one column side by side, so no step compares every pair.

#include "optimiser.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <tuple>

namespace berth::constraint {
namespace {

using Kind = Tree::Kind;

Tree constant(bool value) {
  return {.kind = value ? Kind::all_of : Kind::any_of};
}

bool is_constant(const Tree& tree, bool value) {
  return tree.kind == (value ? Kind::all_of : Kind::any_of) && tree.children.empty();
}

// Sorts by index: a Tree is dear to move. Equal parts keep their order.
void sort_parts(std::vector<Tree>& parts, std::strong_ordering (*rank)(const Tree&, const Tree&)) {
  std::vector<std::size_t> order(parts.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    const auto ranked = rank(parts[a], parts[b]);
    return std::is_eq(ranked) ? a < b : std::is_lt(ranked);
  });
  std::vector<Tree> sorted;
  sorted.reserve(parts.size());
  for (const auto index : order) sorted.push_back(std::move(parts[index]));
  parts = std::move(sorted);
}

void sort_without_duplicates(std::vector<Tree>& parts) {
  sort_parts(parts, compare);
  const auto same = [](const Tree& a, const Tree& b) { return std::is_eq(compare(a, b)); };
  parts.erase(std::unique(parts.begin(), parts.end(), same), parts.end());
}

// A resource has no upper bound, and what is free of it may be negative.
bool is_fixed_count(const Tree& tree) {
  return tree.kind == Kind::term && tree.term.bounds == Bounds::fixed &&
         tree.term.subject != Subject::resource;
}

// At a declared level a node may have no domain, and then fails even the widest bounds.
bool covers_every_node(const Term& term) {
  return term.scope == node_scope || term.scope == rack_scope;
}

bool is_any_count(std::int64_t min, std::int64_t max) {
  return min <= 0 && max >= unbounded;
}

Tree fold_term(Tree tree) {
  if (!is_fixed_count(tree)) return tree;
  const Term& term = tree.term;
  if (term.max < term.min || term.max < 0) return constant(false);
  if (is_any_count(term.min, term.max) && covers_every_node(term)) return constant(true);
  return tree;
}

auto key_of(const Term& term) {
  return std::tie(term.subject, term.scope, term.space, term.owner, term.name, term.number);
}

bool same_column(const Term& left, const Term& right) {
  return key_of(left) == key_of(right) && left.values == right.values;
}

bool intersect_ranges(Term& kept, const Term& next) {
  if (!same_column(kept, next)) return false;
  kept.min = std::max(kept.min, next.min);
  kept.max = std::min(kept.max, next.max);
  return true;
}

// Sorting has put the lower minimum first.
bool unite_ranges(Term& kept, const Term& next) {
  if (!same_column(kept, next) || next.min - 1 > kept.max) return false;
  const auto max = std::max(kept.max, next.max);
  if (is_any_count(kept.min, max) && !covers_every_node(kept)) return false;
  kept.max = max;
  return true;
}

bool unite_values(Term& kept, const Term& next) {
  if (key_of(kept) != key_of(next)) return false;
  kept.values.insert(kept.values.end(), next.values.begin(), next.values.end());
  return true;
}

// Offers each eligible term to the eligible one before it, and drops those that it absorbs.
void combine(std::vector<Tree>& parts, bool (*eligible)(const Tree&),
             bool (*absorb)(Term&, const Term&)) {
  std::vector<Tree> kept;
  kept.reserve(parts.size());  // `previous` points into it
  Term* previous = nullptr;
  for (auto& part : parts) {
    const bool is_eligible = eligible(part);
    if (is_eligible && previous != nullptr && absorb(*previous, part.term)) continue;
    kept.push_back(std::move(part));
    if (is_eligible) previous = &kept.back().term;
  }
  parts = std::move(kept);
}

bool is_any_of_values(const Tree& tree) {
  return is_fixed_count(tree) && !tree.term.values.empty() && wants_some(tree.term);
}

bool is_none_of_values(const Tree& tree) {
  return is_fixed_count(tree) && !tree.term.values.empty() && wants_none(tree.term);
}

// What a part costs for each node, cheapest first.
enum class Cost : std::uint8_t { schedulable, bit, count, domain, group, resource };

Cost cost_of(const Tree& tree) {
  if (tree.kind != Kind::term) return Cost::group;
  const Term& term = tree.term;
  if (term.subject == Subject::resource) return Cost::resource;
  if (term.scope != node_scope) return Cost::domain;
  if (term.subject == Subject::schedulable) return Cost::schedulable;
  const bool numeric = term.subject == Subject::label_above || term.subject == Subject::label_below;
  return !numeric && (wants_some(term) || wants_none(term)) ? Cost::bit : Cost::count;
}

std::strong_ordering compare_costs(const Tree& left, const Tree& right) {
  return std::pair(cost_of(left), left.children.size()) <=>
         std::pair(cost_of(right), right.children.size());
}

// A part of the group's own kind is opened: before it is optimised if it can be, so that a deep
// nest is sorted once. Opening also drops true from an AND, and false from an OR.
void collect_parts(Kind kind, std::vector<Tree> children, std::vector<Tree>& parts) {
  for (auto& child : children) {
    if (child.kind == kind) {
      collect_parts(kind, std::move(child.children), parts);
    } else if (auto part = optimise(std::move(child)); part.kind == kind) {
      std::ranges::move(part.children, std::back_inserter(parts));
    } else {
      parts.push_back(std::move(part));
    }
  }
}

Tree optimise_group(Kind kind, std::vector<Tree> children) {
  const bool is_and = kind == Kind::all_of;
  std::vector<Tree> parts;
  collect_parts(kind, std::move(children), parts);
  sort_without_duplicates(parts);
  combine(parts, is_fixed_count, is_and ? intersect_ranges : unite_ranges);
  combine(parts, is_and ? is_none_of_values : is_any_of_values, unite_values);
  for (auto& part : parts) {
    normalise_values(part.term);
    part = fold_term(std::move(part));
    if (is_constant(part, !is_and)) return constant(!is_and);
  }
  if (parts.size() == 1) return std::move(parts.front());
  sort_parts(parts, compare_costs);
  return {.kind = kind, .children = std::move(parts)};
}

Tree optimise_negation(std::vector<Tree> children) {
  auto inner = optimise_group(Kind::all_of, std::move(children));
  if (is_constant(inner, true)) return constant(false);
  if (is_constant(inner, false)) return constant(true);
  Tree negation{.kind = Kind::not_all};
  negation.children = conjuncts(std::move(inner));
  return negation;
}

}  // namespace

Tree optimise(Tree tree) {
  if (tree.kind == Kind::term) return fold_term(std::move(tree));
  if (tree.kind == Kind::not_all) return optimise_negation(std::move(tree.children));
  return optimise_group(tree.kind, std::move(tree.children));
}

}  // namespace berth::constraint
