#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "evaluator.hpp"
#include "gang.hpp"

namespace berth::engine {

// Tells which nodes are interchangeable to the rest of a gang. If one of them leads nowhere so does
// every other, and the search need not try them. It is valid while the view does not change.
class Symmetry {
 public:
  // The region may be null. Adds the look-ups that it makes to `work`.
  Symmetry(Evaluator& evaluator, const Snapshot& view, const Gang& gang, const Region* region,
           std::size_t& work);

  // Two choices have equal signatures if their nodes look alike to every term, in racks whose nodes
  // look alike, and their devices are equally full.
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

// A waitlist says which of a gang's kinds are worth trying next, while containers are only added.
// Counts only rise and room only shrinks, so a kind that has found no node can find one only after
// the placement of a container that one of its affinities or spreads counts. It sleeps until then.
class Waitlist {
 public:
  // No kind before `first` has a container left.
  Waitlist(const Gang& gang, std::size_t first) : gang_(gang), first_untried_(first) {}

  // Returns the first kind that has a container left and is awake.
  std::optional<std::size_t> next();
  // Call this for the kind that next() gave, if it has no node in this view.
  void put_to_sleep(Evaluator& evaluator, const Snapshot& view, std::size_t kind);
  void note_placed(std::size_t kind);

 private:
  using Kinds = std::set<std::size_t>;

  void wait_for(const Term& term, std::size_t kind);

  const Gang& gang_;
  std::size_t first_untried_;
  Kinds woken_;  // These are all before first_untried_.
  std::map<Term, Kinds> sleepers_;
  std::multimap<std::size_t, Kinds*> sleepers_by_counted_kind_;
};

}  // namespace berth::engine
