#pragma once

// While requests are outstanding, writers note in a ring what they change, so that a scheduler
// tries again only the blocked requests that a change could have freed. Columns and requests go by
// their hashes: two that share one cost only a needless search.

#include <cstdint>
#include <optional>
#include <string_view>

#include "footprint.hpp"
#include "layout.hpp"

namespace berth::table {

// The low two bits say which of these it is.
inline constexpr Signal node_changed = 0;

constexpr Signal release_on(Slot slot) {
  return (slot << 2) | 1;
}

constexpr std::optional<Slot> slot_released(Signal signal) {
  return (signal & 3) == 1 ? std::optional(signal >> 2) : std::nullopt;
}

inline Signal fall_of(store::Key column) {
  return (column.hash << 2) | 2;
}

inline Signal rise_of(store::Key column) {
  return (column.hash << 2) | 3;
}

inline Signal grant_of(std::string_view request) {
  return rise_of(request);
}

constexpr bool comes_with_a_grant(Signal signal) {
  return (signal & 3) == 3;
}

// Both do nothing while no request is outstanding. `sign` is as for apply_footprint.
void send_signal(Transaction& transaction, Signal signal);
void signal_footprint(Transaction& transaction, const Footprint& footprint, Ref<NodeRecord> node,
                      int sign);

inline std::uint64_t signals_sent(const Snapshot& view) {
  return view.get(busy[&Busy::signals]);
}

// Calls `visit` with each signal after the first `heard`. False, with no call, if the ring no
// longer has them all.
template <class Visit>
[[nodiscard]] bool for_each_signal(const Snapshot& view, std::uint64_t heard, const Visit& visit) {
  const std::uint64_t sent = signals_sent(view);
  if (sent - heard > remembered_signals) return false;
  for (; heard < sent; ++heard) visit(view.get(signal_ring[heard % remembered_signals]));
  return true;
}

}  // namespace berth::table
