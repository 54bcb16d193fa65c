#pragma once

// An evaluator runs a plan on a snapshot: each instruction over a window of thousands of nodes, or
// the whole program for one node. It takes no lock, and once warm it allocates nothing.

#include "bitmap.hpp"
#include "operand.hpp"
#include "plan.hpp"
#include "plane.hpp"
#include "region.hpp"

namespace berth::engine {

// A binding ties a plan's terms to one snapshot. Both must outlive its use. Bind again after any
// change through a transaction, and after the evaluator has been used on another state.
class Binding {
 public:
  [[nodiscard]] const Snapshot& view() const { return *view_; }
  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] const Region* region() const { return region_; }
  [[nodiscard]] std::size_t tiles() const { return tiles_; }
  // There is one operand for each probe, in order.
  [[nodiscard]] std::span<Operand> operands() { return {operands_.data(), plan_->probes.size()}; }
  [[nodiscard]] std::span<const Operand> operands() const {
    return {operands_.data(), plan_->probes.size()};
  }
  // Has the binding pass nodes whatever they have free.
  void ignore_resources() {
    for (Operand& operand : operands()) {
      if (operand.is_resource()) operand.set_bounds(Operand::no_minimum, 0);
    }
  }

 private:
  friend class Evaluator;

  const Snapshot* view_ = nullptr;
  const Plan* plan_ = nullptr;
  const Region* region_ = nullptr;
  std::size_t tiles_ = 0;
  std::vector<Operand> operands_;  // This never shrinks, so that each operand keeps its memory.
};

// An evaluator belongs to one thread.
class Evaluator {
 public:
  // If a region is given, no node outside it passes. It must outlive the binding's use.
  void bind(Binding& binding, const Snapshot& view, const Plan& plan,
            const Region* region = nullptr);
  void bind(Operand& operand, const Snapshot& view, const Probe& probe) {
    operand.bind(view, probe, counter_);
  }
  // Binds the term of a spread, leaving out the containers that the spread does not count.
  void bind_for_spread(Operand& operand, const Snapshot& view, const Probe& probe,
                       const SpreadPlan& spread);
  // Also sets the loosest bounds that the spread can reach while containers join only in `region`.
  void bind_spread_at_loosest(Operand& operand, const Snapshot& view, const Probe& probe,
                              const SpreadPlan& spread, const Region& region);
  // Allocates now the censuses that the plan's targets will need.
  void reserve(const Snapshot& view, const Plan& plan);
  [[nodiscard]] Cache& cache() { return cache_; }
  [[nodiscard]] const Counter& counter() const { return counter_; }

  [[nodiscard]] bool holds(const Binding& binding, Slot slot);

  // Call this before scanning windows. After it, threads may share the binding.
  void prepare(Binding& binding);
  void scan(const Binding& binding, Window window, Word* bits);
  // Prepares, and scans every node.
  void scan(Binding& binding, Bitmap& bits);

  // These four bind the plan in the evaluator's own memory.
  [[nodiscard]] bool holds(const Snapshot& view, const Plan& plan, Slot slot) {
    bind(once_, view, plan);
    return holds(once_, slot);
  }
  void scan(const Snapshot& view, const Plan& plan, Bitmap& bits) {
    bind(once_, view, plan);
    scan(once_, bits);
  }
  [[nodiscard]] Bitmap nodes_where(const Snapshot& view, const Plan& plan) {
    Bitmap bits;
    scan(view, plan, bits);
    return bits;
  }
  // This one scans only as far as the first node that passes.
  [[nodiscard]] bool holds_anywhere(const Snapshot& view, const Plan& plan);

  // Clears the bits of the window's nodes on which the operand fails.
  void narrow(const Snapshot& view, Operand& operand, Window window, Word* bits);
  void narrow(const Snapshot& view, Operand& operand, Bitmap& bits);
  // Calls Operand::limit_copies, and again on copies of the pages if a writer got in the way.
  void limit_copies(const Snapshot& view, const Operand& resource, Portion portion,
                    std::size_t tile, const Word* bits, Copies& copies);

 private:
  bool holds(const Plan& plan, const Binding& binding, Slot slot);
  std::int64_t least_for_spread(Binding& binding, std::size_t number, const SpreadPlan& spread);
  bool some_node_sees_floor(const Operand& operand, const Plan& plan, const Binding& binding);
  // Scans `eligibility_`, and has the operand count only those nodes if the spread says so.
  void find_eligible(Operand& operand, const Snapshot& view, const SpreadPlan& spread);
  std::optional<std::int64_t> least_count(const Snapshot& view, Operand& operand, Bitmap& slots);
  bool load_and_intersect(const Binding& binding, std::size_t load, Window window, Word* bits);
  void execute(const Binding& binding, Window window, Word* answer);

  const std::unique_ptr<Workspace> workspace_ = std::make_unique<Workspace>();
  Cache cache_;
  Counter counter_{cache_};
  Binding once_;
  Bitmap registers_;
  std::vector<std::uint8_t> flags_;  // These are the registers when one node is tested.
  // These are working memory for spreads.
  Binding eligibility_;
  Bitmap eligible_;
  Bitmap ineligible_;
  Bitmap domains_;
  Operand on_nodes_;
};

// Both give the slots that have a node.
Bitmap present_nodes(const Snapshot& view);
void read_present_nodes(const Snapshot& view, Bitmap& bits);

}  // namespace berth::engine
