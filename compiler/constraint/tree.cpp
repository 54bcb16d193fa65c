#include "tree.hpp"

#include <algorithm>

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
  std::ranges::sort(term.values);
  term.values.erase(std::unique(term.values.begin(), term.values.end()), term.values.end());
}

std::vector<Tree> conjuncts(Tree tree) {
  std::vector<Tree> found;
  collect_conjuncts(std::move(tree), found);
  return found;
}

}  // namespace berth::constraint
