#include "scheduling_queue.hpp"

namespace berth::engine {
namespace {

// Cancelled requests are noticed only when tried, so blocked ones can pile up to this many.
constexpr std::size_t spare_waiters = 1024;

std::uint64_t turn_of(const Snapshot& view, std::string_view id) {
  const auto app = table::app_index().find(view, id);
  return app ? view.get(app[&table::AppRecord::turn]) : 0;
}

void rank_in_lane(Lane& lane, std::string_view app, Lane::AppRequests& app_requests,
                  std::uint64_t turn) {
  const auto [priority, id] = app_requests.waiters.begin()->first;
  app_requests.rank = {.turn = turn, .priority = priority, .id = id, .app = app};
  lane.order.emplace(app_requests.rank, &app_requests);
}

Lane& main_lane(const PendingRequest& waiter) {
  return waiter.demand.anywhere.relaxed ? waiter.line->relaxed : waiter.line->strict;
}

// Returns the places outside which the request takes no node, or none if it is relaxed.
std::span<const RequestCopy::Place> strict_places(const RequestCopy& demand) {
  if (demand.anywhere.relaxed) return {};
  return demand.places;
}

// Returns null if nothing waits for the signal.
template <class Waiter>
Waiter* first_for(const std::set<std::pair<Signal, Waiter*>>& waiting, Signal signal) {
  const auto first = waiting.lower_bound({signal, nullptr});
  return first != waiting.end() && first->first == signal ? first->second : nullptr;
}

// A diagnosis is drawn from a request's merged constraints, so it lasts no longer than they do.
std::vector<Signal> policy_signals(const RequestCopy& demand) {
  // These two subjects may be why the request could not be merged at all.
  std::vector<table::PolicySubject> subjects = {table::every_request,
                                                table::policy_subject(demand.app)};
  for (Shape* shape : demand.shapes)
    std::ranges::copy(shape->query().subjects(), std::back_inserter(subjects));
  return transformed(subjects, table::change_of_policy);
}

}  // namespace

void Lane::put(PendingRequest& waiter, std::uint64_t turn) {
  const auto [found, fresh] = by_app.try_emplace(waiter.demand.app);
  auto& [app, app_requests] = *found;
  if (!fresh) order.erase(app_requests.rank);
  app_requests.waiters[{waiter.demand.priority, waiter.demand.id}] = &waiter;
  rank_in_lane(*this, app, app_requests, turn);
}

void Lane::remove(const PendingRequest& waiter) {
  const auto found = by_app.find(waiter.demand.app);
  auto& [app, app_requests] = *found;
  app_requests.waiters.erase({waiter.demand.priority, waiter.demand.id});
  order.erase(app_requests.rank);
  if (!app_requests.waiters.empty())
    return rank_in_lane(*this, app, app_requests, app_requests.rank.turn);
  by_app.erase(found);
}

void SchedulingQueue::catch_up(Evaluator& evaluator, const Snapshot& view, Instant now) {
  if (waiters_.size() > (2 * table::request_index().size(view)) + spare_waiters) *this = {};
  read_new_requests(evaluator.cache(), view);
  follow_signals(evaluator, view);
  while (!alarms_.empty() && alarms_.begin()->first <= now) send_back(*alarms_.begin()->second);
  while (!to_review_.empty()) review(view, **to_review_.begin());
}

void SchedulingQueue::review(const Snapshot& view, PendingRequest& waiter) {
  if (!waiter.demand.is_current(view)) {
    withdraw(waiter);
    waiters_.erase(waiters_.find(waiter.demand.key));
    return;
  }
  const std::uint64_t turn = turn_of(view, waiter.demand.app);
  if (!std::exchange(waiter.is_in_order, true)) {
    main_lane(waiter).put(waiter, turn);
    for (const RequestCopy::Place& place : strict_places(waiter.demand))
      by_place_[{place.name, place.relaxed}][waiter.line].put(waiter, turn);
    list_open_lanes(*waiter.line);
  }
  // Updating all its lanes would make a grant cost as much as the request has places.
  for (Lane* lane : std::exchange(waiter.met_in, {})) lane->put(waiter, turn);
  to_review_.erase(&waiter);
}

void SchedulingQueue::read_new_requests(Cache& cache, const Snapshot& view) {
  const auto list = table::newest_requests();
  for (auto request = list.first(view); request; request = list.next(view, request)) {
    const std::uint64_t revision = view.get(request[&table::RequestRecord::revision]);
    if (revision <= revisions_) break;
    if (const auto known = waiters_.find(key_of(view, request)); known != waiters_.end()) {
      if (known->second.demand.revision == revision) continue;
      withdraw(known->second);
      waiters_.erase(known);
    }
    auto demand = RequestCopy::read(view, request, cache);
    if (!demand) continue;
    PendingRequest& waiter = waiters_[demand->key];
    waiter.demand = std::move(*demand);
    send_back(waiter);
  }
  revisions_ = view.get(table::busy[&table::Busy::revisions]);
}

void SchedulingQueue::follow_signals(Evaluator& evaluator, const Snapshot& view) {
  bool nodes_changed = false;
  std::vector<Slot> released;
  const auto hear = [&](Signal signal) {
    nodes_changed = nodes_changed || signal == table::node_changed;
    if (const auto slot = table::slot_released(signal)) released.push_back(*slot);
    while (WaitingLine* line = first_for(watchers_, signal)) set_watch(*line, {});
    while (PendingRequest* waiter = first_for(confined_, signal)) send_back(*waiter);
    while (PendingRequest* waiter = first_for(by_policy_, signal)) send_back(*waiter);
  };
  const bool any_waits = !watchers_.empty() || !by_policy_.empty();
  if (any_waits && !table::for_each_signal(view, signals_, hear)) {
    // Some signals are lost. These two wake all that waits.
    hear(table::change_of_policy(table::every_request));
    hear(table::node_changed);
  }
  if (!nodes_changed) follow_releases(evaluator, view, released);
  // Nobody holds out for a host that has gone.
  for (auto next = alarms_.begin(); nodes_changed && next != alarms_.end();) {
    PendingRequest& waiter = *(next++)->second;
    if (best_locality(view, waiter.demand) != waiter.confinement->holds_out_for) send_back(waiter);
  }
  signals_ = table::signals_sent(view);
}

// Only the nodes that lost a container are looked at, so the size of the cluster plays no part.
void SchedulingQueue::follow_releases(Evaluator& evaluator, const Snapshot& view,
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
      if (line.condition.may_have_room(evaluator, view, slots)) set_watch(line, {});
      next = rack_watchers_.upper_bound({rack, &line});
    }
  }
}

