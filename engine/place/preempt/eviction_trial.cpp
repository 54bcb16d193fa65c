#include "eviction_trial.hpp"

#include <algorithm>
#include <set>

#include "commit.hpp"

namespace berth::engine {

EvictionTrial::EvictionTrial(Evaluator& evaluator, const VictimFilter& filter, store::Draft& draft,
                             std::span<const Member> members)
    : evaluator_(evaluator),
      view_(filter.view()),
      occupancy_(filter.occupancy()),
      draft_(draft),
      members_(members) {
  for (const Member& member : members) {
    auto& needs = needs_.emplace_back();
    for (const Probe& probe : member.query->plan().probes) {
      const Term& term = probe.term;
      needs_company_ = needs_company_ || (counts_containers(term) && term.min > 0);
      gains_from_a_rise_ = gains_from_a_rise_ || gains_from_a_rise(term);
      if (term.subject != constraint::Subject::resource) continue;
      needs.emplace_back(table::resource_index().find(view_, probe.resource()), term.min);
    }
  }
}

// ---- Room

void EvictionTrial::set_assignments(std::span<const Assignment> assignments, bool only_room) {
  assignments_ = assignments;
  only_room_ = only_room;
  devices_.clear();
  shortages_.clear();
  counts_.assign(members_.size(), 0);
  for (const Assignment& assignment : assignments) {
    ++counts_[assignment.member];
    for (const auto& [resource, thousandths] : needs_[assignment.member]) {
      if (!resource || !devices_.want(assignment, resource, thousandths))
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
    if (sum.resource)
      sum.at_first -= element(view_, sum.resource[&table::ResourceRecord::free], sum.slot);
    if (sum.at_first > 0) *kept++ = sum;
  }
  shortages_.erase(kept, shortages_.end());
}

void EvictionTrial::add_room(const Candidate& candidate, int sign) {
  for (Shortage& each : std::ranges::equal_range(shortages_, candidate.slot, {}, &Shortage::slot)) {
    short_ -= each.now > 0 ? 1 : 0;
    each.now -= sign * occupancy_.amount(candidate, each.resource);
    short_ += each.now > 0 ? 1 : 0;
  }
  devices_.add_room(candidate, sign);
}

double EvictionTrial::weight(const Candidate& candidate) {
  double sum = quota_relief(candidate.of) + devices_.weight(candidate);
  for (Shortage& each : std::ranges::equal_range(shortages_, candidate.slot, {}, &Shortage::slot)) {
    const auto held = static_cast<double>(occupancy_.amount(candidate, each.resource));
    sum += std::min(held / static_cast<double>(each.at_first), 1.0);
  }
  return sum;
}

double EvictionTrial::quota_relief(store::Ref<table::ClassRecord> of) {
  if (quotas_.passes()) return 0;
  const auto [known, is_new] = quota_reliefs_.try_emplace(of.word);
  if (is_new) known->second = quotas_.relief_by(of);
  return known->second;
}

void EvictionTrial::take_off(std::span<const Candidate> candidates) {
  for (Shortage& each : shortages_) each.now = each.at_first;
  short_ = shortages_.size();
  devices_.reset();
  for (const Candidate& candidate : candidates) add_room(candidate, 1);
  verdict_ = only_room_ ? std::optional(true) : std::nullopt;
  trial_.reset();
  if (only_room_ || !has_room()) return;
  trial_.emplace(draft_, view_);
  for (const Candidate& candidate : candidates) {
    if (is_on_draft(candidate)) trial_->take_off(candidate.container);
  }
}

// ---- All else

template <class Test>
bool EvictionTrial::is_counted(const Candidate& candidate, const Test& test) {
  if (!counters_) {
    counters_.emplace();
    const auto before = [](const Term* left, const Term* right) { return *left < *right; };
    std::set<const Term*, decltype(before)> known(before);
    for (const Member& member : members_) {
      for (const Probe& probe : member.query->plan().probes) {
        if (counts_containers(probe.term) && known.insert(&probe.term).second)
          counters_->push_back({&probe, Counted(view_, probe)});
      }
    }
  }
  return std::ranges::any_of(*counters_, [&](Counter& counter) {
    return counter.counted.has(candidate.of) && test(*counter.probe);
  });
}

bool EvictionTrial::is_on_draft(const Candidate& candidate) {
  const auto [entry, fresh] = on_draft_.try_emplace(candidate.of.word);
  const auto any = [](const Probe&) { return true; };
  if (fresh) entry->second = is_counted(candidate, any) || quota_relief(candidate.of) > 0;
  return entry->second;
}

bool EvictionTrial::assignment_passes(const Snapshot& view, const Assignment& assignment) {
  evaluator_.bind(binding_, view, members_[assignment.member].query->plan());
  for (Operand& operand : binding_.operands()) {
    if (operand.is_resource()) operand.set_bounds(Operand::no_minimum, 0);
  }
  return evaluator_.holds(binding_, assignment.slot);
}

// Tests the rules as the commit will.
bool EvictionTrial::rules_hold() {
  if (verdict_) return *verdict_;
  Trial& trial = *trial_;
  QuotaCheck quotas(trial);
  for (std::size_t i = 0; i < counts_.size(); ++i)
    quotas.add(members_[i].query->request(), counts_[i]);
  if (!quotas.passes()) return *(verdict_ = false);
  if (assignments_.size() == 1) return *(verdict_ = assignment_passes(trial, assignments_[0]));
  const auto mark = trial.mark();
  verdict_ = std::ranges::all_of(assignments_, [&](const Assignment& assignment) {
    if (!assignment_passes(trial, assignment)) return false;
    add_assignment(trial, members_[assignment.member], assignment);
    return true;
  });
  LimitCheck limits(evaluator_, trial);
  for (const Assignment& each : assignments_)
    verdict_ = *verdict_ && limits.holds(*members_[each.member].query, each.slot);
  trial.undo_to(mark);
  return *verdict_;
}

bool EvictionTrial::is_company(const Candidate& candidate) {
  return needs_company_ &&
         is_counted(candidate, [](const Probe& each) { return each.term.min > 0; });
}

bool EvictionTrial::is_seen_afar(const Candidate& candidate) {
  return is_counted(candidate, [](const Probe& probe) {
    return probe.scope != table::node_scope || probe.term.bounds == constraint::Bounds::bootstrap;
  });
}

bool EvictionTrial::is_missed(const Candidate& candidate) {
  const Slot slot = assignments_[0].slot;
  if (!trial_) return false;
  Operand operand;
  return is_counted(candidate, [&](const Probe& probe) {
    const auto domain_of = [&](Slot each) { return table::index_in(view_, probe.scope, each); };
    if (probe.term.min == 0 || domain_of(candidate.slot) != domain_of(slot)) return false;
    evaluator_.bind(operand, *trial_, probe);
    return operand.observe(*trial_, slot) < probe.term.min;
  });
}

}  // namespace berth::engine
