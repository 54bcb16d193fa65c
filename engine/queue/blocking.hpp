#pragma once

#include "locality.hpp"
#include "table/log/signals.hpp"

namespace berth::engine {

// A blocking condition says why a request is blocked: it is a few of the request's conditions that
// no node meets together. Requests that are blocked for one reason have one condition, however they
// differ otherwise, and one search answers for them all.

using table::Signal;

inline constexpr Index any_rack = table::nowhere;

// A watch lists what must happen before a node can pass a condition that none passes now. A change
// to a node is always among its signals.
struct Watch {
  std::vector<Signal> signals{};
  std::vector<Index> racks{};  // The racks where a release may make room, or just any_rack.

  [[nodiscard]] bool is_on_any_release() const { return !racks.empty() && racks[0] == any_rack; }
};

// Returns the signals of the new containers that could let a node pass the plan.
std::vector<Signal> rises_for(const Plan& plan);

class BlockingCondition {
 public:
  // The tree must be an optimised AND.
  BlockingCondition(const Tree& tree, std::span<const std::string> levels);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  // No node may pass the condition in this view.
  [[nodiscard]] Watch watch(Evaluator& evaluator, const Snapshot& view) const;
  // Returns whether releases on these nodes, with no watched signal, may have let a node pass.
  [[nodiscard]] bool may_have_room(Evaluator& evaluator, const Snapshot& view,
                                   std::span<const Slot> released) const;

 private:
  Plan plan_;
  // These are the parts that do not test room. If they leave few racks, other releases are no help.
  Plan where_;
  bool tests_room_ = false;
  bool room_is_by_rack_ = false;  // A release may make room on the node's neighbours.
};

// Returns the request's size and partition, which are all that is known to matter before a try.
Tree first_condition(const RequestCopy& demand);

// A request that holds out for its hosts, or bars some racks, may go further after its wait or
// after a grant. A condition drawn from where it may go binds it only until then.
struct Confinement {
  std::optional<Instant> end_of_wait;
  Locality holds_out_for = Locality::off_switch;
};

struct Diagnosis {
  Tree condition{};
  std::vector<std::string> levels{};
  Watch watch{};
  std::optional<Confinement> confinement{};
};

// Diagnoses a request that has found no node. Of the conditions that explain that, it prefers one
// that other requests are likely to share.
std::optional<Diagnosis> diagnose(Evaluator& evaluator, const Locator& locator,
                                  const Snapshot& view, const RequestCopy& demand);

}  // namespace berth::engine
