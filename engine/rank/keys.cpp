#include "keys.hpp"

#include <cstdlib>

#include "constraint/optimiser.hpp"
#include "names.hpp"
#include "query/query.hpp"
#include "table/columns.hpp"

namespace berth::engine {
namespace {

using score::Formula;
using Sort = score::Kind;

Formula negated(Formula formula) {
  return apply(Sort::negate, std::move(formula));
}

class KeyPlanner {
 public:
  explicit KeyPlanner(const Query& query)
      : query_(query), request_(query.request()), merged_(query.merged()) {}

  RankingPlan run() && {
    add_preferences();
    add_avoidances();
    add_soft_spread();
    if (merged_.formula) {
      plan_.score = plan_.keys.size();
      add(*merged_.formula);
    }
    if (request_.strategy == Strategy::pack) add(negated(room()));
    if (request_.strategy == Strategy::balance) add(room());
    if (!avoided_.children.empty() && avoided_.children.size() == plan_.keys.size()) {
      plan_.unbeatable = query_.plan_of(optimise(std::move(avoided_)));
    }
    return std::move(plan_);
  }

 private:
  void add(Formula formula) { plan_.keys.push_back(query_.plan_of(std::move(formula))); }

  template <class Digit>
  [[nodiscard]] Formula weighed(const Digit& digit_of) const {
    Formula sum{.kind = Sort::sum};
    for (std::size_t i = 0; i < merged_.preferences.size(); ++i) {
      sum.parts.push_back(apply(Sort::product, score::holds(merged_.preferences[i]),
                                score::number(digit_of(request_.prefer[i].weight))));
    }
    return sum;
  }

  // A float counts exactly as far as 2^24. A larger sum is two keys: its digits in base 2^16.
  void add_preferences() {
    constexpr std::int32_t base = 1 << 16;
    std::int64_t total = 0;
    for (const Preference& each : request_.prefer) total += std::abs(std::int64_t{each.weight});
    if (total == 0) return;
    if (total <= 1 << 24) return add(weighed([](std::int32_t weight) { return weight; }));
    const Formula low = weighed([](std::int32_t weight) { return weight & (base - 1); });
    const Formula carry = apply(Sort::floor, apply(Sort::product, low, score::number(1.0 / base)));
    add(apply(Sort::sum, weighed([](std::int32_t weight) { return weight >> 16; }), carry));
    add(apply(Sort::sum, low, inverse(apply(Sort::product, carry, score::number(base)))));
  }

  void add_avoidances() {
    if (query_.policies().has_partition && !merged_.names_partition) {
      const Term none{.subject = constraint::Subject::partitioned, .min = 0, .max = 0};
      avoided_.children.push_back(leaf(none));
      add(score::holds(leaf(none)));
    }
    if (query_.policies().has_deterring_taint) {
      Term taints = untolerated(request_, table::deterring);
      avoided_.children.push_back(leaf(taints));
      taints.max = constraint::unbounded;
      add(negated(score::count(std::move(taints))));
    }
  }

  // The least count of any domain is the same for every node, so the least count is the least skew.
  void add_soft_spread() {
    Tree has_domains;
    Formula counts{.kind = Sort::sum};
    for (std::size_t i = 0; i < merged_.spread.size(); ++i) {
      if (!merged_.spread[i].soft) continue;
      has_domains.children.push_back(leaf(has_domain_in(merged_.spread[i].scope)));
      counts.parts.push_back(score::count(merged_.spread_terms[i]));
    }
    if (counts.parts.empty()) return;
    add(score::holds(std::move(has_domains)));
    add(negated(std::move(counts)));
  }

  Formula room() {
    Formula least{.kind = Sort::min};
    for (const auto& [name, amount] : request_.resources) {
      if (amount == Quantity()) continue;
      least.parts.push_back(apply(Sort::product, Formula{.kind = Sort::free, .resource = name},
                                  score::inverse({.kind = Sort::need, .resource = name})));
    }
    plan_.ends_with_room = !least.parts.empty();
    if (plan_.ends_with_room) return least;
    return negated(
        score::count({.space = constraint::Namespace::all, .name = std::string(any_tag)}));
  }

  const Query& query_;
  const Request& request_;
  const Merged& merged_;
  RankingPlan plan_;
  Tree avoided_;
};

}  // namespace

ScorePlan::ScorePlan(Formula formula, std::span<const std::string> levels, SpreadPlans its_spreads)
    : spreads(std::move(its_spreads)) {
  score::Program program = assemble(std::move(formula));
  code = std::move(program.code);
  registers = program.registers;
  for (std::string& name : program.resources) resources.emplace_back(std::move(name));
  for (Term& term : program.counts) counts.emplace_back(std::move(term), levels);
  for (Tree& tree : program.tests) tests.emplace_back(std::move(tree), levels);
}

RankingPlan plan_ranking(const Query& query) {
  return KeyPlanner(query).run();
}

}  // namespace berth::engine
