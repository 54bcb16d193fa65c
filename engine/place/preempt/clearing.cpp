#include "clearing.hpp"

#include <algorithm>
#include <set>

#include "place/commit.hpp"
#include "table/topology.hpp"

namespace berth::engine {

using table::ResourceRecord;

Clearing::Clearing(Evaluator& evaluator, const Snapshot& view, const Tenancy& tenancy,
                   store::Draft& draft, std::span<const Want> wants)
    : evaluator_(evaluator),
      view_(view),
      tenancy_(tenancy),
      draft_(draft),
      wants_(wants),
      quotas_(quota_check(view, wants)) {
  for (const Want& want : wants) {
    auto& needs = needs_.emplace_back();
    for (const Probe& probe : want.query->plan().probes) {
      const Term& term = probe.term;
      needs_company_ = needs_company_ || (counts_containers(term) && term.min > 0);
      gains_from_a_rise_ = gains_from_a_rise_ || gains_from_a_rise(term);
      if (term.subject != constraint::Subject::resource) continue;
      const auto resource = table::resource_index().find(view, probe.resource());
      needs.emplace_back(resource, term.min);
      if (resource && view.get(resource[&ResourceRecord::devices]).capacity != 0 &&
          std::ranges::count(device_resources_, resource) == 0) {
        device_resources_.push_back(resource);
      }
    }
  }
}

// ---- Room

void Clearing::set_steps(std::span<const Step> steps, bool only_room) {
  steps_ = steps;
  only_room_ = only_room && device_resources_.empty();
  shortages_.clear();
  for (const Step& step : steps) {
    for (const auto& [resource, thousandths] : needs_[step.member]) {
      shortages_.push_back({step.slot, resource, thousandths, 0});
    }
  }
  const auto place = [](const Shortage& each) { return std::pair(each.slot, each.resource.word); };
  std::ranges::sort(shortages_, {}, place);
  auto kept = shortages_.begin();
  for (auto next = shortages_.begin(); next != shortages_.end();) {
    Shortage sum = *next;
    for (++next; next != shortages_.end() && place(*next) == place(sum); ++next)
      sum.at_first += next->at_first;
    if (sum.resource) {
      if (element(view_, sum.resource[&ResourceRecord::devices], sum.slot).count != 0) continue;
      sum.at_first -= element(view_, sum.resource[&ResourceRecord::free], sum.slot);
    }
    if (sum.at_first > 0) *kept++ = sum;
  }
  shortages_.erase(kept, shortages_.end());
}

std::span<const Clearing::Shortage> Clearing::shortages_on(Slot slot) const {
  const auto [first, end] = std::ranges::equal_range(shortages_, slot, {}, &Shortage::slot);
  return {first, end};
}

void Clearing::add_room(const Tenant& tenant, int sign) {
  for (Shortage& each : std::ranges::equal_range(shortages_, tenant.slot, {}, &Shortage::slot)) {
    short_ -= each.now > 0 ? 1 : 0;
    each.now -= sign * tenancy_.amount(tenant, each.resource);
    short_ += each.now > 0 ? 1 : 0;
  }
}

double Clearing::weight(const Tenant& tenant) const {
  const auto share = [&](ResourceRef resource, Wide whole) {
    const auto held = static_cast<double>(tenancy_.amount(tenant, resource));
    return std::min(held / static_cast<double>(whole), 1.0);
  };
  double sum = 0;
  for (const Shortage& each : shortages_on(tenant.slot)) sum += share(each.resource, each.at_first);
  for (const ResourceRef resource : device_resources_) {
    sum += share(resource, limits::devices * table::whole_device);
  }
  return sum;
}

void Clearing::take_off(std::span<const Tenant> tenants) {
  for (Shortage& each : shortages_) each.now = each.at_first;
  short_ = shortages_.size();
  for (const Tenant& tenant : tenants) add_room(tenant, 1);
  verdict_ = only_room_ ? std::optional(true) : std::nullopt;
  trial_.reset();
  if (only_room_ || !has_room()) return;
  trial_.emplace(draft_, view_);
  for (const Tenant& tenant : tenants) {
    if (is_on_draft(tenant)) leave_class(*trial_, tenant.container);
  }
}

// ---- All else

std::vector<Clearing::Counter>& Clearing::counters() {
  if (counters_) return *counters_;
  counters_.emplace();
  const auto before = [](const Term* left, const Term* right) { return *left < *right; };
  std::set<const Term*, decltype(before)> known(before);
  for (const Want& want : wants_) {
    for (const Probe& probe : want.query->plan().probes) {
      if (counts_containers(probe.term) && known.insert(&probe.term).second) {
        counters_->push_back({&probe, Counted(view_, probe)});
      }
    }
  }
  return *counters_;
}

bool Clearing::is_on_draft(const Tenant& tenant) {
  const auto [entry, fresh] = on_draft_.try_emplace(tenant.of.word);
  if (!fresh) return entry->second;
  const auto holds = [&](ResourceRef resource) { return tenancy_.amount(tenant, resource) > 0; };
  const auto counts = [&](Counter& counter) { return counter.counted.has(tenant.of); };
  return entry->second = std::ranges::any_of(device_resources_, holds) ||
                         std::ranges::any_of(counters(), counts) ||
                         quotas_.is_relieved_by(tenant.of);
}

void Clearing::rejoin(const Tenant& tenant) {
  if (!trial_ || !is_on_draft(tenant)) return;
  trial_->put_back(tenant.container);
  verdict_.reset();
}

bool Clearing::step_passes(const Snapshot& view, const Step& step) {
  evaluator_.bind(binding_, view, wants_[step.member].query->plan());
  for (Operand& operand : binding_.operands()) {
    if (operand.is_resource() && operand.devices(view, step.slot).free().empty()) {
      operand.set_bounds(Operand::no_minimum, 0);
    }
  }
  return evaluator_.holds(binding_, step.slot);
}

// As the commit will test them.
bool Clearing::rules_hold() {
  if (verdict_) return *verdict_;
  Trial& trial = *trial_;
  if (!quota_check(trial, wants_, steps_).passes()) return *(verdict_ = false);
  if (steps_.size() == 1) return *(verdict_ = step_passes(trial, steps_[0]));
  const auto mark = trial.mark();
  verdict_ = std::ranges::all_of(steps_, [&](const Step& step) {
    if (!step_passes(trial, step)) return false;
    add_step(trial, wants_[step.member], step);
    return true;
  });
  LimitCheck limits(evaluator_, trial);
  const auto is_within_limits = [&](const Step& step) {
    return limits.holds(*wants_[step.member].query, step.slot);
  };
  verdict_ = *verdict_ && std::ranges::all_of(steps_, is_within_limits);
  trial.undo_to(mark);
  return *verdict_;
}

bool Clearing::is_company(const Tenant& tenant) {
  return needs_company_ && std::ranges::any_of(counters(), [&](Counter& counter) {
           return counter.probe->term.min > 0 && counter.counted.has(tenant.of);
         });
}

bool Clearing::is_seen_afar(const Tenant& tenant) {
  return std::ranges::any_of(counters(), [&](Counter& counter) {
    const Probe& probe = *counter.probe;
    return (probe.scope != table::node_scope ||
            probe.term.bounds == constraint::Bounds::bootstrap) &&
           counter.counted.has(tenant.of);
  });
}

bool Clearing::is_missed(const Tenant& tenant) {
  const Slot slot = steps_[0].slot;
  Operand operand;
  return trial_ && std::ranges::any_of(counters(), [&](Counter& counter) {
           const Probe& probe = *counter.probe;
           if (probe.term.min == 0 || !counter.counted.has(tenant.of) ||
               table::index_in(view_, probe.scope, tenant.slot) !=
                   table::index_in(view_, probe.scope, slot)) {
             return false;
           }
           evaluator_.bind(operand, *trial_, probe);
           return operand.observe(*trial_, slot) < probe.term.min;
         });
}

}  // namespace berth::engine
