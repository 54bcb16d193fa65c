#include "eviction_trial.hpp"

#include <algorithm>
#include <set>

#include "commit.hpp"
#include "table/index/topology.hpp"

namespace berth::engine {

using table::ResourceRecord;

EvictionTrial::EvictionTrial(Evaluator& evaluator, const Snapshot& view,
                             const NodeOccupancy& occupancy, store::Draft& draft,
                             std::span<const Member> members)
    : evaluator_(evaluator),
      view_(view),
      occupancy_(occupancy),
      draft_(draft),
      members_(members),
      quotas_(quota_check(view, members)) {
  for (const Member& member : members) {
    auto& needs = needs_.emplace_back();
    for (const Probe& probe : member.query->plan().probes) {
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

void EvictionTrial::set_assignments(std::span<const Assignment> assignments, bool only_room) {
  assignments_ = assignments;
  only_room_ = only_room && device_resources_.empty();
  shortages_.clear();
  for (const Assignment& assignment : assignments) {
    for (const auto& [resource, thousandths] : needs_[assignment.member]) {
      shortages_.push_back({assignment.slot, resource, thousandths, 0});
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

std::span<const EvictionTrial::Shortage> EvictionTrial::shortages_on(Slot slot) const {
  const auto [first, end] = std::ranges::equal_range(shortages_, slot, {}, &Shortage::slot);
  return {first, end};
}

void EvictionTrial::add_room(const Candidate& candidate, int sign) {
  for (Shortage& each : std::ranges::equal_range(shortages_, candidate.slot, {}, &Shortage::slot)) {
    short_ -= each.now > 0 ? 1 : 0;
    each.now -= sign * occupancy_.amount(candidate, each.resource);
    short_ += each.now > 0 ? 1 : 0;
  }
}

double EvictionTrial::weight(const Candidate& candidate) const {
  const auto share = [&](ResourceRef resource, Wide whole) {
    const auto held = static_cast<double>(occupancy_.amount(candidate, resource));
    return std::min(held / static_cast<double>(whole), 1.0);
  };
  double sum = 0;
  for (const Shortage& each : shortages_on(candidate.slot))
    sum += share(each.resource, each.at_first);
  for (const ResourceRef resource : device_resources_) {
    sum += share(resource, limits::devices * table::whole_device);
  }
  return sum;
}

void EvictionTrial::take_off(std::span<const Candidate> candidates) {
  for (Shortage& each : shortages_) each.now = each.at_first;
  short_ = shortages_.size();
  for (const Candidate& candidate : candidates) add_room(candidate, 1);
  verdict_ = only_room_ ? std::optional(true) : std::nullopt;
  trial_.reset();
  if (only_room_ || !has_room()) return;
  trial_.emplace(draft_, view_);
  for (const Candidate& candidate : candidates) {
    if (is_on_draft(candidate)) leave_class(*trial_, candidate.container);
  }
}

// ---- All else

std::vector<EvictionTrial::Counter>& EvictionTrial::counters() {
  if (counters_) return *counters_;
  counters_.emplace();
  const auto before = [](const Term* left, const Term* right) { return *left < *right; };
  std::set<const Term*, decltype(before)> known(before);
  for (const Member& member : members_) {
    for (const Probe& probe : member.query->plan().probes) {
      if (counts_containers(probe.term) && known.insert(&probe.term).second) {
        counters_->push_back({&probe, Counted(view_, probe)});
      }
    }
  }
  return *counters_;
}

bool EvictionTrial::is_on_draft(const Candidate& candidate) {
  const auto [entry, fresh] = on_draft_.try_emplace(candidate.of.word);
  if (!fresh) return entry->second;
  const auto holds = [&](ResourceRef resource) {
    return occupancy_.amount(candidate, resource) > 0;
  };
  const auto counts = [&](Counter& counter) { return counter.counted.has(candidate.of); };
  return entry->second = std::ranges::any_of(device_resources_, holds) ||
                         std::ranges::any_of(counters(), counts) ||
                         quotas_.is_relieved_by(candidate.of);
}

void EvictionTrial::rejoin(const Candidate& candidate) {
  if (!trial_ || !is_on_draft(candidate)) return;
  trial_->put_back(candidate.container);
  verdict_.reset();
}

bool EvictionTrial::assignment_passes(const Snapshot& view, const Assignment& assignment) {
  evaluator_.bind(binding_, view, members_[assignment.member].query->plan());
  for (Operand& operand : binding_.operands()) {
    if (operand.is_resource() && operand.devices(view, assignment.slot).free().empty()) {
      operand.set_bounds(Operand::no_minimum, 0);
    }
  }
  return evaluator_.holds(binding_, assignment.slot);
}

// As the commit will test them.
bool EvictionTrial::rules_hold() {
  if (verdict_) return *verdict_;
  Trial& trial = *trial_;
  if (!quota_check(trial, members_, assignments_).passes()) return *(verdict_ = false);
  if (assignments_.size() == 1) return *(verdict_ = assignment_passes(trial, assignments_[0]));
  const auto mark = trial.mark();
  verdict_ = std::ranges::all_of(assignments_, [&](const Assignment& assignment) {
    if (!assignment_passes(trial, assignment)) return false;
    add_assignment(trial, members_[assignment.member], assignment);
    return true;
  });
  LimitCheck limits(evaluator_, trial);
  const auto is_within_limits = [&](const Assignment& assignment) {
    return limits.holds(*members_[assignment.member].query, assignment.slot);
  };
  verdict_ = *verdict_ && std::ranges::all_of(assignments_, is_within_limits);
  trial.undo_to(mark);
  return *verdict_;
}

bool EvictionTrial::is_company(const Candidate& candidate) {
  return needs_company_ && std::ranges::any_of(counters(), [&](Counter& counter) {
           return counter.probe->term.min > 0 && counter.counted.has(candidate.of);
         });
}

bool EvictionTrial::is_seen_afar(const Candidate& candidate) {
  return std::ranges::any_of(counters(), [&](Counter& counter) {
    const Probe& probe = *counter.probe;
    return (probe.scope != table::node_scope ||
            probe.term.bounds == constraint::Bounds::bootstrap) &&
           counter.counted.has(candidate.of);
  });
}

bool EvictionTrial::is_missed(const Candidate& candidate) {
  const Slot slot = assignments_[0].slot;
  Operand operand;
  return trial_ && std::ranges::any_of(counters(), [&](Counter& counter) {
           const Probe& probe = *counter.probe;
           if (probe.term.min == 0 || !counter.counted.has(candidate.of) ||
               table::index_in(view_, probe.scope, candidate.slot) !=
                   table::index_in(view_, probe.scope, slot)) {
             return false;
           }
           evaluator_.bind(operand, *trial_, probe);
           return operand.observe(*trial_, slot) < probe.term.min;
         });
}

}  // namespace berth::engine
