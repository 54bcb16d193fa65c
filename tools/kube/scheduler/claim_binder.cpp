#include "claim_binder.hpp"

namespace berth::kube {
namespace {

constexpr std::chrono::minutes longest_claim_wait{10};  // This is kube-scheduler's default.
constexpr std::chrono::seconds resend_interval{1};
constexpr std::chrono::milliseconds least_claim_poll{10};

// An allocation that has met another version of its claim is a new write, and is sent at once.
std::string name_of(const DeviceWrite& write) {
  return fmt::format("{} {} {}", write.claim.key, static_cast<int>(write.step),
                     write.step == DeviceWrite::Step::allocate ? write.claim.resource_version : "");
}

}  // namespace

void ClaimBinder::start(const std::vector<Binding>& places, ApiDispatcher::Done done) {
  Wait wait{.pods = {}, .deadline = Clock::now() + longest_claim_wait, .done = std::move(done)};
  for (const Binding& place : places)
    wait.pods.push_back(std::make_shared<PodWait>(PodWait{place}));
  if (!advance(wait)) waits_.push_back(std::move(wait));
}

// However many pods wait, this takes at most a tenth of the time.
Clock::time_point ClaimBinder::poll() {
  if (waits_.empty()) return Clock::time_point::max();
  const auto start = Clock::now();
  if (start < poll_due_) return poll_due_;
  waits_.remove_if([this](const Wait& wait) { return advance(wait); });
  poll_due_ = start + std::max<Clock::duration>(least_claim_poll, 10 * (Clock::now() - start));
  return poll_due_;
}

// Returns whether the wait is over.
bool ClaimBinder::advance(const Wait& wait) {
  bool is_ready = true;
  for (const auto& pod : wait.pods) {
    const ClaimProgress progress = mirror_.progress_of(pod->place.pod.id());
    if (progress.is_ready) continue;
    is_ready = false;
    if (Clock::now() > wait.deadline) pod->failure = "its claims were not bound in ten minutes";
    if (!progress.failure.empty()) pod->failure = progress.failure;
    if (!pod->failure.empty()) {
      wait.done(fmt::format("binding the claims of {} on {}: {}", pod->place.pod.text(),
                            pod->place.node, pod->failure));
      return true;
    }
    if (progress.volume || progress.device) write(pod, progress);
  }
  if (is_ready) wait.done("");
  return is_ready;
}

// A repeat does no harm, since each write names the version that it is to change.
void ClaimBinder::write(const std::shared_ptr<PodWait>& pod, const ClaimProgress& next) {
  const std::string name = next.device ? name_of(*next.device) : next.volume->claim.key;
  if (pod->written == name && Clock::now() < pod->resend_at) return;
  pod->written = name;
  pod->resend_at = Clock::time_point::max();
  if (next.device) mirror_.claims()->devices.set_sent(*next.device, true);
  Call call = next.device ? device_call(*next.device) : volume_call(*next.volume, pod->place.node);
  dispatcher_.write(std::move(call), [this, pod, name, device = next.device](const auto& failure) {
    if (device && !failure.empty()) mirror_.claims()->devices.set_sent(*device, false);
    if (pod->written != name) return;  // The watch showed this write before its answer came.
    pod->failure = failure;
    pod->resend_at = Clock::now() + resend_interval;
  });
}

}  // namespace berth::kube
