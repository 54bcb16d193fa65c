#pragma once

// A VictimSelector decides which candidates must go, for containers that have their nodes. All go,
// and then come back, the most important first, for as long as the containers still pass.

#include "cost_estimator.hpp"
#include "eviction_trial.hpp"

namespace berth::engine {

// Nodes are ranked by these fields, in this order, and lower is better. In Kubernetes' order,
// `budgets_broken` counts victims beyond a budget, and `age` is of the most important victims.
struct Cost {
  std::size_t budgets_broken = 0;
  std::int32_t top = Price().top;
  std::int64_t weight = 0;  // Kubernetes' order only: the sum of precedences, each above the least.
  std::int64_t victims = 0;
  std::int64_t age = 0;  // The earliest start of a victim, negated.

  friend auto operator<=>(const Cost&, const Cost&) = default;
};

struct Eviction {
  std::vector<Candidate> victims;  // The most important is first. None could come back.
  Cost cost;
  std::vector<Assignment> assignments{};  // A selector leaves these to its caller.
};

// This counts the containers that have drawn on each budget's slack.
using Draws = std::map<const BudgetCheck::Standing*, std::int64_t>;

// A selector serves one snapshot. Each VictimOrder has a class that derives from this one.
class VictimSelector {
 public:
  static std::unique_ptr<VictimSelector> of(VictimOrder order, const VictimFilter& filter,
                                            EvictionTrial& trial, BudgetCheck& budgets);
  VictimSelector(const VictimFilter& filter, EvictionTrial& trial, BudgetCheck& budgets)
      : filter_(filter), trial_(trial), budgets_(budgets) {}
  virtual ~VictimSelector() = default;

  // The EvictionTrial must have its assignments. Returns nothing if no victims will do without
  // breaking a strict budget. It reorders the candidates, and adds the rest of their jobs.
  virtual std::optional<Eviction> select(std::vector<Candidate>& candidates) = 0;
  // Returns the price that a node must be below to beat `best`. No node is below `cheapest`.
  [[nodiscard]] virtual Price limit_after(const Cost& best, Price cheapest) const = 0;
  // Returns a lower bound on Cost::budgets_broken, if at least so many of the candidates must go.
  std::size_t least_broken(std::span<const Candidate> candidates, std::int64_t victims);
  // Drops the candidates that cannot matter to a node which is below the limit.
  virtual void drop_dearer(std::vector<Candidate>& candidates, Price limit) const = 0;
  // Returns whether a lone container's victims may be spared by placing it elsewhere.
  [[nodiscard]] virtual bool tries_other_nodes() const = 0;

  // Returns the strict budgets that have stood in the selector's way.
  [[nodiscard]] const BudgetCheck::Standings& obstacles() const { return obstacles_; }
  void note_obstacle(const BudgetCheck::Standing* standing);

 protected:
  // This says whether candidates that a container needs beside it may be kept from the start.
  enum class Company : std::uint8_t { kept, evicted };

  template <class Key>
  void sort_by(std::vector<Candidate>& candidates, const Key& key);
  // Brings the candidates back in their order, and makes the rest `best` if they cost less.
  void consider(std::span<const Candidate> candidates, Company company,
                std::optional<Eviction>& best);

  const VictimFilter& filter_;
  EvictionTrial& trial_;
  BudgetCheck& budgets_;
  BudgetCheck::Standings broken_;  // The budgets that the last victims would break.

 private:
  struct Ranked {
    std::tuple<std::int64_t, double, std::int64_t, std::uint32_t> key;
    Candidate candidate;
  };

  // Returns what `broken` becomes if one more budget has that many victims beyond its slack.
  [[nodiscard]] virtual std::size_t with_excess(std::size_t broken, std::size_t excess) const = 0;

  bool find_victims(std::span<const Candidate> candidates, Company company, bool binds_spares);
  bool bring_company(std::size_t& tries);
  bool bring_all_company();
  void put_back(std::span<const Unit> units);
  void keep_out(Unit unit);

  BudgetCheck::Standings obstacles_;
  std::vector<Candidate> gone_;
  std::vector<Candidate> victims_;
  std::unordered_set<std::uint32_t> stopped_jobs_;  // jobs with an evicted core, by Ref::word
  std::vector<Ranked> ranked_;
};

}  // namespace berth::engine
