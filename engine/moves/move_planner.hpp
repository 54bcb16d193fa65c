#pragma once

// Plans moves one after another, on a draft. Each container moves once at most.

#include <berth/answer.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "chooser.hpp"
#include "commit.hpp"
#include "evaluator.hpp"
#include "query.hpp"
#include "store/transaction.hpp"
#include "trial.hpp"

namespace berth::engine {

// One container's move, in terms that outlast the snapshot on which it was planned.

// What the members of a class have in common. The class itself may go when one of them moves.
struct ReplicaGroup {
  Allocation pattern{};
  table::OwnedDescription description{};
  std::optional<Query> query{};  // once one of them is to move
  std::optional<Reason> bar{};   // why none of them may
};

struct PlannedMove {
  std::string from;
  std::shared_ptr<ReplicaGroup> group;
  Arrival arrival;

  [[nodiscard]] Move move() const { return {.id = arrival.id, .from = from, .to = arrival.node}; }
  // The decision refers to this, which must outlive it.
  [[nodiscard]] Decision decision() const;
};

// The container as it will arrive on another node, but for that node and its devices.
Arrival arrival_of(const Snapshot& view, store::Ref<table::AllocationRecord> container,
                   ReplicaGroup& group);

// The domain that a container must stay in, because its gang was placed `within` one.
struct Home {
  Scope scope;
  Index domain;
};
std::optional<Home> home_of(const Snapshot& view, store::Ref<table::AllocationRecord> container);

struct Movable {
  store::Ref<table::AllocationRecord> container;  // until it moves
  std::size_t group = 0;
  Slot origin = 0;
  Slot slot = 0;

  [[nodiscard]] bool has_moved() const { return slot != origin; }
};

struct MovePlan {
  std::vector<PlannedMove> moves{};
  std::vector<Stuck> stuck{};
};

// For one snapshot.
class MovePlanner {
 public:
  struct Mark {
    store::Draft::Mark draft;
    std::size_t moves;
  };

  // With `packs`, a container goes where it wastes the least, whatever its own strategy and score.
  MovePlanner(Evaluator& evaluator, Chooser& chooser, const Snapshot& view, bool packs = false)
      : evaluator_(evaluator), chooser_(chooser), trial_(draft_, view), packs_(packs) {}

  [[nodiscard]] Trial& trial() { return trial_; }
  [[nodiscard]] Evaluator& evaluator() { return evaluator_; }

  // Once, before any move. The list must stay where it is.
  std::vector<Movable> list_movables(
      std::span<const store::Ref<table::AllocationRecord>> containers);
  [[nodiscard]] std::size_t groups() const { return groups_.size(); }
  [[nodiscard]] const Allocation& pattern(std::size_t group) const {
    return groups_[group]->pattern;
  }
  // The highest precedence first; then those with the fewest nodes to go to, then the largest.
  void sort_by_difficulty(std::vector<Movable*>& movables);

  // Why it may not move at all.
  const std::optional<Reason>& bar(const Movable& movable);
  // That; or why the table cannot choose a node for it.
  std::optional<Reason> pin(const Movable& movable);

  // Moves one that has no bar to the best node that passes. False, with no change, if none does.
  bool move(Movable& movable, Confines confines = {});
  Explanation explain(const Movable& movable, std::string_view node = {});

  [[nodiscard]] Mark mark() const { return {trial_.mark(), plan_.moves.size()}; }
  void undo_to(Mark mark);
  [[nodiscard]] std::size_t moves() const { return plan_.moves.size(); }
  [[nodiscard]] Move last_move() const { return plan_.moves.back().move(); }

  // Lists it as stuck, for its pin or for what rules nodes out; or for this.
  void give_up_on(const Movable& movable);
  void give_up_on(const Movable& movable, std::vector<Reason> reasons);
  MovePlan take_plan();

 private:
  Query& query_of(const Movable& movable);

  Evaluator& evaluator_;
  Chooser& chooser_;
  store::Draft draft_;
  Trial trial_;
  bool packs_;
  std::vector<std::shared_ptr<ReplicaGroup>> groups_;
  MovePlan plan_;
  std::vector<Movable*> moved_;  // one for each planned
};

// A reason that is the table's own, and no constraint's.
Reason plain_reason(const Snapshot& view, std::string constraint, std::string detail);

}  // namespace berth::engine
