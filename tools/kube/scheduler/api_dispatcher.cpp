#include "api_dispatcher.hpp"

#include <fmt/core.h>

#include "kube/client/pause.hpp"

namespace berth::kube {
namespace {

using namespace std::chrono_literals;

// Enough to keep the API server busy, and few enough that a pod of high priority is soon next.
constexpr std::size_t most_urgent_errands = 128;
constexpr std::size_t most_events = 20'000;
constexpr auto lull = 50ms;

void insist(const Reply& reply) {
  if (!reply.failure.empty()) throw Error(ErrorCode::system, reply.failure);
}

}  // namespace

Courier::Courier(Api& api, Binder& binder, Monitor& monitor, std::string scheduler,
                 Deadline may_send_until)
    : api_(api),
      binder_(binder),
      monitor_(monitor),
      scheduler_(std::move(scheduler)),
      may_send_until_(std::move(may_send_until)) {}

Courier::~Courier() {
  ending_.request_stop();
}

bool Courier::is_full() const {
  return urgent_errands_ >= most_urgent_errands;
}

void Courier::rush(std::function<void()> errand, Done done) {
  ++urgent_errands_;
  urgent_.add([this, errand = std::move(errand), done = std::move(done)] {
    std::string failure;
    try {
      errand();
    } catch (const std::exception& error) {
      failure = error.what();
    }
    last_urgent_ = Clock::now();
    --urgent_errands_;
    done(failure);
  });
}

void Courier::bind(Binding binding, Hold hold, Done done) {
  rush([this, binding = std::move(binding), hold] { post(binding, hold); }, std::move(done));
}

// The errand may have waited for long, and the pod or its node may have gone meanwhile.
void Courier::post(const Binding& binding, Hold hold) {
  const auto held = binder_.renew(binding.pod.id());
  if (!held)
    throw Error(ErrorCode::not_found, fmt::format("its place on {} has gone", binding.node));
  if (!held->lease_expiry) return;
  const std::string failure = binder_.post(binding, hold, may_send_until_());
  if (!failure.empty())
    throw Error(ErrorCode::system, fmt::format("binding to {}: {}", binding.node, failure));
  record(binding.pod, Happening::scheduled,
         fmt::format("Assigned {} to {}", binding.pod.text(), binding.node));
}

// The nominations come first, so that whoever takes over midway finishes on the same nodes.
void Courier::make_way(std::vector<Binding> places, std::vector<std::string> doomed, Done done) {
  const auto errand = [this, places = std::move(places), doomed = std::move(doomed)] {
    for (const auto& [pod, node] : places)
      insist(api_.send(nomination_call(pod, node), may_send_until_()));
    for (const auto& id : doomed) evict(PodName::of(id), places[0].pod);
  };
  rush(errand, std::move(done));
}

void Courier::evict(const PodName& victim, const PodName& heir) {
  constexpr int unprocessable = 422;  // a patch with another pod's UID
  for (const Call& call : {disruption_call(victim, scheduler_), deletion_call(victim)}) {
    const Reply reply = api_.send(call, may_send_until_());
    if (reply.status == http_not_found || reply.status == http_conflict ||
        reply.status == unprocessable) {
      if (call.method == "DELETE") return;
    } else if (!reply.failure.empty()) {
      throw Error(ErrorCode::system, fmt::format("evicting {}: {}", victim.text(), reply.failure));
    }
  }
  ++monitor_.evictions;
  // By UID alone, as the victim's owner may have no right to see the other's name.
  record(victim, Happening::preempted, "Preempted by the pod " + heir.uid);
}

void Courier::complain(const Pod& pod, const Complaint& complaint, Done done) {
  complaints_.add([this, call = complaint_call(pod, complaint), name = PodName::of(pod.id),
                   note = complaint.message, done = std::move(done)] {
    const Reply reply = api_.send(call);
    if (reply.failure.empty()) {
      record(name, Happening::failed_scheduling, note);
    } else if (reply.status != http_conflict && reply.status != http_not_found) {
      log(fmt::format("cannot say why {} waits: {}", name.text(), reply.failure));
    }
    done(reply.failure);
  });
}

// An Event costs the API server as much as a Binding, so it waits for a lull in those.
void Courier::record(const PodName& pod, Happening what, std::string_view note) {
  if (events_.load() >= most_events) return void(++monitor_.events_dropped);
  events_.add([this, call = event_call(pod, what, note, scheduler_), stop = ending_.get_token()] {
    while (urgent_errands_ > 0 || Clock::now() < last_urgent_.load() + lull) {
      if (stop.stop_requested()) return;
      pause(stop, lull);
    }
    if (!api_.send(call).failure.empty()) ++monitor_.events_dropped;
  });
}

}  // namespace berth::kube
