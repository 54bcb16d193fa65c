#include "leases.hpp"

namespace berth::table {
namespace {

Lease lease_at(const Snapshot& view, std::uint64_t place) {
  return element(view, busy[&Busy::leases], place);
}

Instant expiry_at(const Snapshot& view, std::uint64_t place) {
  return Instant(Instant::duration(lease_at(view, place).expiry_ms));
}

void put(Transaction& transaction, std::uint64_t place, const Lease& lease) {
  set_element(transaction, busy[&Busy::leases], place, lease);
  transaction.set(lease.allocation[&AllocationRecord::lease], static_cast<std::uint32_t>(place));
}

// Puts the lease into the heap, starting from the vacant `place`.
void sift(Transaction& transaction, std::uint64_t place, const Lease& lease) {
  for (; place > 1 && lease.expiry_ms < lease_at(transaction, place / 2).expiry_ms; place /= 2) {
    put(transaction, place, lease_at(transaction, place / 2));
  }
  const std::uint64_t count = transaction.get(busy[&Busy::lease_count]);
  for (std::uint64_t child = 2 * place; child <= count; child = 2 * place) {
    if (child < count && expiry_at(transaction, child + 1) < expiry_at(transaction, child)) ++child;
    const Lease sooner = lease_at(transaction, child);
    if (sooner.expiry_ms >= lease.expiry_ms) break;
    put(transaction, place, sooner);
    place = child;
  }
  put(transaction, place, lease);
}

}  // namespace

Instant current_instant() {
  return std::chrono::floor<Instant::duration>(std::chrono::system_clock::now());
}

void start_lease(Transaction& transaction, Ref<AllocationRecord> allocation, Instant expiry) {
  sift(transaction, transaction.add(busy[&Busy::lease_count], 1),
       {.expiry_ms = expiry.time_since_epoch().count(), .allocation = allocation});
}

bool end_lease(Transaction& transaction, Ref<AllocationRecord> allocation) {
  const std::uint64_t place = transaction.get(allocation[&AllocationRecord::lease]);
  if (place == 0) return false;
  transaction.set(allocation[&AllocationRecord::lease], 0);
  const std::uint64_t last = transaction.add(busy[&Busy::lease_count], -1) + 1;
  if (place != last) sift(transaction, place, lease_at(transaction, last));
  return true;
}

std::optional<Instant> lease_expiry(const Snapshot& view, Ref<AllocationRecord> allocation) {
  const std::uint64_t place = view.get(allocation[&AllocationRecord::lease]);
  return place == 0 ? std::nullopt : std::optional(expiry_at(view, place));
}

std::optional<Instant> soonest_expiry(const Snapshot& view) {
  if (view.get(busy[&Busy::lease_count]) == 0) return std::nullopt;
  return expiry_at(view, 1);
}

Ref<AllocationRecord> first_expired(const Snapshot& view) {
  if (view.get(busy[&Busy::lease_count]) == 0 || expiry_at(view, 1) > current_instant()) return {};
  return lease_at(view, 1).allocation;
}

}  // namespace berth::table
