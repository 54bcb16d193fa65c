#include "eviction_trial.hpp"

#include <set>

#include "commit.hpp"

namespace berth::engine {

EvictionTrial::EvictionTrial(Evaluator& evaluator, const VictimFilter& filter, store::Draft& draft,
                             std::span<const Member> members)
    : evaluator_(evaluator), filter_(filter), draft_(draft), members_(members) {
  for (const Member& member : members) {
    for (const Probe& probe : member.query->plan().probes) {
      const Term& term = probe.term;
      needs_company_ = needs_company_ || (counts_containers(term) && term.min > 0);
      gains_from_a_rise_ = gains_from_a_rise_ || gains_from_a_rise(term);
    }
  }
}

void EvictionTrial::set_assignments(std::span<const Assignment> assignments, bool only_room) {
  assignments_ = assignments;
  only_room_ = only_room;
  room_.set_assignments(assignments);
  counts_.assign(members_.size(), 0);
  for (const Assignment& assignment : assignments) ++counts_[assignment.member];
}

double EvictionTrial::quota_relief(store::Ref<table::ClassRecord> of) {
  if (quotas_.passes()) return 0;
  const auto [known, is_new] = quota_reliefs_.try_emplace(of.word);
  if (is_new) known->second = quotas_.relief_by(of);
  return known->second;
}

void EvictionTrial::take_off(std::span<const Candidate> candidates) {
  room_.take_off(candidates);
  verdict_ = only_room_ ? std::optional(true) : std::nullopt;
  trial_.reset();
  if (only_room_ || !has_room()) return;
  trial_.emplace(draft_, view_);
  for (const Candidate& candidate : candidates) {
    if (is_on_draft(candidate)) trial_->take_off(candidate.container);
  }
}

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
  binding_.ignore_resources();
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
