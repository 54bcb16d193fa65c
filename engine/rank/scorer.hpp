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

  [[nodiscard]] const Snapshot& view() const { return *view_; }
  [[nodiscard]] const ScorePlan& plan() const { return *plan_; }
  [[nodiscard]] std::span<const table::ResourceRecord> resources() const { return resources_; }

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

// Of the nodes in `bits`, leaves those with the highest value, and returns it. If that is below
// `least`, it leaves none.
inline std::optional<float> keep_best(std::span<const float> values, Word* bits, float least) {
  const float highest = arithmetic::highest(values, bits);
  if (highest >= least && arithmetic::keep_from(bits, values, highest)) return highest;
  std::fill_n(bits, values.size() / 64, 0);
  return std::nullopt;
}

// One thread's.
class Scorer {
 public:
  // The score of each slot of the tile, or of some words of it, whether or not the slot has a node.
  // Valid until the next call.
  std::span<const float> run(const ScoreBinding& binding, std::size_t tile,
                             std::size_t first_word = 0, std::size_t words = tile_words);

  // keep_best, by the scores of the tile's nodes.
  std::optional<float> keep_highest(const ScoreBinding& binding, std::size_t tile, Word* bits,
                                    float least);

 private:
  // Up to here, it is quicker to gather a tile's nodes side by side than to score all its slots.
  static constexpr std::size_t most_gathered = 128;

  std::span<const float> compute(const ScoreBinding& binding, std::size_t tile);
  void execute(const ScoreBinding& binding, std::size_t tile,
               const score::Instruction& instruction);
  std::span<float> register_at(std::size_t number);
  template <class T>
  const T* chosen(const T* of_tile, std::array<T, most_gathered>& room) const;
  const Word* chosen_bits(const Word* of_tile);

  std::unique_ptr<Workspace> workspace_;  // made on first use
  std::vector<float, CacheAligned<float>> registers_;

  // The places in the tile that are being scored: these, or with none a run of them.
  std::array<std::uint16_t, most_gathered> places_{};
  std::size_t gathered_ = 0;
  std::size_t first_ = 0;
  std::size_t width_ = tile_slots;  // of a register: whole words
  // What is read from those places.
  std::array<std::array<std::int64_t, most_gathered>, 2> amounts_{};
  std::array<std::uint32_t, most_gathered> capacities_{};
  std::array<std::int32_t, most_gathered> counts_{};
  std::array<Word, most_gathered / 64> holding_{};
};

}  // namespace berth::engine
