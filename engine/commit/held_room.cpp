#include "held_room.hpp"

#include <algorithm>

#include "names.hpp"
#include "table/index/devices.hpp"
#include "table/index/resources.hpp"
#include "table/index/topology.hpp"
#include "table/records/jobs.hpp"

namespace berth::engine {

std::optional<Instant> end_of(Instant start, std::optional<std::chrono::milliseconds> limit) {
  std::int64_t end = 0;
  if (!limit || __builtin_add_overflow(start.time_since_epoch().count(), limit->count(), &end))
    return std::nullopt;
  return Instant(Instant::duration(end));
}

Reservation check_reservation(Reservation reservation) {
  if (!reservation.partition.empty()) check_name("the partition", reservation.partition);
  for (const Hold& hold : reservation.holds) {
    check_name("the node's name", hold.node);
    table::check_resources(hold.resources);
  }
  std::ranges::sort(reservation.holds, {}, &Hold::node);
  const auto twice = std::ranges::adjacent_find(reservation.holds, {}, &Hold::node);
  if (twice != reservation.holds.end())
    throw Error(ErrorCode::invalid_argument, "the node " + quote(twice->node) + " is held twice");
  return reservation;
}

std::vector<Reservation> reservations_against(const store::Snapshot& view, std::int32_t precedence,
                                              std::optional<Instant> end) {
  if (!table::has_reservations(view)) return {};
  auto reservations = table::all_reservations(view);
  std::erase_if(reservations, [&](const Reservation& each) {
    return precedence > each.precedence || !outlasts(end, each);
  });
  return reservations;
}

void withhold(Trial& trial, std::span<const Reservation> reservations, Endings endings) {
  for (const Reservation& reservation : reservations) {
    const std::int64_t by =
        reservation.at ? reservation.at->time_since_epoch().count() : INT64_MAX - 1;
    for (const auto& [name, resources] : reservation.holds) {
      const auto node = table::node_index().find(trial, name);
      if (!node) continue;
      std::vector<store::Ref<table::AllocationRecord>> leaving;
      allocations_on(node).for_each(trial, [&](auto container) {
        if (endings == Endings::counted_on && tenure_of(trial, container).ends_ms <= by)
          leaving.push_back(container);
      });
      for (const auto& [resource, amount] : resources) {
        if (const auto record = table::resource_index().find(trial, resource))
          table::withhold(trial, record, slot_of(trial, node), amount.thousandths(), leaving);
      }
    }
  }
}

bool holds_room_on(std::span<const Reservation> reservations, std::string_view node) {
  return std::ranges::any_of(reservations, [&](const Reservation& each) {
    return std::ranges::binary_search(each.holds, node, std::less<>(), &Hold::node);
  });
}

}  // namespace berth::engine
