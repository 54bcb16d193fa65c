// A mending moves the containers that are in violation.

#include "move_planner.hpp"

namespace berth::engine {
namespace {

void give_up_mending(MovePlanner& planner, Movable& movable) {
  const std::size_t moves = planner.moves();
  const bool has_a_node = !planner.pin(movable) && planner.move(movable);
  planner.take_back_to(moves);
  if (planner.is_out_of_time()) return;
  if (!has_a_node) return planner.give_up_on(movable);
  planner.give_up_on(movable, plain_reason(planner.trial(), "other containers' constraints",
                                           "each move that was tried would break one"));
}

}  // namespace

void plan_mending(MovePlanner& planner, std::size_t most_moves) {
  const Snapshot& view = planner.trial();
  Movables waiting = planner.enlist_unless_resident(violating(view, all_containers(view), true));
  planner.sort_by_difficulty(waiting);
  // Where either of two could move, the less important does.
  std::ranges::stable_sort(waiting, {}, &Movable::precedence);
  until_none_moves(waiting, [&](Movable* each) {
    return planner.moves() == most_moves || planner.is_out_of_time() ||
           !planner.checker().is_in_violation(view, each->container) ||
           (!planner.pin(*each) && planner.move_harmlessly(*each));
  });
  for (Movable* each : waiting) give_up_mending(planner, *each);
}

}  // namespace berth::engine
