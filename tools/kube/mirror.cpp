#include "mirror.hpp"

#include <fmt/core.h>

#include <array>

#include "monitor.hpp"

namespace berth::kube {
namespace {

// A pod that runs must be counted, whatever is wrong with it. So if the table refuses its
// allocation, these are tried in turn.
struct Parts {
  bool constraint;
  bool tags;
  bool requests;
  std::string_view left_out;
};

constexpr auto attempts = std::to_array<Parts>({
    {true, true, true, ""},
    {false, true, true, "constraint"},
    {false, false, true, "tags"},
    {false, true, false, "requests"},
    {false, false, false, "tags and requests"},
});

Allocation allocation_of(const Pod& pod, const Parts& parts) {
  Allocation allocation{.id = pod.id, .app = pod.space, .node = pod.node};
  if (parts.constraint) allocation.expression = pod.constraint;
  if (parts.tags) allocation.tags = pod.tags;
  if (parts.requests) allocation.resources = pod.requests;
  return allocation;
}

}  // namespace

bool blames_input(const Error& error) {
  const ErrorCode code = error.code();
  return code == ErrorCode::invalid_argument || code == ErrorCode::syntax ||
         code == ErrorCode::not_found || code == ErrorCode::limit;
}

Mirror::Mirror(Table table, std::string rack_label)
    : table_(std::move(table)),
      producer_(table_),
      node_options_{.rack_label = std::move(rack_label), .tolerate = {"*"}} {}

void Mirror::put(const NodeObject& node) {
  const std::scoped_lock lock(mutex_);
  const auto known = table_.node(node.name);
  try {
    NodeUpdate update = inventory::read_kubernetes_node(node.json, node_options_);
    // A rack that came from the label goes with it. One from a topology file stays.
    if (!update.rack && known && known->node.labels.contains(node_options_.rack_label)) {
      update.rack.emplace();
    }
    producer_.update_node(update);
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    return log(fmt::format("cannot mirror node {}: {}", node.name, error.what()));
  }
  if (const auto waiting = pods_by_node_.find(node.name);
      !known && waiting != pods_by_node_.end()) {
    for (const std::string& id : waiting->second) record(pods_.at(id));
  }
}

void Mirror::remove(const NodeObject& node) {
  const std::scoped_lock lock(mutex_);
  if (table_.node(node.name)) producer_.remove_node(node.name);
}

void Mirror::replace(const std::vector<NodeObject>& nodes, Version /*as_of*/) {
  std::unordered_set<std::string_view> listed;
  for (const NodeObject& node : nodes) {
    listed.insert(node.name);
    put(node);
  }
  for (const NodeState& state : table_.nodes().items) {
    if (!listed.contains(state.node.name)) remove(NodeObject{.name = state.node.name});
  }
}

void Mirror::put(const Pod& pod) {
  if (pod.finished) return remove(pod);
  const std::scoped_lock lock(mutex_);
  // Most events are about a status that means nothing here.
  if (const auto known = pods_.find(pod.id); known != pods_.end() && known->second == pod) return;
  remember(pod);
  record(pod);
}

void Mirror::remove(const Pod& pod) {
  const std::scoped_lock lock(mutex_);
  forget(pod.id);
  producer_.release(pod.id);
}

void Mirror::replace(const std::vector<Pod>& pods, Version as_of) {
  const std::scoped_lock lock(mutex_);
  pods_.clear();
  pods_by_node_.clear();
  for (const Pod& pod : pods) {
    if (!pod.finished) remember(pod);
  }
  for (const auto& [id, pod] : pods_) record(pod);
  release_stale(as_of);
}

std::optional<Pod> Mirror::pod(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto known = pods_.find(id);
  return known == pods_.end() ? std::nullopt : std::optional(known->second);
}

void Mirror::remember(const Pod& pod) {
  forget(pod.id);
  pods_.emplace(pod.id, pod);
  if (!pod.node.empty()) pods_by_node_[pod.node].insert(pod.id);
}

void Mirror::forget(const std::string& id) {
  const auto known = pods_.extract(id);
  if (!known) return;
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

void Mirror::record(const Pod& pod) {
  if (pod.node.empty()) return;
  if (!table_.node(pod.node)) return;
  std::string why;
  for (const Parts& parts : attempts) {
    try {
      record(allocation_of(pod, parts));
    } catch (const Error& error) {
      if (!blames_input(error)) throw;
      why = error.what();
      continue;
    }
    if (why.empty()) return;
    return log(fmt::format("{} is counted without its {}: {}", pod.id, parts.left_out, why));
  }
  log(fmt::format("cannot mirror {}: {}", pod.id, why));
}

// Each way is one transaction, so that no scheduler finds the pod's place free in between.
void Mirror::record(const Allocation& allocation) {
  const auto known = table_.allocation(allocation.id);
  // The table would take an allocation that has only lost its constraint for a repeat.
  if (!known || known->expression.empty() == allocation.expression.empty()) {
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
