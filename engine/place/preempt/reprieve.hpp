#pragma once

// Decides who must go, of some tenants that may, for containers that have their nodes: all go, and
// then come back, the most important first, for as long as the containers still pass.

#include <compare>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "appraiser.hpp"
#include "clearing.hpp"
#include "query/budget_check.hpp"

namespace berth::engine {

// What nodes are ranked by, in this order. The less the better.
struct Cost {
  std::size_t budgets_broken = 0;  // in Kubernetes' order: victims that are beyond a budget
  std::int32_t top = Price().top;
  std::int64_t weight = 0;  // in Kubernetes' order: the sum of the precedences, each from the least
  std::int64_t victims = 0;
  std::int64_t age = 0;  // likewise: the start of the most important, negated

  friend auto operator<=>(const Cost&, const Cost&) = default;
};

inline std::int64_t weight_of(std::int32_t precedence) {
  return std::int64_t{precedence} - Price().top;
}

struct Sentence {
  std::vector<Tenant> victims;  // the most important first. None could come back
  Cost cost;
};

// For one snapshot.
class Reprieve {
 public:
  Reprieve(const Snapshot& view, Clearing& clearing, BudgetCheck& budgets, VictimOrder order)
      : view_(view), clearing_(clearing), budgets_(budgets), order_(order) {}

  // The clearing has its steps. Nothing if it finds no victims that will do and that break no
  // strict budget. It reorders the candidates.
  std::optional<Sentence> judge(std::vector<Tenant>& candidates);

  // The strict budgets that have stood in its way.
  [[nodiscard]] const BudgetCheck::Standings& obstacles() const { return obstacles_; }
  void note_obstacle(const BudgetCheck::Standing* standing);

 private:
  struct Ranked {
    std::pair<std::int64_t, double> key;
    Tenant tenant;
  };

  template <class Key>
  void sort_by(std::vector<Tenant>& tenants, const Key& key);
  std::optional<Sentence> judge_as_kubernetes(std::vector<Tenant>& candidates);
  [[nodiscard]] std::int64_t start_of(const Tenant& tenant) const;
  void shelter_beyond_slack(std::vector<Tenant>& candidates);
  void shelter_smallest(std::vector<Tenant>& candidates, const BudgetCheck::Standings& broken);
  void consider(std::span<const Tenant> candidates, std::optional<Sentence>& best);

  bool find_victims(std::span<const Tenant> candidates);
  bool bring_company(std::size_t& tries);
  bool bring_all_company();
  void put_back(std::span<const Tenant> tenants);

  const Snapshot& view_;
  Clearing& clearing_;
  BudgetCheck& budgets_;
  VictimOrder order_;
  BudgetCheck::Standings obstacles_;
  BudgetCheck::Standings broken_;  // by the last victims
  std::vector<Tenant> gone_;
  std::vector<Tenant> victims_;
  std::vector<Ranked> ranked_;
};

}  // namespace berth::engine
