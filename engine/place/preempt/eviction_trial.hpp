#pragma once

// An EvictionTrial tests containers that have their nodes, on the table with some candidates gone:
// do the containers pass, and would they still if this or that candidate came back?
//
// Most candidates only take up room, which is arithmetic. Those that a rule counts, or that hold
// quota which the containers need, really leave and come back, on a draft.

#include "counter.hpp"
#include "room_trial.hpp"
#include "trial.hpp"
#include "victim_filter.hpp"

namespace berth::engine {

// Puts the assignment's container on the trial, as a commit would. Returns its devices.
inline DeviceIndexes add_assignment(Trial& trial, const Member& member,
                                    const Assignment& assignment) {
  const auto devices =
      table::keep_devices(trial, member.query->request().resources, assignment.slot,
                          assignment.devices, table::Keep::if_they_have_room);
  const auto of = open_class(trial, member.query->description());
  return held_devices(trial, trial.add_container(of, assignment.slot, devices));
}

// A trial serves one snapshot.
class EvictionTrial {
 public:
  // The queries must be refreshed on the filter's view. `draft` is working memory.
  EvictionTrial(Evaluator& evaluator, const VictimFilter& filter, store::Draft& draft,
                std::span<const Member> members);

  // Sets the containers to test. With `only_room`, all else is known to hold whoever goes.
  void set_assignments(std::span<const Assignment> assignments, bool only_room);
  // Starts the trial again, with just these candidates gone.
  void take_off(std::span<const Candidate> candidates);

  [[nodiscard]] bool has_draft() const { return trial_.has_value(); }
  [[nodiscard]] bool has_room() const { return room_.has_room(); }
  bool passes() { return has_room() && rules_hold(); }
  // Returns the candidate's share of what its node or a quota lacks: up to 1 for each resource.
  double weight(const Candidate& each) { return quota_relief(each.of) + room_.weight(each); }
  double quota_relief(store::Ref<table::ClassRecord> of);
  [[nodiscard]] RoomTrial& room() { return room_; }

  // Puts the candidates back, and takes them off again unless there is room and `accept()` is true.
  template <class Accept>
  bool put_back_if(std::span<const Candidate> candidates, const Accept& accept) {
    for (const Candidate& candidate : candidates) room_.add_room(candidate, -1);
    const auto mark = trial_ ? trial_->mark() : 0;
    const auto verdict = verdict_;
    if (has_room()) {
      for (const Candidate& candidate : candidates) {
        if (!trial_ || !is_on_draft(candidate)) continue;
        trial_->put_back(candidate.container);
        verdict_.reset();
      }
      if (accept()) return true;
    }
    for (const Candidate& candidate : candidates) room_.add_room(candidate, 1);
    if (trial_ && trial_->mark() != mark) trial_->undo_to(mark);
    verdict_ = verdict;
    return false;
  }

  // Returns whether a container may fail for want of candidates, as well as for too many.
  [[nodiscard]] bool needs_company() const { return needs_company_; }
  // Returns true if a candidate's return can never help. It can help an `in`, or a spread.
  [[nodiscard]] bool is_monotone() const { return !gains_from_a_rise_; }
  // Returns whether some term that needs company counts the candidate.
  bool is_company(const Candidate& candidate);
  // Returns whether the candidate's going could change a count on another node.
  bool is_seen_afar(const Candidate& candidate);
  // Returns whether a lone container's term has too few on its node, and would count the candidate.
  bool is_missed(const Candidate& candidate);

 private:
  struct Counter {
    const Probe* probe;
    Counted counted;
  };

  // Returns whether some term that passes the test counts the candidate.
  template <class Test>
  bool is_counted(const Candidate& candidate, const Test& test);
  bool is_on_draft(const Candidate& candidate);
  bool rules_hold();
  bool assignment_passes(const Snapshot& view, const Assignment& assignment);

  Evaluator& evaluator_;
  const VictimFilter& filter_;
  const Snapshot& view_ = filter_.view();
  store::Draft& draft_;
  std::span<const Member> members_;
  const QuotaCheck quotas_ = quota_check(view_, members_);
  bool needs_company_ = false;
  bool gains_from_a_rise_ = false;
  std::optional<std::vector<Counter>> counters_;
  // The key of both maps is a class's Ref::word.
  std::unordered_map<std::uint32_t, bool> on_draft_;
  std::unordered_map<std::uint32_t, double> quota_reliefs_;

  std::span<const Assignment> assignments_;
  std::vector<std::size_t> counts_;  // How many of those each member has.
  bool only_room_ = false;
  RoomTrial room_{view_, filter_.occupancy(), members_};
  std::optional<Trial> trial_;
  std::optional<bool> verdict_;  // Whether the rules hold on the trial as it is, if known.
  Binding binding_;
};

}  // namespace berth::engine
