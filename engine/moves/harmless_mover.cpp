#include "harmless_mover.hpp"

#include <array>

#include "table/index/devices.hpp"
#include "table/index/topology.hpp"

namespace berth::engine {

// A neighbour that fails after the move may have failed before it.
std::optional<ViolationChecker::Harm> HarmlessMover::harm_to_neighbours(Movable& movable) {
  const std::array both{movable.slot, movable.origin};
  const auto slots = std::span(both).first(has_bit(condemned_, movable.origin) ? 1 : 2);
  const Containers after = checker_.violating_neighbours(view_, movable.container, slots);
  if (after.empty()) return std::nullopt;
  const Destination destination{&movable, movable.slot, held_devices(view_, movable.container)};
  planner_.take_back_to(planner_.moves() - 1);
  const Containers before = checker_.violating_neighbours(view_, movable.container, slots);
  const auto harm = ViolationChecker::harm_to_neighbours(view_, before, after);
  if (!harm) planner_.repeat(destination);
  return harm;
}

// After a move that harms somebody, the next best node is tried: outside the domain that it spoilt,
// or inside the one where it was missed.
bool HarmlessMover::move(Movable& movable, Confines confines, const DeviceIndexes& devices) {
  constexpr std::size_t own_tries = 32;
  const std::size_t moves_before = planner_.moves();
  auto verdicts = checker_.distant_verdicts(view_, movable.container);
  for (auto& each : verdicts) {
    if (!condemned_.empty()) subtract(each.passing, condemned_);
  }
  std::optional<Region> rest;
  for (std::size_t tries = 1; planner_.move(movable, confines, devices); ++tries) {
    const Slot slot = movable.slot;
    auto harm = checker_.distant_harm(view_, movable.container, verdicts);
    if (!harm) harm = harm_to_neighbours(movable);
    if (!harm) return true;
    planner_.take_back_to(moves_before);
    if (tries >= own_tries && further_tries_ == 0) break;
    further_tries_ -= tries >= own_tries ? 1 : 0;

    if (!rest) {
      confines.region = &rest.emplace(confines.region != nullptr ? *confines.region
                                                                 : Region(present_nodes(view_)));
    }
    rest->remove(slot);
    const auto domain_of = [&](Slot each) { return table::index_in(view_, harm->scope, each); };
    const Index harmed = domain_of(harm->slot);
    const Index joined = domain_of(slot);
    if (harmed != joined && harmed == domain_of(movable.origin)) {
      rest = Region(view_, harm->scope, {&harmed, 1}, &*rest);
    } else if (harm->scope != table::node_scope && joined != table::nowhere) {
      Bitmap others = rest->bits();
      subtract(others, nodes_of_domains(view_, harm->scope, {&joined, 1}));
      rest = Region(std::move(others));
    }
  }
  return false;
}

}  // namespace berth::engine
