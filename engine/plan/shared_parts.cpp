#include "shared_parts.hpp"

#include <cstdlib>

#include "constraint/optimiser.hpp"
#include "constraint/selector_parser.hpp"
#include "score/parser.hpp"

namespace berth::engine {
namespace {

using score::Formula;
using Sort = score::Kind;

std::shared_ptr<const SelectorPart> compile_selector(std::string_view text, Admitted admitted) {
  auto part = std::make_shared<SelectorPart>();
  if (admitted != Admitted::all_slots) {
    const auto subject = admitted == Admitted::all_nodes ? constraint::Subject::node
                                                         : constraint::Subject::schedulable;
    part->clauses.push_back({.kind = Clause::Kind::cordon,
                             .level = ConstraintLevel::global,
                             .tree = constraint::leaf({.subject = subject})});
  }
  for (Tree& tree : conjuncts(constraint::parse_selector(text))) {
    part->clauses.push_back({.kind = Clause::Kind::selector, .tree = std::move(tree)});
  }
  part->canonical = constraint::stored_selector(text);
  Tree all;
  for (const Clause& clause : part->clauses) all.children.push_back(clause.tree);
  part->plan = std::make_shared<Plan>(optimise(std::move(all)), Levels());
  return part;
}

struct Wish {
  Tree tree;
  std::int32_t weight;
};

template <class Digit>
Formula weighed(std::span<const Wish> wishes, const Digit& digit_of) {
  Formula sum{.kind = Sort::sum};
  for (const auto& [tree, weight] : wishes) {
    sum.parts.push_back(apply(Sort::product, score::holds(tree), score::number(digit_of(weight))));
  }
  return sum;
}

// A float counts exactly as far as 2^24. A larger sum is two keys: its digits in base 2^16.
std::vector<Formula> sums_of_weights(std::span<const Wish> wishes) {
  constexpr std::int32_t base = 1 << 16;
  std::int64_t total = 0;
  for (const Wish& wish : wishes) total += std::abs(std::int64_t{wish.weight});
  if (total == 0) return {};
  if (total <= 1 << 24) return {weighed(wishes, [](std::int32_t weight) { return weight; })};
  const Formula high = weighed(wishes, [](std::int32_t weight) { return weight >> 16; });
  const Formula low = weighed(wishes, [](std::int32_t weight) { return weight & (base - 1); });
  const Formula carry = apply(Sort::floor, apply(Sort::product, low, score::number(1.0 / base)));
  return {apply(Sort::sum, high, carry),
          apply(Sort::sum, low, inverse(apply(Sort::product, carry, score::number(base))))};
}

Tree all_granted(std::span<const Wish> wishes) {
  Tree all;
  for (const auto& [tree, weight] : wishes) {
    if (weight > 0) all.children.push_back(tree);
    if (weight < 0) all.children.push_back({.kind = Tree::Kind::not_all, .children = {tree}});
  }
  return optimise(std::move(all));
}

std::shared_ptr<const PreferencePart> compile_preferences(const Resolver& resolver) {
  auto part = std::make_shared<PreferencePart>();
  const Levels levels = resolver.policies.levels;
  std::vector<Wish> wishes;
  for (const auto& [expression, weight] : resolver.request.prefer) {
    Tree tree = constraint::parse_expression(expression, resolver.options()).tree;
    part->counts_containers |= has_term(tree, constraint::counts_containers);
    resolver.make_storable(tree);
    part->canonical.push_back({.expression = to_text(tree), .weight = weight});
    resolve_namespaces(tree, resolver.request.app);
    resolver.count_newcomer_in(tree);
    wishes.push_back({std::move(tree), weight});
  }
  for (Formula& sum : sums_of_weights(wishes)) {
    part->keys.push_back(std::make_shared<ScorePlan>(simplify(std::move(sum)), levels));
  }
  part->ideal = std::make_shared<Plan>(all_granted(wishes), levels);
  return part;
}

std::shared_ptr<const ScorePart> compile_score(const Resolver& resolver) {
  auto part = std::make_shared<ScorePart>();
  auto [formula, warnings] = score::parse_score(resolver.request.score, resolver.options());
  part->warnings = std::move(warnings);
  for_each_input(formula, [&](Formula& input) { resolver.make_storable(input.test); });
  part->canonical = to_text(formula);
  for_each_input(formula, [&](Formula& input) {
    part->counts_containers |= has_term(input.test, constraint::counts_containers);
    resolve_namespaces(input.test, resolver.request.app);
    if (input.kind == Sort::holds) resolver.count_newcomer_in(input.test);
  });
  part->key = std::make_shared<ScorePlan>(simplify(formula), resolver.policies.levels);
  part->formula = std::move(formula);
  return part;
}

// Compiles a text once and shares it, unless it counts containers and so depends on who asks.
template <class Part, class Text, class Compile>
std::shared_ptr<const Part> shared_if_possible(const Text& text, const Compile& compile,
                                               const Resolver& resolver) {
  if (text.empty()) return nullptr;
  std::shared_ptr<const Part> own;
  const auto compile_once = [&] { return own ? own : own = compile(resolver); };
  const auto known =
      resolver.cache.get<const Part>(compile_once, text, Levels(resolver.policies.levels));
  return known->counts_containers ? compile_once() : known;
}

}  // namespace

std::shared_ptr<const SelectorPart> selector_part(Cache& cache, std::string_view text,
                                                  Admitted admitted) {
  return cache.get<const SelectorPart>([&] { return compile_selector(text, admitted); }, text,
                                       admitted);
}

std::shared_ptr<const PreferencePart> preference_part(const Resolver& resolver) {
  return shared_if_possible<PreferencePart>(resolver.request.prefer, compile_preferences, resolver);
}

std::shared_ptr<const ScorePart> score_part(const Resolver& resolver) {
  return shared_if_possible<ScorePart>(resolver.request.score, compile_score, resolver);
}

}  // namespace berth::engine
