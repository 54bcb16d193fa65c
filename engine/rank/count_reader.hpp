#pragma once

// What a term counts, as a number for each node: a tile at a time. A node that has no domain in the
// scope sees 0.

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "query/evaluator.hpp"

namespace berth::engine {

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

}  // namespace berth::engine
