#pragma once

// Runs a plan on a snapshot: each instruction over a window of thousands of nodes, or the whole
// program for one node. It takes no lock, and once its memory has grown to fit it allocates
// nothing.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "bitmap.hpp"
#include "operand.hpp"
#include "plan.hpp"
#include "plane.hpp"
#include "region.hpp"

namespace berth::engine {

// A plan's terms, bound to one snapshot. The plan and the snapshot outlive its use, and any change
// through a transaction calls for binding again. So does a use of its evaluator on another state.
class Binding {
 public:
  [[nodiscard]] const Snapshot& view() const { return *view_; }
  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] const Region* region() const { return region_; }
  [[nodiscard]] std::size_t tiles() const { return tiles_; }
  // There is one for each probe, in order.
  [[nodiscard]] std::span<Operand> operands() { return {operands_.data(), plan_->probes.size()}; }
  [[nodiscard]] std::span<const Operand> operands() const {
    return {operands_.data(), plan_->probes.size()};
  }

 private:
  friend class Evaluator;

  const Snapshot* view_ = nullptr;

  const Plan* plan_ = nullptr;
  const Region* region_ = nullptr;
  std::size_t tiles_ = 0;
  std::vector<Operand> operands_;  // never shrinks, as each has memory worth keeping
};

// One thread's.
class Evaluator {
 public:
  Evaluator();
  ~Evaluator();

  // With a region, which outlives the binding's use, no node outside it passes.
  void bind(Binding& binding, const Snapshot& view, const Plan& plan,
            const Region* region = nullptr);
  void bind(Operand& operand, const Snapshot& view, const Probe& probe) {
    operand.bind(view, probe, counter_);
  }
  // For the term of a spread: without the containers that it does not count.
  void bind_for_spread(Operand& operand, const Snapshot& view, const Probe& probe,
                       const SpreadPlan& spread);
  // The same, with the loosest bounds that it can come to have while containers join only there.
  void bind_spread_at_loosest(Operand& operand, const Snapshot& view, const Probe& probe,
                              const SpreadPlan& spread, const Region& region);
  // Takes now the memory that the plan's broad targets need.
  void reserve(const Snapshot& view, const Plan& plan);
  [[nodiscard]] Cache& cache() { return cache_; }
  [[nodiscard]] const Counter& counter() const { return counter_; }

  [[nodiscard]] bool holds(const Binding& binding, Slot slot);
  // The same for a plan that is tested once, which it binds in memory of its own.
  [[nodiscard]] bool holds(const Snapshot& view, const Plan& plan, Slot slot) {
    bind(once_, view, plan);
    return holds(once_, slot);
  }

  // Comes before scanning windows. After it, threads may share the binding.
  void prepare(Binding& binding);
  void scan(const Binding& binding, Window window, Word* bits);
  // Prepares, and scans every node.
  void scan(Binding& binding, Bitmap& bits);
  // Likewise, but only as far as the first node that passes.
  [[nodiscard]] bool holds_anywhere(Binding& binding);

  // Clears the bits of the window's nodes on which the operand fails.
  void narrow(const Snapshot& view, Operand& operand, Window window, Word* bits);
  void narrow(const Snapshot& view, Operand& operand, Bitmap& bits);
  // As Operand::limit_copies.
  void limit_copies(const Snapshot& view, const Operand& resource, Portion portion,
                    std::size_t tile, const Word* bits, Copies& copies);

 private:
  struct SpreadMemory;

  bool holds(const Plan& plan, const Binding& binding, Slot slot);
  std::int64_t least_for_spread(Binding& binding, std::size_t number, const SpreadPlan& spread);
  bool some_node_sees_floor(const Operand& operand, const Plan& plan, const Binding& binding);
  // The eligible nodes are in spread_.
  void leave_out_ineligible(Operand& operand, const Snapshot& view, const SpreadPlan& spread);
  std::optional<std::int64_t> least_count(const Snapshot& view, Operand& operand, Bitmap& slots);
  bool load_and_intersect(const Binding& binding, std::size_t load, Window window, Word* bits);
  void scan_everywhere(const Binding& binding, Window window, Word* bits);
  void scan_region(const Binding& binding, Window window, Word* bits);
  void execute(const Binding& binding, Window window, Word* answer);

  std::unique_ptr<Workspace> workspace_;
  Cache cache_;
  Counter counter_{cache_};
  Binding once_;
  Bitmap registers_;
  std::vector<std::uint8_t> flags_;  // the registers, for one node
  std::unique_ptr<SpreadMemory> spread_;
};

// The slots that have a node.
Bitmap present_nodes(const Snapshot& view);
void read_present_nodes(const Snapshot& view, Bitmap& bits);

}  // namespace berth::engine
