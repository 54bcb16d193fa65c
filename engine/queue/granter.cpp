#include "granter.hpp"

#include <berth/error.hpp>
#include <berth/limits.hpp>
#include <berth/progress.hpp>

#include <algorithm>
#include <set>

#include "held_room.hpp"
#include "scheduling_queue.hpp"
#include "table/index/classes.hpp"
#include "table/index/topology.hpp"
#include "table/records/asks.hpp"
#include "table/records/leases.hpp"
#include "table/records/nodes.hpp"

namespace berth::engine {
namespace {

using store::Transaction;

// This bounds how long other writers wait, and how much planning one conflict can waste.
constexpr std::size_t round_grants = 128;

// Collects the containers that would help the requests which a walk has passed over.
class AwaitedContainers {
 public:
  explicit AwaitedContainers(const SchedulingQueue& queue) : queue_(queue) {}

  void add(const RequestCopy& demand) {
    add(*demand.anywhere.shape);
    for (const RequestCopy::Place& place : demand.places) add(*place.shape);
  }

  [[nodiscard]] bool include(const Snapshot& view, const RequestCopy& demand,
                             store::Ref<table::ClassRecord> granted) const {
    bool raised = queue_.awaits(table::grant_of(demand.key));
    table::for_each_signal_subject(view, granted, [&](std::uint32_t subject) {
      const Signal rise = table::rise_of(subject);
      raised = raised || signals_.contains(rise) || queue_.awaits(rise);
    });
    return raised;
  }

 private:
  void add(const Shape& shape) {
    for (const Signal rise : rises_for(shape.query().plan())) signals_.insert(rise);
  }

  const SchedulingQueue& queue_;
  std::set<Signal> signals_;
};

}  // namespace

std::vector<std::string_view> Granter::Pick::entries_used() const {
  if (spot.locality == Locality::node_local) return {node, rack, any_location};
  if (spot.locality == Locality::rack_local) return {rack, any_location};
  return {any_location};
}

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
  remember_blocks(call, !dry_run && call.committer.is_as_decided() ? committed.count : 0);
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
  blocks_may_pass_ = table::has_bulk_work(view) || !held.empty();
  Trial trial(draft_, view);
  withhold(trial, held, Endings::counted_on);
  shares_.catch_up(trial);
  const std::string& node = call.options.node;
  locator_.start(now,
                 node.empty() ? table::nowhere : slot_of(trial, table::require_node(trial, node)));
  // A walk may end early. A real call goes on in its next round, but a dry run has only this one.
  std::size_t before = 0;
  do {
    before = picks_.size();
    walk(trial, call, most);
  } while (call.options.dry_run && picks_.size() > before);
}

void Granter::walk(Trial& trial, const Call& call, std::size_t most) {
  Walk waiters(call.queue, trial, call.options.app, locator_.offered(), shares_);
  std::set<const WaitingLine*> passable;  // Some node has passed these since the last pick.
  AwaitedContainers awaited(call.queue);
  while (picks_.size() < most && call.bytes + planned_bytes_ < limits::answer_bytes) {
    PendingRequest* waiter = waiters.next();
    if (waiter == nullptr || (call.before != nullptr && !waiters.comes_before(*call.before)))
      return;
    if (!waiter->demand.is_current(trial)) {
      waiters.skip_waiter();
      continue;
    }
    const bool is_over_quota = waiter->demand.is_over_quota(trial);
    searches_ += is_over_quota ? 0 : 1;
    const auto spot = is_over_quota ? std::nullopt : locator_.find(trial, waiter->demand);
    if (is_over_quota || (spot && !spot->shape->quotas(trial).passes())) {
      note_objections((spot ? *spot->shape : *waiter->demand.anywhere.shape).quotas(trial));
      waiters.skip_waiter();
      continue;
    }
    if (spot) {
      const auto granted = pick(trial, waiter->demand, *spot);
      // A request that comes before the rest may fit now, so the order starts again.
      if (awaited.include(trial, waiter->demand, granted)) return;
      passable.clear();
      waiters.served();
      continue;
    }
    awaited.add(waiter->demand);
    const bool line_passes = passable.contains(waiter->line) ||
                             locator_.has_node_for(trial, waiter->line->condition.plan());
    // A block is a fact about the table only if every node was on offer, and the picks are real.
    if (!blocks_may_pass_ && call.options.node.empty() &&
        (!call.options.dry_run || picks_.empty())) {
      note_block(trial, call.queue, *waiter, !line_passes);
    }
    if (line_passes) {
      passable.insert(waiter->line);
      waiters.skip_waiter();
    } else {
      waiters.skip_line();
    }
  }
}

