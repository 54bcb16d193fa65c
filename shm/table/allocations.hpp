#pragma once

// Allocations: the containers that are on nodes.

#include <berth/cluster.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "footprint.hpp"
#include "guards.hpp"
#include "layout.hpp"

namespace berth::table {

// An allocation checked and encoded, which is work to do before taking the lock. It views the
// strings of the Allocation that it was made from.
struct NewAllocation {
  std::string_view id;
  std::string_view app;
  std::string payload;
  std::optional<Instant> lease_expiry;
};

NewAllocation prepare_allocation(const Allocation& allocation, std::span<const Guard> guards);

// Its id is not in use.
void add_allocation(Transaction& transaction, const NewAllocation& allocation,
                    Ref<NodeRecord> node);
// The same, unless it is there already. ErrorCode::conflict if its id is something else's.
void record_allocation(Transaction& transaction, const NewAllocation& allocation,
                       std::string_view node);
void release_allocation(Transaction& transaction, Ref<AllocationRecord> allocation);
void confirm_allocation(Transaction& transaction, std::string_view id);

// Makes these the node's allocations, sparing leases and what changed after `as_of`. Returns the
// ids that are gone.
std::vector<std::string> sync_allocations(Transaction& transaction, std::string_view node,
                                          std::span<const NewAllocation> wanted,
                                          std::optional<Version> as_of);

Allocation read_allocation(const Snapshot& view, Ref<AllocationRecord> allocation);

// Those that pass the filter, apart from `violating`, in no order.
std::vector<Ref<AllocationRecord>> find_allocations(const Snapshot& view,
                                                    const AllocationFilter& filter);

}  // namespace berth::table
