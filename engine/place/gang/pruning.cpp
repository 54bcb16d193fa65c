#include "pruning.hpp"

#include <algorithm>

#include "mix.hpp"
#include "table/index/cells.hpp"
#include "table/index/devices.hpp"
#include "table/index/topology.hpp"

namespace berth::engine {

Symmetry::Symmetry(Evaluator& evaluator, const Snapshot& view, const Gang& gang,
                   const Region* region, std::size_t& work)
    : view_(view), region_(region), work_(work) {
  const auto add = [&](const Plan& plan) {
    evaluator.bind(bindings_.emplace_back(), view, plan);
    for (const Probe& probe : plan.probes)
      racks_matter_ = racks_matter_ || probe.scope == table::rack_scope;
  };
  for (const Kind& kind : gang.kinds()) {
    if (kind.left() == 0) continue;
    add(kind.plan());
    if (const SpreadPlans& spreads = kind.plan().spreads) {
      for (const SpreadPlan& spread : *spreads) add(*spread.eligible);
    }
    pinned_.push_back(kind.pinned);
  }
  std::ranges::sort(pinned_);
}

// A declared level's domains cut across racks, so they are told apart by index.
std::uint64_t Symmetry::own_signature(Slot slot) {
  std::uint64_t hash = std::ranges::binary_search(pinned_, slot) ? slot : table::nowhere;
  if (region_ != nullptr && !region_->has(slot)) hash = mix(hash);
  for (const Binding& binding : bindings_) {
    work_ += binding.operands().size();
    for (const Operand& operand : binding.operands()) {
      const Scope scope = operand.probe().scope;
      hash = mix(hash, scope >= table::first_level ? table::index_in(view_, scope, slot)
                                                   : *operand.observe(view_, slot));
      if (operand.is_resource() && operand.has_devices()) {
        hash = mix(hash, operand.devices(view_, slot).digest());
      }
    }
  }
  return hash;
}

std::uint64_t Symmetry::rack_signature(Index rack) {
  const auto [known, fresh] = racks_.try_emplace(rack);
  std::uint64_t& hash = known->second;
  if (fresh) {
    const auto domain = table::domain_at(view_, table::rack_scope, rack);
    for_each_count(view_, view_.get(domain[&table::DomainRecord::members]),
                   [&](Slot slot, std::uint32_t) { hash += mix(own_signature(slot)); });
  }
  return hash;
}

std::uint64_t Symmetry::signature(Slot slot, const DeviceIndexes& devices) {
  std::uint64_t own = own_signature(slot);
  for (const auto& [resource, indexes] : devices) {
    own = mix(own, table::device_room(view_, resource, slot).free()[indexes[0]]);
  }
  if (!racks_matter_) return own;
  return mix(own, rack_signature(table::index_in(view_, table::rack_scope, slot)));
}

namespace {

// Returns a required affinity for containers of which there is none yet, or null.
const Term* absent_affinity(Evaluator& evaluator, const Snapshot& view, const Plan& plan) {
  Operand count;
  for (const Probe& probe : plan.probes) {
    if (!probe.required || !gains_from_a_rise(probe.term)) continue;
    evaluator.bind(count, view, probe);
    if (count.min() > 0 && count.is_zero_everywhere()) return &probe.term;
  }
  return nullptr;
}

}  // namespace

std::optional<std::size_t> Waitlist::next() {
  const auto kinds = gang_.kinds();
  for (; !woken_.empty(); woken_.erase(woken_.begin())) {
    if (kinds[*woken_.begin()].left() != 0) return *woken_.begin();
  }
  for (; first_untried_ < kinds.size(); ++first_untried_) {
    if (kinds[first_untried_].left() != 0) return first_untried_;
  }
  return std::nullopt;
}

void Waitlist::put_to_sleep(Evaluator& evaluator, const Snapshot& view, std::size_t kind) {
  if (woken_.erase(kind) == 0) ++first_untried_;
  const Plan& plan = gang_.kinds()[kind].plan();
  // The kind's other terms may count every member, and would wake it in vain for each.
  if (const Term* absent = absent_affinity(evaluator, view, plan)) return wait_for(*absent, kind);
  for (const Probe& probe : plan.probes) {
    if (gains_from_a_rise(probe.term)) wait_for(probe.term, kind);
  }
}

void Waitlist::note_placed(std::size_t kind) {
  const auto [first, last] = sleepers_by_counted_kind_.equal_range(kind);
  for (auto each = first; each != last; ++each) {
    woken_.merge(*each->second);
    each->second->clear();
  }
}

void Waitlist::wait_for(const Term& term, std::size_t kind) {
  const auto [found, fresh] = sleepers_.try_emplace(term);
  Kinds& sleepers = found->second;
  sleepers.insert(kind);
  if (!fresh) return;
  gang_.for_each_counted(
      term, [&](std::size_t counted) { sleepers_by_counted_kind_.emplace(counted, &sleepers); });
}

}  // namespace berth::engine
