// The mirror's pods.

#include <fmt/core.h>

#include <array>

#include "mirror.hpp"

namespace berth::kube {
namespace {

// A pod that runs must be counted, whatever is wrong with it. So if the table refuses its
// allocation, these are tried in turn.
struct Parts {
  bool constraint;
  bool tags;
  bool requests;
  bool rules;
  std::string_view left_out;
};

constexpr auto attempts = std::to_array<Parts>({
    {true, true, true, true, ""},
    {false, true, true, true, "constraint"},
    {false, false, true, true, "tags"},
    {false, true, false, true, "requests"},
    {false, false, false, true, "tags and requests"},
    {false, false, true, false, "rules"},
    {false, false, false, false, "rules and requests"},
});

PodFacts only(const Parts& parts, PodFacts pod) {
  if (!parts.constraint) pod.constraint.clear();
  if (!parts.tags) pod.tags.clear();
  if (!parts.requests) pod.requests.clear();
  if (!parts.rules) pod.rules = {};
  return pod;
}

bool is_waiting(const Pod& pod) {
  return pod.node.empty() && !pod.terminating;
}

}  // namespace

void Mirror::put(const Pod& pod) {
  if (pod.finished) return remove(pod);
  const std::scoped_lock lock(mutex_);
  const auto known = pods_.find(pod.id);
  const bool was_waiting = known != pods_.end() && is_waiting(known->second);
  // Most events are about a status that means nothing to the table.
  if (known != pods_.end() && static_cast<const PodFacts&>(known->second) == pod) {
    known->second = pod;
  } else {
    record(remember(pod));
  }
  announce(pod.id, &pod, was_waiting);
}

void Mirror::remove(const Pod& pod) {
  const std::scoped_lock lock(mutex_);
  const auto known = pods_.find(pod.id);
  const bool was_waiting = known != pods_.end() && is_waiting(known->second);
  forget(pod.id);
  producer_.release(pod.id);
  announce(pod.id, nullptr, was_waiting);
}

void Mirror::replace(std::vector<Pod> pods, Version as_of) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> were_waiting;
  for (const auto& [id, pod] : pods_) {
    if (is_waiting(pod)) were_waiting.push_back(id);
  }
  pods_.clear();
  pods_by_node_.clear();
  namespace_readers_.clear();
  key_awaiters_.clear();
  for (Pod& pod : pods) {
    if (!pod.finished) remember(std::move(pod));
  }
  for (const auto& id : were_waiting) {
    const auto now = pods_.find(id);
    if (now == pods_.end() || !is_waiting(now->second)) announce(id, nullptr, true);
  }
  for (const auto& [id, pod] : pods_) announce(id, &pod, false);
  for (const auto& [id, pod] : pods_) record(pod);
  release_stale(as_of);
}

void Mirror::announce(const std::string& id, const Pod* pod, bool was_waiting) const {
  const bool waits = pod != nullptr && is_waiting(*pod);
  if (options_.on_waiting && (waits || was_waiting)) options_.on_waiting(id, waits ? pod : nullptr);
}

std::optional<Pod> Mirror::pod(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto known = pods_.find(id);
  return known == pods_.end() ? std::nullopt : std::optional(known->second);
}

const Pod& Mirror::remember(Pod pod) {
  forget(pod.id);
  if (!pod.node.empty()) pods_by_node_[pod.node].insert(pod.id);
  const std::string id = pod.id;
  return pods_.emplace(id, std::move(pod)).first->second;
}

void Mirror::forget(const std::string& id) {
  const auto known = pods_.extract(id);
  if (!known) return;
  namespace_readers_.erase(id);
  key_awaiters_.erase(id);
  const auto neighbours = pods_by_node_.find(known.mapped().node);
  if (neighbours == pods_by_node_.end()) return;
  neighbours->second.erase(id);
  if (neighbours->second.empty()) pods_by_node_.erase(neighbours);
}

// A bind that was under way when the list was taken has its pod listed as unbound, and either
// holds a lease still or has confirmed it since. The order of the two reads misses neither.
void Mirror::release_stale(Version as_of) {
  const auto all = table_.allocations();
  std::unordered_set<std::string> recent;
  for (auto& allocation : table_.allocations({.since = as_of}).items) {
    recent.insert(std::move(allocation.id));
  }
  for (const Allocation& allocation : all.items) {
    if (!allocation.id.starts_with(pod_id_prefix)) continue;
    const auto listed = pods_.find(allocation.id);
    const bool live =
        listed != pods_.end() && (listed->second.node == allocation.node ||
                                  allocation.lease_expiry || recent.contains(allocation.id));
    if (!live) producer_.release(allocation.id);
  }
}

// Those that still belong among them are added again.
void Mirror::record_again(std::set<std::string>& ids) {
  for (const auto& id : std::exchange(ids, {})) record(pods_.at(id));
}

Allocation Mirror::allocation_of(const PodFacts& pod) {
  Allocation allocation{.id = pod.id,
                        .app = pod.space,
                        .node = pod.node,
                        .tags = pod.tags,
                        .resources = pod.requests,
                        .expression = pod.constraint};
  if (depth() == Depth::annotations) return allocation;
  Translation translation = translate(pod, around_, false);
  if (translation.reads_namespaces) namespace_readers_.insert(pod.id);
  if (!translation.absent_keys.empty()) key_awaiters_.insert(pod.id);
  declare_scopes(translation);
  allocation = as_allocation(std::move(translation.request), pod.id, pod.node);
  allocation.started = pod.started;
  return allocation;
}

void Mirror::record(const Pod& pod) {
  if (pod.node.empty()) return;
  if (!table_.node(pod.node)) return;
  std::string why;
  for (const Parts& parts : attempts) {
    try {
      record(allocation_of(only(parts, pod)));
    } catch (const Error& error) {
      if (!blames_input(error)) throw;
      why = error.what();
      continue;
    }
    if (why.empty()) return;
    return options_.log(
        fmt::format("{} is counted without its {}: {}", pod.id, parts.left_out, why));
  }
  options_.log(fmt::format("cannot mirror {}: {}", pod.id, why));
}

// Each way is one transaction, so that no scheduler finds the pod's place free in between.
void Mirror::record(const Allocation& allocation) {
  const auto known = table_.allocation(allocation.id);
  // The table would take an allocation that has only lost a rule for a repeat.
  const bool has_lost_none = known && known->expression.empty() == allocation.expression.empty() &&
                             known->spread.empty() == allocation.spread.empty();
  if (!known || has_lost_none) {
    try {
      table_.batch([&] {
        producer_.allocate(allocation);
        producer_.confirm(allocation.id);
      });
      return;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::conflict) throw;
    }
  }
  table_.batch([&] {
    producer_.release(allocation.id);
    producer_.allocate(allocation);
  });
}

}  // namespace berth::kube
