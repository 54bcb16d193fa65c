#include "barrier.hpp"

#include <algorithm>
#include <set>

#include "names.hpp"
#include "table/topology.hpp"

namespace berth::engine {
namespace {

using constraint::all_of;
using constraint::Namespace;
using constraint::Subject;

constexpr std::size_t most_watched_racks = 16;

bool is_by_rack(const Term& term) {
  return term.scope == constraint::rack_scope;
}

// A cap on all containers is a resource by another name: any release changes it.
bool tests_room(const Term& term) {
  const bool nearby = term.scope == constraint::node_scope || is_by_rack(term);
  return term.subject == Subject::resource ||
         (term.subject == Subject::tag && term.space == Namespace::all && term.name == any_tag &&
          nearby);
}

// any_rack if there are too many to be worth telling apart.
std::vector<Index> racks_of(const Snapshot& view, const Bitmap& slots) {
  std::set<Index> racks;
  // The eight slots of a group are in one rack.
  for (Slot slot = next_bit(slots); slot != table::nowhere;
       slot = next_bit(slots, (slot | 7) + 1)) {
    racks.insert(table::index_in(view, table::rack_scope, slot));
    if (racks.size() > most_watched_racks) return {any_rack};
  }
  return {racks.begin(), racks.end()};
}

}  // namespace

// A not-self count changes only with the `all` count, which is its first selection.
std::vector<Signal> rises_for(const Plan& plan) {
  std::vector<Signal> signals;
  for (const Probe& probe : plan.probes) {
    if (!counts_containers(probe.term) || probe.term.min <= 0) continue;
    for (const auto subject : probe.selections[0].signal_subjects()) {
      signals.push_back(table::rise_of(subject));
    }
  }
  return signals;
}

Barrier::Barrier(const Tree& tree, std::span<const std::string> levels) : plan_(tree, levels) {
  std::vector<Tree> parts = conjuncts(tree);
  std::erase_if(parts, [&](const Tree& part) {
    if (!has_term(part, tests_room)) return false;
    tests_room_ = true;
    room_is_by_rack_ = room_is_by_rack_ || has_term(part, is_by_rack);
    return true;
  });
  where_ = Plan(all_of(std::move(parts)), levels);
}

Watch Barrier::watch(Evaluator& evaluator, const Snapshot& view) const {
  Watch watch{.signals = rises_for(plan_)};
  const auto watch_fall = [&](const Probe& probe) {
    if (!counts_containers(probe.term) || probe.term.max >= constraint::unbounded) return;
    for (const auto subject : probe.selections[0].signal_subjects()) {
      watch.signals.push_back(table::fall_of(subject));
    }
  };
  for (const Probe& probe : where_.probes) watch_fall(probe);
  for (const Probe& probe : plan_.probes) {
    if (probe.scope > table::rack_scope) watch_fall(probe);
  }
  if (!tests_room_) return watch;

  Binding binding;
  Bitmap slots;
  evaluator.bind(binding, view, where_);
  evaluator.scan(binding, slots);
  watch.racks = racks_of(view, slots);
  return watch;
}

bool Barrier::may_have_room(Evaluator& evaluator, const Snapshot& view,
                            std::span<const Slot> released) const {
  if (room_is_by_rack_) return true;
  Binding binding;
  evaluator.bind(binding, view, plan_);
  return std::ranges::any_of(released, [&](Slot slot) { return evaluator.holds(binding, slot); });
}

}  // namespace berth::engine