void Granter::note_objections(const QuotaCheck& quotas) {
  for (Reason& reason : quotas.objections()) {
    const std::string key = reason.constraint;
    objections_.insert_or_assign(key, std::move(reason));
  }
}

void Granter::note_block(const Snapshot& view, const SchedulingQueue& queue, PendingRequest& waiter,
                         bool whole_line) {
  Block block{.waiter = &waiter, .after_picks = picks_.size()};
  if (whole_line) block.watch = waiter.line->condition.watch(evaluator_, view);
  // A line that opens at every release is dear, and what blocks it by now may be commoner.
  if (!whole_line || (queue.has_diagnosed(waiter) && block.watch->is_on_any_release())) {
    block.diagnosis = diagnose(evaluator_, locator_, view, waiter.demand);
  }
  blocks_.push_back(std::move(block));
}

store::Ref<table::ClassRecord> Granter::pick(Trial& trial, const RequestCopy& demand,
                                             const Spot& spot) {
  const Pick made{.demand = &demand,
                  .spot = spot,
                  .node = table::name_at(trial, table::node_scope, spot.slot),
                  .rack = rack_of(trial, spot.slot)};
  const Arrival& arrival = picks_.emplace_back(decision_for(trial, made)).arrivals[0];
  const auto granted = open_class(trial, *arrival.description);
  trial.add_container(granted, spot.slot, arrival.devices);
  table::count_grant(trial, demand.key, made.entries_used());
  locator_.note_grant();
  planned_bytes_ += arrival.query->allocation_bytes();
  return granted;
}

Decision Granter::decision_for(const Snapshot& view, const Pick& pick) {
  Query& query = pick.spot.shape->query();
  const Grant grant{.locality = pick.spot.locality,
                    .priority = pick.demand->priority,
                    .request_id = pick.demand->id};
  return {.arrivals = {{.query = &query,
                        .slot = pick.spot.slot,
                        .node = pick.node,
                        .devices = chooser_.best_devices(view, query, pick.spot.slot),
                        .payload = table::encode_payload({.grant = grant})}},
          .premise = [pick](const Snapshot& now) { return pick.is_still_wanted(now); },
          .conclusion =
              [pick](Transaction& transaction) {
                table::count_grant(transaction, pick.demand->key, pick.entries_used());
                return true;
              }};
}

bool Granter::Pick::is_still_wanted(const Snapshot& view) const {
  const auto is_left = [&](std::string_view name) { return demand->has_left(view, name); };
  return !holds_room_on(reservations_against(view, 0), node) && rack_of(view, spot.slot) == rack &&
         demand->is_current(view) && std::ranges::all_of(entries_used(), is_left) &&
         spot.shape->refresh(view);
}

void Granter::remember_blocks(const Call& call, std::size_t picks_in_force) {
  for (auto& [waiter, after_picks, watch, diagnosis] : blocks_) {
    if (after_picks > picks_in_force) return;
    if (watch) call.queue.close(*waiter->line, std::move(*watch));
    if (diagnosis) call.queue.put_behind(*waiter, std::move(*diagnosis));
  }
}

}  // namespace berth::engine
