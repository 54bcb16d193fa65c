#include "planner.hpp"

#include <utility>

#include "constraint/optimiser.hpp"

namespace berth::engine {
namespace {

// Whether a spread takes the clause for one of the request's label and partition tests.
bool selects_nodes(const Clause& clause) {
  switch (clause.kind) {
    case Clause::Kind::expression:
      return clause.level == ConstraintLevel::request &&
             !has_term(clause.tree, constraint::counts_containers);
    case Clause::Kind::selector:
    case Clause::Kind::partition:
    case Clause::Kind::exclusive:
      return true;
    default:
      return false;
  }
}

bool limits_usable_nodes(const Clause& clause) {
  return clause.kind == Clause::Kind::cordon || clause.kind == Clause::Kind::taint ||
         selects_nodes(clause);
}

// The parts of an AND, as they are gathered.
class Conjunction {
 public:
  // The clause outlives this.
  void add(const Clause& clause) {
    const bool combines = clause.kind != Clause::Kind::guard &&
                          clause.kind != Clause::Kind::spread &&
                          clause.kind != Clause::Kind::resource;
    if (combines) return add(clause.tree);
    constexpr std::size_t usual_parts = 12;
    parts_.reserve(usual_parts);
    // Resources are the dearest to run, so they stay last.
    const bool is_resource = clause.kind == Clause::Kind::resource;
    parts_.emplace(parts_.end() - (is_resource ? 0 : resources_), clause.tree);
    resources_ += is_resource ? 1 : 0;
  }

  void add(const Tree& tree) { combined_.children.push_back(tree); }

  Plan plan(const SelectorPart& selector, Levels levels, SpreadPlans spreads = {}) && {
    if (combined_.children.empty() && parts_.empty() && !spreads) return *selector.plan;
    const Tree optimised = optimise(std::move(combined_));
    auto next = parts_.begin();
    for_each_conjunct(optimised, [&](const Tree& part) { next = parts_.emplace(next, part) + 1; });
    return {selector.plan, parts_, levels, std::move(spreads)};
  }

 private:
  Tree combined_;                // those that the optimiser may combine with each other
  std::vector<Conjunct> parts_;  // the others
  std::ptrdiff_t resources_ = 0;
};

template <class Test>
Conjunction own_clauses_where(const Merged& merged, const Test& test) {
  Conjunction all;
  for (const Clause& clause : *merged.own_clauses) {
    if (test(clause)) all.add(clause);
  }
  return all;
}

// As in Kubernetes, a cordon plays no part, and a node needs a domain for every rule of this sort.
Plan eligible_under_policies(const Merged& merged, const Spread& spread, Levels levels) {
  const bool by_affinity = spread.node_affinity_policy != NodePolicy::ignore;
  const bool by_taints = spread.node_taints_policy == NodePolicy::honor;
  Conjunction all = own_clauses_where(merged, [&](const Clause& clause) {
    return clause.kind == Clause::Kind::taint ? by_taints : by_affinity && selects_nodes(clause);
  });
  for (const Spread& other : merged.pattern.spread) {
    if (other.soft == spread.soft) all.add(leaf(has_domain_in(other.scope)));
  }
  const std::string_view selector = by_affinity ? merged.pattern.selector : std::string_view();
  return std::move(all).plan(*selector_part(selector, Admitted::all_slots), levels);
}

SpreadPlan plan_spread(const Merged& merged, std::size_t number, Levels levels) {
  const Spread& spread = merged.pattern.spread[number];
  if (!spread.node_affinity_policy && !spread.node_taints_policy) {
    return {
        .eligible = own_clauses_where(merged, limits_usable_nodes).plan(*merged.selector, levels),
        .on_nodes = {},
        .min_domains = spread.min_domains};
  }
  Term on_nodes = merged.spread_terms[number];
  on_nodes.scope = constraint::node_scope;
  return {.eligible = eligible_under_policies(merged, spread, levels),
          .on_nodes = Probe(on_nodes, levels),
          .min_domains = spread.min_domains};
}

}  // namespace

SpreadPlans plan_spreads(const Merged& merged, Levels levels) {
  if (merged.spread_terms.empty()) return {};
  auto plans = std::make_shared<std::vector<SpreadPlan>>();
  for (std::size_t i = 0; i < merged.spread_terms.size(); ++i) {
    plans->push_back(plan_spread(merged, i, levels));
  }
  return plans;
}

Plan plan_clauses(const Merged& merged, std::span<const Clause> extras, Levels levels,
                  SpreadPlans spreads) {
  Conjunction all = own_clauses_where(merged, [](const Clause&) { return true; });
  for (const Clause& clause : extras) all.add(clause);
  return std::move(all).plan(*merged.selector, levels, std::move(spreads));
}

Tree usable_nodes(const Merged& merged) {
  Tree all;
  for (const Clause& clause : merged.clauses) {
    if (limits_usable_nodes(clause)) all.children.push_back(clause.tree);
  }
  return all;
}

}  // namespace berth::engine
