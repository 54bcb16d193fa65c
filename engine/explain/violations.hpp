#pragma once

// A container is in violation if it could not be placed where it is, with itself left out of the
// counts, under the expression and selector that it kept and today's stored constraints; or if its
// node has a NoExecute taint that it does not tolerate.

#include <berth/answer.hpp>
#include <berth/cluster.hpp>

#include <optional>
#include <vector>

#include "evaluator.hpp"

namespace berth::engine {

bool has_no_execute_taint(const Snapshot& view);

// Obligations are the rules by which the members of one class are judged.
class Obligations {
 public:
  // Returns nothing if no rule binds the class.
  static std::optional<Obligations> of(const Snapshot& view, store::Ref<table::ClassRecord> judged,
                                       bool with_spread, Cache& cache);

  [[nodiscard]] const Request& request() const { return request_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] bool counts_itself(std::size_t probe) const { return counts_itself_[probe]; }
  // Returns the clause against NoExecute taints, if some node has such a taint.
  [[nodiscard]] const std::optional<Clause>& taints() const { return taints_; }
  // Returns whether they also serve a class that differs only in its labels, size or precedence.
  [[nodiscard]] bool also_bind(const table::Newcomer& member) const;

 private:
  Request request_;
  Plan plan_;
  std::vector<bool> counts_itself_;
  std::optional<Clause> taints_;
};

// An inspector binds once for a class. A member is in its own domains, so leaving it out of a count
// is the same as raising both bounds by one, wherever it is.
class Inspector {
 public:
  explicit Inspector(Evaluator& evaluator) : evaluator_(evaluator) {}

  // Both arguments must outlive the binding.
  void bind(const Snapshot& view, const Obligations& obligations);
  // Returns whether a member that is on that node passes.
  bool passes(Slot slot);
  // Returns the nodes on which a member would pass, if it were one of the containers there.
  Bitmap passing_nodes();

 private:
  // This spread counts only some nodes' containers, so a member on another node is not subtracted.
  struct Partial {
    Operand* operand;
    std::int64_t max;
    Bitmap counted_nodes;
  };

  Evaluator& evaluator_;
  Binding binding_;
  Binding eligible_;
  std::vector<Partial> partial_;
};

using Containers = std::vector<store::Ref<table::AllocationRecord>>;

// Returns those of the containers that are in violation.
Containers violating(const Snapshot& view, const Containers& containers, bool with_spread);
// Returns the containers that are in violation, each with its reasons.
std::vector<Violation> violations(const Snapshot& view, const Containers& containers,
                                  bool with_spread);

}  // namespace berth::engine
