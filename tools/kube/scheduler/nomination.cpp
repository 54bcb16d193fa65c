#include "nomination.hpp"

#include <algorithm>

namespace berth::kube {
namespace {

bool is_ours(const std::string& id) {
  return id.starts_with(pod_id_prefix) || id.starts_with(nominated_prefix);
}

class VictimSearch {
 public:
  VictimSearch(const Table& table, Scheduler& scheduler, std::span<const Pod* const> pods,
               const PreparedPods& prepared)
      : table_(table),
        scheduler_(scheduler),
        pods_(pods),
        members_(prepared.members),
        options_(preempting(prepared.options)) {
    options_.dry_run = true;
    for (const Pod* pod : pods) priority_ = std::min(priority_, pod->priority.value_or(0));
  }

  // Pods that were nominated by an earlier process stay with their nodes if they can, and with the
  // victims that are ending already if those are enough.
  Outcome run() {
    std::vector<Member> pinned = members_;
    std::vector<std::string> ending;
    for (std::size_t i = 0; i < pinned.size(); ++i) {
      pinned[i].node = pods_[i]->nominated_node;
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

std::optional<Nomination> nominate(const Table& table, Scheduler& scheduler, const Binder& binder,
                                   std::span<const Pod* const> pods, const PreparedPods& prepared) {
  const Outcome plan = VictimSearch(table, scheduler, pods, prepared).run();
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
      Allocation room = as_allocation(prepared.members[i].request.request(),
                                      nomination_id(pods[i]->id), plan.allocations[i].node);
      room.labels[nominated_label];
      room.lease_expiry = binder.lease_expiry();
      producer.allocate(room);
      nomination.places.push_back({.pod = PodName::of(pods[i]->id), .node = room.node});
    }
  });
  return plan.placed() ? std::optional(std::move(nomination)) : std::nullopt;
}

}  // namespace berth::kube
