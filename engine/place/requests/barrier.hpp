#pragma once

// Why a request is blocked: a few of its conditions that no node meets together. Requests that are
// blocked for one reason have one barrier, however they differ otherwise, and one search answers
// for them all.

#include <span>
#include <string>
#include <vector>

#include "query/evaluator.hpp"
#include "table/signals.hpp"

namespace berth::engine {

using table::Signal;

inline constexpr Index any_rack = table::nowhere;

// What must happen before a node can pass a barrier that none passes now. A change to a node or to
// a policy is understood.
struct Watch {
  std::vector<Signal> signals{};
  std::vector<Index> racks{};  // in which a release may make room; or any_rack alone

  [[nodiscard]] bool is_on_any_release() const { return !racks.empty() && racks[0] == any_rack; }
};

// The signals of the new containers that could let a node pass the plan.
std::vector<Signal> rises_for(const Plan& plan);

class Barrier {
 public:
  // The tree is an optimised AND.
  Barrier(const Tree& tree, std::span<const std::string> levels);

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

}  // namespace berth::engine
