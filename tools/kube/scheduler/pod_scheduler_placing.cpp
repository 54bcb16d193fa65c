// This is the part of the scheduler that finds places: it binds pods, or else makes room for them.

#include "pod_scheduler.hpp"

namespace berth::kube {
namespace {

// A provisioner that has given up may lack room on the node or in its whole zone. Another node of
// that zone would score much the same, and so be tried next.
void shun(const Node& node, std::vector<Preference>& shunned) {
  constexpr std::size_t most_shunned = 32;
  if (shunned.size() >= most_shunned) shunned.erase(shunned.begin(), shunned.begin() + 2);
  for (const char* key : {node_name_label, "topology.kubernetes.io/zone"}) {
    if (const std::string& value = at_or_empty(node.labels, key); !value.empty())
      shunned.push_back({.expression = fmt::format("{}={}", key, value), .weight = -2});
  }
}

void prefer(const std::vector<Preference>& more, Scheduler& scheduler, Member& member) {
  if (more.empty()) return;
  Request request = member.request.request();
  request.prefer.insert(request.prefer.end(), more.begin(), more.end());
  member.request = scheduler.prepare(request);
}

}  // namespace

void PodScheduler::place(QueuedPods gang, bool has_started) {
  for (const QueuedPod* pod : gang) {
    const std::string& own = pod->rules.unchecked;
    const std::string what = own.empty() ? mirror_.claims()->unchecked_in(*pod) : own;
    if (what.empty()) continue;
    const std::string why = fmt::format("{}{}, and will not guess: give {} to another scheduler",
                                        unchecked_words, what, PodName::of(pod->id).text());
    return give_up(gang, {.message = why, .is_unschedulable = false});
  }
  auto prepared = prepare_pods(mirror_, scheduler_, {gang.begin(), gang.end()}, has_started);
  if (!prepared.obstacle.empty())
    return give_up(gang, {.message = prepared.obstacle, .is_unschedulable = prepared.lacks_nodes});
  prepared.options.lease = leases_.length();
  foreign_.hold(prepared, leases_);
  for (std::size_t i = 0; i < gang.size(); ++i) {
    prefer(gang[i]->shunned, scheduler_, prepared.members[i]);
    keep_to_nominees(table_, *gang[i], prepared.members[i]);
    const std::string room = nomination_id(gang[i]->id);
    if (leases_.renew(room)) prepared.options.evict.push_back(room);
  }
  reservation_.release_if_enough(prepared);
  const Outcome outcome = prepared.place();
  if (!outcome.placed()) {
    withdraw_claims(gang, true);
    return preempt(gang, prepared, summary_of(*outcome.failure));
  }
  release_reservation(gang);
  if (!outcome.evicted.empty()) foreign_.review();
  // The others of a gang cannot be unbound, so a member that is refused keeps its place.
  bind(gang, outcome.allocations, mirror_.gang_of(*gang[0]).is_loose() ? Hold::fresh : Hold::kept);
}

// No room would help these pods, so nothing stays held for them.
void PodScheduler::give_up(QueuedPods gang, const PodCondition& condition) {
  for (const QueuedPod* pod : gang) leases_.release(nomination_id(pod->id));
  release_reservation(gang);
  withdraw_claims(gang, false);
  refuse(gang, condition);
}

// ---- Binding

// No pod of a gang is bound until all have their claims.
void PodScheduler::bind(QueuedPods gang, const std::vector<Allocation>& held, Hold hold) {
  std::vector<Binding> places;
  std::vector<Binding> with_claims;
  for (std::size_t i = 0; i < gang.size(); ++i) {
    places.push_back({PodName::of(held[i].id), held[i].node});
    gang[i]->is_busy = true;
    gang[i]->victims.clear();
    renewed_.insert(gang[i]->id);
    if (mirror_.claims()->need_matching(*gang[i])) with_claims.push_back(places[i]);
  }
  const auto end = [this](QueuedPod& sent, const std::string& failure) {
    if (table_.allocation(sent.id)) sent.in_doubt_until = Clock::now() + leases_.length();
    end_binding(sent, failure);
  };
  claim_binder_.start(with_claims, [this, places, hold, end](const std::string& failure) {
    for (const Binding& place : places) {
      QueuedPod* queued = queue_.find(place.pod.id());
      if (queued == nullptr) {
        leases_.release(place.pod.id());
      } else if (failure.empty()) {
        dispatcher_.bind(place, hold, if_still_queued(*queued, end));
      } else {
        if (Clock::now() >= queued->in_doubt_until) leases_.release(place.pod.id());
        if (const auto state = table_.node(place.node)) shun(state->node, queued->shunned);
        end_binding(*queued, failure);
      }
    }
  });
}

void PodScheduler::end_binding(QueuedPod& queued, const std::string& failure) {
  queued.is_busy = false;
  if (failure.empty()) return queue_.retry_at(queued, Clock::now() + leases_.length());
  back_off(queued, failure);
  if (!table_.allocation(queued.id)) release_claims(queued.id);
}

// If there is anything to take back, this throws, so that the pods are tried again after a pause.
void PodScheduler::withdraw_claims(QueuedPods gang, bool lacks_room) {
  std::string released;
  for (const QueuedPod* pod : gang) {
    const auto writes = mirror_.claims()->devices.withdraw(*pod, lacks_room);
    for (const DeviceWrite& write : writes) {
      released = write.claim.key;
      dispatcher_.write(device_call(write), [released](const std::string& failure) {
        if (!failure.empty()) log(fmt::format("cannot release {}: {}", released, failure));
      });
    }
  }
  if (!released.empty())
    throw Error(ErrorCode::conflict, "it has no place, and lets go of the claim " + released);
}

// The table does not show that volumes or devices are free again, so the pods that wait are told.
void PodScheduler::release_claims(const std::string& id) {
  if (mirror_.claims()->release(id)) seen_ = {};
}

// ---- Making room

void PodScheduler::preempt(QueuedPods gang, const PreparedPods& prepared, const std::string& why) {
  QueuedPod& first = *gang[0];
  const auto is_held = [this](const std::string& id) { return table_.allocation(id).has_value(); };
  const auto has_room = [&](const QueuedPod* pod) { return is_held(nomination_id(pod->id)); };
  if (std::ranges::all_of(gang, has_room) && std::ranges::any_of(first.victims, is_held)) {
    return refuse(gang, {.message = why + ". Pods of lower priority are making way",
                         .keeps_nomination = true});
  }
  first.victims.clear();
  auto nomination = prepared.may_preempt ? nominate(prepared, leases_) : std::nullopt;
  if (!nomination) {
    hold_if_overdue(gang, prepared);
    return refuse(gang, {.message = why});
  }
  foreign_.review();
  first.victims = nomination->victims;
  first.is_busy = true;
  for (const QueuedPod* each : gang) renewed_.insert(nomination_id(each->id));
  std::erase_if(nomination->victims, [this](const std::string& id) {
    const auto victim = mirror_.pod(id);
    return !victim || victim->terminating;
  });
  const auto end = [this](QueuedPod& queued, const std::string& failure) {
    queued.is_busy = false;
    if (failure.empty()) return queue_.activate(queued);
    queued.victims.clear();
    back_off(queued, failure);
  };
  dispatcher_.preempt(std::move(nomination->places), std::move(nomination->victims),
                      if_still_queued(first, end));
}

// A gang waits from when its last pod was made.
void PodScheduler::hold_if_overdue(QueuedPods gang, const PreparedPods& prepared) {
  if (mirror_.gang_of(*gang[0]).is_loose()) return release_reservation(gang);
  const auto due = std::ranges::max(gang, {}, &QueuedPod::waiting_since)->waiting_since + overdue_;
  if (Clock::now() < due) return queue_.retry_at(*gang[0], due);
  reservation_.hold(prepared);
}

void PodScheduler::release_reservation(QueuedPods gang) {
  for (const QueuedPod* each : gang) reservation_.release(each->id);
}

}  // namespace berth::kube
