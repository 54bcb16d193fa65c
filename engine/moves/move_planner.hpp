#pragma once

// A MovePlanner plans moves one after another, on a draft. Each container moves once at most.

#include "chooser.hpp"
#include "commit.hpp"
#include "trial.hpp"
#include "violation_checker.hpp"

namespace berth::engine {

// A group is what a class's members share. The class itself may go when one of them moves.
struct ReplicaGroup {
  Allocation pattern{};
  table::OwnedDescription description{};
  std::optional<Query> query{};  // This is set once one of them is to move.
  std::optional<Reason> bar{};   // This says why none of them may.
  double bulk = 0;               // Packing sums one member's shares of each resource's demand here.
};

// This is one container's move, in terms that outlast the snapshot on which it was planned.
struct PlannedMove {
  std::string from;
  std::shared_ptr<ReplicaGroup> group;
  Arrival arrival;

  [[nodiscard]] Move move() const { return {.id = arrival.id, .from = from, .to = arrival.node}; }
  // The decision refers to this, which must outlive it.
  [[nodiscard]] Decision decision() const;
};

struct Movable {
  Container container;
  std::shared_ptr<ReplicaGroup> group;
  Slot origin = 0;
  Slot slot = 0;

  [[nodiscard]] std::int32_t precedence() const { return group->pattern.precedence; }
  [[nodiscard]] bool has_moved() const { return slot != origin; }
};

using Movables = std::vector<Movable*>;

struct Destination {
  Movable* movable;
  Slot slot = table::nowhere;
  DeviceIndexes devices{};
};

struct MovePlan {
  std::vector<PlannedMove> moves{};
  std::vector<Stuck> stuck{};
  bool finished = true;
};

// A planner serves one snapshot. It takes a move back by a move the other way, not by undoing the
// draft, since whatever follows the draft's movements would then have to replay them all.
class MovePlanner {
 public:
  using Clock = std::chrono::steady_clock;

  // With `packs`, a container goes where it wastes the least, whatever its own strategy and score.
  MovePlanner(Evaluator& evaluator, Chooser& chooser, ViolationChecker& checker,
              const Snapshot& view, bool packs = false,
              Clock::time_point deadline = Clock::time_point::max())
      : evaluator_(evaluator),
        chooser_(chooser),
        checker_(checker),
        trial_(draft_, view),
        packs_(packs),
        deadline_(deadline) {}

  [[nodiscard]] Trial& trial() { return trial_; }
  [[nodiscard]] ViolationChecker& checker() { return checker_; }

  // One of these two is called once, before any move. The second leaves out the containers that
  // belong to their nodes.
  Movables enlist(const Containers& containers);
  Movables enlist_unless_resident(const Containers& containers);
  // Puts the highest precedence first, then those with the fewest nodes to go to, then the largest.
  void sort_by_difficulty(Movables& movables);

  // Returns why the container may not move at all.
  const std::optional<Reason>& bar(const Movable& movable);
  // Returns the container's bar, or else why the table cannot choose a node for it.
  std::optional<Reason> pin(const Movable& movable);

  // Moves one that has no bar to the best node that passes, and to these devices if they have the
  // room. Returns false, with no change, if no node passes or the time is up.
  bool move(Movable& movable, Confines confines = {}, const DeviceIndexes& devices = {});
  // Nobody asked for the moves of a drain or a rebalance one by one, so they use this. It works
  // like move(), but takes only a node on which it puts no other container in violation.
  bool move_harmlessly(Movable& movable, Confines confines = {}, const DeviceIndexes& devices = {});
  // Harm to the containers on these nodes will not count, since those must all go.
  void condemn(Bitmap nodes) { condemned_ = std::move(nodes); }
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

  // Lists the container as stuck: for the reason, or else for its pin or for what rules nodes out.
  void give_up_on(const Movable& movable, std::optional<Reason> reason = {});

  MovePlan take_plan();

 private:
  Query& query_of(const Movable& movable);
  [[nodiscard]] Destination where_is(Movable& movable) const {
    return {&movable, movable.slot, held_devices(trial_, movable.container)};
  }
  void put_on(const Destination& destination);
  std::optional<Harm> harm_to_neighbours(Movable& movable);

  Evaluator& evaluator_;
  Chooser& chooser_;
  ViolationChecker& checker_;
  store::Draft draft_;
  Trial trial_;
  bool packs_;
  Clock::time_point deadline_;
  Bitmap condemned_;
  // Each harmless move may try a few nodes. All share these further tries, which bound their cost.
  std::size_t further_tries_ = 50'000;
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

// Makes a reason that is the table's own, and no constraint's.
Reason plain_reason(const Snapshot& view, std::string constraint, std::string detail);

// Each of these makes a whole plan. It is given the planner before that has enlisted anybody.
void plan_drain(MovePlanner& planner, std::span<const std::string> nodes,
                std::size_t search_budget);
void plan_mending(MovePlanner& planner, std::size_t most_moves);
void plan_packing(MovePlanner& planner, std::size_t most_moves);

}  // namespace berth::engine
