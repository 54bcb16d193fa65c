#include "scheduling_queue.hpp"

#include <tuple>

namespace berth::kube {
namespace {

// A pod has waited since it was made, whichever process has led meanwhile.
Clock::duration age_of(const Pod& pod) {
  if (pod.created == Instant()) return {};
  const auto now = std::chrono::floor<Instant::duration>(std::chrono::system_clock::now());
  return std::clamp<Instant::duration>(now - pod.created, {}, std::chrono::years(10));
}

}  // namespace

bool goes_before(const Pod& left, const Pod& right) {
  const auto rank = [](const Pod& pod) {
    return std::tuple(-std::int64_t{pod.priority.value_or(0)}, pod.created,
                      std::string_view(pod.id));
  };
  return rank(left) < rank(right);
}

void SchedulingQueue::put(Pod pod) {
  const auto [entry, is_new] = pods_.try_emplace(pod.id);
  QueuedPod& queued = entry->second;
  if (is_new) queued.waiting_since = Clock::now() - age_of(pod);
  // Our own writes to a pod's status come back as changes too.
  const bool has_changed = is_new || static_cast<const PodFacts&>(queued) != pod;
  if (has_changed && !is_new) unlist(queued);
  static_cast<Pod&>(queued) = std::move(pod);
  if (!has_changed) return;
  if (!queued.gang.name.empty()) gangs_[gang_key(queued)].insert(&queued);
  activate(queued);
}

void SchedulingQueue::remove(const std::string& id) {
  if (QueuedPod* queued = find(id)) unlist(*queued);
  pods_.erase(id);
}

void SchedulingQueue::unlist(QueuedPod& queued) {
  active_.erase(&queued);
  unschedulable_.erase(&queued);
  retries_.erase({std::exchange(queued.retry_time, Clock::time_point::max()), &queued});
  const auto found = gangs_.find(gang_key(queued));
  if (found == gangs_.end()) return;
  found->second.erase(&queued);
  // The pod may have been what kept the rest of its gang waiting.
  if (!found->second.empty()) return activate(**found->second.begin());
  gangs_.erase(found);
}

std::vector<QueuedPod*> SchedulingQueue::take(QueuedPod& queued, bool with_gang) {
  std::vector<QueuedPod*> gang{&queued};
  const auto found = with_gang ? gangs_.find(gang_key(queued)) : gangs_.end();
  if (found != gangs_.end()) gang.assign(found->second.begin(), found->second.end());
  for (QueuedPod* each : gang) {
    active_.erase(each);
    unschedulable_.erase(each);
  }
  return gang;
}

void SchedulingQueue::retry_at(QueuedPod& queued, Clock::time_point when) {
  if (when >= queued.retry_time) return;
  retries_.erase({std::exchange(queued.retry_time, when), &queued});
  retries_.emplace(when, &queued);
}

Clock::time_point SchedulingQueue::activate_due() {
  for (const auto now = Clock::now(); !retries_.empty(); retries_.erase(retries_.begin())) {
    const auto [when, queued] = *retries_.begin();
    if (when > now) return when;
    queued->retry_time = Clock::time_point::max();
    activate(*queued);
  }
  return Clock::time_point::max();
}

}  // namespace berth::kube
