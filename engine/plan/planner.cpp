#include "planner.hpp"

#include "constraint/optimiser.hpp"
#include "query.hpp"
#include "table/index/columns.hpp"

namespace berth::engine {
namespace {

using score::Formula;
using Sort = score::Kind;

Formula negated(Formula formula) {
  return apply(Sort::negate, std::move(formula));
}

// Room is how many times a request fits. Without resources, fewer containers count as more room.
Formula room(std::span<const std::string_view> resources) {
  if (resources.empty())
    return negated(
        score::count({.space = constraint::Namespace::all, .name = std::string(any_tag)}));
  Formula least{.kind = Sort::min};
  for (const std::string_view name : resources) {
    least.parts.push_back(
        apply(Sort::product, Formula{.kind = Sort::free, .resource = std::string(name)},
              score::inverse({.kind = Sort::need, .resource = std::string(name)})));
  }
  return least;
}

RankKey key_for(const Query& query, Formula formula) {
  return std::make_shared<ScorePlan>(query.plan_of(std::move(formula)));
}

void add_avoidances(const Query& query, RankingPlan& plan) {
  std::vector<Tree> avoided;
  if (query.policies().has_partition && !query.merged().names_partition) {
    avoided.push_back(
        constraint::leaf({.subject = constraint::Subject::partitioned, .min = 0, .max = 0}));
    plan.keys.push_back(key_for(query, score::holds(avoided.back())));
  }
  if (query.policies().has_deterring_taint) {
    Term taints = untolerated(query.request(), table::deterring);
    avoided.push_back(leaf(taints));
    taints.max = constraint::unbounded;
    plan.keys.push_back(key_for(query, negated(score::count(std::move(taints)))));
  }
  if (avoided.empty()) return;
  const std::vector<Conjunct> parts(avoided.begin(), avoided.end());
  plan.ideal = std::make_shared<Plan>(plan.ideal, parts, query.policies().levels);
}

// The least count of any domain is one number, so the node that sees the fewest has least skew.
void add_soft_spread(const Query& query, RankingPlan& plan) {
  Tree has_domains;
  Formula counts{.kind = Sort::sum};
  for (const Term& term : query.merged().soft_spreads) {
    has_domains.children.push_back(leaf(has_domain_in(term.scope)));
    counts.parts.push_back(score::count(term));
  }
  plan.keys.push_back(key_for(query, score::holds(std::move(has_domains))));
  plan.keys.push_back(key_for(query, negated(std::move(counts))));
}

// Requests for the same resources share this key, whatever their amounts.
void add_room(const Request& request, Cache& cache, RankingPlan& plan) {
  std::vector<std::string_view> resources;
  for (const auto& [name, amount] : request.resources) {
    if (amount != Quantity()) resources.push_back(name);
  }
  const auto compile = [&] {
    const Formula key =
        request.strategy == Strategy::pack ? negated(room(resources)) : room(resources);
    return std::make_shared<ScorePlan>(simplify(key), Levels());
  };
  plan.ends_with_room = !resources.empty();
  plan.keys.push_back(cache.get<const ScorePlan>(compile, request.strategy, resources));
}

// Returns whether a spread takes the clause for one of the request's label and partition tests.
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

bool is_plain(const Tree& tree) {
  return tree.kind == Tree::Kind::term && (wants_some(tree.term) || wants_none(tree.term));
}

// Gathers the parts of an AND. The clauses must outlive it.
class Conjunction {
 public:
  template <class Test>
  Conjunction(const Merged& merged, const Test& test) : keeper_(merged.own_clauses) {
    for (const Clause& clause : *merged.own_clauses) {
      if (test(clause)) add_own(clause);
    }
  }

  void add(const Clause& clause) {
    keeper_.reset();
    add_own(clause);
  }

  std::shared_ptr<const Plan> shared_plan(const SelectorPart& selector, Levels levels) && {
    if (parts_.empty()) return selector.plan;
    return std::make_shared<Plan>(std::move(*this).plan(selector, levels));
  }

  Plan plan(const SelectorPart& selector, Levels levels, SpreadPlans spreads = {}) && {
    if (combining_ == 0 || (combining_ == 1 && is_plain(parts_[0]))) {
      return {selector.plan, parts_, levels, std::move(spreads), std::move(keeper_)};
    }
    const auto others = parts_.begin() + combining_;
    const Tree combined = optimise(constraint::all_of({parts_.begin(), others}));
    std::vector<Conjunct> parts;
    for_each_conjunct(combined, [&](const Tree& part) { parts.emplace_back(part); });
    parts.insert(parts.end(), others, parts_.end());
    return {selector.plan, parts, levels, std::move(spreads)};
  }

