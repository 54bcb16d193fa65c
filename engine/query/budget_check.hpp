#pragma once

// What stopping some containers would do to the budgets.

#include <berth/answer.hpp>
#include <berth/cluster.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "table/budgets.hpp"

namespace berth::engine {

// Checks the budget, and parses its target.
table::StoredBudget parse_budget(Budget budget);
BudgetState read_budget_state(const store::Snapshot& view,
                              store::Ref<table::AllowanceRecord> record);

// For one snapshot. It reads a budget, and counts what it covers, when it first meets it.
class BudgetCheck {
 public:
  using Class = store::Ref<table::ClassRecord>;

  struct Standing : BudgetState {
    // How many may stop.
    [[nodiscard]] std::int64_t slack() const {
      if (budget.disruptions_allowed) return *budget.disruptions_allowed;
      return static_cast<std::int64_t>(running) - budget.min_running;
    }
    [[nodiscard]] Reason reason() const;
  };
  using Standings = std::vector<const Standing*>;

  explicit BudgetCheck(const store::Snapshot& view)
      : view_(view), has_budgets_(table::has_budgets(view)) {}

  [[nodiscard]] bool has_budgets() const { return has_budgets_; }
  const Standings& over(Class of);
  // A strict budget that lets none of the class's containers stop, or null.
  const Standing* forbidding(Class of);
  // Those that are broken if one container stops for each entry.
  Standings broken_by(std::span<const Class> stopped);

  // Says which budgets cover the node's containers.
  void add_to(Explanation& explanation);

 private:
  const store::Snapshot& view_;
  bool has_budgets_;
  // Both by Ref::word.
  std::unordered_map<std::uint32_t, Standing> standings_;
  std::unordered_map<std::uint32_t, Standings> by_class_;
};

// The class of each of these allocations.
std::vector<BudgetCheck::Class> classes_of(const store::Snapshot& view,
                                           std::span<const std::string> ids);

inline bool is_strict(const BudgetCheck::Standing* standing) {
  return standing->budget.strict;
}

}  // namespace berth::engine
