#pragma once

// Tells which nodes are interchangeable to the rest of a gang. If one of them leads nowhere so does
// every other, and the search need not try them.

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "gang.hpp"
#include "query/evaluator.hpp"

namespace berth::engine {

// Valid while the view does not change.
class Symmetry {
 public:
  // The region may be null. Adds the look-ups that it makes to `work`.
  Symmetry(Evaluator& evaluator, const Snapshot& view, const Gang& gang, const Region* region,
           std::size_t& work);

  // Equal for two nodes that look alike to every term, in racks whose nodes look alike, and for
  // devices on them that are as full.
  std::uint64_t signature(Slot slot, const DeviceIndexes& devices);

 private:
  std::uint64_t own_signature(Slot slot);
  std::uint64_t rack_signature(Index rack);

  const Snapshot& view_;
  const Region* region_;
  std::size_t& work_;
  std::vector<Binding> bindings_;
  std::vector<Slot> pinned_;
  bool racks_matter_ = false;
  std::unordered_map<Index, std::uint64_t> racks_;
};

}  // namespace berth::engine
