#pragma once

// A CostEstimator gives the least that one container could cost on a node, from a NodeOccupancy and
// with no record read. A node whose estimate is no better than the best so far need not be tried.

#include "victim_filter.hpp"

namespace berth::engine {

// A price measures a set of victims. Lower is better.
struct Price {
  std::int32_t top = INT32_MIN;  // the highest precedence
  std::int64_t victims = 0;

  static constexpr Price prohibitive() { return {NodeOccupancy::highest, INT64_MAX}; }

  friend auto operator<=>(const Price&, const Price&) = default;
};

// This is the least that it costs to lower some counts.
struct CountCost {
  Price price;
  std::int64_t distant = 0;  // How many of the victims are on other nodes.
};

// An estimator serves one snapshot, with which the occupancy must have caught up.
class CostEstimator {
 public:
  // The query must be refreshed.
  CostEstimator(Evaluator& evaluator, const VictimFilter& filter, const Query& query);

  // Returns the nodes that would pass if they had the room.
  Bitmap clear_nodes();
  // Returns those that would pass if also no count were too high, nor with `any_count` too low.
  Bitmap possible_nodes(bool any_count);

  // Clears the tile's nodes that cannot cost less than `limit`. It reads only columns.
  void keep_promising(std::size_t tile, Price limit, Word* bits);
  // Returns the price of making room. No victim's precedence is taken to be below `floor`.
  Price price_of_room(Slot slot, std::int32_t floor = Price().top);
  // Returns the price of making room and of lowering the counts that are too high.
  Price price_of_all(Slot slot, std::int32_t floor = Price().top);
  // Returns an upper bound on the containers that the node holds if candidates up to `top` go.
  std::int64_t copies(Slot slot, std::int32_t top);

  // The first adds the node's own candidates, and the second those elsewhere that count against it.
  void add_neighbours(Slot slot, std::vector<Candidate>& candidates) const;
  void add_distant(Slot slot, std::vector<Candidate>& candidates);

 private:
  struct Need {
    const Operand* operand;
    ResourceRef resource;  // This is null if the table lacks the resource.
    std::int64_t thousandths;
    std::int64_t missing = 0;  // What the node that was last measured lacks.
    bool is_of_devices = false;
  };

  // An obstacle is a candidate that may go, and that a term counts.
  struct Obstacle {
    Index domain;
    Candidate candidate;
  };

  bool measure_needs(Slot slot);
  [[nodiscard]] std::int64_t yield(const Candidate& candidate, const Need& need) const;
  std::int64_t fewest_victims(Slot slot, const Need& need, std::int32_t top);

  std::span<const Obstacle> obstacles(std::size_t probe);
  std::span<const Obstacle> obstacles(std::size_t probe, Slot slot);
  CountCost cost_of_term(std::size_t probe, Slot slot);
  CountCost cost_of_plan(Slot slot);

  Evaluator& evaluator_;
  const VictimFilter& filter_;
  const Snapshot& view_ = filter_.view();
  NodeOccupancy& occupancy_ = filter_.occupancy();
  const Plan& plan_;
  Binding binding_;  // This binding does not test resources.
  std::vector<Need> needs_;
  std::vector<std::optional<std::vector<Obstacle>>> obstacles_;  // by probe; in order of domain
  std::vector<std::int64_t> amounts_;
  std::vector<CountCost> registers_;
};

}  // namespace berth::engine
