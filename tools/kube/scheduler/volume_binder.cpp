#include "volume_binder.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace berth::kube {
namespace {

constexpr std::chrono::minutes longest_volume_wait{10};  // This is kube-scheduler's default.
constexpr std::chrono::seconds resend_interval{1};
constexpr std::chrono::milliseconds least_volume_poll{10};

}  // namespace

void VolumeBinder::start(Mirror& mirror, const std::vector<Binding>& places,
                         ApiDispatcher::Done done) {
  Wait wait{.pods = {}, .deadline = Clock::now() + longest_volume_wait, .done = std::move(done)};
  for (const Binding& place : places)
    wait.pods.push_back(std::make_shared<PodWait>(PodWait{place}));
  if (!advance(mirror, wait)) waits_.push_back(std::move(wait));
}

// However many pods wait, this takes at most a tenth of the time.
Clock::time_point VolumeBinder::poll(Mirror& mirror) {
  if (waits_.empty()) return Clock::time_point::max();
  const auto start = Clock::now();
  if (start < poll_due_) return poll_due_;
  waits_.remove_if([&](const Wait& wait) { return advance(mirror, wait); });
  poll_due_ = start + std::max<Clock::duration>(least_volume_poll, 10 * (Clock::now() - start));
  return poll_due_;
}

// Returns whether the wait is over.
bool VolumeBinder::advance(Mirror& mirror, const Wait& wait) {
  bool is_ready = true;
  for (const auto& pod : wait.pods) {
    VolumeProgress progress = mirror.with_volumes(
        [&](const VolumeLedger& ledger) { return ledger.progress_of(pod->place.pod.id()); });
    if (progress.is_ready) continue;
    is_ready = false;
    if (Clock::now() > wait.deadline) pod->failure = "its claims were not bound in ten minutes";
    if (!progress.failure.empty()) pod->failure = std::move(progress.failure);
    if (!pod->failure.empty()) {
      wait.done(fmt::format("binding the volumes of {} on {}: {}", pod->place.pod.text(),
                            pod->place.node, pod->failure));
      return true;
    }
    if (progress.unwritten) write(pod, *progress.unwritten);
  }
  if (is_ready) wait.done("");
  return is_ready;
}

// A repeat does no harm, since each write names the version that it is to change.
void VolumeBinder::write(const std::shared_ptr<PodWait>& pod, const ClaimChoice& choice) {
  if (pod->written == choice.claim.key && Clock::now() < pod->resend_at) return;
  pod->written = choice.claim.key;
  pod->resend_at = Clock::time_point::max();
  const Call call = choice.volume.key.empty() ? provisioning_call(choice.claim, pod->place.node)
                                              : reservation_call(choice.volume, choice.claim);
  dispatcher_.write(call,
                    [post = post_, pod, claim = choice.claim.key](const std::string& failure) {
                      post([pod, claim, failure] {
                        if (pod->written != claim)
                          return;  // The watch showed this write before its answer came.
                        pod->failure = failure;
                        pod->resend_at = Clock::now() + resend_interval;
                      });
                    });
}

}  // namespace berth::kube
