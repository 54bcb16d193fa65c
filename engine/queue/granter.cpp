#include "granter.hpp"

#include <berth/progress.hpp>

#include "held_room.hpp"
#include "table/records/leases.hpp"
#include "table/records/nodes.hpp"

namespace berth::engine {
namespace {

// This bounds how long other writers wait, and how much planning one conflict can waste.
constexpr std::size_t round_grants = 128;

// A pick is one grant of a round.
struct Pick {
  [[nodiscard]] std::vector<std::string_view> entries_used() const {
    if (spot.locality == Locality::node_local) return {node, rack, any_location};
    if (spot.locality == Locality::rack_local) return {rack, any_location};
    return {any_location};
  }

  [[nodiscard]] bool is_still_wanted(const Snapshot& view) const {
    const auto is_left = [&](std::string_view name) { return demand->has_left(view, name); };
    return !holds_room_on(reservations_against(view, 0), node) &&
           rack_of(view, spot.slot) == rack && demand->is_current(view) &&
           std::ranges::all_of(entries_used(), is_left) && spot.shape->refresh(view);
  }

  const RequestCopy* demand;
  Spot spot;
  std::string node;
  std::string rack;
};

// Returns whether a new container of the class could help a request that waits in the queue, or one
// that awaits any of these signals.
bool is_awaited(const Snapshot& view, store::Ref<table::ClassRecord> granted,
                const SchedulingQueue& queue, const std::set<Signal>& signals) {
  bool awaited = false;
  table::for_each_signal_subject(view, granted, [&](std::uint32_t subject) {
    const Signal rise = table::rise_of(subject);
    awaited = awaited || signals.contains(rise) || queue.awaits(rise);
  });
  return awaited;
}

}  // namespace

Granted Granter::schedule(table::SharedTable& table, const ScheduleOptions& options,
                          const std::string* before) {
  objections_.clear();
  SchedulingQueue of_batch;  // What a batch sees may never be committed, so it is not remembered.
  Call call{.options = options,
            .queue = table.in_batch() ? of_batch : queue_,
            .limit = std::min(options.limit.value_or(limits::grants), limits::grants),
            .before = before,
            .committer = {table, evaluator_, options.dry_run}};
  try {
    while (run_round(call) && call.granted.size() < call.limit) {
      Progress::report("granting", call.granted.size());
    }
  } catch (const Error&) {
    // Earlier rounds are committed, so the caller must hear of them. The next call meets the error.
    if (call.granted.empty() || table.in_batch()) throw;
  }
  return {.version = call.committer.version(), .allocations = std::move(call.granted)};
}

// Returns false if there is nothing more to grant.
bool Granter::run_round(Call& call) {
  const bool dry_run = call.options.dry_run;
  const std::size_t most =
      dry_run ? call.limit : std::min(round_grants, call.limit - call.granted.size());
  call.committer.decide([&](const Snapshot& view) {
    plan(view, call, most);
    for (std::size_t i = 0; dry_run && i < picks_.size(); ++i) {
      picks_[i].arrivals[0].number = i;
      complete(picks_[i], view);
    }
  });
  Committer::Committed committed{picks_.size()};
  if (!dry_run && !picks_.empty()) committed = call.committer.commit(picks_);
  if (committed.has_conflict) chooser_.move_away();
  const std::size_t in_force = !dry_run && call.committer.is_as_decided() ? committed.count : 0;
  for (auto& [waiter, after_picks, watch, diagnosis] : blocks_) {
    if (after_picks > in_force) break;
    if (watch) call.queue.set_watch(*waiter->line, std::move(*watch));
    if (diagnosis) call.queue.put_behind(*waiter, std::move(*diagnosis));
  }
  for (const Decision& each : std::span(picks_).first(committed.count)) {
    call.bytes += each.arrivals[0].query->allocation_bytes();
    call.granted.push_back(each.arrivals[0].allocation());
  }
  return !dry_run && !picks_.empty();
}

void Granter::plan(const Snapshot& view, const Call& call, std::size_t most) {
  picks_.clear();
  planned_bytes_ = 0;
  blocks_.clear();
  const Instant now = table::current_instant();
  if (call.options.dry_run) call.queue.expect_grants();
  call.queue.catch_up(evaluator_, view, now);

  const auto held = reservations_against(view, 0);
  Trial trial(draft_, view);
  withhold(trial, held, Endings::counted_on);
  shares_.catch_up(trial);
  const std::string& node = call.options.node;
  locator_.start(now,
                 node.empty() ? table::nowhere : slot_of(trial, table::require_node(trial, node)));
  // A block is a fact about the table only if every node was on offer. Nor is it one if bulk work
  // may yet be undone, or held room be let go, since those send no signal.
  const bool notes_blocks = node.empty() && !table::has_bulk_work(view) && held.empty();
  // A walk may end early. A real call goes on in its next round, but a dry run has only this one.
  std::size_t before = 0;
  do {
    before = picks_.size();
    walk(trial, call, most, notes_blocks);
  } while (call.options.dry_run && picks_.size() > before);
}

void Granter::walk(Trial& trial, const Call& call, std::size_t most, bool notes_blocks) {
  Walk waiters(call.queue, trial, call.options.app, locator_.offered(), shares_);
  std::set<const WaitingLine*> passable;  // Some node has passed these since the last pick.
  std::set<Signal> awaited;  // These would help the requests that have been passed over.
  while (picks_.size() < most && call.bytes + planned_bytes_ < limits::answer_bytes) {
    PendingRequest* waiter = waiters.next();
    if (waiter == nullptr || (call.before != nullptr && !waiters.comes_before(*call.before)))
      return;
    RequestCopy& demand = waiter->demand;
    if (!demand.is_current(trial)) {
      waiters.skip_waiter();
      continue;
    }
    const bool is_over_quota = demand.is_over_quota(trial);
    searches_ += is_over_quota ? 0 : 1;
    const auto spot = is_over_quota ? std::nullopt : locator_.find(trial, demand);
    if (is_over_quota || (spot && !spot->shape->quotas(trial).passes())) {
      const Shape& shape = spot ? *spot->shape : *demand.anywhere.shape;
      for (const Reason& each : shape.quotas(trial).objections())
        objections_[each.constraint] = each;
      waiters.skip_waiter();
      continue;
    }
    if (spot) {
      const auto granted = pick(trial, demand, *spot);
      // A request that comes before the rest may fit now, so the order starts again.
      if (call.queue.awaits(table::grant_of(demand.key)) ||
          is_awaited(trial, granted, call.queue, awaited))
        return;
      passable.clear();
      waiters.served();
      continue;
    }
    for (Shape* shape : demand.shapes)
      std::ranges::copy(rises_for(shape->query().plan()), std::inserter(awaited, awaited.end()));
    const bool line_passes = passable.contains(waiter->line) ||
                             locator_.has_node_for(trial, waiter->line->condition.plan());
    // The picks of a dry run are not real, and nor is what they block.
    if (notes_blocks && (!call.options.dry_run || picks_.empty()))
      note_block(trial, *waiter, !line_passes);
    if (line_passes) {
      passable.insert(waiter->line);
      waiters.skip_waiter();
    } else {
      waiters.skip_line();
    }
  }
}

void Granter::note_block(const Snapshot& view, PendingRequest& waiter, bool whole_line) {
  Block block{.waiter = &waiter, .after_picks = picks_.size()};
  if (whole_line) block.watch = waiter.line->condition.watch(evaluator_, view);
  // A line that opens at every release is dear, and what blocks it by now may be commoner.
  if (!whole_line || (waiter.is_diagnosed() && block.watch->is_on_any_release())) {
    block.diagnosis = diagnose(evaluator_, locator_, view, waiter.demand);
  }
  blocks_.push_back(std::move(block));
}

store::Ref<table::ClassRecord> Granter::pick(Trial& trial, const RequestCopy& demand,
                                             const Spot& spot) {
  const Pick made{&demand, spot, table::name_at(trial, table::node_scope, spot.slot),
                  rack_of(trial, spot.slot)};
  Query& query = spot.shape->query();
  const Grant grant{
      .locality = spot.locality, .priority = demand.priority, .request_id = demand.id};
  Decision& decision = picks_.emplace_back();
  decision.arrivals.push_back({.query = &query,
                               .slot = spot.slot,
                               .node = made.node,
                               .devices = chooser_.best_devices(trial, query, spot.slot),
                               .payload = table::encode_payload({.grant = grant})});
  decision.premise = [made](const Snapshot& now) { return made.is_still_wanted(now); };
  decision.conclusion = [made](store::Transaction& transaction) {
    table::count_grant(transaction, made.demand->key, made.entries_used());
    return true;
  };

  const auto granted = open_class(trial, query.description());
  trial.add_container(granted, spot.slot, decision.arrivals[0].devices);
  decision.conclusion(trial);
  locator_.note_grant();
  planned_bytes_ += query.allocation_bytes();
  return granted;
}

}  // namespace berth::engine
