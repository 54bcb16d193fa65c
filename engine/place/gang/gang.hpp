#pragma once

// A Gang groups identical containers into one kind, whichever members list them.
//
// A gang is valid if its containers have an order in which each passes when it is placed, and each
// one's top-level `notin` and `at-most` still hold at the end. The second part is what a guard
// does, so during the search each container guards itself against the later ones.

#include "allowance_checks.hpp"
#include "evaluator.hpp"
#include "query.hpp"

namespace berth::engine {

struct Member {
  Query* query = nullptr;
  std::size_t count = 1;
  std::span<const std::string> ids{};
  std::string_view node{};
  std::size_t spare = 0;  // How many of `count`, the last ones, are optional.

  [[nodiscard]] std::size_t least() const { return count - spare; }
};

// An assignment is one container of a placement, and where it goes.
struct Assignment {
  std::size_t member = 0;
  std::size_t copy = 0;  // The container's number within its member.
  Slot slot = table::nowhere;
  DeviceIndexes devices{};
};

// A finding is the containers in an order in which each passes, or the reason for a failure.
struct Finding {
  std::vector<Assignment> assignments{};
  std::optional<Failure> failure{};
};

void add_search_hint(Failure& failure, std::string hint);

// Returns the slot of the node that the member names, or `nowhere` if it names none.
Slot pinned_slot(const Snapshot& view, const Member& member);

// A gang's precedence is the lowest of its members'.
std::int32_t precedence_of(std::span<const Member> members);

// Charges the quotas for the gang without its spares.
QuotaCheck quota_check(const Snapshot& view, std::span<const Member> members);

// Returns whether more of the containers that the term counts could make it hold.
bool gains_from_a_rise(const Term& term);

struct Kind {
  const Query* query = nullptr;
  Slot pinned = table::nowhere;
  std::size_t choices = 0;  // How many nodes passed at first. Only the order of kinds needs it.
  std::vector<Assignment> containers{};
  std::size_t placed = 0;
  std::vector<Assignment> spares{};  // These are placed afterwards, for as long as they fit.

  std::vector<Clause> gang_guards{};  // The other kinds' limits that bind this one.
  std::optional<Plan> guarded_plan{};
  table::OwnedDescription description{};         // The description that is used on the draft.
  store::Ref<table::ClassRecord> trial_class{};  // This is valid while some are placed.

  [[nodiscard]] const Plan& plan() const { return guarded_plan ? *guarded_plan : query->plan(); }
  [[nodiscard]] std::size_t left() const { return containers.size() - placed; }
};

class Gang {
 public:
  // The queries must be refreshed.
  Gang(Evaluator& evaluator, const Snapshot& view, std::span<const Member> members);

  // The kinds that are hardest to place come first.
  [[nodiscard]] std::span<Kind> kinds() { return kinds_; }
  [[nodiscard]] std::span<const Kind> kinds() const { return kinds_; }
  // The size leaves out the spares.
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool has_spares() const { return has_spares_; }

  // Returns false if any valid gang is valid in every order, so that a search need try only one.
  [[nodiscard]] bool order_matters() const;
  // Returns whether a spare could help another kind to pass, so that a larger gang might fit.
  [[nodiscard]] bool may_need_spares() const;
  // Returns the index of each kind whose containers the term counts.
  [[nodiscard]] std::vector<std::size_t> counted_by(const Term& term) const;

 private:
  void group(const Snapshot& view, std::span<const Member> members);
  void sort_by_difficulty(Evaluator& evaluator, const Snapshot& view);
  void guard_against_each_other();

  std::vector<Kind> kinds_;
  std::size_t size_ = 0;
  bool has_spares_ = false;
  std::map<std::string, std::vector<std::size_t>> by_anchor_;
};

}  // namespace berth::engine
