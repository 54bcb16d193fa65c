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
#include "evaluator.hpp"
#include "plan.hpp"

namespace berth::engine {

// What a term counts, as a number for each node: a tile at a time. A node that has no domain in the
// scope sees 0.

using TileCounts = std::array<std::int32_t, tile_slots>;

// It keeps its memory from one binding to the next.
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
  // A tile of the scope's own indexes.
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
  std::vector<std::uint32_t> tile_starts_;  // in addends_
  std::vector<std::int32_t> domains_;       // the count of each, above node scope
};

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
