#include "mover.hpp"

#include <berth/progress.hpp>

#include <unordered_set>

#include "filters.hpp"
#include "gang.hpp"
#include "move_planner.hpp"
#include "table/records/allocations.hpp"
#include "table/records/nodes.hpp"

namespace berth::engine {
namespace {

using store::Transaction;

// The size of a step bounds how long other writers wait.
constexpr std::size_t step_size = 64;
constexpr std::size_t most_plans = 4;

void check_time_limit(std::chrono::milliseconds limit) {
  if (limit.count() < 0) refuse("a time limit cannot be negative");
}

// ---- One move

// Returns the whole answer, unless the planner now has the move.
std::optional<Outcome> plan_move(MovePlanner& planner, std::string_view id,
                                 const std::string& node) {
  const Snapshot& view = planner.trial();
  const auto container = table::require_allocation(view, id);
  const Slot pinned = pinned_slot(view, {.node = node});
  Movable& movable = *planner.enlist({container})[0];
  if (movable.origin == pinned) return Outcome{.allocations = {read_allocation(view, container)}};

  Failure failure{.wanted = 1};
  if (auto reason = node.empty() ? planner.pin(movable) : planner.bar(movable)) {
    failure.explanation = {.total = reason->rejected, .reasons = {std::move(*reason)}};
    return Outcome{.failure = std::move(failure)};
  }
  std::optional<Region> others;
  if (node.empty()) others.emplace(present_nodes(view)).remove(movable.origin);
  if (planner.move(movable, {pinned, others ? &*others : nullptr})) return std::nullopt;
  failure.explanation = planner.explain(movable, node);
  if (others) failure.explanation.hints.emplace_back("a move needs a node other than its own");
  return Outcome{.failure = std::move(failure)};
}

// ---- Draining

std::vector<std::string> nodes_to_drain(const Snapshot& view, const DrainOptions& options) {
  if (options.node.empty() == options.rack.empty()) refuse("a drain needs either a node or a rack");
  if (!options.node.empty()) return {key_of(view, table::require_node(view, options.node))};
  const auto nodes = find_nodes(view, {.rack = options.rack});
  if (nodes.empty()) refuse("there is no rack " + quote(options.rack), ErrorCode::not_found);
  return transformed(nodes, [&](auto node) { return key_of(view, node); });
}

// One that has left the table meanwhile must not be made again.
void cordon(Transaction& transaction, std::span<const std::string> names) {
  for (const auto& name : names) {
    if (!table::node_index().find(transaction, name)) continue;
    table::update_node(transaction, {.name = name, .schedulable = false});
  }
}

// ---- Planning and committing many moves

// A mover serves one drain or one rebalance.
struct Mover {
  // `plan_all` is also told how many moves have been made.
  Moves run(bool dry_run, std::chrono::milliseconds time_limit,
            const std::function<void(MovePlanner&, std::size_t)>& plan_all) {
    constexpr std::chrono::milliseconds for_ever = std::chrono::hours(24 * 365);
    const auto deadline = MovePlanner::Clock::now() + std::min(time_limit, for_ever);
    Moves made;
    std::vector<Move> dropped;
    for (std::size_t plans = 1; plans <= most_plans && made.finished; ++plans) {
      Committer committer(table, runner.evaluator(), dry_run);
      MovePlan plan = committer.decide_at_length([&](const Snapshot& view) {
        Chooser chooser(runner, plans);  // the same in every process, so that a dry run foretells
        MovePlanner planner(runner.evaluator(), chooser, checker, view, goal == Goal::pack,
                            deadline);
        plan_all(planner, made.moves.size());
        return planner.take_plan();
      });
      made.version = committer.version();
      made.stuck = std::move(plan.stuck);
      made.finished = plan.finished;
      if (dry_run) {
        for (const PlannedMove& planned : plan.moves) made.moves.push_back(planned.move());
        return made;
      }
      // A drain or a mending takes up again what was dropped. A pack may empty other nodes.
      if (goal != Goal::pack) dropped.clear();
      const std::vector<Move> spoilt = commit(committer, plan.moves, made);
      dropped.insert(dropped.end(), spoilt.begin(), spoilt.end());
      if (spoilt.empty()) break;
    }
    if (goal == Goal::pack) keep_half_done(dropped, made);
    for (Move& each : dropped) {
      const Reason reason{.level = ConstraintLevel::global,
                          .constraint = "conflicts with other processes"};
      made.stuck.push_back({.id = std::move(each.id), .reasons = {reason}});
    }
    return made;
  }

