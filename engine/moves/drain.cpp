// Empties nodes that are cordoned. Moving their containers one by one usually does. Where it leaves
// one behind or harms another, they are searched for as the gang that they are. The best plan wins.

#include "move_planner.hpp"

namespace berth::engine {
namespace {

class Drain {
 public:
  Drain(MovePlanner& planner, Movables leaving) : planner_(planner), leaving_(std::move(leaving)) {}

  void run(std::size_t search_budget) {
    constexpr Way harmless{.is_harmless = true};
    constexpr Way harmless_to_target{.is_harmless = true, .is_to_target = true};
    constexpr Way to_target{.is_to_target = true};
    constexpr Way anywhere{};
    attempt({harmless, anywhere});
    if (!is_perfect() && leaving_.size() > 1 && !planner_.is_out_of_time()) {
      for (Destination& each : planner_.search(leaving_, search_budget))
        targets_.emplace(each.movable, std::move(each));
      attempt({harmless_to_target, harmless, to_target, anywhere});
      if (!is_perfect()) attempt({harmless_to_target, to_target, anywhere});
    }
    for (const Destination& each : best_.moves) planner_.repeat(each);
  }

 private:
  struct Way {
    bool is_harmless = false;
    bool is_to_target = false;  // It goes only where the gang's search put it.
  };

  struct Result {
    std::vector<Destination> moves{};
    std::vector<std::int32_t> precedences{};  // These are of those that moved, the highest first.
    std::size_t harmless_moves = 0;
  };

  [[nodiscard]] bool is_perfect() const { return best_.harmless_moves == leaving_.size(); }

  bool move(Movable& movable, Way way) {
    if (way.is_to_target && !targets_.contains(&movable)) return false;
    const Destination target = way.is_to_target ? targets_.at(&movable) : Destination{&movable};
    if (way.is_harmless) return planner_.move_harmlessly(movable, {target.slot}, target.devices);
    return planner_.move(movable, {target.slot}, target.devices);
  }

  // Each container takes the first way that works for it, before any of lower precedence tries.
  void attempt(std::initializer_list<Way> ways) {
    Result result;
    Movables waiting;
    for (auto next = leaving_.begin(); next != leaving_.end();) {
      const std::int32_t precedence = (*next)->precedence();
      while (next != leaving_.end() && (*next)->precedence() == precedence)
        waiting.push_back(*next++);
      for (const Way way : ways) {
        const std::size_t before = planner_.moves();
        until_none_moves(waiting, [&](Movable* each) { return move(*each, way); });
        result.harmless_moves += way.is_harmless ? planner_.moves() - before : 0;
      }
    }
    result.moves = planner_.destinations();
    planner_.take_back_to(0);
    for (const Destination& each : result.moves)
      result.precedences.push_back(each.movable->precedence());
    std::ranges::sort(result.precedences, std::greater());
    if (std::tie(result.precedences, result.harmless_moves) >
        std::tie(best_.precedences, best_.harmless_moves))
      best_ = std::move(result);
  }

  MovePlanner& planner_;
  Movables leaving_;  // The hardest to place come first.
  std::unordered_map<const Movable*, Destination> targets_;
  Result best_;
};

}  // namespace

void plan_drain(MovePlanner& planner, std::span<const std::string> nodes,
                std::size_t search_budget) {
  const Snapshot& view = planner.trial();
  std::vector<Slot> slots;
  Containers containers;
  for (const auto& name : nodes) {
    const auto node = table::node_index().find(view, name);
    if (!node) continue;
    slots.push_back(slot_of(view, node));
    allocations_on(node).for_each(view, [&](auto each) { containers.push_back(each); });
  }
  planner.condemn(nodes_of_domains(view, table::node_scope, slots));
  const Movables all = planner.enlist_unless_resident(containers);
  Movables leaving = all;
  std::erase_if(leaving, [&](const Movable* each) { return planner.pin(*each).has_value(); });
  planner.sort_by_difficulty(leaving);
  Drain(planner, std::move(leaving)).run(search_budget);
  for (const Movable* each : all) {
    if (!each->has_moved() && !planner.is_out_of_time()) planner.give_up_on(*each);
  }
}

}  // namespace berth::engine
