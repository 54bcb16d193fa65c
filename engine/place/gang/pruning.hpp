#pragma once

// These two spare a gang's search the choices that cannot help it.

#include <set>

#include "gang_bounds.hpp"
#include "table/index/cells.hpp"

namespace berth::engine {

// Symmetry tells which nodes are interchangeable to the rest of a gang. If one of them leads
// nowhere so does every other, and the search need not try them.
class Symmetry {
 public:
  explicit Symmetry(const SearchState& state) : state_(state) {
    const auto add = [&](const Plan& plan) {
      state.evaluator.bind(bindings_.emplace_back(), state.view, plan);
      for (const Probe& probe : plan.probes)
        racks_matter_ = racks_matter_ || probe.scope == table::rack_scope;
    };
    for (const Kind& kind : state.gang.kinds()) {
      if (kind.left() == 0) continue;
      add(kind.plan());
      if (const SpreadPlans& spreads = kind.plan().spreads) {
        for (const SpreadPlan& spread : *spreads) add(*spread.eligible);
      }
      pinned_.insert(kind.pinned);
    }
  }

  // Two choices have equal signatures if their nodes look alike to every term, in racks whose nodes
  // look alike, and their devices are equally full.
  std::uint64_t signature(Slot slot, const DeviceIndexes& devices) {
    std::uint64_t own = own_signature(slot);
    for (const auto& [resource, indexes] : devices)
      own = mix(own, table::device_room(state_.view, resource, slot).free()[indexes[0]]);
    if (!racks_matter_) return own;
    return mix(own, rack_signature(table::index_in(state_.view, table::rack_scope, slot)));
  }

 private:
  // A declared level's domains cut across racks, so they are told apart by index.
  std::uint64_t own_signature(Slot slot) {
    std::uint64_t hash = pinned_.contains(slot) ? slot : table::nowhere;
    if (state_.region != nullptr && !state_.region->has(slot)) hash = mix(hash);
    for (const Binding& binding : bindings_) {
      state_.work += binding.operands().size();
      for (const Operand& operand : binding.operands()) {
        const Scope scope = operand.probe().scope;
        hash = mix(hash, scope >= table::first_level ? table::index_in(state_.view, scope, slot)
                                                     : *operand.observe(state_.view, slot));
        if (operand.is_resource() && operand.has_devices())
          hash = mix(hash, operand.devices(state_.view, slot).digest());
      }
    }
    return hash;
  }

  std::uint64_t rack_signature(Index rack) {
    const auto [known, fresh] = racks_.try_emplace(rack);
    std::uint64_t& hash = known->second;
    if (!fresh) return hash;
    const auto domain = table::domain_at(state_.view, table::rack_scope, rack);
    for_each_count(state_.view, state_.view.get(domain[&table::DomainRecord::members]),
                   [&](Slot slot, std::uint32_t) { hash += mix(own_signature(slot)); });
    return hash;
  }

  SearchState state_;
  std::vector<Binding> bindings_;
  std::set<Slot> pinned_;
  bool racks_matter_ = false;
  std::unordered_map<Index, std::uint64_t> racks_;
};

// A waitlist says which of a gang's kinds are worth trying next, while containers are only added.
// Counts only rise and room only shrinks, so a kind that has found no node can find one only after
// the placement of a container that one of its affinities or spreads counts. It sleeps until then.
class Waitlist {
 public:
  // No kind before `first` has a container left.
  Waitlist(const Gang& gang, std::size_t first) : gang_(gang), first_untried_(first) {}

  // Returns the first kind that has a container left and is awake.
  std::optional<std::size_t> next() {
    const auto kinds = gang_.kinds();
    for (; !woken_.empty(); woken_.erase(woken_.begin())) {
      if (kinds[*woken_.begin()].left() != 0) return *woken_.begin();
    }
    for (; first_untried_ < kinds.size(); ++first_untried_) {
      if (kinds[first_untried_].left() != 0) return first_untried_;
    }
    return std::nullopt;
  }

  // Call this for the kind that next() gave, if it has no node in this view.
  void put_to_sleep(Evaluator& evaluator, const Snapshot& view, std::size_t kind) {
    if (woken_.erase(kind) == 0) ++first_untried_;
    const Plan& plan = gang_.kinds()[kind].plan();
    // A required affinity for containers of which there is none yet is all that the kind waits for.
    // Its other terms may count every member, and would wake it in vain for each.
    Operand count;
    for (const Probe& probe : plan.probes) {
      if (!probe.required || !gains_from_a_rise(probe.term)) continue;
      evaluator.bind(count, view, probe);
      if (count.min() > 0 && count.is_zero_everywhere()) return wait_for(probe.term, kind);
    }
    for (const Probe& probe : plan.probes) {
      if (gains_from_a_rise(probe.term)) wait_for(probe.term, kind);
    }
  }

  void note_placed(std::size_t kind) {
    for (auto [each, end] = sleepers_by_counted_kind_.equal_range(kind); each != end; ++each) {
      woken_.merge(*each->second);
      each->second->clear();
    }
  }

 private:
  using Kinds = std::set<std::size_t>;

  void wait_for(const Term& term, std::size_t kind) {
    const auto [sleepers, fresh] = sleepers_.try_emplace(term);
    sleepers->second.insert(kind);
    if (!fresh) return;
    for (const std::size_t counted : gang_.counted_by(term))
      sleepers_by_counted_kind_.emplace(counted, &sleepers->second);
  }

  const Gang& gang_;
  std::size_t first_untried_;
  Kinds woken_;  // These are all before first_untried_.
  std::map<Term, Kinds> sleepers_;
  std::multimap<std::size_t, Kinds*> sleepers_by_counted_kind_;
};

}  // namespace berth::engine
