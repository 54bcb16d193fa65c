#include "planner.hpp"

#include <utility>

#include "constraint/expression_parser.hpp"
#include "constraint/optimiser.hpp"
#include "names.hpp"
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

class KeyPlanner {
 public:
  explicit KeyPlanner(const Query& query)
      : query_(query), request_(query.request()), merged_(query.merged()) {}

  RankingPlan run() && {
    constexpr std::size_t usual_keys = 4;
    if (merged_.preferences) {
      plan_.keys.reserve(usual_keys);
      plan_.keys = merged_.preferences->keys;
    }
    add_avoidances();
    plan_.wishes = plan_.keys.size();
    if (plan_.wishes > 0) plan_.ideal = ideal();
    add_soft_spread();
    if (merged_.score) {
      plan_.score = plan_.keys.size();
      plan_.keys.push_back(merged_.score->key);
    }
    if (request_.strategy == Strategy::pack || request_.strategy == Strategy::balance) add_room();
    return std::move(plan_);
  }

 private:
  void add(Formula formula) {
    plan_.keys.push_back(std::make_shared<ScorePlan>(query_.plan_of(std::move(formula))));
  }

  [[nodiscard]] std::shared_ptr<const Plan> ideal() const {
    auto preferred = merged_.preferences ? merged_.preferences->ideal : nullptr;
    if (avoided_.empty()) return preferred;
    const std::vector<Conjunct> parts(avoided_.begin(), avoided_.end());
    return std::make_shared<Plan>(std::move(preferred), parts, query_.policies().levels);
  }

  void add_avoidances() {
    if (query_.policies().has_partition && !merged_.names_partition) {
      const Term none{.subject = constraint::Subject::partitioned, .min = 0, .max = 0};
      avoided_.push_back(leaf(none));
      add(score::holds(leaf(none)));
    }
    if (query_.policies().has_deterring_taint) {
      Term taints = untolerated(request_, table::deterring);
      avoided_.push_back(leaf(taints));
      taints.max = constraint::unbounded;
      add(negated(score::count(std::move(taints))));
    }
  }

  // The least count of any domain is one number, so the node that sees the fewest has least skew.
  void add_soft_spread() {
    if (merged_.soft_spreads.empty()) return;
    Tree has_domains;
    Formula counts{.kind = Sort::sum};
    for (const Term& term : merged_.soft_spreads) {
      has_domains.children.push_back(leaf(has_domain_in(term.scope)));
      counts.parts.push_back(score::count(term));
    }
    add(score::holds(std::move(has_domains)));
    add(negated(std::move(counts)));
  }

  // Requests for the same resources share this key, whatever their amounts.
  void add_room() {
    std::vector<std::string_view> resources;
    for (const auto& [name, amount] : request_.resources) {
      if (amount != Quantity()) resources.push_back(name);
    }
    const auto compile = [&] {
      const Formula key =
          request_.strategy == Strategy::pack ? negated(room(resources)) : room(resources);
      return std::make_shared<ScorePlan>(simplify(key), Levels());
    };
    plan_.ends_with_room = !resources.empty();
    plan_.keys.push_back(
        query_.cache().get<const ScorePlan>(compile, request_.strategy, resources));
  }

  const Query& query_;
  const Request& request_;
  const Merged& merged_;
  RankingPlan plan_;
  std::vector<Tree> avoided_;
};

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

SpreadPlan plan_spread(const Request& request, const Merged& merged, const Spread& spread,
                       Levels levels, Cache& cache) {
  if (!spread.node_affinity_policy && !spread.node_taints_policy) {
    return {
        .eligible = Conjunction(merged, limits_usable_nodes).shared_plan(*merged.selector, levels),
        .on_nodes = {},
        .min_domains = spread.min_domains};
  }
  Term on_nodes = constraint::parse_target(constraint::node_scope, spread.tag);
  resolve_namespace(on_nodes, request.app);
  return {.eligible = eligible_under_policies(request, merged, spread, levels, cache),
          .on_nodes = Probe(on_nodes, levels),
          .min_domains = spread.min_domains};
}

}  // namespace

RankingPlan plan_ranking(const Query& query) {
  return KeyPlanner(query).run();
}

SpreadPlans plan_spreads(const Request& request, const Merged& merged, Levels levels,
                         Cache& cache) {
  if (merged.spread.empty()) return {};
  auto plans = std::make_shared<std::vector<SpreadPlan>>();
  plans->reserve(merged.spread.size());
  for (const Spread& spread : merged.spread)
    plans->push_back(plan_spread(request, merged, spread, levels, cache));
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
