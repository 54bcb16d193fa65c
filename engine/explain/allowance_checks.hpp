#pragma once

#include <berth/answer.hpp>
#include <berth/request.hpp>

#include <unordered_map>

#include "table/records/allowances.hpp"

namespace berth::engine {

// Prints an amount as a quantity, or as the nearest that a quantity can be.
std::string amount_text(table::Wide thousandths);

// Tests whether some more containers would be within the quotas. A quota is not a test of a node,
// so it is not part of a plan: whatever places containers asks here.
class QuotaCheck {
 public:
  explicit QuotaCheck(const store::Snapshot& view) : view_(view) {}

  QuotaCheck& add(const Request& request, std::size_t count = 1) {
    if (count > 0 && table::has_quotas(view_)) charge(request, count);
    return *this;
  }

  [[nodiscard]] bool passes() const { return std::ranges::all_of(charges_, &Charge::fits); }
  // Returns the share of the excess that one of the class holds: up to 1 for each exceeded amount.
  [[nodiscard]] double relief_by(store::Ref<table::ClassRecord> of) const;

  // Returns a reason for each resource of each quota that would be exceeded.
  [[nodiscard]] std::vector<Reason> objections() const;
  // Adds a reason for each quota that the containers draw on. No node fits if one is exceeded.
  void add_to(Explanation& explanation) const;

  // A charge is what the containers want of one resource of one quota.
  struct Charge {
    table::QuotaLine line;
    table::Wide wanted = 0;

    [[nodiscard]] bool fits() const { return wanted == 0 || line.used + wanted <= line.most; }
  };

  [[nodiscard]] const std::vector<Charge>& charges() const { return charges_; }

 private:
  void charge(const Request& request, std::size_t count);
  [[nodiscard]] Reason reason_for(const Charge& charge) const;

  const store::Snapshot& view_;
  std::vector<Charge> charges_;
};

// Checks the budget, and parses its target.
table::StoredBudget parse_budget(Budget budget);
BudgetState read_budget_state(const store::Snapshot& view,
                              store::Ref<table::AllowanceRecord> record);

// Tests what stopping some containers would do to the budgets, on one snapshot. It reads a budget,
// and counts what that covers, when it first meets it.
class BudgetCheck {
 public:
  using Class = store::Ref<table::ClassRecord>;

  struct Standing : BudgetState {
    // Returns how many of the covered containers may stop.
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
  // Returns a strict budget that lets none of the class's containers stop, or null.
  const Standing* forbidding(Class of);
  // Returns the budgets that are broken if one container stops for each entry.
  Standings broken_by(std::span<const Class> stopped);

  // Says which budgets cover the node's containers.
  void add_to(Explanation& explanation);

 private:
  const store::Snapshot& view_;
  bool has_budgets_;
  // Both maps are keyed by Ref::word.
  std::unordered_map<std::uint32_t, Standing> standings_;
  std::unordered_map<std::uint32_t, Standings> by_class_;
};

inline bool is_strict(const BudgetCheck::Standing* standing) {
  return standing->budget.strict;
}

}  // namespace berth::engine