  // Keeps, once each, the containers that are still on a node from which others have moved.
  void keep_half_done(std::vector<Move>& dropped, const Moves& made) const {
    if (dropped.empty()) return;
    std::unordered_set<std::string_view> begun;
    for (const Move& each : made.moves) begun.insert(each.from);
    dropped = table.read([&](const Snapshot& view) {
      std::vector<Move> left;
      std::unordered_set<std::string_view> seen;
      std::ranges::copy_if(dropped, std::back_inserter(left), [&](const Move& each) {
        const auto container = table::allocation_index().find(view, each.id);
        return container && key_of(view, view.get(container).node) == each.from &&
               begun.contains(each.from) && seen.insert(each.id).second;
      });
      return left;
    });
  }

  // On a table that has changed, a rebalance looks again for containers that the move would harm.
  Decision harmless_decision(const PlannedMove& planned) {
    Decision decision = planned.decision();
    if (!goal) return decision;
    struct Before {
      std::array<Slot, 2> slots;
      Containers violating;
      std::vector<ViolationChecker::Verdicts> verdicts;
    };
    const auto before = std::make_shared<std::optional<Before>>();
    decision.premise = [this, &planned, before,
                        is_as_planned = decision.premise](const Snapshot& view) {
      if (!is_as_planned(view)) return false;
      const auto mover = table::require_allocation(view, planned.arrival.id);
      const std::array slots{slot_of(view, view.get(mover).node), planned.arrival.slot};
      *before = {slots, checker.violating_neighbours(view, mover, slots),
                 checker.distant_verdicts(view, mover)};
      return true;
    };
    decision.conclusion = [this, &planned, before](const Transaction& view) {
      const auto seen = std::exchange(*before, std::nullopt);
      if (!seen) return true;
      const auto mover = table::require_allocation(view, planned.arrival.id);
      return !checker.distant_harm(view, mover, seen->verdicts) &&
             !new_violation(view, seen->violating,
                            checker.violating_neighbours(view, mover, seen->slots));
    };
    return decision;
  }

  // Returns the moves that no longer hold.
  std::vector<Move> commit(Committer& committer, std::span<const PlannedMove> moves, Moves& made) {
    std::vector<Move> dropped;
    for (const std::size_t total = moves.size(); !moves.empty();) {
      Progress::report("moving containers", total - moves.size(), total);
      // Most of the catching up is done here, outside the lock.
      if (goal) table.read([&](const Snapshot& view) { checker.catch_up(view); });
      auto step = transformed(moves.first(std::min(moves.size(), step_size)),
                              [&](const PlannedMove& each) { return harmless_decision(each); });
      auto [done, has_conflict] = committer.commit(step);
      made.version = committer.version();
      for (const PlannedMove& planned : moves.first(done)) made.moves.push_back(planned.move());
      if (has_conflict) dropped.push_back(moves[done++].move());
      moves = moves.subspan(done);
    }
    return dropped;
  }

  Runner& runner;
  table::SharedTable& table;
  std::optional<Goal> goal{};  // A drain has none.
  ViolationChecker checker{runner.evaluator()};
};

}  // namespace

Outcome move_container(Runner& runner, table::SharedTable& table, Chooser& chooser,
                       std::string_view id, const MoveOptions& options) {
  Committer committer(table, runner.evaluator(), options.dry_run);
  ViolationChecker checker(runner.evaluator());
  for (;; chooser.move_away()) {
    auto [answer, plan] = committer.decide([&](const Snapshot& view) {
      MovePlanner planner(runner.evaluator(), chooser, checker, view);
      auto whole = plan_move(planner, id, options.node);
      return std::pair(std::move(whole), planner.take_plan());
    });
    if (answer) return committer.stamped(std::move(*answer));
    Decision decision = plan.moves[0].decision();
    if (options.dry_run || committer.commit(decision))
      return committer.stamped({.allocations = {decision.arrivals[0].allocation()}});
  }
}

Moves drain(Runner& runner, table::SharedTable& table, const DrainOptions& options,
            std::size_t search_budget) {
  check_time_limit(options.time_limit);
  const auto names =
      table.read([&](const Snapshot& view) { return nodes_to_drain(view, options); });
  for (std::span rest(names); !rest.empty() && !options.dry_run;) {
    const auto some = rest.first(std::min(rest.size(), step_size));
    table.write([&](Transaction& transaction) { cordon(transaction, some); });
    rest = rest.subspan(some.size());
  }
  const auto plan_all = [&](MovePlanner& planner, std::size_t /*made*/) {
    cordon(planner.trial(), names);
    plan_drain(planner, names, search_budget);
  };
  return Mover{runner, table}.run(options.dry_run, options.time_limit, plan_all);
}

Moves rebalance(Runner& runner, table::SharedTable& table, const RebalanceOptions& options) {
  check_time_limit(options.time_limit);
  const auto plan_all = [&](MovePlanner& planner, std::size_t made) {
    const std::size_t most_moves = options.max_moves.value_or(SIZE_MAX) - made;
    (options.goal == Goal::pack ? plan_packing : plan_mending)(planner, most_moves);
  };
  return Mover{runner, table, options.goal}.run(options.dry_run, options.time_limit, plan_all);
}

}  // namespace berth::engine