void SchedulingQueue::expect_grants() {
  std::set<WaitingLine*> hopeful;
  for (const auto& [signal, line] : watchers_) {
    if (table::comes_with_a_grant(signal)) hopeful.insert(line);
  }
  for (WaitingLine* line : hopeful) set_watch(*line, {});
  while (!confined_.empty()) send_back(*confined_.begin()->second);
}

std::vector<Lane*> SchedulingQueue::lanes_for(const Snapshot& view, Slot offered) {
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
      if (line->is_open()) lanes.push_back(&lane);
    }
  }
  return lanes;
}

bool SchedulingQueue::awaits(Signal signal) const {
  return first_for(watchers_, signal) != nullptr || first_for(confined_, signal) != nullptr;
}

void SchedulingQueue::set_watch(WaitingLine& line, Watch watch) {
  for (const Signal signal : line.watch.signals) watchers_.erase({signal, &line});
  for (const Index rack : line.watch.racks) rack_watchers_.erase({rack, &line});
  line.watch = std::move(watch);
  for (const Signal signal : line.watch.signals) watchers_.emplace(signal, &line);
  for (const Index rack : line.watch.racks) rack_watchers_.emplace(rack, &line);
  list_open_lanes(line);
}

void SchedulingQueue::list_open_lanes(WaitingLine& line) {
  open_relaxed_.erase(&line.relaxed);
  open_strict_.erase(&line.strict);
  if (!line.is_open()) return;
  if (!line.relaxed.by_app.empty()) open_relaxed_.insert(&line.relaxed);
  if (!line.strict.by_app.empty()) open_strict_.insert(&line.strict);
}

void SchedulingQueue::put_behind(PendingRequest& waiter, Diagnosis diagnosis) {
  move(waiter, diagnosis.condition, diagnosis.levels);
  set_watch(*waiter.line, std::move(diagnosis.watch));
  waiter.policies = policy_signals(waiter.demand);
  for (const Signal signal : waiter.policies) by_policy_.emplace(signal, &waiter);
  waiter.confinement = diagnosis.confinement;
  if (!waiter.confinement) return;
  confined_.emplace(table::grant_of(waiter.demand.key), &waiter);
  if (const auto end = waiter.confinement->end_of_wait) alarms_.emplace(*end, &waiter);
}

// The waiter takes its place in the line's order at the next catch_up.
void SchedulingQueue::move(PendingRequest& waiter, const Tree& condition,
                           std::span<const std::string> levels) {
  const auto [found, fresh] = lines_.try_emplace(condition, condition, levels);
  WaitingLine& line = found->second;
  line.key = &found->first;
  ++line.members;
  if (waiter.line != nullptr) withdraw(waiter);
  waiter.line = &line;
  to_review_.insert(&waiter);
}

// Removes the waiter from every index that points to it, except waiters_.
void SchedulingQueue::withdraw(PendingRequest& waiter) {
  leave_order(waiter);
  for (const Signal signal : std::exchange(waiter.policies, {}))
    by_policy_.erase({signal, &waiter});
  if (const auto confinement = std::exchange(waiter.confinement, {})) {
    confined_.erase({table::grant_of(waiter.demand.key), &waiter});
    if (confinement->end_of_wait) alarms_.erase({*confinement->end_of_wait, &waiter});
  }
  WaitingLine& line = *std::exchange(waiter.line, nullptr);
  if (--line.members > 0) return;
  set_watch(line, {});
  lines_.erase(lines_.find(*line.key));
}

