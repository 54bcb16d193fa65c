#include "nomination.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "kube/mirror/claim_placement.hpp"

namespace berth::kube {
namespace {

bool is_ours(const std::string& id) {
  return id.starts_with(pod_id_prefix) || id.starts_with(nominated_prefix);
}

Allocation room_for(const Pod& pod, Request request, std::string node, const Binder& binder) {
  Allocation room = as_allocation(std::move(request), nomination_id(pod.id), std::move(node));
  room.labels[nominated_label];
  room.lease_expiry = binder.lease_expiry();
  return room;
}

class VictimSearch {
 public:
  VictimSearch(const Table& table, Scheduler& scheduler, std::span<const Pod* const> pods,
               const std::vector<Member>& members, const PlaceOptions& options)
      : table_(table),
        scheduler_(scheduler),
        pods_(pods),
        members_(members),
        options_(preempting(options)) {
    options_.dry_run = true;
    for (const Pod* pod : pods) priority_ = std::min(priority_, pod->priority.value_or(0));
  }

  // Pods that were nominated by an earlier process stay with their nodes if they can, and with the
  // victims that are ending already if those are enough.
  Outcome run() {
    std::vector<Member> pinned = members_;
    std::vector<std::string> ending;
    for (std::size_t i = 0; i < pinned.size(); ++i) {
      if (pinned[i].node.empty()) pinned[i].node = pods_[i]->nominated_node;
      if (pinned[i].node.empty() || !table_.node(pinned[i].node)) return among_lower(members_);
      add_lower({.node = pinned[i].node, .tag = std::string("all/[") + terminating_label + ']'},
                ending);
    }
    if (Outcome outcome = among(pinned, std::move(ending)); outcome.placed()) return outcome;
    if (Outcome outcome = among_lower(pinned); outcome.placed()) return outcome;
    return among_lower(members_);
  }

 private:
  void add_lower(const AllocationFilter& filter, std::vector<std::string>& ids) const {
    for (Allocation& each : table_.allocations(filter).items) {
      if (is_ours(each.id) && each.precedence < priority_) ids.push_back(std::move(each.id));
    }
  }

  Outcome among(const std::vector<Member>& members, std::vector<std::string> ids) {
    PlaceOptions options = options_;
    options.preempt = false;
    options.may_evict = std::move(ids);
    return scheduler_.place(members, options);
  }

  // What another scheduler has put in the table is no pod, and cannot be deleted.
  Outcome among_lower(const std::vector<Member>& members) {
    Outcome outcome = scheduler_.place(members, options_);
    if (std::ranges::all_of(outcome.evicted, is_ours)) return outcome;
    std::vector<std::string> ids;
    add_lower({}, ids);
    return among(members, std::move(ids));
  }

  const Table& table_;
  Scheduler& scheduler_;
  std::span<const Pod* const> pods_;
  const std::vector<Member>& members_;
  PlaceOptions options_;
  std::int32_t priority_ = INT32_MAX;
};

}  // namespace

std::optional<Nomination> nominate(const Table& table, Mirror& mirror, Scheduler& scheduler,
                                   const Binder& binder, std::span<const Pod* const> pods,
                                   const PreparedPods& prepared) {
  const Outcome plan = match_claims(
      mirror, scheduler, pods, prepared.members, prepared.options.within, [&](const auto& kept) {
        return VictimSearch(table, scheduler, pods, kept, prepared.options).run();
      });
  // As in kube-scheduler, a nominee has no right to a free volume or device.
  release_claims(mirror, pods);
  if (!plan.placed() && prepared.options.evict.empty()) return std::nullopt;
  Nomination nomination;
  Producer producer(table);
  table.batch([&] {
    for (const auto& id : prepared.options.evict) producer.release(id);
    for (const auto& id : plan.evicted) {
      if (id.starts_with(pod_id_prefix)) nomination.victims.push_back(id);
      if (id.starts_with(nominated_prefix)) producer.release(id);
    }
    for (std::size_t i = 0; i < plan.allocations.size(); ++i) {
      const Allocation room = room_for(*pods[i], prepared.members[i].request.request(),
                                       plan.allocations[i].node, binder);
      producer.allocate(room);
      nomination.places.push_back({.pod = PodName::of(pods[i]->id), .node = room.node});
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

void ForeignNominations::put(const std::string& id, std::optional<Pod> pod, Binder& binder) {
  const std::string room = nomination_id(id);
  if (pods_.erase(room) > 0) binder.release(room);
  if (!pod) return;
  pods_.emplace(room, std::move(*pod));
  review();
}

std::vector<std::string> ForeignNominations::hold(const Table& table, Mirror& mirror,
                                                  Binder& binder, std::int32_t priority) {
  std::vector<std::string> lower;
  for (const auto& [room, pod] : pods_) {
    if (pod.priority.value_or(0) < priority) lower.push_back(room);
    if (is_current_ || binder.renew(room) || !table.node(pod.nominated_node)) continue;
    try {
      Producer(table).allocate(
          room_for(pod, mirror.translation_of(pod).request, pod.nominated_node, binder));
    } catch (const Error& error) {
      if (!blames_input(error)) throw;
      log(fmt::format("cannot hold the room {}: {}", room, error.what()));
    }
  }
  is_current_ = true;
  return lower;
}

}  // namespace berth::kube
