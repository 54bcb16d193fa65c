#pragma once

#include <berth/cluster.hpp>

#include "description.hpp"
#include "jobs.hpp"
#include "table/index/selection.hpp"
#include "table/layout.hpp"

namespace berth::table {

// Particulars are what an allocation has beside its class and node. `id` views a checked id.
struct Particulars {
  store::Key id;
  std::optional<Instant> lease_expiry{};
  std::string payload{};              // The result of encode_payload.
  std::vector<std::string> clears{};  // See Allocation::clears.
  DeviceIndexes devices{};
};

Ref<AllocationRecord> require_allocation(const Snapshot& view, std::string_view id);

// The id must not be in use.
Ref<AllocationRecord> add_allocation(Transaction& transaction, const Particulars& particulars,
                                     Ref<ClassRecord> of, Ref<NodeRecord> node);
// Adds the allocation unless it is there already. Throws ErrorCode::conflict if another has its id.
void record_allocation(Transaction& transaction, const Particulars& particulars,
                       Description description, store::Key node);
void release_allocation(Transaction& transaction, Ref<AllocationRecord> allocation,
                        Leaving leaving = Leaving::ends_job);
// Releases an allocation whose lease has ended. A submitted job cannot run in part, so all of it
// waits again: each call releases one container, and this one last, so the next writer can go on.
void expire_allocation(Transaction& transaction, Ref<AllocationRecord> allocation);
// Finds an allocation, but releases it and returns null if its lease has ended. Other writers come
// between the steps of one that is expiring many leases, and must not take the rest for alive.
Ref<AllocationRecord> find_unexpired(Transaction& transaction, store::Key id);
void confirm_allocation(Transaction& transaction, std::string_view id);
void update_allocation(Transaction& transaction, const AllocationUpdate& update);

// A report is an allocation as a producer tells it, with its gaps filled from the known allocation.
struct Report {
  Report(const Snapshot& view, Ref<AllocationRecord> known, const Particulars& particulars,
         Description told);

  OwnedDescription description;
  std::string payload;
  DeviceIndexes devices;
  bool is_as_known = false;
};

Allocation read_allocation(const Snapshot& view, Ref<AllocationRecord> allocation);
// Reads only the fields of the payload, which is far cheaper than read_allocation.
Allocation read_payload(const Snapshot& view, Ref<AllocationRecord> allocation);

// Returns the allocations that pass the filter, in no order. `selection` stands for the filter's
// tag, and `violating` is ignored.
std::vector<Ref<AllocationRecord>> find_allocations(const Snapshot& view,
                                                    const AllocationFilter& filter,
                                                    const Selection* selection = nullptr);

}  // namespace berth::table
