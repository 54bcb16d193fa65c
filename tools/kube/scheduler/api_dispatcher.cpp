#include "api_dispatcher.hpp"

#include <fmt/core.h>

namespace berth::kube {
namespace {

using namespace std::chrono_literals;

// So many keep the API server busy, and yet a pod of high priority is soon next.
constexpr std::size_t most_urgent_calls = 128;
constexpr std::size_t most_events = 20'000;
constexpr auto quiet_time = 50ms;

}  // namespace

ApiDispatcher::ApiDispatcher(Api& api, Binder& binder, Monitor& monitor, std::string scheduler,
                             Deadline may_send_until)
    : api_(api),
      binder_(binder),
      monitor_(monitor),
      scheduler_(std::move(scheduler)),
      may_send_until_(std::move(may_send_until)) {}

ApiDispatcher::~ApiDispatcher() {
  ending_.request_stop();
}

bool ApiDispatcher::is_full() const {
  return urgent_calls_ >= most_urgent_calls;
}

void ApiDispatcher::dispatch_urgent(std::function<void()> calls, Done done) {
  ++urgent_calls_;
  urgent_.add([this, calls = std::move(calls), done = std::move(done)] {
    std::string failure;
    try {
      calls();
    } catch (const std::exception& error) {
      failure = error.what();
    }
    last_urgent_ = Clock::now();
    --urgent_calls_;
    done(failure);
  });
}

void ApiDispatcher::bind(Binding binding, Hold hold, Done done) {
  dispatch_urgent([this, binding = std::move(binding), hold] { post(binding, hold); },
                  std::move(done));
}

void ApiDispatcher::write(Call call, Done done) {
  const auto send = [this, call = std::move(call)] {
    const Reply reply = binder_.send(call, may_send_until_());
    if (!leaves_doubt(reply)) reply.throw_if_failed();
  };
  dispatch_urgent(send, std::move(done));
}

// The call may have waited for long, and the pod or its node may have gone meanwhile.
void ApiDispatcher::post(const Binding& binding, Hold hold) {
  const auto held = binder_.renew(binding.pod.id());
  if (!held)
    throw Error(ErrorCode::not_found, fmt::format("its place on {} has gone", binding.node));
  if (!held->lease_expiry) return;
  const std::string failure = binder_.post(binding, hold, may_send_until_());
  if (!failure.empty())
    throw Error(ErrorCode::system, fmt::format("binding to {}: {}", binding.node, failure));
  record_event(binding.pod, EventReason::scheduled,
               fmt::format("Assigned {} to {}", binding.pod.text(), binding.node));
}

// The nominations come first, so that whoever takes over midway finishes on the same nodes.
void ApiDispatcher::preempt(std::vector<Binding> places, std::vector<std::string> victims,
                            Done done) {
  const auto calls = [this, places = std::move(places), victims = std::move(victims)] {
    for (const auto& [pod, node] : places)
      api_.send(nomination_call(pod, node), may_send_until_()).throw_if_failed();
    for (const auto& id : victims) evict(PodName::of(id), places[0].pod);
  };
  dispatch_urgent(calls, std::move(done));
}

void ApiDispatcher::evict(const PodName& victim, const PodName& preemptor) {
  constexpr int unprocessable = 422;  // A patch with another pod's UID gets this.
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
  // The note has only a UID, as the victim's owner may have no right to see the other's name.
  record_event(victim, EventReason::preempted, "Preempted by the pod " + preemptor.uid);
}

void ApiDispatcher::set_condition(const Pod& pod, const PodCondition& condition, Done done) {
  conditions_.add([this, call = condition_call(pod, condition), name = PodName::of(pod.id),
                   note = condition.message, done = std::move(done)] {
    const Reply reply = api_.send(call);
    if (reply.failure.empty()) {
      record_event(name, EventReason::failed_scheduling, note);
    } else if (reply.status != http_conflict && reply.status != http_not_found) {
      log(fmt::format("cannot say why {} waits: {}", name.text(), reply.failure));
    }
    done(reply.failure);
  });
}

// An Event costs the API server as much as a Binding, so it waits for a lull in those.
void ApiDispatcher::record_event(const PodName& pod, EventReason what, std::string_view note) {
  if (events_.load() >= most_events) return void(++monitor_.events_dropped);
  events_.add([this, call = event_call(pod, what, note, scheduler_), stop = ending_.get_token()] {
    while (urgent_calls_ > 0 || Clock::now() < last_urgent_.load() + quiet_time) {
      if (stop.stop_requested()) return;
      pause(stop, quiet_time);
    }
    if (!api_.send(call).failure.empty()) ++monitor_.events_dropped;
  });
}

}  // namespace berth::kube
