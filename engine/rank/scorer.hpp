#pragma once

// Runs a compiled score on a snapshot, a tile of nodes at a time, so that its registers stay in the
// L1 cache. Once its memory has grown to fit it allocates nothing.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "arithmetic.hpp"
#include "count_reader.hpp"
#include "score_plan.hpp"

namespace berth::engine {

// A score's inputs, bound to one snapshot, on the same terms as a Binding. Threads may share it.
class ScoreBinding {
 public:
  void bind(Evaluator& evaluator, const Snapshot& view, const ScorePlan& plan);

  [[nodiscard]] const ScorePlan& plan() const { return *plan_; }

 private:
  friend class Scorer;

  const Snapshot* view_ = nullptr;
  const ScorePlan* plan_ = nullptr;
  std::vector<table::ResourceRecord> resources_;
  // These two never shrink, as each has memory worth keeping.
  std::vector<CountReader> counts_;
  std::vector<Bitmap> tests_;
  Binding test_;
};

// It is only working memory.
class Scorer {
 public:
  static Scorer& of_this_thread();

  // Returns the score of each slot of the tile, whether or not the slot has a node. The scores are
  // valid until the next call.
  std::span<const float> run(const ScoreBinding& binding, std::size_t tile);
  // Of the tile's nodes in `bits`, leaves those with the highest score, and returns it. If that is
  // below `least`, it leaves none.
  std::optional<float> keep_highest(const ScoreBinding& binding, std::size_t tile, Word* bits,
                                    float least);

 private:
  void execute(const ScoreBinding& binding, std::size_t tile,
               const score::Instruction& instruction);
  std::span<float> register_at(std::size_t number) {
    return {&registers_[number * tile_slots], tile_slots};
  }

  Workspace workspace_;
  std::vector<float, CacheAligned<float>> registers_;
};

}  // namespace berth::engine
