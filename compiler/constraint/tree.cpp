#include "tree.hpp"

#include <algorithm>

#include "names.hpp"

namespace berth::constraint {
namespace {

void collect_conjuncts(Tree tree, std::vector<Tree>& found) {
  if (tree.kind != Tree::Kind::all_of) {
    found.push_back(std::move(tree));
    return;
  }
  for (auto& child : tree.children) collect_conjuncts(std::move(child), found);
}

}  // namespace

void normalise_values(Term& term) {
  sort_unique(term.values);
}

std::vector<Tree> conjuncts(Tree tree) {
  std::vector<Tree> found;
  collect_conjuncts(std::move(tree), found);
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
