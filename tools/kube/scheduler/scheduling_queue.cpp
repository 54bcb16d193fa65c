#include "scheduling_queue.hpp"

#include <tuple>

namespace berth::kube {
namespace {

// Our own writes to a pod's status come back as changes too.
bool asks_the_same(const Pod& before, const Pod& now) {
  return static_cast<const PodFacts&>(before) == now && before.gang_size == now.gang_size &&
         before.within == now.within;
}

}  // namespace

bool WaitingRoom::Earlier::operator()(const Waiter* left, const Waiter* right) const {
  const auto rank = [](const Pod& pod) {
    return std::tuple(-std::int64_t{pod.priority.value_or(0)}, pod.created,
                      std::string_view(pod.id));
  };
  return rank(left->pod) < rank(right->pod);
}

void WaitingRoom::put(Pod pod) {
  const auto [entry, is_new] = waiters_.try_emplace(pod.id);
  Waiter& waiter = entry->second;
  if (!is_new && asks_the_same(waiter.pod, pod) && waiter.pod.created == pod.created) {
    waiter.pod = std::move(pod);
    return;
  }
  if (!is_new) unlist(waiter);
  waiter.pod = std::move(pod);
  if (!waiter.pod.gang.empty()) gangs_[{waiter.pod.space, waiter.pod.gang}].insert(&waiter);
  wake(waiter);
}

void WaitingRoom::remove(const std::string& id) {
  if (Waiter* waiter = find(id)) unlist(*waiter);
  waiters_.erase(id);
}

void WaitingRoom::unlist(Waiter& waiter) {
  turns_.erase(&waiter);
  parked_.erase(&waiter);
  alarms_.erase({std::exchange(waiter.alarm, Clock::time_point::max()), &waiter});
  const auto gang = gangs_.find({waiter.pod.space, waiter.pod.gang});
  if (gang == gangs_.end()) return;
  gang->second.erase(&waiter);
  // It may have been what kept the others waiting.
  if (!gang->second.empty()) return wake(**gang->second.begin());
  gangs_.erase(gang);
}

Waiter* WaitingRoom::find(const std::string& id) {
  const auto found = waiters_.find(id);
  return found == waiters_.end() ? nullptr : &found->second;
}

Waiter* WaitingRoom::next() {
  return turns_.empty() ? nullptr : turns_.extract(turns_.begin()).value();
}

std::vector<Waiter*> WaitingRoom::party_of(Waiter& waiter) {
  std::vector<Waiter*> party{&waiter};
  if (const auto gang = gangs_.find({waiter.pod.space, waiter.pod.gang}); gang != gangs_.end()) {
    party.assign(gang->second.begin(), gang->second.end());
  }
  for (Waiter* each : party) {
    turns_.erase(each);
    parked_.erase(each);
  }
  return party;
}

std::vector<Waiter*> WaitingRoom::gangs() {
  std::vector<Waiter*> firsts;
  firsts.reserve(gangs_.size());
  for (const auto& [name, members] : gangs_) firsts.push_back(*members.begin());
  return firsts;
}

void WaitingRoom::set_alarm(Waiter& waiter, Clock::time_point when) {
  if (when >= waiter.alarm) return;
  alarms_.erase({std::exchange(waiter.alarm, when), &waiter});
  alarms_.emplace(when, &waiter);
}

Clock::time_point WaitingRoom::ring_alarms() {
  for (const auto now = Clock::now(); !alarms_.empty(); alarms_.erase(alarms_.begin())) {
    const auto [when, waiter] = *alarms_.begin();
    if (when > now) return when;
    waiter->alarm = Clock::time_point::max();
    wake(*waiter);
  }
  return Clock::time_point::max();
}

}  // namespace berth::kube
