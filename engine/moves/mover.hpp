#pragma once

// Moves what already runs. A drain or a rebalance is planned whole on a draft, outside the lock, so
// a dry run is that plan. It is then committed a few moves at a time, each tested again if another
// process has written meanwhile. If some no longer hold, what is left is planned afresh.

#include <berth/answer.hpp>
#include <berth/request.hpp>

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "move_planner.hpp"
#include "runner.hpp"
#include "table/shared_table.hpp"
#include "violation_checker.hpp"

namespace berth::engine {

// For one call.
class Mover {
 public:
  Mover(Runner& runner, table::SharedTable& table) : runner_(runner), table_(table) {}

  Outcome move(Chooser& chooser, std::string_view id, const MoveOptions& options);
  Moves drain(const DrainOptions& options, std::size_t search_budget);
  Moves rebalance(const RebalanceOptions& options);

 private:
  // Is given how many moves have been made.
  using PlanAll = std::function<void(MovePlanner&, std::size_t)>;

  Moves run(bool dry_run, std::chrono::milliseconds time_limit, const PlanAll& plan_all);
  std::vector<Move> commit(Committer& committer, std::span<const PlannedMove> moves, Moves& made);
  Decision harmless_decision(const PlannedMove& planned);
  void keep_half_done(std::vector<Move>& dropped, const Moves& made) const;

  Runner& runner_;
  table::SharedTable& table_;
  ViolationChecker checker_{runner_.evaluator()};
  std::optional<Goal> goal_;  // A drain has none.
};

}  // namespace berth::engine
