#pragma once

// Plans moves one after another, on a draft. Each container moves once at most.

#include <berth/answer.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "hop.hpp"
#include "place/chooser.hpp"
#include "place/trial.hpp"

namespace berth::engine {

struct Resident {
  store::Ref<table::AllocationRecord> container;  // until it moves
  std::size_t breed = 0;
  Slot origin = 0;
  Slot slot = 0;

  [[nodiscard]] bool has_moved() const { return slot != origin; }
};

struct MovePlan {
  std::vector<Hop> hops{};
  std::vector<Stuck> stuck{};
};

// For one snapshot.
class Itinerary {
 public:
  struct Mark {
    store::Draft::Mark draft;
    std::size_t hops;
  };

  // With `packs`, a container goes where it wastes the least, whatever its own strategy and score.
  Itinerary(Evaluator& evaluator, Chooser& chooser, const Snapshot& view, bool packs = false)
      : evaluator_(evaluator), chooser_(chooser), trial_(draft_, view), packs_(packs) {}

  [[nodiscard]] Trial& trial() { return trial_; }
  [[nodiscard]] Evaluator& evaluator() { return evaluator_; }

  // Once, before any move. The list must stay where it is.
  std::vector<Resident> enrol(std::span<const store::Ref<table::AllocationRecord>> containers);
  [[nodiscard]] std::size_t breeds() const { return breeds_.size(); }
  [[nodiscard]] const Allocation& pattern(std::size_t breed) const {
    return breeds_[breed]->pattern;
  }
  // The highest precedence first; then those with the fewest nodes to go to, then the largest.
  void sort_by_difficulty(std::vector<Resident*>& residents);

  // Why it may not move at all.
  const std::optional<Reason>& bar(const Resident& resident);
  // That; or why the table cannot choose a node for it.
  std::optional<Reason> pin(const Resident& resident);

  // Moves one that has no bar to the best node that passes. False, with no change, if none does.
  bool move(Resident& resident, Confines confines = {});
  Explanation explain(const Resident& resident, std::string_view node = {});

  [[nodiscard]] Mark mark() const { return {trial_.mark(), plan_.hops.size()}; }
  void undo_to(Mark mark);
  [[nodiscard]] std::size_t moves() const { return plan_.hops.size(); }
  [[nodiscard]] Move last_move() const { return plan_.hops.back().move(); }

  // Lists it as stuck, for its pin or for what rules nodes out; or for this.
  void give_up_on(const Resident& resident);
  void give_up_on(const Resident& resident, std::vector<Reason> reasons);
  MovePlan take_plan();

 private:
  Query& query_of(const Resident& resident);

  Evaluator& evaluator_;
  Chooser& chooser_;
  store::Draft draft_;
  Trial trial_;
  bool packs_;
  std::vector<std::shared_ptr<Breed>> breeds_;
  MovePlan plan_;
  std::vector<Resident*> moved_;  // one for each hop
};

// A reason that is the table's own, and no constraint's.
Reason plain_reason(const Snapshot& view, std::string constraint, std::string detail);

}  // namespace berth::engine
