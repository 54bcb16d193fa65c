#pragma once

// A VictimFilter says whom a placement may evict, budgets apart, and who must go with whom.

#include <unordered_set>

#include "gang.hpp"
#include "occupancy.hpp"
#include "table/records/jobs.hpp"

namespace berth::engine {

// A unit is evicted whole. It is a job's core, which is all but its spares, or one other container.
using Unit = std::span<const Candidate>;

// Narrows the victims of a job that waited its turn. It serves one snapshot.
class VictimRule {
 public:
  virtual ~VictimRule() = default;

  [[nodiscard]] virtual bool ignores_precedence() const = 0;
  // Returns whether a container of the class could be the first victim.
  virtual bool admits(store::Ref<table::ClassRecord> of) = 0;
  // Returns whether these may all go, in some order. If they may, so may any subset of them.
  virtual bool allows(std::span<const Unit> /*units*/) { return true; }
  // These test one unit after another, each as the last so far. That is quicker, and stricter.
  virtual void start_taking() {}
  virtual bool take(Unit /*unit*/) { return true; }
};

// A filter serves one snapshot.
class VictimFilter {
 public:
  // `rule` may be null.
  VictimFilter(const Snapshot& view, NodeOccupancy& occupancy, std::span<const Member> members,
               const PlaceOptions& options, VictimRule* rule);

  [[nodiscard]] const Snapshot& view() const { return view_; }
  [[nodiscard]] NodeOccupancy& occupancy() const { return occupancy_; }
  // Every precedence below this one may go, as far as precedence decides.
  [[nodiscard]] std::int64_t below() const { return below_; }
  [[nodiscard]] bool has_list() const { return !listed_.empty(); }
  [[nodiscard]] bool lists_some_on(Slot slot) const {
    return has_list() && listed_slots_.contains(slot);
  }

  // A container of a job's core is covered only if all of the job is.
  [[nodiscard]] bool covers(const Candidate& candidate) const {
    if (!covers_alone(candidate)) return false;
    const RunningJob* job = has_jobs_ ? job_of_core(candidate) : nullptr;
    return job == nullptr || job->is_covered;
  }

  // Returns all that go if the candidate does, itself included.
  [[nodiscard]] Unit with_its_job(const Candidate& candidate) const;
  // Adds the rest of each job whose core has a container among them.
  void complete_jobs(std::vector<Candidate>& candidates) const;
  // Moves each job's core together, to where its first container is, and returns the units.
  // With `binds_spares`, a job's spares are part of its core's unit, if that is among them.
  std::vector<Unit> group(std::vector<Candidate>& candidates, bool binds_spares = false) const;

  [[nodiscard]] bool has_jobs() const { return has_jobs_; }
  [[nodiscard]] table::TenureRecord tenure(const Candidate& candidate) const {
    return tenure_of(view_, candidate.container);
  }
  // Returns the container's start, negated, so that the oldest has the most.
  [[nodiscard]] std::int64_t age(const Candidate& candidate) const {
    return -std::max(tenure(candidate).started_ms, -INT64_MAX);
  }

  // Returns whether the rule allows these victims, which must include every job whole.
  [[nodiscard]] bool allows(std::vector<Candidate> victims) const;
  void start_taking() const {
    if (rule_ != nullptr) rule_->start_taking();
  }
  [[nodiscard]] bool take(Unit unit) const;
  // Returns whether allows() or take() has refused, so that another choice of victims might do.
  [[nodiscard]] bool has_objected() const { return has_objected_; }

 private:
  struct RunningJob {
    std::vector<Candidate> containers;
    bool is_covered = true;
  };

  [[nodiscard]] bool covers_alone(const Candidate& candidate) const {
    if (has_list() && listed_.contains(candidate.container.word)) return true;
    return candidate.precedence < below_ && (rule_ == nullptr || rule_->admits(candidate.of));
  }

  // Returns null unless the candidate is of a job's core.
  [[nodiscard]] const RunningJob* job_of_core(const Candidate& candidate) const;

  const Snapshot& view_;
  NodeOccupancy& occupancy_;
  VictimRule* rule_;
  bool has_jobs_;
  std::int64_t below_ = INT32_MIN;
  std::unordered_set<std::uint32_t> listed_;  // by Ref::word
  std::unordered_set<Slot> listed_slots_;
  mutable std::unordered_map<std::uint32_t, RunningJob> jobs_;  // by Ref::word
  mutable bool has_objected_ = false;
};

}  // namespace berth::engine
