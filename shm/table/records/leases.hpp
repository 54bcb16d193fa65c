#pragma once

// The allocations that expire, soonest first.

#include <berth/cluster.hpp>

#include <optional>

#include "table/layout.hpp"

namespace berth::table {

Instant current_instant();

void start_lease(Transaction& transaction, Ref<AllocationRecord> allocation, Instant expiry);
// False if it had none.
bool end_lease(Transaction& transaction, Ref<AllocationRecord> allocation);

std::optional<Instant> lease_expiry(const Snapshot& view, Ref<AllocationRecord> allocation);

// When the next lease ends.
std::optional<Instant> soonest_expiry(const Snapshot& view);
// An allocation whose lease has ended by now, or null.
Ref<AllocationRecord> first_expired(const Snapshot& view);

}  // namespace berth::table
