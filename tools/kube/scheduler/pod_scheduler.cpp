#include "pod_scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kube/client/pause.hpp"

namespace berth::kube {
namespace {

using namespace std::chrono_literals;

// Any process may change the table, and none of them tells us.
constexpr auto glance = 20ms;

std::vector<const Pod*> pods_of(std::span<Waiter* const> party) {
  std::vector<const Pod*> pods;
  for (const Waiter* each : party) pods.push_back(&each->pod);
  return pods;
}

// Empty if Berth checks all that they use.
std::string unchecked_in(std::span<const Pod* const> pods) {
  const auto found =
      std::ranges::find_if(pods, [](const Pod* pod) { return !pod->rules.unchecked.empty(); });
  if (found == pods.end()) return "";
  return fmt::format("Berth does not check {}, and will not guess: give {} to another scheduler",
                     (*found)->rules.unchecked, PodName::of((*found)->id).text());
}

}  // namespace

void release_leftovers(const Table& table, bool places) {
  for (const Allocation& each : table.allocations().items) {
    const bool is_place = each.id.starts_with(pod_id_prefix) && each.lease_expiry;
    if (each.id.starts_with(nominated_prefix) || (places && is_place))
      Producer(table).release(each.id);
  }
}

PodScheduler::PodScheduler(Table table, Api& api, Binder& binder, Monitor& monitor,
                           std::string name, Courier::Deadline may_send_until)
    : table_(std::move(table)),
      scheduler_(table_, {.threads = 1}),
      binder_(binder),
      monitor_(monitor),
      name_(std::move(name)),
      may_send_until_(std::move(may_send_until)),
      courier_(api, binder, monitor, name_, may_send_until_) {}

// ---- News from other threads

void PodScheduler::post(std::function<void()> news) {
  const std::scoped_lock lock(mutex_);
  news_.push_back(std::move(news));
  posted_.notify_one();
}

void PodScheduler::take_news(const std::stop_token& stop, Clock::time_point until) {
  std::unique_lock lock(mutex_);
  if (until > Clock::now())
    posted_.wait_until(lock, stop, until, [this] { return !news_.empty(); });
  const auto all = std::exchange(news_, {});
  lock.unlock();
  for (const auto& news : all) news();
  monitor_.waiting = room_.size();
}

void PodScheduler::hear(const std::string& id, const Pod* waiting) {
  if (waiting == nullptr) {
    post([this, id] {
      room_.remove(id);
      leases_.erase(id);
      try {
        binder_.release(room_id(id));
      } catch (const Error& error) {
        log(error.what());  // the lease will run out
      }
    });
  } else if (waiting->scheduler == name_ && !waiting->gated) {
    post([this, pod = *waiting] { room_.put(pod); });
  }
}

Courier::Done PodScheduler::when_done(const Waiter& waiter,
                                      std::function<void(Waiter&, const std::string&)> then) {
  return [this, id = waiter.pod.id, then = std::move(then)](const std::string& failure) {
    post([this, id, then, failure] {
      if (Waiter* still = room_.find(id)) then(*still, failure);
    });
  };
}

// ---- Whose turn it is

void PodScheduler::run(const std::stop_token& stop, Mirror& mirror) {
  mirror_ = &mirror;
  for (Clock::time_point until; !stop.stop_requested();) {
    // Asked first, so that the news has every pod of a list that made the mirror ready.
    const bool was_ready = monitor_.ready();
    take_news(stop, std::min(until, renewal_due_));
    try {
      if (Clock::now() >= renewal_due_) renew_leases();
      const bool may_act = was_ready && monitor_.ready() && Clock::now() < may_send_until_();
      until = may_act ? act() : Clock::now() + glance;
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
  std::erase_if(leases_, [this](const std::string& id) {
    const auto held = binder_.renew(id);
    return !held || !held->lease_expiry;
  });
}

// Gives one turn, if one is due. Returns when to act again, unless there is news.
Clock::time_point PodScheduler::act() {
  if (!std::exchange(has_begun_, true)) finish_started_gangs();
  const auto next = std::min({Clock::now() + 1s, room_.ring_alarms(), wake_if_changed()});
  if (courier_.is_full() || !room_.has_next()) return next;
  take_turn(*room_.next());
  return {};
}

// An earlier process was ended while it bound them, and the room that it had found is theirs.
void PodScheduler::finish_started_gangs() {
  for (Waiter* first : room_.gangs()) {
    if (placed_of_gang(table_, first->pod) > 0) take_turn(*first);
  }
}

// Any change might help some pod, and a try is cheap. So all get one, but for at most a fifth of
// the time. Returns when to look again.
Clock::time_point PodScheduler::wake_if_changed() {
  if (!room_.has_parked()) return Clock::time_point::max();
  const auto now = Clock::now();
  const auto allowed = woke_ + std::max<Clock::duration>(glance, 5 * spent_in_vain_);
  if (now < allowed) return allowed;
  const std::pair state(table_.version(), mirror_->revision());
  if (std::exchange(seen_, state) != state) {
    room_.wake_parked();
    woke_ = now;
    spent_in_vain_ = {};
  }
  return now + glance;
}

// ---- One turn

void PodScheduler::take_turn(Waiter& first) {
  const auto start = Clock::now();
  const std::vector<Waiter*> party = room_.party_of(first);
  try {
    const std::vector<Waiter*> waiting = still_to_place(party);
    if (waiting.empty()) return;
    const Timer timer(monitor_.decide);
    const auto [count, has_started, obstacle] = muster(table_, pods_of(waiting));
    if (count == 0) return refuse(waiting, {.message = obstacle, .is_about_room = false});
    place(std::span(waiting).first(count), has_started);
    const bool is_placed = waiting[0]->is_busy && waiting[0]->victims.empty();
    if (!is_placed) spent_in_vain_ += Clock::now() - start;
    if (count == waiting.size()) return;
    if (is_placed) return room_.wake(*waiting[count]);
    refuse(std::span(waiting).subspan(count), {.message = "it waits for earlier pods of its gang"});
  } catch (const Error& error) {
    for (Waiter* each : party) back_off(*each, error.what());
  }
}

// A pod that holds a place may be bound there already, so it can go nowhere else.
std::vector<Waiter*> PodScheduler::still_to_place(Party party) {
  std::vector<Waiter*> waiting;
  bool must_wait = false;
  for (Waiter* each : party) {
    const bool is_resting = Clock::now() < each->after_failure.until();
    if (is_resting) room_.set_alarm(*each, each->after_failure.until());
    const auto held = table_.allocation(each->pod.id);
    if (!held) {
      waiting.push_back(each);
      must_wait = must_wait || is_resting || each->is_busy;
    } else if (!held->lease_expiry) {
      room_.set_alarm(*each, Clock::now() + binder_.lease());  // the mirror is about to say so
    } else if (!each->is_busy && !is_resting) {
      bind(*each, held->node, Hold::kept);
    }
  }
  if (must_wait) waiting.clear();
  return waiting;
}

void PodScheduler::place(Party party, bool has_started) {
  const std::vector<const Pod*> pods = pods_of(party);
  Applicants applicants{.obstacle = unchecked_in(pods)};
  if (applicants.obstacle.empty())
    applicants = prepare_applicants(*mirror_, scheduler_, pods, has_started);
  if (!applicants.obstacle.empty()) {
    for (const Pod* pod : pods) binder_.release(room_id(pod->id));
    return refuse(party, {.message = applicants.obstacle, .is_about_room = applicants.lacks_nodes});
  }
  applicants.options.lease = binder_.lease();
  for (const Pod* pod : pods) {
    if (binder_.renew(room_id(pod->id))) applicants.options.evict.push_back(room_id(pod->id));
  }
  const Outcome outcome = scheduler_.place(applicants.members, applicants.options);
  if (!outcome.placed()) return preempt(party, applicants, summary_of(*outcome.failure));
  // The others of a gang cannot be unbound, so a member that is refused keeps its place.
  const Hold hold = pods[0]->gang.empty() ? Hold::fresh : Hold::kept;
  for (std::size_t i = 0; i < party.size(); ++i) bind(*party[i], outcome.allocations[i].node, hold);
}

void PodScheduler::bind(Waiter& waiter, std::string node, Hold hold) {
  waiter.is_busy = true;
  waiter.victims.clear();
  leases_.insert(waiter.pod.id);
  courier_.bind({.pod = PodName::of(waiter.pod.id), .node = std::move(node)}, hold,
                when_done(waiter, [this](Waiter& done, const std::string& failure) {
                  done.is_busy = false;
                  if (!failure.empty()) return back_off(done, failure);
                  room_.set_alarm(done, Clock::now() + binder_.lease());
                }));
}

// ---- Preempting

bool PodScheduler::awaits_victims(Party party) {
  const auto is_in_table = [this](const std::string& id) {
    return table_.allocation(id).has_value();
  };
  return std::ranges::all_of(
             party, [&](const Waiter* each) { return is_in_table(room_id(each->pod.id)); }) &&
         std::ranges::any_of(party[0]->victims, is_in_table);
}

void PodScheduler::preempt(Party party, const Applicants& applicants, const std::string& why) {
  Waiter& first = *party[0];
  if (awaits_victims(party)) {
    return refuse(party, {.message = why + ". Pods of lower priority are making way",
                          .keeps_nomination = true});
  }
  first.victims.clear();
  std::optional<Nomination> nomination;
  if (applicants.may_preempt)
    nomination = nominate(table_, scheduler_, binder_, pods_of(party), applicants);
  if (!nomination) return refuse(party, {.message = why});
  first.victims = nomination->victims;
  first.is_busy = true;
  for (const Waiter* each : party) leases_.insert(room_id(each->pod.id));
  std::erase_if(nomination->victims, [this](const std::string& id) {
    const auto victim = mirror_->pod(id);
    return !victim || victim->terminating;
  });
  courier_.make_way(std::move(nomination->places), std::move(nomination->victims),
                    when_done(first, [this](Waiter& done, const std::string& failure) {
                      done.is_busy = false;
                      if (failure.empty()) return room_.wake(done);
                      done.victims.clear();
                      back_off(done, failure);
                    }));
}

// ---- Saying no

void PodScheduler::back_off(Waiter& waiter, const std::string& failure) {
  log(fmt::format("{}: {}", PodName::of(waiter.pod.id).text(), failure));
  waiter.after_failure.wait_again();
  room_.set_alarm(waiter, waiter.after_failure.until());
  tell(waiter, {.message = failure, .is_about_room = false, .keeps_nomination = true});
}

void PodScheduler::refuse(Party party, const Complaint& complaint) {
  for (Waiter* each : party) {
    if (!complaint.keeps_nomination) leases_.erase(room_id(each->pod.id));
    room_.park(*each);
    tell(*each, complaint);
  }
}

// In a busy cluster the numbers in a message never stop changing, so a pod is told ever more
// seldom.
void PodScheduler::tell(Waiter& waiter, const Complaint& complaint) {
  const Pod& pod = waiter.pod;
  if (pod.complaint == complaint.message &&
      (complaint.keeps_nomination || pod.nominated_node.empty()))
    return;
  if (!waiter.is_telling && Clock::now() >= waiter.after_telling.until()) {
    waiter.is_telling = true;
    courier_.complain(pod, complaint, when_done(waiter, [this](Waiter& done, const std::string&) {
                        done.is_telling = false;
                        done.after_telling.wait_again();
                        // By then it will be known whether that was heard, and is still true.
                        room_.set_alarm(done, done.after_telling.until());
                      }));
  } else if (!waiter.is_telling) {
    room_.set_alarm(waiter, waiter.after_telling.until());
  }
}

}  // namespace berth::kube
