#pragma once

// Allocations: the containers that are on nodes.

#include <berth/cluster.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "description.hpp"
#include "jobs.hpp"
#include "table/index/selection.hpp"
#include "table/layout.hpp"

namespace berth::table {

// What an allocation has beside its class and its node. The id is checked, and only viewed.
struct Particulars {
  store::Key id;
  std::optional<Instant> lease_expiry{};
  std::string payload{};              // as encode_payload gives it
  std::vector<std::string> clears{};  // as in Allocation
  DeviceIndexes devices{};
};

Ref<AllocationRecord> require_allocation(const Snapshot& view, std::string_view id);

// Its id is not in use.
Ref<AllocationRecord> add_allocation(Transaction& transaction, const Particulars& particulars,
                                     Ref<ClassRecord> of, Ref<NodeRecord> node);
// The same, unless it is there already. ErrorCode::conflict if its id is something else's.
void record_allocation(Transaction& transaction, const Particulars& particulars,
                       Description description, store::Key node);
void release_allocation(Transaction& transaction, Ref<AllocationRecord> allocation,
                        Leaving leaving = Leaving::ends_job);
// Its lease has ended. A submitted job cannot run in part, so all of that waits again.
// Each call releases one container and this one last, so the next writer goes on if this one dies.
void expire_allocation(Transaction& transaction, Ref<AllocationRecord> allocation);
// While one writer releases many leases that have ended, others come between its steps. They must
// not take one that it has yet to reach for alive. So this releases such a one, and returns null.
Ref<AllocationRecord> find_unexpired(Transaction& transaction, store::Key id);
void confirm_allocation(Transaction& transaction, std::string_view id);
void update_allocation(Transaction& transaction, const AllocationUpdate& update);

// An allocation as a producer reports it, with what it leaves out taken from the one that is known.
struct Report {
  Report(const Snapshot& view, Ref<AllocationRecord> known, const Particulars& particulars,
         Description told);

  OwnedDescription description;
  std::string payload;
  DeviceIndexes devices;
  bool is_as_known = false;
};

Allocation read_allocation(const Snapshot& view, Ref<AllocationRecord> allocation);
// The same with only the fields of its payload, which is far cheaper.
Allocation read_payload(const Snapshot& view, Ref<AllocationRecord> allocation);

// Those that pass the filter, in no order. `selection` stands for its tag, and `violating` is not
// looked at.
std::vector<Ref<AllocationRecord>> find_allocations(const Snapshot& view,
                                                    const AllocationFilter& filter,
                                                    const Selection* selection = nullptr);

}  // namespace berth::table
