#pragma once

// Finds the condition that a resource request stands behind.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "evaluator.hpp"
#include "locality.hpp"
#include "table/log/signals.hpp"

namespace berth::engine {

// Why a request is blocked: a few of its conditions that no node meets together. Requests that are
// blocked for one reason have one condition, however they differ otherwise, and one search answers
// for them all.

using table::Signal;

inline constexpr Index any_rack = table::nowhere;

// What must happen before a node can pass a condition that none passes now. A change to a node or
// to a policy is understood.
struct Watch {
  std::vector<Signal> signals{};
  std::vector<Index> racks{};  // in which a release may make room; or any_rack alone

  [[nodiscard]] bool is_on_any_release() const { return !racks.empty() && racks[0] == any_rack; }
};

// The signals of the new containers that could let a node pass the plan.
std::vector<Signal> rises_for(const Plan& plan);

class BlockingCondition {
 public:
  // The tree is an optimised AND.
  BlockingCondition(const Tree& tree, std::span<const std::string> levels);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  // For a state of the table in which no node passes.
  [[nodiscard]] Watch watch(Evaluator& evaluator, const Snapshot& view) const;
  // Whether releases on these nodes, and none of its signals, may have let a node pass.
  [[nodiscard]] bool may_have_room(Evaluator& evaluator, const Snapshot& view,
                                   std::span<const Slot> released) const;

 private:
  Plan plan_;
  // Its parts that do not test for room. If they leave few racks, releases elsewhere are no help.
  Plan where_;
  bool tests_room_ = false;
  bool room_is_by_rack_ = false;  // so a release may make room on the node's neighbours
};

// The size and partition of a request, which is all that is known to matter before it is tried.
Tree first_condition(const RequestCopy& demand);

// A request that holds out for its hosts, or bars some racks, may go further after its wait or
// after a grant. A condition drawn from where it may go binds it only until then.
struct Confinement {
  std::optional<Instant> end_of_wait;
  Locality holds_out_for = Locality::off_switch;
};

struct Diagnosis {
  Tree condition;
  std::vector<std::string> levels;
  Watch watch;
  std::optional<Confinement> confinement;
};

// For a request that has found no node. Of the barriers that explain it, this prefers one that
// other requests are likely to share.
std::optional<Diagnosis> diagnose(Evaluator& evaluator, const Locator& locator,
                                  const Snapshot& view, const RequestCopy& demand);

}  // namespace berth::engine
