#pragma once

// Turns Kubernetes' objects into Berth's, through the public interface. It reads no table.
//
// A pod's namespace is its application. What else a rule can ask about a pod is among its labels,
// under "berth/", and a host port is a tag.

#include <berth/cluster.hpp>
#include <berth/request.hpp>

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "objects.hpp"

namespace berth::kube {

inline constexpr const char* namespace_label = "berth/namespace";
inline constexpr const char* terminating_label = "berth/terminating";
// This marks room that is held for a pod while others make way.
inline constexpr const char* nominated_label = "berth/nominated";
inline constexpr std::string_view host_port_prefix = "host-port.";
// This opens the tags of the volumes that two pods of a node cannot share.
inline constexpr std::string_view volume_prefix = "berth.volume.";
// Each node has its name in this label, since a label of its own can hide the attribute `host`.
inline constexpr const char* node_name_label = "berth/node";
// A feature that a node declares is a resource. As a label it would also change which nodes are
// eligible for a spread, which it does not in Kubernetes.
inline constexpr const char* feature_prefix = "berth/feature.";

// A pod's meaning also depends on these.
struct ClusterFacts {
  using NodeCounts = std::map<std::string, std::size_t>;

  std::map<std::string, ContainerLabels> namespaces{};
  std::unordered_map<std::string, ContainerLabels> nodes{};
  std::map<std::string, NodeCounts> node_labels{};           // It counts nodes, by key and value.
  std::map<std::string, std::string> scopes{};               // It has the table's levels, by label.
  std::multimap<std::string, std::string> disrupted_pods{};  // "NAMESPACE/POD" maps to budgets.
  ObjectStore objects{};
};

struct Translation {
  Request request{};
  std::string within{};             // The pod's gang keeps to one domain of this scope.
  std::vector<Level> new_scopes{};  // These must be declared first.
  std::string obstacle{};           // This says why no node could pass, if that is plain.

  // When these change, so may the translation.
  bool reads_namespaces = false;
  std::set<std::string> absent_keys{};  // No node has these keys.
};

// A newcomer's request also has its preferences, and what it needs free of host ports and features.
Translation translate(const PodFacts& pod, const ClusterFacts& cluster, bool is_newcomer);
// The allocation keeps the request's rules, and not its preferences.
Allocation as_allocation(Request request, std::string id, std::string node);
// Adds to a translation what keeps a gang in one domain.
void keep_within(const Pod& pod, const ClusterFacts& cluster, bool has_started,
                 Translation& translation);
// Returns a target for the pods of this one's gang that hold a place.
std::string gang_target(const Pod& pod);

// Returns nothing if the budget covers no pod.
std::optional<Budget> translate(const DisruptionBudget& budget);
std::string budget_name(const std::string& key);

// Returns the options with which one pod preempts as under kube-scheduler.
PlaceOptions preempting(PlaceOptions options);

}  // namespace berth::kube
