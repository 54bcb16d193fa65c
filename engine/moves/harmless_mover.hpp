#pragma once

// Nobody asked for the moves of a drain or a rebalance one by one, so they look for nodes on which
// they put no other container in violation.

#include <cstddef>
#include <optional>
#include <span>

#include "move_planner.hpp"
#include "violation_checker.hpp"

namespace berth::engine {

class HarmlessMover {
 public:
  // Harm to the containers on the `condemned` nodes does not count, since those must all go.
  HarmlessMover(MovePlanner& planner, ViolationChecker& checker, Bitmap condemned = {})
      : planner_(planner),
        view_(planner.trial()),
        checker_(checker),
        condemned_(std::move(condemned)) {}

  // As MovePlanner::move, but only to where it harms nobody.
  bool move(Movable& movable, Confines confines = {}, const DeviceIndexes& devices = {});

 private:
  std::optional<ViolationChecker::Harm> harm_to_neighbours(Movable& movable);

  MovePlanner& planner_;
  const Snapshot& view_;
  ViolationChecker& checker_;
  Bitmap condemned_;
  // Each move may try a few nodes. All the moves share these further tries, which bound a plan's
  // cost.
  std::size_t further_tries_ = 50'000;
};

// The plans. Each is given the planner before it has enlisted anybody.
void plan_drain(MovePlanner& planner, ViolationChecker& checker, std::span<const Slot> nodes,
                std::size_t search_budget);
void plan_mending(MovePlanner& planner, ViolationChecker& checker, std::size_t most_moves);
void plan_packing(MovePlanner& planner, ViolationChecker& checker, std::size_t most_moves);

}  // namespace berth::engine
