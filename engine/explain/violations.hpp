#pragma once

// A container is in violation if it could not be placed where it is, with itself left out of the
// counts, under the expression and selector that it kept and today's stored constraints; or if its
// node has a NoExecute taint that it does not tolerate.

#include <berth/answer.hpp>
#include <berth/cluster.hpp>

#include "evaluator.hpp"
#include "query.hpp"

namespace berth::engine {

bool has_no_execute_taint(const Snapshot& view);

// Obligations are the rules by which the members of one class are judged.
struct Obligations {
  // Returns nothing if no rule binds the class.
  static std::optional<Obligations> of(const Snapshot& view, store::Ref<table::ClassRecord> judged,
                                       bool with_spread, Cache& cache);

  // Returns whether they also serve a class that differs only in its labels, size or precedence.
  [[nodiscard]] bool also_bind(const table::Newcomer& member) const;

  Request request{};
  Plan plan{};
  std::vector<bool> counts_itself{};  // by probe
  std::optional<Clause> taints{};     // This is set if some node has a NoExecute taint.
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
  std::vector<Partial> partial_;
};

using Containers = std::vector<store::Ref<table::AllocationRecord>>;

// Returns those of the containers that are in violation.
Containers violating(const Snapshot& view, const Containers& containers, bool with_spread);
// Returns the containers that are in violation, each with its reasons.
std::vector<Violation> violations(const Snapshot& view, const Containers& containers,
                                  bool with_spread);

}  // namespace berth::engine
