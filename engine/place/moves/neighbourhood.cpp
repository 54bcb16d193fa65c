#include "neighbourhood.hpp"

#include <algorithm>
#include <unordered_set>

#include "table/apps.hpp"
#include "table/topology.hpp"

namespace berth::engine {

Neighbourhood::Neighbourhood(Itinerary& itinerary, ViolationChecker& checker)
    : itinerary_(itinerary), checker_(checker) {
  const Snapshot& view = itinerary.trial();
  for (const auto of : table::class_index().all(view)) {
    for_each_member(view, of,
                    [&](table::Member member) { containers_.push_back(member.container); });
  }
  residents_ = itinerary.enrol(containers_);
  natives_.resize(table::tile_count(view) * tile_slots);
  for (Resident& resident : residents_) natives_.at(resident.origin).push_back(&resident);
}

bool Neighbourhood::is_in_violation(const Resident& resident) {
  return checker_.is_in_violation(itinerary_.trial(), resident.container);
}

std::vector<Resident*> Neighbourhood::violators() {
  std::unordered_set<std::uint32_t> words;
  for (const auto each : violating(itinerary_.trial(), containers_, true)) words.insert(each.word);
  std::vector<Resident*> found;
  for (Resident& resident : residents_) {
    if (words.contains(resident.container.word)) found.push_back(&resident);
  }
  return found;
}

// One that fails after the move may have failed before it. If not, that domain is left out, and the
// next best node is tried.
bool Neighbourhood::move(Resident& resident, const Region* region) {
  constexpr std::size_t most_tries = 32;
  const Snapshot& view = itinerary_.trial();
  std::optional<Region> narrowed;
  for (std::size_t tries = 0; tries < most_tries; ++tries) {
    const auto before = itinerary_.mark();
    if (!itinerary_.move(resident, {.region = region})) return false;
    const Slot slot = resident.slot;
    const Move move = itinerary_.last_move();
    const auto after = checker_.violators_around(view, move);
    if (after.empty()) return true;
    itinerary_.undo_to(before);
    const auto harm = ViolationChecker::first_harmed(checker_.violators_around(view, move), after);
    if (!harm) return itinerary_.move(resident, {.pinned = slot});
    const Index domain = table::index_in(view, harm->scope, slot);
    const Region spoilt(view, harm->scope, {&domain, 1}, nullptr);
    Bitmap rest = region != nullptr ? region->bits() : present_nodes(view);
    kernels::combine(rest.data(), spoilt.bits().data(), rest.size() / tile_words,
                     Combine::intersect, true);
    assign_bit(rest.data(), slot, false);
    region = &narrowed.emplace(std::move(rest));
  }
  return false;
}

}  // namespace berth::engine
