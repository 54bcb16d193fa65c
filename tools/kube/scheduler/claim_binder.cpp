#include "claim_binder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <variant>

namespace berth::kube {
namespace {

constexpr std::chrono::minutes longest_claim_wait{10};  // This is kube-scheduler's default.
constexpr std::chrono::seconds resend_interval{1};
constexpr std::chrono::milliseconds least_claim_poll{10};

}  // namespace

void ClaimBinder::start(Mirror& mirror, const std::vector<Binding>& places,
                        ApiDispatcher::Done done) {
  Wait wait{.pods = {}, .deadline = Clock::now() + longest_claim_wait, .done = std::move(done)};
  for (const Binding& place : places)
    wait.pods.push_back(std::make_shared<PodWait>(PodWait{place}));
  if (!advance(mirror, wait)) waits_.push_back(std::move(wait));
}

// However many pods wait, this takes at most a tenth of the time.
Clock::time_point ClaimBinder::poll(Mirror& mirror) {
  if (waits_.empty()) return Clock::time_point::max();
  const auto start = Clock::now();
  if (start < poll_due_) return poll_due_;
  waits_.remove_if([&](const Wait& wait) { return advance(mirror, wait); });
  poll_due_ = start + std::max<Clock::duration>(least_claim_poll, 10 * (Clock::now() - start));
  return poll_due_;
}

// Returns whether the wait is over.
bool ClaimBinder::advance(Mirror& mirror, const Wait& wait) {
  bool is_ready = true;
  for (const auto& pod : wait.pods) {
    ClaimProgress progress = mirror.progress_of(pod->place.pod.id());
    if (progress.is_ready) continue;
    is_ready = false;
    if (Clock::now() > wait.deadline) pod->failure = "its claims were not bound in ten minutes";
    if (!progress.failure.empty()) pod->failure = std::move(progress.failure);
    if (!pod->failure.empty()) {
      wait.done(fmt::format("binding the claims of {} on {}: {}", pod->place.pod.text(),
                            pod->place.node, pod->failure));
      return true;
    }
    if (const auto* choice = std::get_if<ClaimChoice>(&progress.unwritten)) write(pod, *choice);
    if (const auto* step = std::get_if<DeviceWrite>(&progress.unwritten)) write(pod, *step, mirror);
  }
  if (is_ready) wait.done("");
  return is_ready;
}

// A repeat does no harm, since each write names the version that it is to change.
void ClaimBinder::write(const std::shared_ptr<PodWait>& pod, const ClaimChoice& choice) {
  if (!pod->is_due(choice.claim.key)) return;
  send(pod, choice.claim.key,
       choice.volume.key.empty() ? provisioning_call(choice.claim, pod->place.node)
                                 : reservation_call(choice.volume, choice.claim),
       [] {});
}

// An allocation that has met another version of its claim is sent again at once.
void ClaimBinder::write(const std::shared_ptr<PodWait>& pod, const DeviceWrite& device_write,
                        Mirror& mirror) {
  const auto& [step, its_pod, claim, extended] = device_write;
  const std::string name =
      fmt::format("{} {} {}", claim.key, static_cast<int>(step),
                  step == DeviceWrite::Step::allocate ? claim.resource_version : "");
  if (!pod->is_due(name)) return;
  const auto set_sent = [&mirror, device_write](bool is_sent) {
    mirror.with_claims(
        [&](ClaimLedger& ledger) { ledger.devices.set_sent(device_write, is_sent); });
  };
  set_sent(true);
  send(pod, name, device_call(device_write), std::bind_front(set_sent, false));
}

void ClaimBinder::send(const std::shared_ptr<PodWait>& pod, const std::string& name,
                       const Call& call, std::function<void()> on_refusal) {
  pod->written = name;
  pod->resend_at = Clock::time_point::max();
  const auto settle = [pod, name, on_refusal = std::move(on_refusal)](const std::string& failure) {
    if (!failure.empty()) on_refusal();
    if (pod->written != name) return;  // The watch showed this write before its answer came.
    pod->failure = failure;
    pod->resend_at = Clock::now() + resend_interval;
  };
  dispatcher_.write(call, [post = post_, settle](const std::string& failure) {
    post(std::bind_front(settle, failure));
  });
}

}  // namespace berth::kube
