#pragma once

// What a rebalance plans with. Nobody asked for its moves one by one, so it makes none that puts
// another container in violation.

#include <cstddef>
#include <span>
#include <vector>

#include "itinerary.hpp"
#include "query/violations.hpp"
#include "violation_checker.hpp"

namespace berth::engine {

// Every container of the table.
class Neighbourhood {
 public:
  // Enrols them all. The checker has caught up with the state that the itinerary starts from.
  Neighbourhood(Itinerary& itinerary, ViolationChecker& checker);

  // Class by class.
  [[nodiscard]] std::span<Resident> residents() { return residents_; }
  // Those that were there at first.
  [[nodiscard]] std::span<Resident* const> natives_of(Slot slot) const { return natives_[slot]; }

  // Of those that have not moved, as the table now is.
  bool is_in_violation(const Resident& resident);
  std::vector<Resident*> violators();

  // As Itinerary::move, but only to where it puts nobody else in violation.
  bool move(Resident& resident, const Region* region);

 private:
  Itinerary& itinerary_;
  ViolationChecker& checker_;
  Containers containers_;
  std::vector<Resident> residents_;              // one for each of those
  std::vector<std::vector<Resident*>> natives_;  // by slot
};

}  // namespace berth::engine
