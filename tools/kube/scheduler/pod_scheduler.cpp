#include "pod_scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>

#include "kube/mirror/claim_placement.hpp"

namespace berth::kube {
namespace {

using namespace std::chrono_literals;

// Any process may change the table, and none of them tells us.
constexpr auto poll_interval = 20ms;

std::vector<const Pod*> pods_of(std::span<QueuedPod* const> gang) {
  std::vector<const Pod*> pods;
  for (const QueuedPod* each : gang) pods.push_back(&each->pod);
  return pods;
}

// Returns nothing if Berth checks all that the pods use.
std::string unchecked_in(const ClaimLedger& ledger, std::span<const Pod* const> pods) {
  for (const Pod* pod : pods) {
    const std::string& own = pod->rules.unchecked;
    const std::string what = own.empty() ? ledger.unchecked_in(*pod) : own;
    if (what.empty()) continue;
    return fmt::format("{}{}, and will not guess: give {} to another scheduler", unchecked_words,
                       what, PodName::of(pod->id).text());
  }
  return "";
}

// A controller makes a claim from each template, and then names it in the pod's status.
bool awaits_claims(const Pod& pod) {
  return std::ranges::any_of(pod.devices.claims, [](const DeviceClaimUse& use) {
    return use.claim.empty() && !use.claim_template.empty();
  });
}

// A provisioner that has given up may lack room on the node or in its whole zone. Another node of
// that zone would score much the same, and so be tried next.
void shun(const Node& node, std::vector<Preference>& shunned) {
  constexpr std::size_t most_shunned = 32;
  if (shunned.size() >= most_shunned) shunned.erase(shunned.begin(), shunned.begin() + 2);
  for (const char* key : {node_name_label, "topology.kubernetes.io/zone"}) {
    if (const auto label = node.labels.find(key);
        label != node.labels.end() && !label->second.empty())
      shunned.push_back({.expression = fmt::format("{}={}", key, label->second), .weight = -2});
  }
}

void add_preferences(const std::vector<Preference>& more, Scheduler& scheduler, Member& member) {
  if (more.empty()) return;
  Request request = member.request.request();
  std::ranges::copy(more, std::back_inserter(request.prefer));
  member.request = scheduler.prepare(request);
}

}  // namespace

void release_leftovers(const Table& table, bool places) {
  Producer(table).release_job(overdue_job);
  for (const Allocation& each : table.allocations().items) {
    const bool is_place = each.id.starts_with(pod_id_prefix) && each.lease_expiry;
    if (each.id.starts_with(nominated_prefix) || (places && is_place))
      Producer(table).release(each.id);
  }
}

PodScheduler::PodScheduler(Table table, Api& api, Binder& binder, Monitor& monitor,
                           std::string name, Clock::duration overdue,
                           ApiDispatcher::Deadline may_send_until)
    : table_(std::move(table)),
      scheduler_(table_, {.threads = 1}),
      binder_(binder),
      monitor_(monitor),
      name_(std::move(name)),
      overdue_(overdue),
      may_send_until_(std::move(may_send_until)),
      claim_binder_(dispatcher_, std::bind_front(&PodScheduler::post, this)),
      dispatcher_(api, binder, monitor, name_, may_send_until_) {}

// ---- Work from other threads

void PodScheduler::post(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  inbox_.push_back(std::move(task));
  posted_.notify_one();
}

void PodScheduler::run_inbox(const std::stop_token& stop, Clock::time_point until) {
  std::unique_lock lock(mutex_);
  if (until > Clock::now())
    posted_.wait_until(lock, stop, until, [this] { return !inbox_.empty(); });
  const auto all = std::exchange(inbox_, {});
  lock.unlock();
  for (const auto& task : all) {
    try {
      task();
    } catch (const Error& error) {
      log(error.what());  // A lease that could not be released will run out.
    }
  }
  monitor_.waiting = queue_.size();
}

void PodScheduler::on_pod_change(const std::string& id, const Pod* waiting) {
  if (waiting == nullptr) {
    post([this, id] {
      queue_.remove(id);
      leases_.erase(id);
      foreign_.put(id, std::nullopt, binder_);
      release_hold(id);
      binder_.release(nomination_id(id));
      reservation_.release(id);
    });
  } else if (waiting->scheduler != name_) {
    auto nominee = waiting->nominated_node.empty() ? std::nullopt : std::optional(*waiting);
    post([this, id, nominee = std::move(nominee)] { foreign_.put(id, nominee, binder_); });
  } else if (!waiting->gated && !awaits_claims(*waiting)) {
    post([this, pod = *waiting] { queue_.put(pod); });
  }
}

ApiDispatcher::Done PodScheduler::when_done(
    const QueuedPod& queued, std::function<void(QueuedPod&, const std::string&)> then) {
  return [this, id = queued.pod.id, then = std::move(then)](const std::string& failure) {
    post([this, id, then, failure] {
      if (QueuedPod* still = queue_.find(id)) then(*still, failure);
    });
  };
}

// ---- The loop

void PodScheduler::run(const std::stop_token& stop, Mirror& mirror) {
  mirror_ = &mirror;
  for (Clock::time_point until; !stop.stop_requested();) {
    // This is asked first, so that the inbox has every pod of a list that made the mirror ready.
    const bool was_ready = monitor_.ready();
    run_inbox(stop, std::min(until, renewal_due_));
    try {
      if (Clock::now() >= renewal_due_) renew_leases();
      const bool may_schedule = was_ready && monitor_.ready() && Clock::now() < may_send_until_();
      until = may_schedule ? step() : Clock::now() + poll_interval;
    } catch (const Error& error) {
      log(error.what());
      pause(stop, 1s);
    }
  }
}

// A write that is in doubt may have taken effect. Its room is held until the mirror or another try
// tells, however long the API server is away.
void PodScheduler::renew_leases() {
  renewal_due_ = Clock::now() + binder_.lease() / 4;
  foreign_.review();
  std::erase_if(leases_, [this](const std::string& id) {
    const auto held = binder_.renew(id);
    return !held || !held->lease_expiry;
  });
}

// Schedules one pod or gang, if one is due. Returns when to step again, unless the inbox has work.
Clock::time_point PodScheduler::step() {
  if (!std::exchange(has_begun_, true)) finish_started_gangs();
  const auto next = std::min({Clock::now() + 1s, claim_binder_.poll(*mirror_),
                              queue_.activate_due(), activate_if_changed()});
  if (dispatcher_.is_full() || !queue_.has_active()) return next;
  schedule_one(*queue_.pop());
  return {};
}

// An earlier process was ended while it bound these gangs, and the room that it found is theirs.
void PodScheduler::finish_started_gangs() {
  for (QueuedPod* first : queue_.gangs()) {
    if (!mirror_->gang_of(first->pod).is_loose() && placed_of_gang(table_, first->pod) > 0)
      schedule_one(*first);
  }
}

// Any change might help some pod, and a try is cheap. So all get one, but for at most a fifth of
// the time. Returns when to look again.
Clock::time_point PodScheduler::activate_if_changed() {
  if (!queue_.has_unschedulable()) return Clock::time_point::max();
  const auto now = Clock::now();
  const auto allowed =
      activated_at_ + std::max<Clock::duration>(poll_interval, 5 * time_on_failures_);
  if (now < allowed) return allowed;
  const std::pair state(table_.version(), mirror_->revision());
  if (std::exchange(seen_, state) != state) {
    queue_.activate_unschedulable();
    activated_at_ = now;
    time_on_failures_ = {};
  }
  return now + poll_interval;
}

// ---- One pod or gang

void PodScheduler::schedule_one(QueuedPod& first) {
  const auto start = Clock::now();
  const bool is_alone = mirror_->gang_of(first.pod).is_loose();
  const auto gang = is_alone ? std::vector{&first} : queue_.pop_gang(first);
  try {
    std::vector<QueuedPod*> waiting = still_to_place(gang);
    if (waiting.empty()) return;
    const Timer timer(monitor_.decide);
    std::vector<const Pod*> pods = pods_of(waiting);
    const auto [count, has_started, obstacle, unchecked] = check_quorum(table_, *mirror_, pods);
    if (count == 0) {
      release_reservation(waiting);
      return refuse(waiting, {.message = obstacle, .is_unschedulable = false});
    }
    std::ranges::transform(pods, waiting.begin(),
                           [&](const Pod* pod) { return queue_.find(pod->id); });
    place(std::span(waiting).first(count), has_started);
    const bool is_placed = waiting[0]->is_busy && waiting[0]->victims.empty();
    if (!is_placed) time_on_failures_ += Clock::now() - start;
    if (count == waiting.size()) return;
    if (is_placed) return queue_.activate(*waiting[count]);
    refuse(std::span(waiting).subspan(count), {.message = "it waits for earlier pods of its gang"});
  } catch (const Error& error) {
    for (QueuedPod* each : gang) back_off(*each, error.what());
  }
}

// A pod that holds a place may be bound there already, so it can go nowhere else.
std::vector<QueuedPod*> PodScheduler::still_to_place(QueuedPods gang) {
  std::vector<QueuedPod*> waiting;
  bool must_wait = false;
  for (QueuedPod* each : gang) {
    const bool is_backing_off = Clock::now() < each->failure_backoff.until();
    if (is_backing_off) queue_.retry_at(*each, each->failure_backoff.until());
    const auto held = table_.allocation(each->pod.id);
    if (!held) {
      waiting.push_back(each);
      must_wait = must_wait || is_backing_off || each->is_busy;
    } else if (!held->lease_expiry) {
      queue_.retry_at(*each, Clock::now() + binder_.lease());  // The mirror is about to say so.
    } else if (!each->is_busy && !is_backing_off) {
      bind_again(*each, held->node);
    }
  }
  if (must_wait) waiting.clear();
  return waiting;
}

void PodScheduler::place(QueuedPods gang, bool has_started) {
  const std::vector<const Pod*> pods = pods_of(gang);
  PreparedPods prepared{.obstacle = mirror_->with_claims(
                            [&](const ClaimLedger& ledger) { return unchecked_in(ledger, pods); })};
  if (prepared.obstacle.empty()) prepared = prepare_pods(*mirror_, scheduler_, pods, has_started);
  if (!prepared.obstacle.empty()) {
    for (const Pod* pod : pods) binder_.release(nomination_id(pod->id));
    release_reservation(gang);
    withdraw_claims(pods, false);
    return refuse(gang, {.message = prepared.obstacle, .is_unschedulable = prepared.lacks_nodes});
  }
  for (std::size_t i = 0; i < gang.size(); ++i)
    add_preferences(gang[i]->shunned, scheduler_, prepared.members[i]);
  prepared.options.lease = binder_.lease();
  for (const Pod* pod : pods) {
    if (binder_.renew(nomination_id(pod->id)))
      prepared.options.evict.push_back(nomination_id(pod->id));
  }
  prepared.options.may_evict =
      foreign_.hold(table_, *mirror_, binder_, pods.back()->priority.value_or(0));
  for (std::size_t i = 0; i < pods.size(); ++i)
    keep_to_nominees(table_, *pods[i], prepared.members[i]);
  reservation_.release_if_enough(*mirror_, pods, prepared);
  const Outcome outcome =
      place_pods(*mirror_, scheduler_, pods, prepared.members, prepared.options);
  if (!outcome.placed()) {
    withdraw_claims(pods, true);
    return preempt(gang, prepared, summary_of(*outcome.failure));
  }
  release_reservation(gang);
  if (!outcome.evicted.empty()) foreign_.review();
  std::vector<Binding> places;
  places.reserve(gang.size());
  for (const Allocation& each : outcome.allocations)
    places.push_back({PodName::of(each.id), each.node});
  // The others of a gang cannot be unbound, so a member that is refused keeps its place.
  bind_claims(gang, places, mirror_->gang_of(*pods[0]).is_loose() ? Hold::fresh : Hold::kept);
}

// ---- Binding

// An earlier process may have taken the place, and this one holds no claims there. If they refuse
// it, its lease is left to run out, as that process's Binding may be in flight.
void PodScheduler::bind_again(QueuedPod& queued, const std::string& node) {
  const std::string refusal = hold_claims(*mirror_, queued.pod, node);
  if (!refusal.empty()) return back_off(queued, refusal);
  bind_claims(std::array{&queued}, {{PodName::of(queued.pod.id), node}}, Hold::kept);
}

// No pod of a gang is bound until all have their claims.
void PodScheduler::bind_claims(QueuedPods gang, const std::vector<Binding>& places, Hold hold) {
  std::vector<Binding> with_claims;
  for (std::size_t i = 0; i < gang.size(); ++i) {
    gang[i]->is_busy = true;
    gang[i]->victims.clear();
    leases_.insert(gang[i]->pod.id);
    if (mirror_->need_matching(gang[i]->pod)) with_claims.push_back(places[i]);
  }
  claim_binder_.start(*mirror_, with_claims, [this, places, hold](const std::string& failure) {
    for (const Binding& place : places) {
      QueuedPod* queued = queue_.find(place.pod.id());
      if (queued != nullptr && failure.empty()) {
        bind(*queued, place, hold);
        continue;
      }
      binder_.release(place.pod.id());
      if (queued == nullptr) continue;
      if (const auto state = table_.node(place.node)) shun(state->node, queued->shunned);
      end_binding(*queued, failure);
    }
  });
}

void PodScheduler::bind(QueuedPod& queued, const Binding& place, Hold hold) {
  dispatcher_.bind(place, hold,
                   when_done(queued, std::bind_front(&PodScheduler::end_binding, this)));
}

void PodScheduler::end_binding(QueuedPod& queued, const std::string& failure) {
  queued.is_busy = false;
  if (failure.empty()) return queue_.retry_at(queued, Clock::now() + binder_.lease());
  back_off(queued, failure);
  if (!table_.allocation(queued.pod.id)) release_hold(queued.pod.id);
}

// If there is anything to take back, this throws, so that the pods are tried again after a pause.
void PodScheduler::withdraw_claims(std::span<const Pod* const> pods, bool lacks_room) {
  std::string released;
  for (const Pod* pod : pods) {
    const auto writes = mirror_->with_claims(
        [&](ClaimLedger& ledger) { return ledger.devices.withdraw(*pod, lacks_room); });
    for (const DeviceWrite& write : writes) {
      released = write.claim.key;
      dispatcher_.write(device_call(write), [released](const std::string& failure) {
        if (!failure.empty()) log(fmt::format("cannot release {}: {}", released, failure));
      });
    }
  }
  if (!released.empty())
    throw Error(ErrorCode::conflict, "it has no place, and lets go of the claim " + released);
}

// The table does not show that volumes or devices are free again, so the pods that wait are told.
void PodScheduler::release_hold(const std::string& id) {
  if (mirror_->with_claims([&](ClaimLedger& ledger) { return ledger.release(id); })) seen_ = {};
}

// ---- Preempting

bool PodScheduler::awaits_victims(QueuedPods gang) {
  const auto is_in_table = [this](const std::string& id) {
    return table_.allocation(id).has_value();
  };
  return std::ranges::all_of(
             gang,
             [&](const QueuedPod* each) { return is_in_table(nomination_id(each->pod.id)); }) &&
         std::ranges::any_of(gang[0]->victims, is_in_table);
}

void PodScheduler::preempt(QueuedPods gang, const PreparedPods& prepared, const std::string& why) {
  QueuedPod& first = *gang[0];
  if (awaits_victims(gang)) {
    return refuse(gang, {.message = why + ". Pods of lower priority are making way",
                         .keeps_nomination = true});
  }
  first.victims.clear();
  std::optional<Nomination> nomination;
  if (prepared.may_preempt)
    nomination = nominate(table_, *mirror_, scheduler_, binder_, pods_of(gang), prepared);
  if (!nomination) {
    hold_if_overdue(gang, prepared);
    return refuse(gang, {.message = why});
  }
  foreign_.review();
  first.victims = nomination->victims;
  first.is_busy = true;
  for (const QueuedPod* each : gang) leases_.insert(nomination_id(each->pod.id));
  std::erase_if(nomination->victims, [this](const std::string& id) {
    const auto victim = mirror_->pod(id);
    return !victim || victim->terminating;
  });
  dispatcher_.preempt(std::move(nomination->places), std::move(nomination->victims),
                      when_done(first, [this](QueuedPod& done, const std::string& failure) {
                        done.is_busy = false;
                        if (failure.empty()) return queue_.activate(done);
                        done.victims.clear();
                        back_off(done, failure);
                      }));
}

// ---- Holding room

// A gang waits from when its last pod was made.
void PodScheduler::hold_if_overdue(QueuedPods gang, const PreparedPods& prepared) {
  if (mirror_->gang_of(gang[0]->pod).is_loose()) return release_reservation(gang);
  const auto due = std::ranges::max(gang, {}, &QueuedPod::waiting_since)->waiting_since + overdue_;
  if (Clock::now() < due) return queue_.retry_at(*gang[0], due);
  reservation_.hold(pods_of(gang), prepared);
}

void PodScheduler::release_reservation(QueuedPods gang) {
  for (const QueuedPod* each : gang) reservation_.release(each->pod.id);
}

// ---- Saying no

void PodScheduler::back_off(QueuedPod& queued, const std::string& failure) {
  log(fmt::format("{}: {}", PodName::of(queued.pod.id).text(), failure));
  queued.failure_backoff.extend();
  queue_.retry_at(queued, queued.failure_backoff.until());
  update_condition(queued,
                   {.message = failure, .is_unschedulable = false, .keeps_nomination = true});
}

void PodScheduler::refuse(QueuedPods gang, const PodCondition& condition) {
  for (QueuedPod* each : gang) {
    if (!condition.keeps_nomination) leases_.erase(nomination_id(each->pod.id));
    queue_.add_unschedulable(*each);
    update_condition(*each, condition);
  }
}

// In a busy cluster the numbers in a message never stop changing, so a pod's condition is written
// ever more seldom.
void PodScheduler::update_condition(QueuedPod& queued, const PodCondition& condition) {
  const Pod& pod = queued.pod;
  if (pod.condition_message == condition.message &&
      (condition.keeps_nomination || pod.nominated_node.empty()))
    return;
  if (!queued.is_updating_condition && Clock::now() >= queued.condition_backoff.until()) {
    queued.is_updating_condition = true;
    dispatcher_.set_condition(pod, condition,
                              when_done(queued, [this](QueuedPod& done, const std::string&) {
                                done.is_updating_condition = false;
                                done.condition_backoff.extend();
                                // By then it will be known whether that was heard, and is still
                                // true.
                                queue_.retry_at(done, done.condition_backoff.until());
                              }));
  } else if (!queued.is_updating_condition) {
    queue_.retry_at(queued, queued.condition_backoff.until());
  }
}

}  // namespace berth::kube
