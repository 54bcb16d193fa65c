#pragma once

// Finds when a job will fit, if running containers end at their limits, and what to hold for it.
//
// One sweep over those ends adds up the room that they leave. That is exact for a job of one size
// that no rule binds. For any other it gives the earliest time that is possible, and the search
// that places gangs then tries that time, and later ones, on a draft.

#include "domain_search.hpp"
#include "job_queue.hpp"
#include "runner.hpp"

namespace berth::engine {

// A planner serves one snapshot. The members' queries must be refreshed, and calls keep them so.
class ReservationPlanner {
 public:
  ReservationPlanner(Runner& runner, const Snapshot& view, Instant now, std::size_t budget)
      : runner_(runner), view_(view), now_(now), budget_(budget) {}

  using Earlier = std::span<const Reservation>;  // These keep their room.
  // Both fill in only `at` and `holds`. The first returns nothing if limits give no time.
  std::optional<Reservation> plan(const CompiledJob& job, Earlier earlier);
  // Holds the nodes that lack the least once every limit has ended. It returns nothing if the job
  // would not fit an empty cluster.
  std::optional<Reservation> plan_without_time(const CompiledJob& job, Earlier earlier);

  Room& room(Horizon horizon) { return rooms_.at(static_cast<std::size_t>(horizon)); }

 private:
  class Demand;
  class Sweep;
  struct Seat;
  using Seats = std::map<Seat, std::size_t>;  // How many containers have each seat.

  // Returns the expiry that has so many before it, or null if there are no more.
  const Expiry* expiry(std::size_t number);
  std::optional<Seats> seat(const Demand& demand, const Sweep& sweep, bool on_empty_cluster);
  std::optional<Seats> search(const Demand& demand, Trial& trial, const Seats* pinned);

  Runner& runner_;
  const Snapshot& view_;
  Instant now_;
  std::size_t budget_;
  std::array<Room, 3> rooms_{Room(view_, Horizon::now), Room(view_, Horizon::after_limits),
                             Room(view_, Horizon::empty_cluster)};
  // The expiries that no sweep has reached form a heap. The others follow it, the soonest last.
  std::optional<std::vector<Expiry>> expiries_;
  std::size_t reached_ = 0;
  store::Draft draft_;
};

}  // namespace berth::engine
