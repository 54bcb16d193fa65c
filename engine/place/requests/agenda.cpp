#include "agenda.hpp"

#include <algorithm>
#include <iterator>

#include "table/asks.hpp"
#include "table/topology.hpp"

namespace berth::engine {
namespace {

using table::Busy;

// Cancelled requests are noticed only when tried, so blocked ones can pile up to this many.
constexpr std::size_t spare_claims = 1024;

void rank_party(Lane& lane, std::string_view app, Lane::AppClaims& app_claims, std::uint64_t turn) {
  const auto [priority, id] = app_claims.claims.begin()->first;
  app_claims.rank = {.turn = turn, .priority = priority, .id = id, .app = app};
  lane.order.emplace(app_claims.rank, &app_claims);
}

Lane& main_lane(const Claim& claim) {
  return claim.demand.anywhere.relaxed ? claim.line->relaxed : claim.line->strict;
}

// The places outside which it takes no node. None if it is relaxed.
std::span<const RequestCopy::Place> strict_places(const RequestCopy& demand) {
  if (demand.anywhere.relaxed) return {};
  return demand.places;
}

// Null if none waits for it.
template <class Waiter>
Waiter* first_for(const std::set<std::pair<Signal, Waiter*>>& waiting, Signal signal) {
  const auto first = waiting.lower_bound({signal, nullptr});
  return first != waiting.end() && first->first == signal ? first->second : nullptr;
}

// A diagnosis is drawn from a request's merged constraints, so it lasts no longer than they do.
std::vector<Signal> policy_signals(const RequestCopy& demand) {
  // These two may be why it could not be merged at all.
  std::vector<table::PolicySubject> subjects = {table::every_request,
                                                table::policy_subject(demand.app)};
  std::set<const Shape*> shapes = {demand.anywhere.shape.get()};
  for (const RequestCopy::Place& place : demand.places) shapes.insert(place.shape.get());
  for (const Shape* shape : shapes) {
    std::ranges::copy(shape->query().subjects(), std::back_inserter(subjects));
  }
  std::ranges::transform(subjects, subjects.begin(), table::change_of_policy);
  return subjects;
}

}  // namespace

std::uint64_t turn_of(const Snapshot& view, std::string_view id) {
  const auto app = table::app_index().find(view, id);
  return app ? view.get(app[&table::AppRecord::turn]) : 0;
}

void Lane::put(Claim& claim, std::uint64_t turn) {
  const auto [found, fresh] = by_app.try_emplace(claim.demand.app);
  auto& [app, app_claims] = *found;
  if (!fresh) order.erase(app_claims.rank);
  app_claims.claims[{claim.demand.priority, claim.demand.id}] = &claim;
  rank_party(*this, app, app_claims, turn);
}

void Lane::remove(const Claim& claim) {
  const auto found = by_app.find(claim.demand.app);
  auto& [app, app_claims] = *found;
  app_claims.claims.erase({claim.demand.priority, claim.demand.id});
  order.erase(app_claims.rank);
  if (!app_claims.claims.empty()) return rank_party(*this, app, app_claims, app_claims.rank.turn);
  by_app.erase(found);
}

void Agenda::catch_up(Evaluator& evaluator, const Snapshot& view, Instant now) {
  if (claims_.size() > (2 * table::request_index().size(view)) + spare_claims) *this = {};
  read_new_requests(evaluator.cache(), view);
  follow_signals(evaluator, view);
  while (!alarms_.empty() && alarms_.begin()->first <= now) send_back(*alarms_.begin()->second);
  while (!to_review_.empty()) review(view, **to_review_.begin());
}

void Agenda::review(const Snapshot& view, Claim& claim) {
  if (!claim.demand.is_current(view)) {
    withdraw(claim);
    claims_.erase(claims_.find(claim.demand.key));
    return;
  }
  const std::uint64_t turn = turn_of(view, claim.demand.app);
  if (!claim.is_in_order) join_order(claim, turn);
  // Not in all its lanes, or a grant would cost as much as the request has places.
  for (Lane* lane : std::exchange(claim.met_in, {})) lane->put(claim, turn);
  to_review_.erase(&claim);
}

void Agenda::read_new_requests(Cache& cache, const Snapshot& view) {
  const auto list = table::newest_requests();
  for (auto request = list.first(view); request; request = list.next(view, request)) {
    const std::uint64_t revision = view.get(request[&table::RequestRecord::revision]);
    if (revision <= revisions_) break;
    if (const auto known = claims_.find(key_of(view, request)); known != claims_.end()) {
      if (known->second.demand.revision == revision) continue;
      withdraw(known->second);
      claims_.erase(known);
    }
    auto demand = RequestCopy::read(view, request, cache);
    if (!demand) continue;
    Claim& claim = claims_[demand->key];
    claim.demand = std::move(*demand);
    send_back(claim);
  }
  revisions_ = view.get(table::busy[&Busy::revisions]);
}

void Agenda::follow_signals(Evaluator& evaluator, const Snapshot& view) {
  bool nodes_changed = false;
  std::vector<Slot> released;
  const auto hear = [&](Signal signal) {
    nodes_changed = nodes_changed || signal == table::node_changed;
    if (const auto slot = table::slot_released(signal)) released.push_back(*slot);
    while (WaitingLine* line = first_for(watchers_, signal)) open(*line);
    while (Claim* claim = first_for(confined_, signal)) send_back(*claim);
    while (Claim* claim = first_for(by_policy_, signal)) send_back(*claim);
  };
  const bool any_waits = !closed_.empty() || !diagnosed_.empty();
  if (any_waits && !table::for_each_signal(view, signals_, hear)) {
    while (!diagnosed_.empty()) send_back(**diagnosed_.begin());
    nodes_changed = true;
  }
  if (nodes_changed) {
    follow_nodes(view);
  } else if (!released.empty()) {
    follow_releases(evaluator, view, released);
  }
  signals_ = table::signals_sent(view);
}

// Only the nodes that lost a container are looked at, so the size of the cluster plays no part.
void Agenda::follow_releases(Evaluator& evaluator, const Snapshot& view,
                             std::span<const Slot> released) {
  std::map<Index, std::vector<Slot>> by_rack;
  for (const Slot slot : released) {
    by_rack[table::index_in(view, table::rack_scope, slot)].push_back(slot);
    by_rack[any_rack].push_back(slot);
  }
  for (const auto& [rack, slots] : by_rack) {
    auto next = rack_watchers_.lower_bound({rack, nullptr});
    while (next != rack_watchers_.end() && next->first == rack) {
      WaitingLine& line = *next->second;
      if (!line.barrier.may_have_room(evaluator, view, slots)) {
        ++next;
        continue;
      }
      open(line);
      next = rack_watchers_.upper_bound({rack, &line});
    }
  }
}

void Agenda::follow_nodes(const Snapshot& view) {
  while (!closed_.empty()) open(**closed_.begin());
  // Nobody holds out for a host that has gone.
  for (auto next = alarms_.begin(); next != alarms_.end();) {
    Claim& claim = *(next++)->second;
    if (best_locality(view, claim.demand) != claim.confinement->holds_out_for) send_back(claim);
  }
}

void Agenda::expect_grants() {
  std::set<WaitingLine*> hopeful;
  for (const auto& [signal, line] : watchers_) {
    if (table::comes_with_a_grant(signal)) hopeful.insert(line);
  }
  for (WaitingLine* line : hopeful) open(*line);
  while (!confined_.empty()) send_back(*confined_.begin()->second);
}

std::vector<Lane*> Agenda::lanes_for(const Snapshot& view, Slot offered) {
  std::vector<Lane*> lanes(open_relaxed_.begin(), open_relaxed_.end());
  if (offered == table::nowhere) {
    lanes.insert(lanes.end(), open_strict_.begin(), open_strict_.end());
    return lanes;
  }
  const std::string host = table::name_at(view, table::node_scope, offered);
  for (const PlaceKey& key :
       {PlaceKey(host, false), PlaceKey(host, true), PlaceKey(rack_of(view, offered), true)}) {
    const auto place = by_place_.find(key);
    if (place == by_place_.end()) continue;
    for (auto& [line, lane] : place->second) {
      if (!closed_.contains(line)) lanes.push_back(&lane);
    }
  }
  return lanes;
}

bool Agenda::awaits(Signal signal) const {
  return first_for(watchers_, signal) != nullptr || first_for(confined_, signal) != nullptr;
}

void Agenda::close(WaitingLine& line, Watch watch) {
  stop_watching(line);
  closed_.insert(&line);
  list_open_lanes(line);
  line.watch = std::move(watch);
  for (const Signal signal : line.watch.signals) watchers_.emplace(signal, &line);
  for (const Index rack : line.watch.racks) rack_watchers_.emplace(rack, &line);
}

void Agenda::open(WaitingLine& line) {
  stop_watching(line);
  list_open_lanes(line);
}

void Agenda::list_open_lanes(WaitingLine& line) {
  const auto list = [&](Lane& lane, std::set<Lane*>& lanes) {
    if (lane.by_app.empty() || closed_.contains(&line)) {
      lanes.erase(&lane);
    } else {
      lanes.insert(&lane);
    }
  };
  list(line.relaxed, open_relaxed_);
  list(line.strict, open_strict_);
}

void Agenda::stop_watching(WaitingLine& line) {
  closed_.erase(&line);
  const Watch watch = std::exchange(line.watch, {});
  for (const Signal signal : watch.signals) watchers_.erase({signal, &line});
  for (const Index rack : watch.racks) rack_watchers_.erase({rack, &line});
}

void Agenda::put_behind(Claim& claim, Diagnosis diagnosis) {
  move(claim, diagnosis.barrier, diagnosis.levels);
  close(*claim.line, std::move(diagnosis.watch));
  diagnosed_.insert(&claim);
  claim.policies = policy_signals(claim.demand);
  for (const Signal signal : claim.policies) by_policy_.emplace(signal, &claim);
  claim.confinement = diagnosis.confinement;
  if (!claim.confinement) return;
  confined_.emplace(table::grant_of(claim.demand.key), &claim);
  if (const auto end = claim.confinement->end_of_wait) alarms_.emplace(*end, &claim);
}

void Agenda::send_back(Claim& claim) {
  move(claim, first_barrier(claim.demand), {});
}

// It takes its place in the line's order at the next catch_up.
void Agenda::move(Claim& claim, const Tree& barrier, std::span<const std::string> levels) {
  const auto [found, fresh] = lines_.try_emplace(barrier, barrier, levels);
  WaitingLine& line = found->second;
  line.key = &found->first;
  ++line.members;
  if (claim.line != nullptr) withdraw(claim);
  claim.line = &line;
  to_review_.insert(&claim);
}

// From everything that points to it.
void Agenda::withdraw(Claim& claim) {
  leave_order(claim);
  diagnosed_.erase(&claim);
  for (const Signal signal : std::exchange(claim.policies, {})) by_policy_.erase({signal, &claim});
  if (const auto confinement = std::exchange(claim.confinement, {})) {
    confined_.erase({table::grant_of(claim.demand.key), &claim});
    if (confinement->end_of_wait) alarms_.erase({*confinement->end_of_wait, &claim});
  }
  WaitingLine& line = *std::exchange(claim.line, nullptr);
  if (--line.members > 0) return;
  stop_watching(line);
  lines_.erase(lines_.find(*line.key));
}

void Agenda::join_order(Claim& claim, std::uint64_t turn) {
  claim.is_in_order = true;
  main_lane(claim).put(claim, turn);
  for (const RequestCopy::Place& place : strict_places(claim.demand)) {
    by_place_[{place.name, place.relaxed}][claim.line].put(claim, turn);
  }
  list_open_lanes(*claim.line);
}

void Agenda::leave_order(Claim& claim) {
  to_review_.erase(&claim);
  if (!std::exchange(claim.is_in_order, false)) return;
  claim.met_in.clear();
  main_lane(claim).remove(claim);
  for (const RequestCopy::Place& place : strict_places(claim.demand)) {
    const auto found = by_place_.find({place.name, place.relaxed});
    auto& lanes = found->second;
    Lane& lane = lanes.at(claim.line);
    lane.remove(claim);
    if (lane.by_app.empty()) lanes.erase(claim.line);
    if (lanes.empty()) by_place_.erase(found);
  }
  list_open_lanes(*claim.line);
}

}  // namespace berth::engine
