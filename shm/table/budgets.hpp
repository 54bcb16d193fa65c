#pragma once

// Budgets. One names its containers as a guard does, and stands on the same sort of shelf. How many
// of them are running is counted when it is needed.

#include <berth/cluster.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "allowances.hpp"
#include "guards.hpp"

namespace berth::table {

struct StoredBudget {
  Budget budget;
  Guard covered;  // its target, parsed
};

inline bool has_budgets(const Snapshot& view) {
  return budget_index().size(view) != 0;
}

void put_budget(Transaction& transaction, const StoredBudget& stored);
void remove_budget(Transaction& transaction, std::string_view name);

StoredBudget read_budget(const Snapshot& view, Ref<AllowanceRecord> record);

// Those that cover the class's containers.
std::vector<Ref<AllowanceRecord>> budgets_over(const Snapshot& view, Ref<ClassRecord> of);

// The names of those that cannot be found.
std::vector<std::string> unsound_budgets(const Snapshot& view);

}  // namespace berth::table
