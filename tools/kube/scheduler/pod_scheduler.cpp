// This is the part of the scheduler that decides which pods to try, and when.

#include "pod_scheduler.hpp"

namespace berth::kube {
namespace {

using namespace std::chrono_literals;

// Any process may change the table, and none of them tells us.
constexpr auto poll_interval = 20ms;

// A controller makes a claim from each template, and then names it in the pod's status.
bool awaits_claims(const Pod& pod) {
  return std::ranges::any_of(pod.devices.claims, [](const DeviceClaimUse& use) {
    return use.claim.empty() && !use.claim_template.empty();
  });
}

}  // namespace

PodScheduler::PodScheduler(Table table, Api& api, Monitor& monitor, std::string name,
                           Clock::duration overdue, const std::string& rack_label)
    : table_(std::move(table)),
      api_(api),
      monitor_(monitor),
      name_(std::move(name)),
      overdue_(overdue),
      mirror_(table_, {.rack_label = rack_label,
                       .log = log,
                       .on_waiting = std::bind_front(&PodScheduler::on_pod_change, this)}) {}

// The mirror calls this from its watches' threads. A lease that a task fails to release runs out.
void PodScheduler::on_pod_change(const std::string& id, const Pod* waiting) {
  if (waiting == nullptr) {
    inbox_.add([this, id] {
      queue_.remove(id);
      renewed_.erase(id);
      release_claims(id);  // This waits for the mirror, so a bound pod is in before its room goes.
      foreign_.put(id, std::nullopt, leases_);
      leases_.release(nomination_id(id));
      reservation_.release(id);
    });
  } else if (waiting->scheduler != name_) {
    auto nominee = waiting->nominated_node.empty() ? std::nullopt : std::optional(*waiting);
    inbox_.add([this, id, nominee = std::move(nominee)] { foreign_.put(id, nominee, leases_); });
  } else if (!waiting->gated && !awaits_claims(*waiting)) {
    inbox_.add([this, pod = *waiting] { queue_.put(pod); });
  }
}

ApiDispatcher::Done PodScheduler::if_still_queued(
    const QueuedPod& queued, std::function<void(QueuedPod&, const std::string&)> then) {
  return [this, id = queued.id, then = std::move(then)](const std::string& failure) {
    if (QueuedPod* still = queue_.find(id)) then(*still, failure);
  };
}

// ---- The loop

void PodScheduler::run(const std::stop_token& stop) {
  for (Clock::time_point until; !stop.stop_requested();) {
    // This is asked first, so that the inbox has every pod of a list that made the mirror ready.
    const bool was_ready = monitor_.ready();
    if (until > Clock::now()) inbox_.run_one(stop, std::min(until, renewal_due_));
    for (std::size_t left = inbox_.load(); left > 0; --left) inbox_.run_one(stop, {});
    monitor_.waiting = queue_.size();
    try {
      if (Clock::now() >= renewal_due_) renew_leases();
      const bool may_schedule =
          was_ready && monitor_.ready() && Clock::now() < api_.may_send_until();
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
  renewal_due_ = Clock::now() + leases_.length() / 4;
  foreign_.review();
  std::erase_if(renewed_, [this](const std::string& id) {
    const auto held = leases_.renew(id);
    return !held || !held->lease_expiry;
  });
}

// Schedules one pod or gang, if one is due. Returns when to step again, unless the inbox has work.
Clock::time_point PodScheduler::step() {
  if (!std::exchange(has_begun_, true)) finish_started_gangs();
  const auto next = std::min(
      {Clock::now() + 1s, claim_binder_.poll(), queue_.activate_due(), activate_if_changed()});
  QueuedPod* first = queue_.first_active();
  if (first == nullptr || dispatcher_.is_full()) return next;
  schedule_one(*first);
  return {};
}

// An earlier process was ended while it bound these gangs, and the room that it found is theirs.
void PodScheduler::finish_started_gangs() {
  for (const auto& [key, members] : queue_.gangs()) {
    QueuedPod& pod = **members.begin();
    if (!mirror_.gang_of(pod).is_loose() && placed_of_gang(table_, pod) > 0) schedule_one(pod);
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
  const std::pair state(table_.version(), mirror_.revision());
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
  const auto gang = queue_.take(first, /*with_gang=*/!mirror_.gang_of(first).is_loose());
  try {
    std::vector<QueuedPod*> waiting = still_to_place(gang);
    if (waiting.empty()) return;
    const Timer timer(monitor_.decide);
    std::vector<const Pod*> pods(waiting.begin(), waiting.end());
    const auto [count, has_started, obstacle, unchecked] = check_quorum(mirror_, pods);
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
    const auto held = table_.allocation(each->id);
    if (!held) {
      waiting.push_back(each);
      must_wait = must_wait || is_backing_off || each->is_busy;
    } else if (!held->lease_expiry) {
      queue_.retry_at(*each, Clock::now() + leases_.length());  // The mirror is about to say so.
    } else if (!each->is_busy && !is_backing_off) {
      // An earlier process may have taken the place, and this one holds no claims there. If they
      // refuse it, its lease is left to run out, as that process's Binding may be in flight.
      const std::string refusal = mirror_.claims()->hold(*each, held->node);
      refusal.empty() ? bind({&each, 1}, {*held}, Hold::kept) : back_off(*each, refusal);
    }
  }
  if (must_wait) waiting.clear();
  return waiting;
}

// ---- Saying no

void PodScheduler::back_off(QueuedPod& queued, const std::string& failure) {
  log(fmt::format("{}: {}", PodName::of(queued.id).text(), failure));
  queue_.retry_at(queued, queued.failure_backoff.extend());
  update_condition(queued,
                   {.message = failure, .is_unschedulable = false, .keeps_nomination = true});
}

void PodScheduler::refuse(QueuedPods gang, const PodCondition& condition) {
  for (QueuedPod* each : gang) {
    if (!condition.keeps_nomination) renewed_.erase(nomination_id(each->id));
    queue_.add_unschedulable(*each);
    update_condition(*each, condition);
  }
}

// In a busy cluster the numbers in a message never stop changing, so a pod's condition is written
// ever more seldom.
void PodScheduler::update_condition(QueuedPod& queued, const PodCondition& condition) {
  const bool is_written = queued.condition_message == condition.message &&
                          (condition.keeps_nomination || queued.nominated_node.empty());
  if (is_written || queued.is_updating_condition) return;
  if (Clock::now() < queued.condition_backoff.until())
    return queue_.retry_at(queued, queued.condition_backoff.until());
  queued.is_updating_condition = true;
  const auto end = [this](QueuedPod& done, const std::string& /*failure*/) {
    done.is_updating_condition = false;
    // By then it will be known whether the condition was heard, and is still true.
    queue_.retry_at(done, done.condition_backoff.extend());
  };
  dispatcher_.set_condition(queued, condition, if_still_queued(queued, end));
}

}  // namespace berth::kube
