#pragma once

// Quotas, each with what is used of it. That changes with every container that it covers, in the
// same transaction, so checking one costs the same however many there are.

#include <berth/cluster.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "allowances.hpp"

namespace berth::table {

// One resource of a quota, in thousandths.
struct QuotaLine {
  std::string resource;
  std::int64_t most = 0;
  Wide used = 0;
};

inline bool has_quotas(const Snapshot& view) {
  return quota_index().size(view) != 0;
}

void put_quota(Transaction& transaction, const Quota& quota);
void remove_quota(Transaction& transaction, std::string_view name);

Quota read_quota(const Snapshot& view, Ref<AllowanceRecord> quota);
std::vector<QuotaLine> quota_lines(const Snapshot& view, Ref<AllowanceRecord> quota);
QuotaState read_quota_state(const Snapshot& view, Ref<AllowanceRecord> quota);

// Those that cover an application, which need not exist.
std::vector<Ref<AllowanceRecord>> quotas_over(const Snapshot& view, std::string_view app);

// For a class that has gained or lost so many members.
void charge_quotas(Transaction& transaction, Ref<ClassRecord> of, std::int64_t members);
// For all that the application has: -1 before its tags or queue change, and 1 after.
void charge_quotas(Transaction& transaction, Ref<AppRecord> app, int sign);

// The names of those that cannot be found, or that miscount what is used.
std::vector<std::string> unsound_quotas(const Snapshot& view);

}  // namespace berth::table
