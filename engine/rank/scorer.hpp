#pragma once

// A Scorer runs a compiled score on a snapshot, a tile of nodes at a time, so that its registers
// stay in the L1 cache. Once its memory has grown to fit it allocates nothing.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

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
  struct Addend {
    Index index;
    std::int32_t count;
  };
  struct SignedPlane {
    Plane plane;
    std::int32_t sign;
  };

  void collect(const Snapshot& view, const Counts& counts, std::int32_t sign);
  void sort_by_tile(std::size_t tiles);
  // Reads a tile of the scope's own indexes, which are slots only at node scope.
  void read_indexes(const Snapshot& view, std::size_t tile, std::int32_t* counts) const;
  void look_up_racks(const Snapshot& view, std::size_t tile, TileCounts& counts) const;
  void look_up_domains(const Snapshot& view, std::size_t tile, TileCounts& counts) const;
  [[nodiscard]] std::int32_t in_domain(Index domain) const {
    return domain < domains_.size() ? domains_[domain] : 0;
  }

  Operand operand_;
  std::vector<SignedPlane> planes_;
  std::vector<Addend> unsorted_;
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

 private:
  friend class Scorer;

  void fold_highest(const score::Instruction& highest, const Bitmap& passing);

  const Snapshot* view_ = nullptr;
  const ScorePlan* plan_ = nullptr;
  std::vector<score::Instruction> code_;  // What is the same for all nodes is folded into this.
  std::vector<table::ResourceRecord> resources_;
  // These two never shrink, so that their elements keep their memory.
  std::vector<CountReader> counts_;
  std::vector<Bitmap> tests_;
  Binding test_;
};

// A scorer holds only working memory.
class Scorer {
 public:
  static Scorer& of_this_thread();

  // The next three work on the tile's nodes in `bits`.
  // This one returns their scores by slot, which are valid until the next call.
  arithmetic::Register scores(const ScoreBinding& binding, std::size_t tile, const Word* bits);
  // Keeps the nodes with the highest score, and returns that score.
  float keep_highest(const ScoreBinding& binding, std::size_t tile, Word* bits);
  // Moves to `above` the nodes that score more than `level`, and keeps those that score just that.
  void split(const ScoreBinding& binding, std::size_t tile, float level, Word* bits, Word* above);

  // Returns the highest value that some of the binding's code gives any of the nodes, or 0 if none.
  float highest_of(const ScoreBinding& binding, std::span<const score::Instruction> code,
                   const Bitmap& nodes);

 private:
  struct Step {
    const ScoreBinding& binding;
    std::size_t tile;
    std::uint64_t groups;
  };

  arithmetic::Register run(const ScoreBinding& binding, std::span<const score::Instruction> code,
                           std::size_t tile, const Word* bits);
  // Returns how many of the first instructions it carried out.
  std::size_t execute(Step step, std::span<const score::Instruction> code);
  template <class Kernel>
  void scan_free(Step step, std::uint32_t resource, const Kernel& kernel);
  template <class Kernel>
  void scan_capacity(Step step, std::uint32_t resource, const Kernel& kernel);
  float* register_at(std::size_t number) { return &registers_[number * tile_slots]; }

  Workspace workspace_;
  std::vector<float, CacheAligned<float>> registers_;
};

}  // namespace berth::engine
