#pragma once

// Plans moves one after another, on a draft. Each container moves once at most.

#include <berth/answer.hpp>

#include <chrono>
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
#include "violations.hpp"

namespace berth::engine {

// What the members of a class have in common. The class itself may go when one of them moves.
struct ReplicaGroup {
  Allocation pattern{};
  table::OwnedDescription description{};
  std::optional<Query> query{};  // once one of them is to move
  std::optional<Reason> bar{};   // why none of them may
};

// One container's move, in terms that outlast the snapshot on which it was planned.
struct PlannedMove {
  std::string from;
  std::shared_ptr<ReplicaGroup> group;
  Arrival arrival;

  [[nodiscard]] Move move() const { return {.id = arrival.id, .from = from, .to = arrival.node}; }
  // The decision refers to this, which must outlive it.
  [[nodiscard]] Decision decision() const;
};

struct Movable {
  store::Ref<table::AllocationRecord> container;
  std::size_t group = 0;
  Slot origin = 0;
  Slot slot = 0;

  [[nodiscard]] bool has_moved() const { return slot != origin; }
};

using Movables = std::vector<Movable*>;

// Where a container is to go.
struct Destination {
  Movable* movable;
  Slot slot;
  DeviceIndexes devices;
};

struct MovePlan {
  std::vector<PlannedMove> moves{};
  std::vector<Stuck> stuck{};
  bool finished = true;
};

// It serves one snapshot. A move is taken back by a move in the other direction, not by undoing the
// draft, since whatever follows the draft's movements would then have to replay them all.
class MovePlanner {
 public:
  using Clock = std::chrono::steady_clock;

  // With `packs`, a container goes where it wastes the least, whatever its own strategy and score.
  MovePlanner(Evaluator& evaluator, Chooser& chooser, const Snapshot& view, bool packs = false,
              Clock::time_point deadline = Clock::time_point::max())
      : evaluator_(evaluator),
        chooser_(chooser),
        trial_(draft_, view),
        packs_(packs),
        deadline_(deadline) {}

  [[nodiscard]] Trial& trial() { return trial_; }

  // One of these two is called once, before any move. The second leaves out the containers that
  // belong to their nodes.
  Movables enlist(const Containers& containers);
  Movables enlist_unless_resident(const Containers& containers);
  [[nodiscard]] std::size_t groups() const { return groups_.size(); }
  [[nodiscard]] const Allocation& pattern(std::size_t group) const {
    return groups_[group]->pattern;
  }
  // The highest precedence first; then those with the fewest nodes to go to, then the largest.
  void sort_by_difficulty(Movables& movables);

  // Why it may not move at all.
  const std::optional<Reason>& bar(const Movable& movable);
  // That; or why the table cannot choose a node for it.
  std::optional<Reason> pin(const Movable& movable);

  // Moves one that has no bar to the best node that passes, and to these devices if they have the
  // room. Returns false, with no change, if no node passes or the time is up.
  bool move(Movable& movable, Confines confines = {}, const DeviceIndexes& devices = {});
  // Makes again, with no test, a move that held in this very state.
  void repeat(const Destination& destination);
  // Searches for nodes for them all at once, as for a gang, and failing that for as many of the
  // first as it can.
  std::vector<Destination> search(const Movables& movables, std::size_t budget);
  Explanation explain(const Movable& movable, std::string_view node = {});

  [[nodiscard]] std::size_t moves() const { return steps_.size(); }
  [[nodiscard]] std::vector<Destination> destinations() const;
  void take_back_to(std::size_t moves);
  // Once this has said so, the plan is not finished.
  bool is_out_of_time();

  // Lists it as stuck, for its pin or for what rules nodes out; or for this.
  void give_up_on(const Movable& movable);
  void give_up_on(const Movable& movable, std::vector<Reason> reasons);

  MovePlan take_plan();

 private:
  Query& query_of(const Movable& movable);
  void put_on(const Destination& destination);

  Evaluator& evaluator_;
  Chooser& chooser_;
  store::Draft draft_;
  Trial trial_;
  bool packs_;
  Clock::time_point deadline_;
  std::vector<std::shared_ptr<ReplicaGroup>> groups_;
  std::vector<Movable> movables_;
  std::vector<Destination> steps_;  // Each is where a container that has moved came from.
  MovePlan plan_;
};

Containers all_containers(const Snapshot& view);

// One that cannot move may be able to once another has: it needs that one's company, or its place.
template <class Attempt>
void until_none_moves(Movables& waiting, const Attempt& is_settled) {
  while (std::erase_if(waiting, is_settled) > 0) {
  }
}

// A reason that is the table's own, and no constraint's.
Reason plain_reason(const Snapshot& view, std::string constraint, std::string detail);

}  // namespace berth::engine
