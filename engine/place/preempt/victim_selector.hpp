#pragma once

// Decides who must go, of some candidates that may, for containers that have their nodes: all go,
// and then come back, the most important first, for as long as the containers still pass.

#include <compare>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "allowance_checks.hpp"
#include "cost_estimator.hpp"
#include "eviction_trial.hpp"

namespace berth::engine {

// What nodes are ranked by, in this order. The less the better.
struct Cost {
  std::size_t budgets_broken = 0;  // in Kubernetes' order: victims that are beyond a budget
  std::int32_t top = Price().top;
  std::int64_t weight = 0;  // in Kubernetes' order: the sum of the precedences, each from the least
  std::int64_t victims = 0;
  std::int64_t age = 0;  // the earliest start, negated; in Kubernetes' order, of the most important

  friend auto operator<=>(const Cost&, const Cost&) = default;
};

struct VictimSet {
  std::vector<Candidate> victims;  // the most important first. None could come back
  Cost cost;
};

// It serves one snapshot. Each VictimOrder is a class that derives from it.
class VictimSelector {
 public:
  static std::unique_ptr<VictimSelector> of(VictimOrder order, const Snapshot& view,
                                            const VictimFilter& filter,
                                            EvictionTrial& eviction_trial, BudgetCheck& budgets);
  VictimSelector(const Snapshot& view, const VictimFilter& filter, EvictionTrial& eviction_trial,
                 BudgetCheck& budgets)
      : view_(view), filter_(filter), eviction_trial_(eviction_trial), budgets_(budgets) {}
  virtual ~VictimSelector() = default;

  // The eviction_trial has its steps. Returns nothing if it finds no victims that will do and that
  // break no strict budget. It reorders the candidates, and adds the rest of their jobs.
  virtual std::optional<VictimSet> select(std::vector<Candidate>& candidates) = 0;
  // The price that a node must be below to beat the best so far. No node is below `cheapest`.
  [[nodiscard]] virtual Price limit_after(const Cost& best, Price cheapest) const = 0;
  // The least that Cost::budgets_broken can be, if at least so many of the candidates must go.
  std::size_t least_broken(std::span<const Candidate> candidates, std::int64_t victims);
  // Drops the candidates that cannot matter to a node which is below the limit.
  virtual void drop_dearer(std::vector<Candidate>& candidates, Price limit) const = 0;
  // Whether a lone container's victims may be spared by placing it elsewhere.
  [[nodiscard]] virtual bool tries_other_nodes() const = 0;

  // The strict budgets that have stood in its way.
  [[nodiscard]] const BudgetCheck::Standings& obstacles() const { return obstacles_; }
  void note_obstacle(const BudgetCheck::Standing* standing);

 protected:
  // Whether candidates that a container needs beside it may be kept from the start.
  enum class Company : std::uint8_t { kept, evicted };

  template <class Key>
  void sort_by(std::vector<Candidate>& candidates, const Key& key);
  // Brings the candidates back in their order, and makes the rest `best` if they cost less.
  void consider(std::span<const Candidate> candidates, Company company,
                std::optional<VictimSet>& best);
  [[nodiscard]] std::int64_t start_of(const Candidate& candidate) const;

  const Snapshot& view_;
  const VictimFilter& filter_;
  EvictionTrial& eviction_trial_;
  BudgetCheck& budgets_;
  BudgetCheck::Standings broken_;  // The budgets that the last victims would break.

 private:
  struct Ranked {
    std::tuple<std::int64_t, double, std::int64_t> key;
    Candidate candidate;
  };

  // What `broken` becomes if one more budget has that many victims beyond its slack.
  [[nodiscard]] virtual std::size_t with_excess(std::size_t broken, std::size_t excess) const = 0;

  bool find_victims(std::span<const Candidate> candidates, Company company, bool binds_spares);
  bool bring_company(std::size_t& tries);
  bool bring_all_company();
  void put_back(std::span<const Unit> units);
  void keep_out(Unit unit);

  BudgetCheck::Standings obstacles_;

  std::vector<Candidate> gone_;
  std::vector<Candidate> victims_;
  std::unordered_set<std::uint32_t> stopped_jobs_;  // by Ref::word: their cores are among victims_
  std::vector<Ranked> ranked_;
};

}  // namespace berth::engine
