#include "held_room.hpp"

#include "names.hpp"
#include "table/index/resources.hpp"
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
  std::size_t containers = 0;
  for (const Hold& hold : reservation.holds) {
    check_name("the node's name", hold.node);
    table::check_resources(hold.resources);
    containers += std::min(hold.count, limits::gang_members + 1);
  }
  check_limit("containers in a reservation", containers, limits::gang_members);
  std::ranges::stable_sort(reservation.holds, {}, &Hold::node);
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
    std::map<std::string_view, std::map<std::string_view, std::vector<std::int64_t>>> by_node;
    for (const Hold& hold : reservation.holds) {
      for (const auto& [resource, amount] : hold.resources) {
        auto& amounts = by_node[hold.node][resource];
        amounts.insert(amounts.end(), hold.count, amount.thousandths());
      }
    }
    for (const auto& [name, resources] : by_node) {
      const auto node = table::node_index().find(trial, name);
      if (!node) continue;
      std::vector<store::Ref<table::AllocationRecord>> leaving;
      allocations_on(node).for_each(trial, [&](auto container) {
        if (endings == Endings::counted_on && tenure_of(trial, container).ends_ms <= by)
          leaving.push_back(container);
      });
      for (const auto& [resource, amounts] : resources) {
        if (const auto record = table::resource_index().find(trial, resource))
          table::withhold(trial, record, slot_of(trial, node), amounts, leaving);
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
