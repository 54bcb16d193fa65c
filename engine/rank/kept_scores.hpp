#pragma once

// One placement changes one node, so the next need not score the others again. This keeps every
// node's score for a program that reads only resources, and knows by the stamps of their pages
// which may have changed.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "scorer.hpp"

namespace berth::engine {

// For one table.
class KeptScores {
 public:
  // It forgets the scores of any other program. The binding outlives its use.
  void bind(const ScoreBinding& binding);
  // False if the program reads more than resources, or the state is not a committed one.
  [[nodiscard]] bool is_bound() const { return binding_ != nullptr; }

  // Of each slot of the tile. Threads may ask for different tiles at once.
  std::span<const float> of_tile(Scorer& scorer, std::size_t tile);

 private:
  [[nodiscard]] unsigned stale_words(std::size_t tile) const;

  const ScoreBinding* binding_ = nullptr;
  // What the scores are of.
  std::vector<score::Instruction> code_;
  std::vector<HashedKey> resources_;
  std::uint64_t nodes_stamp_ = 0;

  std::vector<float, CacheAligned<float>> scores_;
  std::vector<store::Position> scored_at_;  // for each tile; 0 if it has not been
};

}  // namespace berth::engine
