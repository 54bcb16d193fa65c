#include "tree.hpp"

#include <algorithm>

#include "names.hpp"

namespace berth::constraint {

void normalise_values(Term& term) {
  sort_unique(term.values);
}

std::vector<Tree> conjuncts(Tree tree) {
  std::vector<Tree> found;
  for_each_conjunct(tree, [&](Tree& part) { found.push_back(std::move(part)); });
  return found;
}

std::strong_ordering compare(const Tree& left, const Tree& right) {
  if (left.kind != right.kind) return left.kind <=> right.kind;
  if (left.kind == Tree::Kind::term) return left.term <=> right.term;
  return std::lexicographical_compare_three_way(left.children.begin(), left.children.end(),
                                                right.children.begin(), right.children.end(),
                                                compare);
}

}  // namespace berth::constraint
