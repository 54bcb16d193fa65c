#pragma once

// Room that is held for a waiting job becomes amounts that others may not use: a search runs on a
// draft from which they are gone. While nothing is held, that costs one load.

#include <berth/job.hpp>

#include "trial.hpp"

namespace berth::engine {

// Returns whether containers that run until `end`, or for ever, could delay the reservation.
inline bool outlasts(std::optional<Instant> end, const Reservation& reservation) {
  return !end || !reservation.at || *end > *reservation.at;
}

// Returns when a container that starts at `start` must end, or nothing if it has no limit.
std::optional<Instant> end_of(Instant start, std::optional<std::chrono::milliseconds> limit);

// Checks a reservation that comes from outside, and puts its holds in order.
Reservation check_reservation(Reservation reservation);

// Returns the stored reservations that a placement must keep off.
std::vector<Reservation> reservations_against(const store::Snapshot& view, std::int32_t precedence,
                                              std::optional<Instant> end = {});

// A reservation holds first the room of the containers that will have ended by its time. A
// preemption must not count on those, since it could take their room by evicting them.
enum class Endings : std::uint8_t { counted_on, ignored };
void withhold(Trial& trial, std::span<const Reservation> reservations, Endings endings);

bool holds_room_on(std::span<const Reservation> reservations, std::string_view node);

}  // namespace berth::engine
