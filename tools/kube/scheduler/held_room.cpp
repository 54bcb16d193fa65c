#include "held_room.hpp"

#include "scheduling_queue.hpp"

namespace berth::kube {
namespace {

constexpr const char* nominated_prefix = "nominated/";
constexpr const char* overdue_job = "overdue-gang";

using Ids = std::vector<std::string>;

// What another scheduler has put in the table is no pod, and cannot be deleted.
bool is_ours(const std::string& id) {
  return id.starts_with(pod_id_prefix) || id.starts_with(nominated_prefix);
}

Allocation room_for(const Pod& pod, Request request, std::string node, const Leases& leases) {
  Allocation room = as_allocation(std::move(request), nomination_id(pod.id), std::move(node));
  room.labels[nominated_label];
  room.lease_expiry = leases.new_expiry();
  return room;
}

// Adds to `ids` the pods and rooms of lower priority that pass the filter.
Ids with_lower(Ids ids, const PreparedPods& prepared, const AllocationFilter& filter) {
  for (Allocation& each : prepared.mirror.table().allocations(filter).items) {
    if (is_ours(each.id) && each.precedence < prepared.priority) ids.push_back(std::move(each.id));
  }
  return ids;
}

// The victims are among `only`, or else among all the pods and rooms of lower priority.
Outcome try_evicting(const PreparedPods& prepared, const std::vector<Member>& members,
                     std::optional<Ids> only = {}) {
  PlaceOptions options = preempting(prepared.options);
  options.dry_run = true;
  options.preempt = !only;
  if (only) options.may_evict = std::move(*only);
  Outcome outcome = prepared.scheduler.place(members, options);
  if (!options.preempt || std::ranges::all_of(outcome.evicted, is_ours)) return outcome;
  return try_evicting(prepared, members, with_lower({}, prepared, {}));
}

// Pods that were nominated by an earlier process stay with their nodes if they can, and with the
// victims that are ending already if those are enough.
Outcome find_victims(const PreparedPods& prepared, const std::vector<Member>& members) {
  std::vector<Member> pinned = members;
  Ids ending;
  for (std::size_t i = 0; i < pinned.size(); ++i) {
    std::string& node = pinned[i].node;
    if (node.empty()) node = prepared.pods[i]->nominated_node;
    if (node.empty() || !prepared.mirror.table().node(node)) return try_evicting(prepared, members);
    ending = with_lower(std::move(ending), prepared,
                        {.node = node, .tag = fmt::format("all/[{}]", terminating_label)});
  }
  Outcome outcome = try_evicting(prepared, pinned, std::move(ending));
  if (!outcome.placed()) outcome = try_evicting(prepared, pinned);
  return outcome.placed() ? outcome : try_evicting(prepared, members);
}

}  // namespace

std::string nomination_id(const std::string& pod_id) {
  return nominated_prefix + pod_id;
}

std::optional<Nomination> nominate(const PreparedPods& prepared, const Leases& leases) {
  const Outcome plan =
      prepared.match_claims([&](const auto& members) { return find_victims(prepared, members); });
  // As in kube-scheduler, a nominee has no right to a free volume or device.
  prepared.release_claims();
  if (!plan.placed() && prepared.options.evict.empty()) return std::nullopt;
  Nomination nomination;
  const Table& table = prepared.mirror.table();
  Producer producer(table);
  table.batch([&] {
    for (const auto& id : prepared.options.evict) producer.release(id);
    for (const auto& id : plan.evicted) {
      if (id.starts_with(pod_id_prefix)) nomination.victims.push_back(id);
      if (id.starts_with(nominated_prefix)) producer.release(id);
    }
    for (std::size_t i = 0; i < plan.allocations.size(); ++i) {
      const Pod& pod = *prepared.pods[i];
      const std::string& node = plan.allocations[i].node;
      producer.allocate(room_for(pod, prepared.members[i].request.request(), node, leases));
      nomination.places.push_back({PodName::of(pod.id), node});
    }
  });
  // A gang's pods on other nodes go first. Whoever has to preempt again midway then still finds the
  // gang in the way, and evicts what is left of it.
  std::ranges::stable_partition(nomination.victims, [&](const std::string& id) {
    const auto victim = table.allocation(id);
    return !victim || std::ranges::count(plan.allocations, victim->node, &Allocation::node) == 0;
  });
  return plan.placed() ? std::optional(std::move(nomination)) : std::nullopt;
}

void keep_to_nominees(const Table& table, const Pod& pod, Member& member) {
  for (const ClaimUse& use : pod.volumes.claims) {
    const std::string tag = volume_tag(claim_key(pod.id, use));
    if (std::ranges::count(member.request.request().tags, tag) == 0) continue;
    for (const Allocation& user : table.allocations({.tag = "all/" + tag}).items) {
      if (user.id.starts_with(nominated_prefix) && user.id != nomination_id(pod.id))
        member.node = user.node;
    }
  }
}

void ForeignNominations::put(const std::string& id, std::optional<Pod> pod, Leases& leases) {
  const std::string room = nomination_id(id);
  if (pods_.erase(room) > 0) leases.release(room);
  if (!pod) return;
  pods_.emplace(room, std::move(*pod));
  review();
}

void ForeignNominations::hold(PreparedPods& prepared, Leases& leases) {
  const Table& table = prepared.mirror.table();
  for (const auto& [room, pod] : pods_) {
    if (pod.priority.value_or(0) < prepared.priority) prepared.options.may_evict.push_back(room);
    if (is_current_ || leases.renew(room) || !table.node(pod.nominated_node)) continue;
    try {
      Producer(table).allocate(
          room_for(pod, prepared.mirror.translation_of(pod).request, pod.nominated_node, leases));
    } catch (const Error& error) {
      if (!blames_input(error)) throw;
      log(fmt::format("cannot hold the room {}: {}", room, error.what()));
    }
  }
  is_current_ = true;
}

void GangReservation::hold(const PreparedPods& gang) {
  if (holder_ && !is_for(gang) && goes_before(*holder_, *gang.pods[0])) return;
  // The job is overdue from the start. Should another process start it, it takes only the leases
  // of nominees, which the gang then takes over.
  Job job{.name = overdue_job,
          .members = job_members(gang.members),
          .options = {.lease = gang.options.lease, .within = gang.options.within},
          .submitted = Instant()};
  for (JobMember& member : job.members) member.ids = {nomination_id(member.ids[0])};
  bool gets_room = false;
  const auto reserve = [&] {
    if (job != job_) producer_.release_job(overdue_job);
    producer_.submit(job);
    const Scheduled plan = gang.scheduler.schedule({.limit = 0});  // It plans, and starts nothing.
    gets_room = std::ranges::count(plan.reserved, job.name, &Reservation::job) > 0;
  };
  // A gang that can get no room must not change the table, since each change has it tried again.
  gang.mirror.table().dry_run(reserve);
  if (!gets_room) return is_for(gang) ? release(holder_->id) : void();
  gang.mirror.table().batch(reserve);
  holder_ = *gang.pods[0];
  job_ = std::move(job);
}

void GangReservation::release_if_enough(const PreparedPods& gang) {
  if (!is_for(gang)) return;
  PlaceOptions options = gang.may_preempt ? preempting(gang.options) : gang.options;
  options.dry_run = true;
  const auto search = [&](const std::vector<Member>& members) {
    Outcome outcome;
    gang.mirror.table().dry_run([&] {
      producer_.release_job(overdue_job);
      outcome = gang.scheduler.place(members, options);
    });
    return outcome;
  };
  if (!gang.match_claims(search).placed()) return;
  gang.release_claims();
  release(holder_->id);
}

void GangReservation::release(const std::string& id) {
  if (!holder_ || holder_->id != id) return;
  producer_.release_job(overdue_job);
  holder_.reset();
  job_ = {};
}

void release_leftovers(const Table& table, bool places) {
  Producer producer(table);
  producer.release_job(overdue_job);
  for (const Allocation& each : table.allocations().items) {
    const bool is_place = each.id.starts_with(pod_id_prefix) && each.lease_expiry;
    if (each.id.starts_with(nominated_prefix) || (places && is_place)) producer.release(each.id);
  }
}

}  // namespace berth::kube
