#pragma once

// Empties nodes. The largest and fullest nodes that could hold everything are kept. The others are
// emptied in turn, the smallest and lightest first, each wholly or not at all.

#include <cstddef>
#include <span>
#include <vector>

#include "move_planner.hpp"
#include "violation_checker.hpp"
#include "violations.hpp"

namespace berth::engine {

// What a rebalance plans with. Nobody asked for its moves one by one, so it makes none that puts
// another container in violation.

// Every container of the table.
class HarmlessMover {
 public:
  // Enrols them all. The checker has caught up with the state that the planner starts from.
  HarmlessMover(MovePlanner& planner, ViolationChecker& checker);

  // Class by class.
  [[nodiscard]] std::span<Movable> movables() { return movables_; }
  // Those that were there at first.
  [[nodiscard]] std::span<Movable* const> originally_on(Slot slot) const {
    return residents_[slot];
  }

  // Of those that have not moved, as the table now is.
  bool is_in_violation(const Movable& movable);
  std::vector<Movable*> violators();

  // As MovePlanner::move, but only to where it puts nobody else in violation.
  bool move(Movable& movable, const Region* region);

 private:
  MovePlanner& planner_;
  ViolationChecker& checker_;
  Containers containers_;
  std::vector<Movable> movables_;                 // one for each of those
  std::vector<std::vector<Movable*>> residents_;  // by slot
};

// The planner packs.
void plan_packing(MovePlanner& planner, ViolationChecker& checker, std::size_t most_moves);

}  // namespace berth::engine
