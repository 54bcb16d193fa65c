#pragma once

// Leases are kept in a binary heap, with the soonest to end on top.

#include <berth/cluster.hpp>

#include "table/layout.hpp"

namespace berth::table {

Instant current_instant();

void start_lease(Transaction& transaction, Ref<AllocationRecord> allocation, Instant expiry);
// Returns false if the allocation had no lease.
bool end_lease(Transaction& transaction, Ref<AllocationRecord> allocation);

std::optional<Instant> lease_expiry(const Snapshot& view, Ref<AllocationRecord> allocation);

std::optional<Instant> soonest_expiry(const Snapshot& view);
// Returns an allocation whose lease has ended by now, or null.
Ref<AllocationRecord> first_expired(const Snapshot& view);

}  // namespace berth::table
