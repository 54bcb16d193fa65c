#include "neighbourhood.hpp"

#include <algorithm>

#include "table/apps.hpp"
#include "table/topology.hpp"

namespace berth::engine {

Neighbourhood::Neighbourhood(Itinerary& itinerary)
    : itinerary_(itinerary), inspector_(itinerary.evaluator()) {
  const Snapshot& view = itinerary.trial();
  Containers containers;
  for (const auto of : table::class_index().all(view)) {
    first_of_breed_.push_back(containers.size());
    for_each_member(view, of,
                    [&](table::Member member) { containers.push_back(member.container); });
    obligations_.push_back(Obligations::of(view, of, true));
    app_tags_.push_back(table::app_tags(view, view.get(of).app));
  }
  first_of_breed_.push_back(containers.size());
  residents_ = itinerary.enrol(containers);

  natives_.resize(table::tile_count(view) * tile_slots);
  arrivals_.resize(natives_.size());
  for (Resident& resident : residents_) natives_.at(resident.origin).push_back(&resident);
  watchers_.resize(obligations_.size());
  for (std::size_t breed = 0; breed < obligations_.size(); ++breed) {
    if (!obligations_[breed]) continue;
    for (const Probe& probe : obligations_[breed]->plan().probes) {
      if (!counts_containers(probe.term)) continue;
      // A container that it counts has all its anchors, and the last is seldom one that all have.
      by_anchor_.emplace(anchors_of_target(probe.term.name, probe.term.requirements).back(),
                         Watcher{breed, &probe});
    }
  }
}

std::span<Resident> Neighbourhood::of_breed(std::size_t breed) {
  return residents().subspan(first_of_breed_[breed],
                             first_of_breed_[breed + 1] - first_of_breed_[breed]);
}

bool Neighbourhood::is_in_violation(const Resident& resident) {
  const auto& obligations = obligations_[resident.breed];
  if (!obligations) return false;
  inspector_.bind(itinerary_.trial(), *obligations);
  return !inspector_.passes(resident.slot);
}

std::vector<Resident*> Neighbourhood::violators() {
  std::vector<Resident*> found;
  for (std::size_t breed = 0; breed < obligations_.size(); ++breed) {
    if (!obligations_[breed]) continue;
    inspector_.bind(itinerary_.trial(), *obligations_[breed]);
    for (Resident& resident : of_breed(breed)) {
      if (!inspector_.passes(resident.slot)) found.push_back(&resident);
    }
  }
  return found;
}

const std::vector<Neighbourhood::Watcher>& Neighbourhood::watchers_of(std::size_t breed) {
  auto& watchers = watchers_[breed];
  if (watchers) return *watchers;
  watchers.emplace();
  const Allocation& pattern = itinerary_.pattern(breed);
  const table::Newcomer container{pattern.app, app_tags_[breed], pattern.tags, pattern.labels};
  for_each_anchor(pattern.tags, pattern.labels, [&](std::string_view anchor) {
    for (auto [next, end] = by_anchor_.equal_range(std::string(anchor)); next != end; ++next) {
      if (counts(next->second.probe->term, container)) watchers->push_back(next->second);
    }
  });
  return *watchers;
}

// Those to whom the move makes a difference, through that term. A spread compares every domain.
void Neighbourhood::add_witnesses(const Resident& mover, const Watcher& watcher,
                                  std::vector<const Resident*>& found) {
  const Probe& probe = *watcher.probe;
  const auto domain_of = [&](Slot slot) {
    return table::index_in(itinerary_.trial(), probe.scope, slot);
  };
  const Index left = domain_of(mover.origin);
  const Index joined = domain_of(mover.slot);
  const bool is_spread = probe.term.bounds == constraint::Bounds::spread;
  if (left == joined && !is_spread) return;
  const auto consider = [&](const Resident* each) {
    if (each == &mover || each->breed != watcher.breed) return;
    const Index domain = domain_of(each->slot);
    if (is_spread || domain == left || domain == joined) found.push_back(each);
  };
  if (probe.scope != table::node_scope || is_spread) {
    for (const Resident& each : of_breed(watcher.breed)) consider(&each);
    return;
  }
  for (const Slot slot : {mover.origin, mover.slot}) {
    std::ranges::for_each(natives_[slot], consider);
    std::ranges::for_each(arrivals_[slot], consider);
  }
}

std::vector<Neighbourhood::Complaint> Neighbourhood::complaints_about(const Resident& mover) {
  std::vector<Complaint> complaints;
  std::vector<const Resident*> witnesses;
  for (const Watcher& watcher : watchers_of(mover.breed)) {
    witnesses.clear();
    add_witnesses(mover, watcher, witnesses);
    if (witnesses.empty()) continue;
    inspector_.bind(itinerary_.trial(), *obligations_[watcher.breed]);
    for (const Resident* each : witnesses) {
      if (!inspector_.passes(each->slot)) complaints.push_back({each, watcher.probe->scope});
    }
  }
  return complaints;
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
    const auto complaints = complaints_about(resident);
    if (!complaints.empty()) itinerary_.undo_to(before);
    const auto harm = std::ranges::find_if(
        complaints, [&](const Complaint& each) { return !is_in_violation(*each.resident); });
    if (harm == complaints.end()) {
      arrivals_[slot].push_back(&resident);
      return complaints.empty() || itinerary_.move(resident, {.pinned = slot});
    }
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
