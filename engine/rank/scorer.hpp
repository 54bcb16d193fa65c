#pragma once

// A compiled score is run on a snapshot a tile of nodes at a time, so that its registers stay in
// the L1 cache. Once a thread's memory has grown to fit, scoring allocates nothing.

#include "arithmetic.hpp"
#include "evaluator.hpp"
#include "plan.hpp"

namespace berth::engine {

using TileCounts = std::array<std::int32_t, tile_slots>;

// Reads what a term counts as a number for each node, a tile at a time. A node that has no domain
// in the scope sees 0. The reader reuses its memory from one binding to the next.
class CountReader {
 public:
  // `spreads` are needed for the term of a spread.
  void bind(Evaluator& evaluator, const Snapshot& view, const Probe& probe,
            const SpreadPlans& spreads = {});
  // Threads may share this.
  void read(const Snapshot& view, std::size_t tile, TileCounts& counts) const;

 private:
  void sort_by_tile(std::span<const Addend> unsorted, std::size_t tiles);
  // Reads a tile of the scope's own indexes, which are slots only at node scope.
  void read_indexes(const Snapshot& view, std::size_t tile, std::int32_t* counts) const;
  [[nodiscard]] std::int32_t in_domain(Index domain) const {
    return domain < domains_.size() ? domains_[domain] : 0;
  }

  Operand operand_;
  std::vector<Addend> addends_;
  std::vector<std::uint32_t> tile_starts_;  // Where each tile starts in addends_.
  std::vector<std::int32_t> domains_;       // The count of each domain, above node scope.
};

// Binds a score's inputs to one snapshot, on the same terms as a Binding. Threads may share it.
class ScoreBinding {
 public:
  // One plan serves requests of every size, so their `needs` are bound here too. `passing` is
  // read only if the plan compares nodes.
  void bind(Evaluator& evaluator, const Snapshot& view, const ScorePlan& plan,
            const Resources& needs, const Bitmap& passing);

  [[nodiscard]] const ScorePlan& plan() const { return *plan_; }

  // The next three work on the tile's nodes in `bits`.
  // This one returns their scores by slot, which are valid until the thread's next call.
  arithmetic::Register scores(std::size_t tile, const Word* bits) const;
  // Keeps the nodes with the highest score, and returns that score.
  float keep_highest(std::size_t tile, Word* bits) const;
  // Moves to `above` the nodes that score more than `level`, and keeps those that score just that.
  void split(std::size_t tile, float level, Word* bits, Word* above) const;

 private:
  struct Pass;

  void fold_highest(const score::Instruction& highest, const Bitmap& passing);
  arithmetic::Register run(std::span<const score::Instruction> code, std::size_t tile,
                           const Word* bits) const;

  const Snapshot* view_ = nullptr;
  const ScorePlan* plan_ = nullptr;
  std::vector<score::Instruction> code_;  // What is the same for all nodes is folded into this.
  std::vector<table::ResourceRecord> resources_;
  // These two never shrink, so that their elements keep their memory.
  std::vector<CountReader> counts_;
  std::vector<Bitmap> tests_;
};

}  // namespace berth::engine