 private:
  void add_own(const Clause& clause) {
    constexpr std::size_t usual_parts = 12;
    parts_.reserve(usual_parts);
    if (clause.kind == Clause::Kind::resource) {
      parts_.emplace_back(clause.tree);
      ++resources_;
    } else if (clause.kind == Clause::Kind::guard || clause.kind == Clause::Kind::spread) {
      parts_.emplace(parts_.end() - resources_, clause.tree);
    } else {
      parts_.emplace(parts_.begin() + combining_++, clause.tree);
    }
  }

  // The parts that the optimiser may combine come first, and resources, which cost most, come last.
  std::vector<Conjunct> parts_;
  std::ptrdiff_t combining_ = 0;
  std::ptrdiff_t resources_ = 0;
  std::shared_ptr<const void> keeper_;  // This owns all the parts, or is null.
};

// As in Kubernetes, a cordon plays no part, and a node needs a domain for every rule of this sort.
std::shared_ptr<const Plan> eligible_under_policies(const Request& request, const Merged& merged,
                                                    const Spread& spread, Levels levels,
                                                    Cache& cache) {
  const bool by_affinity = spread.node_affinity_policy != NodePolicy::ignore;
  const bool by_taints = spread.node_taints_policy == NodePolicy::honor;
  Conjunction all(merged, [&](const Clause& clause) {
    return clause.kind == Clause::Kind::taint ? by_taints : by_affinity && selects_nodes(clause);
  });
  std::vector<Clause> domains;
  for (const Spread& other : merged.spread) {
    if (other.soft == spread.soft) domains.push_back({.tree = leaf(has_domain_in(other.scope))});
  }
  for (const Clause& clause : domains) all.add(clause);
  const std::string_view selector = by_affinity ? request.selector : std::string_view();
  return std::move(all).shared_plan(*selector_part(cache, selector, Admitted::all_slots), levels);
}

}  // namespace

RankingPlan plan_ranking(const Query& query) {
  constexpr std::size_t usual_keys = 4;
  const Request& request = query.request();
  const Merged& merged = query.merged();
  RankingPlan plan;
  if (merged.preferences) {
    plan.keys.reserve(usual_keys);
    plan.keys = merged.preferences->keys;
    plan.ideal = merged.preferences->ideal;
  }
  add_avoidances(query, plan);
  plan.wishes = plan.keys.size();
  if (!merged.soft_spreads.empty()) add_soft_spread(query, plan);
  if (merged.score) {
    plan.score = plan.keys.size();
    plan.keys.push_back(merged.score->key);
  }
  if (request.strategy == Strategy::pack || request.strategy == Strategy::balance)
    add_room(request, query.cache(), plan);
  return plan;
}

SpreadPlans plan_spreads(const Request& request, const Merged& merged, Levels levels,
                         Cache& cache) {
  if (merged.spread.empty()) return {};
  auto plans = std::make_shared<std::vector<SpreadPlan>>();
  plans->reserve(merged.spread.size());
  for (const Spread& spread : merged.spread) {
    SpreadPlan& plan = plans->emplace_back();
    plan.min_domains = spread.min_domains;
    if (spread.node_affinity_policy || spread.node_taints_policy) {
      Term on_nodes = constraint::parse_target(constraint::node_scope, spread.tag);
      resolve_namespace(on_nodes, request.app);
      plan.on_nodes.emplace(on_nodes, levels);
      plan.eligible = eligible_under_policies(request, merged, spread, levels, cache);
    } else {
      plan.eligible =
          Conjunction(merged, limits_usable_nodes).shared_plan(*merged.selector, levels);
    }
  }
  return plans;
}

Plan Query::plan_with(std::span<const Clause> extras) const {
  Conjunction all(merged_, [](const Clause&) { return true; });
  for (const Clause& clause : extras) all.add(clause);
  return std::move(all).plan(*merged_.selector, policies_->levels, spreads_);
}

Tree usable_nodes(const Merged& merged) {
  return merged.tree_where(limits_usable_nodes);
}

}  // namespace berth::engine