void SchedulingQueue::leave_order(PendingRequest& waiter) {
  to_review_.erase(&waiter);
  if (!std::exchange(waiter.is_in_order, false)) return;
  waiter.met_in.clear();
  main_lane(waiter).remove(waiter);
  for (const RequestCopy::Place& place : strict_places(waiter.demand)) {
    const auto found = by_place_.find({place.name, place.relaxed});
    auto& lanes = found->second;
    Lane& lane = lanes.at(waiter.line);
    lane.remove(waiter);
    if (lane.by_app.empty()) lanes.erase(waiter.line);
    if (lanes.empty()) by_place_.erase(found);
  }
  list_open_lanes(*waiter.line);
}

Walk::Walk(SchedulingQueue& queue, const Snapshot& view, std::string_view app, Slot offered,
           const ShareOrder& shares)
    : queue_(queue), view_(view), shares_(shares) {
  for (Lane* lane : queue.lanes_for(view, offered)) {
    if (app.empty()) {
      positions_.emplace(lane->order.begin()->first, LanePosition{lane, lane->order.begin()});
    } else if (const auto own = lane->by_app.find(app); own != lane->by_app.end()) {
      admit(*lane, own->second);
    }
  }
}

PendingRequest* Walk::next() {
  for (;;) {
    // An application's true rank is never before the one that it has in its lane. But a lane knows
    // nothing of shares, so with several queues every application is admitted at once.
    while (!positions_.empty() &&
           (shares_.has_queues() || queues_.empty() ||
            positions_.begin()->first < queues_.begin()->second.apps.begin()->first))
      admit_next_app();
    if (queues_.empty()) return nullptr;
    choose_queue();
    PendingRequest* waiter = first().cursors.begin()->second.at->second;
    if (!skipped_.contains(waiter->line)) {
      queue_.to_review_.insert(waiter);
      return waiter;
    }
    skip_line();
  }
}

// Of queues with equal shares, the one whose application's turn it is goes first.
void Walk::choose_queue() {
  current_ = nullptr;
  for (auto& [word, position] : queues_) {
    if (!position.key) position.key = shares_.key(view_, QueueRef{word});
    if (current_ == nullptr || std::tie(position.key, position.apps.begin()->first) <
                                   std::tie(current_->key, current_->apps.begin()->first))
      current_ = &position;
  }
}

// A grant changes the shares of its queue's ancestors, and so the keys of the queues below them.
void Walk::served() {
  const auto top_of = [&](QueueRef queue) {
    while (shares_.parent(shares_.parent(queue))) queue = shares_.parent(queue);
    return queue;
  };
  const QueueRef top = top_of(first().queue);
  for (auto& [word, position] : queues_) {
    if (!top || top_of(QueueRef{word}) == top) position.key.reset();
  }
  rerank(first());
}

void Walk::skip_waiter() {
  AppPosition& position = first();
  Cursor cursor = position.cursors.extract(position.cursors.begin()).mapped();
  if (++cursor.at != cursor.end) position.cursors.emplace(cursor.at->first, cursor);
  rerank(position);
}

void Walk::skip_line() {
  AppPosition& position = first();
  skipped_.insert(position.cursors.extract(position.cursors.begin()).mapped().at->second->line);
  rerank(position);
}

void Walk::admit_next_app() {
  auto [lane, at] = positions_.extract(positions_.begin()).mapped();
  const AppRequests& app_requests = *at->second;
  if (skipped_.contains(app_requests.waiters.begin()->second->line)) return;
  admit(*lane, app_requests);
  if (++at != lane->order.end()) positions_.emplace(at->first, LanePosition{lane, at});
}

void Walk::admit(Lane& lane, const AppRequests& app_requests) {
  const auto head = app_requests.waiters.begin();
  queue_.to_review_.insert(head->second);  // The review updates the application's turn.
  head->second->met_in.insert(&lane);
  AppPosition& position = app_positions_[app_requests.rank.app];
  if (shares_.has_queues()) position.queue = table::queue_of(view_, app_requests.rank.app);
  position.cursors.emplace(head->first, Cursor{head, app_requests.waiters.end()});
  rerank(position);
}

void Walk::rerank(AppPosition& position) {
  auto& apps = queues_[position.queue.word].apps;
  if (const auto old = std::exchange(position.rank, {})) apps.erase(*old);
  if (position.cursors.empty()) {
    if (apps.empty()) queues_.erase(position.queue.word);
    return;
  }
  const RequestCopy& demand = position.cursors.begin()->second.at->second->demand;
  position.rank = Rank{turn_of(view_, demand.app), demand.priority, demand.id, demand.app};
  apps.emplace(*position.rank, &position);
}

}  // namespace berth::engine
