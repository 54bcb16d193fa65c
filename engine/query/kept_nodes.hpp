#pragma once

// Containers come and go all the time, but labels seldom change. So this keeps the nodes that pass
// a plan which reads only nodes, such as a selector's, until any node changes.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "evaluator.hpp"

namespace berth::engine {

// One thread's, for one table.
class KeptNodes {
 public:
  // The one that has gone unused for longest makes way.
  static constexpr std::size_t most_plans = 32;

  explicit KeptNodes(Evaluator& evaluator) : evaluator_(evaluator) {}

  // The plan reads only nodes. Valid for `most_plans - 1` further calls on the same state.
  const Bitmap& passing(const Snapshot& view, const std::shared_ptr<const Plan>& plan);

  // How often it has had to run a plan.
  [[nodiscard]] std::uint64_t scans() const { return scans_; }

 private:
  struct Kept {
    std::shared_ptr<const Plan> plan;  // held, so that no other can come to have its address
    std::uint64_t nodes_stamp = 0;
    std::uint64_t last_used = 0;
    Bitmap nodes;
  };

  Evaluator& evaluator_;
  Binding binding_;
  std::array<Kept, most_plans> kept_;
  std::uint64_t uses_ = 0;
  std::uint64_t scans_ = 0;
};

}  // namespace berth::engine
