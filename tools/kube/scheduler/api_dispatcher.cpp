#include "api_dispatcher.hpp"

namespace berth::kube {

void ApiDispatcher::dispatch_urgent(Done done, std::function<void()> calls) {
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
    inbox_.add(std::bind_front(done, failure));
  });
}

void ApiDispatcher::bind(Binding binding, Hold hold, Done done) {
  dispatch_urgent(std::move(done), [this, binding = std::move(binding), hold] {
    const auto& [pod, node] = binding;
    // The call may have waited for long, and the pod or its node may have gone meanwhile.
    const auto held = leases_.renew(pod.id());
    if (!held) throw Error(ErrorCode::not_found, fmt::format("its place on {} has gone", node));
    if (!held->lease_expiry) return;
    const auto start = Clock::now();
    const Reply reply = api_.send_fenced(binding_call(binding));
    monitor_.post_binding.add(Clock::now() - start);
    if (!reply.failure.empty()) {
      ++(reply.leaves_doubt() ? monitor_.in_doubt : monitor_.failed);
      // In doubt, the lease stays. If the pod was bound after all, the mirror will confirm it.
      if (!reply.leaves_doubt() && hold == Hold::fresh) leases_.release(pod.id());
      throw Error(ErrorCode::system, fmt::format("binding to {}: {}", node, reply.failure));
    }
    ++monitor_.bound;
    leases_.confirm(pod.id());
    record_event(pod, EventReason::scheduled, fmt::format("Assigned {} to {}", pod.text(), node));
  });
}

void ApiDispatcher::write(Call call, Done done) {
  dispatch_urgent(std::move(done), [this, call = std::move(call)] {
    if (const Reply reply = api_.send_fenced(call); !reply.leaves_doubt()) reply.throw_if_failed();
  });
}

// The nominations come first, so that whoever takes over midway finishes on the same nodes.
void ApiDispatcher::preempt(std::vector<Binding> places, std::vector<std::string> victims,
                            Done done) {
  const auto calls = [this, places = std::move(places), victims = std::move(victims)] {
    for (const auto& [pod, node] : places)
      api_.send(nomination_call(pod, node), api_.may_send_until()).throw_if_failed();
    for (const auto& id : victims) evict(PodName::of(id), places[0].pod);
  };
  dispatch_urgent(std::move(done), calls);
}

void ApiDispatcher::evict(const PodName& victim, const PodName& preemptor) {
  constexpr int unprocessable = 422;  // A patch with another pod's UID gets this.
  for (const Call& call : {disruption_call(victim, scheduler_), deletion_call(victim)}) {
    const Reply reply = api_.send(call, api_.may_send_until());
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
    inbox_.add(std::bind_front(done, reply.failure));
  });
}

// An Event costs the API server as much as a Binding, so it waits for a lull in those.
void ApiDispatcher::record_event(const PodName& pod, EventReason what, std::string_view note) {
  constexpr std::size_t most_events = 20'000;
  static constexpr std::chrono::milliseconds quiet_time{50};
  if (events_.load() >= most_events) return void(++monitor_.events_dropped);
  events_.add([this, call = event_call(pod, what, note, scheduler_), stop = ending_.get_token()] {
    while (urgent_calls_ > 0 || Clock::now() < last_urgent_.load() + quiet_time) {
      if (!pause(stop, quiet_time)) return;
    }
    if (!api_.send(call).failure.empty()) ++monitor_.events_dropped;
  });
}

}  // namespace berth::kube
