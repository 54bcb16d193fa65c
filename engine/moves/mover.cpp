#include "mover.hpp"

#include <berth/error.hpp>
#include <berth/progress.hpp>

#include <algorithm>

#include "filters.hpp"
#include "names.hpp"
#include "rebalance.hpp"
#include "table/records/allocations.hpp"
#include "table/records/nodes.hpp"

namespace berth::engine {
namespace {

using store::Transaction;

// Bounds how long other writers wait.
constexpr std::size_t step_size = 64;
constexpr std::size_t most_plans = 4;

// One that cannot move may be able to once another has: it needs that one's company, or its place.
template <class Attempt>
void until_none_moves(std::vector<Movable*>& waiting, const Attempt& is_settled) {
  while (std::erase_if(waiting, is_settled) > 0) {
  }
}

// ---- One move

// The whole answer, unless the planner now has the move.
std::optional<Outcome> plan_move(MovePlanner& planner, std::string_view id,
                                 const std::string& node) {
  const Snapshot& view = planner.trial();
  const auto container = table::require_allocation(view, id);
  const Slot pinned =
      node.empty() ? table::nowhere : slot_of(view, table::require_node(view, node));
  auto movables = planner.list_movables({&container, 1});
  Movable& movable = movables[0];
  if (movable.origin == pinned) return Outcome{.allocations = {read_allocation(view, container)}};

  Failure failure{.wanted = 1};
  if (auto reason = node.empty() ? planner.pin(movable) : planner.bar(movable)) {
    failure.explanation = {.total = reason->rejected, .reasons = {std::move(*reason)}};
    return Outcome{.failure = std::move(failure)};
  }
  std::optional<Region> others;
  if (node.empty()) others.emplace(present_nodes(view)).remove(movable.origin);
  if (planner.move(movable, {.pinned = pinned, .region = others ? &*others : nullptr})) {
    return std::nullopt;
  }
  failure.explanation = planner.explain(movable, node);
  if (node.empty())
    failure.explanation.hints.emplace_back("a move needs a node other than its own");
  return Outcome{.failure = std::move(failure)};
}

// ---- Draining

std::vector<std::string> nodes_to_drain(const Snapshot& view, const DrainOptions& options) {
  if (options.node.empty() == options.rack.empty()) {
    throw Error(ErrorCode::invalid_argument, "a drain needs either a node or a rack");
  }
  if (!options.node.empty()) return {key_of(view, table::require_node(view, options.node))};
  std::vector<std::string> names;
  for (const auto node : find_nodes(view, {.rack = options.rack}))
    names.push_back(key_of(view, node));
  if (names.empty()) throw Error(ErrorCode::not_found, "there is no rack " + quote(options.rack));
  return names;
}

// One that has left the table meanwhile must not be made again.
void cordon(Transaction& transaction, std::span<const std::string> names) {
  for (const auto& name : names) {
    if (!table::node_index().find(transaction, name)) continue;
    table::update_node(transaction, {.name = name, .schedulable = false});
  }
}

void plan_drain(MovePlanner& planner, std::span<const std::string> names) {
  Trial& trial = planner.trial();
  cordon(trial, names);
  Containers containers;
  for (const auto& name : names) {
    const auto node = table::node_index().find(trial, name);
    if (node) allocations_on(node).for_each(trial, [&](auto each) { containers.push_back(each); });
  }
  auto movables = planner.list_movables(containers);
  std::vector<Movable*> waiting;
  waiting.reserve(movables.size());
  for (Movable& movable : movables) waiting.push_back(&movable);
  planner.sort_by_difficulty(waiting);
  until_none_moves(waiting,
                   [&](Movable* each) { return !planner.pin(*each) && planner.move(*each); });
  for (const Movable* each : waiting) planner.give_up_on(*each);
}

// ---- Mending

void give_up_mending(MovePlanner& planner, Movable& movable) {
  const auto before = planner.mark();
  const bool has_a_node = !planner.pin(movable) && planner.move(movable);
  planner.undo_to(before);
  if (!has_a_node) return planner.give_up_on(movable);
  planner.give_up_on(movable, {plain_reason(planner.trial(), "other containers' constraints",
                                            "each move that was tried would break one")});
}

void plan_mending(MovePlanner& planner, ViolationChecker& checker, std::size_t most_moves) {
  HarmlessMover mover(planner, checker);
  std::vector<Movable*> waiting = mover.violators();
  planner.sort_by_difficulty(waiting);
  // Where either of two could move, the less important does.
  std::ranges::stable_sort(
      waiting, {}, [&](const Movable* each) { return planner.pattern(each->group).precedence; });
  until_none_moves(waiting, [&](Movable* each) {
    return planner.moves() == most_moves || !mover.is_in_violation(*each) ||
           (!planner.pin(*each) && mover.move(*each, nullptr));
  });
  for (Movable* each : waiting) give_up_mending(planner, *each);
}

}  // namespace

Outcome Mover::move(Chooser& chooser, std::string_view id, const MoveOptions& options) {
  Committer committer(table_, runner_.evaluator(), options.dry_run);
  for (;; chooser.move_away()) {
    auto [answer, plan] = committer.decide([&](const Snapshot& view) {
      MovePlanner planner(runner_.evaluator(), chooser, view);
      auto whole = plan_move(planner, id, options.node);
      return std::pair(std::move(whole), planner.take_plan());
    });
    if (answer) return committer.stamped(std::move(*answer));
    Decision decision = plan.moves[0].decision();
    if (options.dry_run || committer.commit(decision))
      return committer.stamped({.allocations = {decision.arrivals[0].allocation()}});
  }
}

Moves Mover::drain(const DrainOptions& options) {
  const auto names =
      table_.read([&](const Snapshot& view) { return nodes_to_drain(view, options); });
  for (std::span rest(names); !rest.empty() && !options.dry_run;) {
    const auto some = rest.first(std::min(rest.size(), step_size));
    table_.write([&](Transaction& transaction) { cordon(transaction, some); });
    rest = rest.subspan(some.size());
  }
  return run(options.dry_run, false,
             [&](MovePlanner& planner, std::size_t) { plan_drain(planner, names); });
}

Moves Mover::rebalance(const RebalanceOptions& options) {
  const bool packs = options.goal == Goal::pack;
  checker_.emplace(runner_.evaluator());
  return run(options.dry_run, packs, [&](MovePlanner& planner, std::size_t made) {
    (packs ? plan_packing : plan_mending)(planner, *checker_,
                                          options.max_moves.value_or(SIZE_MAX) - made);
  });
}

Moves Mover::run(bool dry_run, bool packs, const PlanAll& plan_all) {
  Moves made;
  for (std::size_t plans = 1;; ++plans) {
    Committer committer(table_, runner_.evaluator(), dry_run);
    MovePlan plan = committer.decide_at_length([&](const Snapshot& view) {
      if (checker_) checker_->catch_up(view);
      Chooser chooser(runner_, plans);  // the same in every process, so that a dry run foretells
      MovePlanner planner(runner_.evaluator(), chooser, view, packs);
      plan_all(planner, made.moves.size());
      return planner.take_plan();
    });
    made.version = committer.version();
    made.stuck = std::move(plan.stuck);
    if (dry_run) {
      for (const PlannedMove& planned : plan.moves) made.moves.push_back(planned.move());
      return made;
    }
    auto dropped = commit(committer, plan.moves, made);
    if (!dropped.empty() && plans < most_plans) continue;
    for (auto& id : dropped) {
      const Reason reason{.level = ConstraintLevel::global,
                          .constraint = "conflicts with other processes"};
      made.stuck.push_back({.id = std::move(id), .reasons = {reason}});
    }
    return made;
  }
}

// On a table that has changed, a rebalance looks again for containers that the move would harm.
Decision Mover::harmless_decision(const PlannedMove& planned) {
  Decision decision = planned.decision();
  if (!checker_) return decision;
  const auto before = std::make_shared<std::optional<ViolationChecker::Violators>>();
  decision.premise = [this, &planned, before,
                      is_as_planned = decision.premise](const Snapshot& view) {
    checker_->catch_up(view);
    *before = checker_->violators_around(view, planned.move());
    return is_as_planned(view);
  };
  decision.conclusion = [this, &planned, before](const Transaction& view) {
    const auto violators = std::exchange(*before, std::nullopt);
    return !violators || !ViolationChecker::first_harmed(
                             *violators, checker_->violators_around(view, planned.move()));
  };
  return decision;
}

// Returns the ids of the containers whose moves no longer hold.
std::vector<std::string> Mover::commit(Committer& committer, std::span<const PlannedMove> moves,
                                       Moves& made) {
  std::vector<std::string> dropped;
  for (const std::size_t total = moves.size(); !moves.empty();) {
    Progress::report("moving containers", total - moves.size(), total);
    // Most of the catching up is done here, outside the lock.
    if (checker_) table_.read([&](const Snapshot& view) { checker_->catch_up(view); });
    std::vector<Decision> step;
    for (const PlannedMove& planned : moves.first(std::min(moves.size(), step_size)))
      step.push_back(harmless_decision(planned));
    auto [done, has_conflict] = committer.commit(step);
    made.version = committer.version();
    for (const PlannedMove& planned : moves.first(done)) made.moves.push_back(planned.move());
    if (has_conflict) dropped.push_back(moves[done++].arrival.id);
    moves = moves.subspan(done);
  }
  return dropped;
}

}  // namespace berth::engine
