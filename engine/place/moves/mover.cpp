#include "mover.hpp"

#include <berth/error.hpp>
#include <berth/progress.hpp>

#include <algorithm>

#include "names.hpp"
#include "neighbourhood.hpp"
#include "packing.hpp"
#include "place/committer.hpp"
#include "query/filters.hpp"
#include "table/allocations.hpp"
#include "table/nodes.hpp"

namespace berth::engine {
namespace {

using store::Transaction;

// Bounds how long other writers wait.
constexpr std::size_t step_size = 64;
constexpr std::size_t most_plans = 4;

// One that cannot move may be able to once another has: it needs that one's company, or its place.
template <class Attempt>
void until_none_moves(std::vector<Resident*>& waiting, const Attempt& is_settled) {
  while (std::erase_if(waiting, is_settled) > 0) {
  }
}

// ---- One move

// The whole answer, unless the itinerary now has the move.
std::optional<Outcome> plan_move(Itinerary& itinerary, std::string_view id,
                                 const std::string& node) {
  const Snapshot& view = itinerary.trial();
  const auto container = table::require_allocation(view, id);
  const Slot pinned =
      node.empty() ? table::nowhere : slot_of(view, table::require_node(view, node));
  auto residents = itinerary.enrol({&container, 1});
  Resident& resident = residents[0];
  if (resident.origin == pinned) return Outcome{.allocations = {read_allocation(view, container)}};

  Failure failure{.wanted = 1};
  if (auto reason = node.empty() ? itinerary.pin(resident) : itinerary.bar(resident)) {
    failure.explanation = {.total = reason->rejected, .reasons = {std::move(*reason)}};
    return Outcome{.failure = std::move(failure)};
  }
  std::optional<Region> others;
  if (node.empty()) others.emplace(present_nodes(view)).remove(resident.origin);
  if (itinerary.move(resident, {.pinned = pinned, .region = others ? &*others : nullptr})) {
    return std::nullopt;
  }
  failure.explanation = itinerary.explain(resident, node);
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

void plan_drain(Itinerary& itinerary, std::span<const std::string> names) {
  Trial& trial = itinerary.trial();
  cordon(trial, names);
  Containers containers;
  for (const auto& name : names) {
    const auto node = table::node_index().find(trial, name);
    if (node) allocations_on(node).for_each(trial, [&](auto each) { containers.push_back(each); });
  }
  auto residents = itinerary.enrol(containers);
  std::vector<Resident*> waiting;
  waiting.reserve(residents.size());
  for (Resident& resident : residents) waiting.push_back(&resident);
  itinerary.sort_by_difficulty(waiting);
  until_none_moves(waiting,
                   [&](Resident* each) { return !itinerary.pin(*each) && itinerary.move(*each); });
  for (const Resident* each : waiting) itinerary.give_up_on(*each);
}

// ---- Mending

void give_up_mending(Itinerary& itinerary, Resident& resident) {
  const auto before = itinerary.mark();
  const bool has_a_node = !itinerary.pin(resident) && itinerary.move(resident);
  itinerary.undo_to(before);
  if (!has_a_node) return itinerary.give_up_on(resident);
  itinerary.give_up_on(resident, {plain_reason(itinerary.trial(), "other containers' constraints",
                                               "each move that was tried would break one")});
}

void plan_mending(Itinerary& itinerary, ViolationChecker& checker, std::size_t most_moves) {
  Neighbourhood neighbourhood(itinerary, checker);
  std::vector<Resident*> waiting = neighbourhood.violators();
  itinerary.sort_by_difficulty(waiting);
  // Where either of two could move, the less important does.
  std::ranges::stable_sort(
      waiting, {}, [&](const Resident* each) { return itinerary.pattern(each->breed).precedence; });
  until_none_moves(waiting, [&](Resident* each) {
    return itinerary.moves() == most_moves || !neighbourhood.is_in_violation(*each) ||
           (!itinerary.pin(*each) && neighbourhood.move(*each, nullptr));
  });
  for (Resident* each : waiting) give_up_mending(itinerary, *each);
}

}  // namespace

Outcome Mover::move(Chooser& chooser, std::string_view id, const MoveOptions& options) {
  Committer committer(table_, options.dry_run);
  std::optional<Outcome> outcome;
  MovePlan plan;
  const auto decide = [&](const Snapshot& view) {
    Itinerary itinerary(runner_.evaluator(), chooser, view);
    outcome = plan_move(itinerary, id, options.node);
    plan = itinerary.take_plan();
    if (!outcome && options.dry_run) {
      const Trial& trial = itinerary.trial();
      outcome = {.allocations = {read_allocation(trial, table::require_allocation(trial, id))}};
    }
    return !outcome;
  };
  const auto write = [&](Transaction& transaction, bool table_changed) {
    const auto moved = carry_out(runner_.evaluator(), transaction, plan.hops[0], table_changed);
    if (moved) {
      outcome = {.allocations = {read_allocation(transaction, moved)}};
    } else {
      transaction.abort();
    }
    return outcome.has_value();
  };
  while (!committer.attempt(decide, write)) chooser.move_away();
  committer.stamp(*outcome);
  return std::move(*outcome);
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
             [&](Itinerary& itinerary, std::size_t) { plan_drain(itinerary, names); });
}

Moves Mover::rebalance(const RebalanceOptions& options) {
  const bool packs = options.goal == Goal::pack;
  checker_.emplace(runner_.evaluator());
  return run(options.dry_run, packs, [&](Itinerary& itinerary, std::size_t made) {
    (packs ? plan_packing : plan_mending)(itinerary, *checker_,
                                          options.max_moves.value_or(SIZE_MAX) - made);
  });
}

Moves Mover::run(bool dry_run, bool packs, const Planner& planner) {
  Moves made;
  for (std::size_t plans = 1;; ++plans) {
    table_.tidy();
    MovePlan plan = table_.read_at_length([&](const Snapshot& view) {
      made.version = table_.version_of(view);
      is_as_planned_ = !table::has_job(view);
      if (checker_) checker_->catch_up(view);
      Chooser chooser(runner_, plans);  // the same in every process, so that a dry run foretells
      Itinerary itinerary(runner_.evaluator(), chooser, view, packs);
      planner(itinerary, made.moves.size());
      return itinerary.take_plan();
    });
    made.stuck = std::move(plan.stuck);
    if (dry_run) {
      for (Hop& hop : plan.hops) made.moves.push_back(std::move(hop.move));
      return made;
    }
    auto dropped = commit(plan.hops, made);
    if (!dropped.empty() && plans < most_plans) continue;
    for (auto& id : dropped) {
      const Reason reason{.level = ConstraintLevel::global,
                          .constraint = "conflicts with other processes"};
      made.stuck.push_back({.id = std::move(id), .reasons = {reason}});
    }
    return made;
  }
}

bool Mover::carry_out_harmlessly(Transaction& transaction, const Hop& hop) {
  const auto violators = [&] {
    return checker_ && !is_as_planned_ ? checker_->violators_around(transaction, hop.move)
                                       : ViolationChecker::Violators();
  };
  const auto before = violators();
  return carry_out(runner_.evaluator(), transaction, hop, !is_as_planned_) &&
         !ViolationChecker::first_harmed(before, violators());
}

// Returns the ids of those that no longer hold. Such a one has been released by the time that this
// is known, so its step is aborted, and made again up to there.
std::vector<std::string> Mover::commit(std::span<const Hop> hops, Moves& made) {
  std::vector<std::string> dropped;
  for (const std::size_t planned = hops.size(); !hops.empty();) {
    Progress::report("moving containers", planned - hops.size(), planned);
    // Most of the catching up is done outside the lock.
    const auto catch_up = [&](const Snapshot& view) {
      if (checker_ && !table_.in_batch()) checker_->catch_up(view);
    };
    table_.read(catch_up);
    std::size_t done = 0;
    bool has_failed = false;
    made.version = table_.write([&](Transaction& transaction) {
      is_as_planned_ =
          is_as_planned_ && (table_.in_batch() || transaction.version() == made.version);
      if (!is_as_planned_) catch_up(transaction);
      const auto is_step_over = [&] {
        return !table_.in_batch() && (done == step_size || transaction.has_grown_long());
      };
      for (; done < hops.size() && !is_step_over(); ++done) {
        has_failed = !carry_out_harmlessly(transaction, hops[done]);
        if (has_failed) break;
      }
      if (!has_failed) return;
      transaction.abort();
      for (const Hop& hop : hops.first(done))
        carry_out(runner_.evaluator(), transaction, hop, false);
    });
    for (const Hop& hop : hops.first(done)) made.moves.push_back(hop.move);
    if (has_failed) dropped.push_back(hops[done++].move.id);
    hops = hops.subspan(done);
  }
  return dropped;
}

}  // namespace berth::engine
