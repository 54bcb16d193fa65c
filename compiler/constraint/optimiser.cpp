// Simplifies from the leaves up. Each group's parts are sorted, which puts duplicates and terms on
// one column side by side, so no step compares every pair.

#include "optimiser.hpp"

#include "names.hpp"

namespace berth::constraint {
namespace {

using Kind = Tree::Kind;
using Parts = std::vector<Tree*>;  // They point into the group that is being optimised.

Tree constant(bool value) {
  return {.kind = value ? Kind::all_of : Kind::any_of};
}

bool is_constant(const Tree& tree, bool value) {
  return tree.kind == (value ? Kind::all_of : Kind::any_of) && tree.children.empty();
}

void sort_without_duplicates(Parts& parts) {
  std::ranges::sort(parts, [](Tree* a, Tree* b) { return std::is_lt(compare(*a, *b)); });
  const auto same = [](Tree* a, Tree* b) { return std::is_eq(compare(*a, *b)); };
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

[[gnu::noinline]] void fold_term(Tree& tree) {
  if (!is_fixed_count(tree)) return;
  const Term& term = tree.term;
  if (term.max < term.min || term.max < 0) {
    tree = constant(false);
  } else if (is_any_count(term.min, term.max) && covers_every_node(term)) {
    tree = constant(true);
  }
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
void combine(Parts& parts, bool (*eligible)(const Tree&), bool (*absorb)(Term&, const Term&)) {
  Term* previous = nullptr;
  for (Tree*& part : parts) {
    if (!eligible(*part)) continue;
    if (previous != nullptr && absorb(*previous, part->term)) {
      part = nullptr;
    } else {
      previous = &part->term;
    }
  }
  std::erase(parts, nullptr);
}

bool is_any_of_values(const Tree& tree) {
  return is_fixed_count(tree) && !tree.term.values.empty() && wants_some(tree.term);
}

bool is_none_of_values(const Tree& tree) {
  return is_fixed_count(tree) && !tree.term.values.empty() && wants_none(tree.term);
}

// These are the costs of a part for each node, cheapest first.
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

void optimise_in_place(Tree& tree);

// A part of the group's own kind is opened: before it is optimised if it can be, so that a deep
// nest is sorted once. Opening also drops true from an AND, and false from an OR.
void collect_parts(Tree& group, Parts& parts) {
  for (Tree& child : group.children) {
    if (child.kind == group.kind) {
      collect_parts(child, parts);
      continue;
    }
    optimise_in_place(child);
    if (child.kind != group.kind) {
      parts.push_back(&child);
    } else {
      for (Tree& part : child.children) parts.push_back(&part);
    }
  }
}

// The parts are optimised, and what is returned is made of them.
Tree combined(Kind kind, Parts& parts) {
  const bool is_and = kind == Kind::all_of;
  sort_without_duplicates(parts);
  combine(parts, is_fixed_count, is_and ? intersect_ranges : unite_ranges);
  combine(parts, is_and ? is_none_of_values : is_any_of_values, unite_values);
  for (Tree* part : parts) {
    sort_unique(part->term.values);
    fold_term(*part);
    if (is_constant(*part, !is_and)) return constant(!is_and);
  }
  if (parts.size() == 1) return std::move(*parts.front());
  std::ranges::stable_sort(
      parts, {}, [](const Tree* part) { return std::pair(cost_of(*part), part->children.size()); });
  std::vector<Tree> children;
  children.reserve(parts.size());
  for (Tree* part : parts) children.push_back(std::move(*part));
  return {.kind = kind, .children = std::move(children)};
}

Tree negation_of(Tree inner) {
  if (is_constant(inner, true)) return constant(false);
  if (is_constant(inner, false)) return constant(true);
  return {.kind = Kind::not_all, .children = conjuncts(std::move(inner))};
}

// This is out of line, so that the functions which recurse hold no tree and need little stack.
[[gnu::noinline]] void replace_by_parts(Tree& group, Parts& parts, bool is_negated) {
  Tree whole = combined(group.kind, parts);
  group = is_negated ? negation_of(std::move(whole)) : std::move(whole);
}

void optimise_in_place(Tree& tree) {
  if (tree.kind == Kind::term) return fold_term(tree);
  const bool is_negated = tree.kind == Kind::not_all;
  if (is_negated) tree.kind = Kind::all_of;
  Parts parts;
  parts.reserve(tree.children.size());
  collect_parts(tree, parts);
  replace_by_parts(tree, parts, is_negated);
}

}  // namespace

Tree optimise(Tree tree) {
  optimise_in_place(tree);
  return tree;
}

}  // namespace berth::constraint
