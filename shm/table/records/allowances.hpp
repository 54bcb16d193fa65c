#pragma once

// Quotas and budgets are each found in two ways: by name, and on a shelf that the containers which
// they cover look up. So a table may have any number, and a container pays only for its own.

#include <berth/cluster.hpp>

#include "shares.hpp"
#include "table/index/guards.hpp"
#include "table/layout.hpp"

namespace berth::table {

inline constexpr auto quota_index = index_at<AllowanceRecord, root, &Root::quotas>;
inline constexpr auto budget_index = index_at<AllowanceRecord, root, &Root::budgets>;

// A quota is stored with what is used of it. That changes with every container that it covers, in
// the same transaction, so checking a quota costs the same however many containers there are.

// A line is one resource of a quota, in thousandths.
struct QuotaLine {
  std::string quota;    // This is empty for a ceiling that the queue file sets.
  std::string subject;  // This says in words whom the quota covers.
  std::string resource;
  Wide most = 0;
  Wide used = 0;
  bool is_of_queue = false;

  [[nodiscard]] auto key() const { return std::tie(quota, subject, resource); }
};

// The sizes in the queue file count as quotas too.
inline bool has_quotas(const Snapshot& view) {
  return quota_index().size(view) != 0 || view.get(shares()[&Shares::sized_queues]) != 0;
}

// Quotas of applications and their tags keep their own counts. A queue's quota reads the tree's.
inline bool has_counting_quotas(const Snapshot& view) {
  return view.get(shares()[&Shares::counting_quotas]) != 0;
}

// A new quota of applications must count all that they hold. In a large table that is done outside
// the lock. The quota is first *staged*: from then on it is charged for every change, though it
// limits nothing and is not listed. So in any later snapshot it falls short by the same amounts.
struct QuotaShortfall {
  std::string ticket;  // The ticket names the staged quota.
  Amounts amounts{};
};
bool is_dear_to_count(const Snapshot& view, const Quota& quota);
// Returns the ticket. It drops a quota that was staged before, as putting or removing any does.
std::string stage_quota(Transaction& transaction, const Quota& quota);
QuotaShortfall measure_shortfall(const Snapshot& view, std::string ticket);

// Counts the quota's use afresh, unless the shortfall is of a quota that is still staged.
void put_quota(Transaction& transaction, const Quota& quota, const QuotaShortfall& shortfall = {});
void remove_quota(Transaction& transaction, std::string_view name);

Quota read_quota(const Snapshot& view, Ref<AllowanceRecord> quota);

QuotaState read_quota_state(const Snapshot& view, Ref<AllowanceRecord> record);
// Returns the quotas of the queue at this full path, in order of name.
std::vector<Quota> quotas_of_queue(const Snapshot& view, std::string_view path);

// Returns the lines of the quotas that cover an application, which need not exist.
std::vector<QuotaLine> quota_lines_over(const Snapshot& view, std::string_view app);

// Charges for a class that has gained `members`, or lost them if that is negative.
void charge_quotas(Transaction& transaction, Ref<ClassRecord> of, std::int64_t members);
// Charges for all that the application has. `sign` is -1 before its tags change, and 1 after.
void charge_quotas(Transaction& transaction, Ref<AppRecord> app, int sign);

// Returns the names of the quotas that cannot be found, or that miscount what is used.
std::vector<std::string> unsound_quotas(const Snapshot& view);

// A budget names its containers as a guard does, and stands on the same sort of shelf. How many of
// them are running is counted when it is needed.

struct StoredBudget {
  Budget budget;
  Guard covered;  // The budget's target, parsed.
};

inline bool has_budgets(const Snapshot& view) {
  return budget_index().size(view) != 0;
}

void put_budget(Transaction& transaction, const StoredBudget& stored);
void remove_budget(Transaction& transaction, std::string_view name);

StoredBudget read_budget(const Snapshot& view, Ref<AllowanceRecord> record);

// Returns the budgets that cover the class's containers.
std::vector<Ref<AllowanceRecord>> budgets_over(const Snapshot& view, Ref<ClassRecord> of);

// Returns the names of the budgets that cannot be found.
std::vector<std::string> unsound_budgets(const Snapshot& view);

}  // namespace berth::table
