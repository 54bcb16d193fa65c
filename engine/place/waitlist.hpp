#pragma once

// Which of a gang's kinds are worth trying next, for as long as containers are only added.
//
// Counts only rise and room only shrinks, so a kind that has found no node can find one only after
// the placement of a container that one of its affinities or spreads counts. It sleeps until then.

#include <cstddef>
#include <map>
#include <optional>
#include <set>

#include "gang.hpp"

namespace berth::engine {

class Waitlist {
 public:
  // No kind before `first` has a container left.
  Waitlist(const Gang& gang, std::size_t first) : gang_(gang), first_untried_(first) {}

  // The first kind that has a container left and is awake.
  std::optional<std::size_t> next();
  // For the kind that next() gave, which has no node in this view.
  void put_to_sleep(Evaluator& evaluator, const Snapshot& view, std::size_t kind);
  void note_placed(std::size_t kind);

 private:
  using Kinds = std::set<std::size_t>;

  void wait_for(const Term& term, std::size_t kind);

  const Gang& gang_;
  std::size_t first_untried_;
  Kinds woken_;  // all before first_untried_
  std::map<Term, Kinds> sleepers_;
  std::multimap<std::size_t, Kinds*> sleepers_by_counted_kind_;
};

}  // namespace berth::engine
