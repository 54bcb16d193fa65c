#pragma once

// Some containers that have their nodes, and the table with some candidates gone: do the containers
// pass, and would they still if this or that candidate came back?
//
// Most candidates only take up room, which is arithmetic. Those that a rule counts, or that hold
// quota which the containers need, really leave and come back, on a draft.

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "counter.hpp"
#include "device_trial.hpp"
#include "gang.hpp"
#include "occupancy.hpp"
#include "trial.hpp"

namespace berth::engine {

// Puts the step's container on the trial, as a commit would on the table. Returns its devices.
inline DeviceIndexes add_assignment(Trial& trial, const Member& member,
                                    const Assignment& assignment) {
  const auto devices =
      table::keep_devices(trial, member.query->request().resources, assignment.slot,
                          assignment.devices, table::Keep::if_they_have_room);
  const auto of = open_class(trial, member.query->description());
  return held_devices(trial, trial.add_container(of, assignment.slot, devices));
}

// For one snapshot.
class EvictionTrial {
 public:
  // The queries are refreshed, on `view`. `draft` is working memory.
  EvictionTrial(Evaluator& evaluator, const Snapshot& view, const NodeOccupancy& occupancy,
                store::Draft& draft, std::span<const Member> members);

  // Starts again, with nobody gone. With `only_room`, all else is known to hold whoever goes.
  void set_assignments(std::span<const Assignment> assignments, bool only_room);
  // Likewise, with these gone.
  void take_off(std::span<const Candidate> candidates);

  [[nodiscard]] bool has_draft() const { return trial_.has_value(); }
  [[nodiscard]] bool has_room() const { return short_ == 0 && devices_.has_room(); }
  bool passes() { return has_room() && rules_hold(); }
  // How much the candidate holds of what its node or a quota lacks: up to 1 for each resource.
  double weight(const Candidate& candidate);
  double quota_relief(store::Ref<table::ClassRecord> of);
  [[nodiscard]] DeviceTrial& devices() { return devices_; }

  // Puts them back, and asks `accept()`. If it says no, they are gone again.
  template <class Accept>
  bool put_back_if(std::span<const Candidate> candidates, const Accept& accept) {
    for (const Candidate& candidate : candidates) add_room(candidate, -1);
    const auto mark = trial_ ? trial_->mark() : 0;
    const auto verdict = verdict_;
    if (has_room()) {
      for (const Candidate& candidate : candidates) rejoin(candidate);
      if (accept()) return true;
    }
    for (const Candidate& candidate : candidates) add_room(candidate, 1);
    if (trial_ && trial_->mark() != mark) trial_->undo_to(mark);
    verdict_ = verdict;
    return false;
  }

  // Whether a container may fail for want of candidates, as well as for too many.
  [[nodiscard]] bool needs_company() const { return needs_company_; }
  // Whether no candidate's coming back can help: it can to an `in`, and to a spread's emptiest
  // domain.
  [[nodiscard]] bool is_monotone() const { return !gains_from_a_rise_; }
  // Whether some term that needs company counts the candidate.
  bool is_company(const Candidate& candidate);
  // Whether its going could change a count on another node.
  bool is_seen_afar(const Candidate& candidate);
  // For a lone container: whether a term that has too few on its node just now would count it.
  bool is_missed(const Candidate& candidate);

 private:
  // Of a resource that does not come in devices there.
  struct Shortage {
    Slot slot;
    ResourceRef resource;
    Wide at_first;  // thousandths that are missing
    Wide now;
  };

  struct Counter {
    const Probe* probe;
    Counted counted;
  };

  [[nodiscard]] std::span<const Shortage> shortages_on(Slot slot) const;
  void add_room(const Candidate& candidate, int sign);
  std::vector<Counter>& counters();
  bool is_on_draft(const Candidate& candidate);
  void rejoin(const Candidate& candidate);
  bool rules_hold();
  bool assignment_passes(const Snapshot& view, const Assignment& assignment);

  Evaluator& evaluator_;
  const Snapshot& view_;
  const NodeOccupancy& occupancy_;
  store::Draft& draft_;
  std::span<const Member> members_;
  const QuotaCheck quotas_;
  bool needs_company_ = false;
  bool gains_from_a_rise_ = false;
  std::vector<std::vector<std::pair<ResourceRef, std::int64_t>>> needs_;  // by member
  std::optional<std::vector<Counter>> counters_;
  // The key of both is a class's Ref::word.
  std::unordered_map<std::uint32_t, bool> on_draft_;
  std::unordered_map<std::uint32_t, double> quota_reliefs_;

  std::span<const Assignment> assignments_;
  bool only_room_ = false;
  std::vector<Shortage> shortages_;  // in order of slot
  std::size_t short_ = 0;            // how many of them are above zero now
  DeviceTrial devices_{view_, occupancy_};
  std::optional<Trial> trial_;
  std::optional<bool> verdict_;  // of the rules, on the trial as it is
  Binding binding_;
};

}  // namespace berth::engine
