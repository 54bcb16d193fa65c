#include "keys.hpp"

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
    if (request_.strategy == Strategy::pack) add(negated(room()));
    if (request_.strategy == Strategy::balance) add(room());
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

  // The least count of any domain is the same for every node, so the least count is the least skew.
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
  std::vector<Tree> avoided_;
};

}  // namespace

RankingPlan plan_ranking(const Query& query) {
  return KeyPlanner(query).run();
}

}  // namespace berth::engine
