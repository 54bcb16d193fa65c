#pragma once

// From Kubernetes' objects to Berth's, through the public interface. It reads no table.
//
// A pod's namespace is its application. What else a rule can ask about a pod is among its labels,
// under "berth/", and a host port is a tag.

#include <berth/cluster.hpp>
#include <berth/request.hpp>

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "objects.hpp"

namespace berth::kube {

inline constexpr const char* namespace_label = "berth/namespace";
inline constexpr const char* terminating_label = "berth/terminating";
// Marks room that is held for a pod while others make way.
inline constexpr const char* nominated_label = "berth/nominated";
inline constexpr std::string_view host_port_prefix = "host-port.";
// A feature that a node declares is a resource. As a label it would also change which nodes are
// eligible for a spread, which it does not in Kubernetes.
inline constexpr const char* feature_prefix = "berth/feature.";

// What a pod's meaning depends on, beside the pod.
struct ClusterFacts {
  using NodeCounts = std::map<std::string, std::size_t>;

  std::map<std::string, ContainerLabels> namespaces{};
  std::map<std::string, NodeCounts> node_labels{};  // how many nodes have each value of each key
  std::map<std::string, std::string> scopes{};      // the table's levels, by their labels
  std::multimap<std::string, std::string> disrupted_pods{};  // budgets' keys, by "NAMESPACE/POD"
};

struct Translation {
  Request request{};
  std::string within{};             // the scope of its gang
  std::vector<Level> new_scopes{};  // to be declared first
  std::string obstacle{};           // why no node could pass, if that is plain already

  // When these change, so may the translation.
  bool reads_namespaces = false;
  std::set<std::string> absent_keys{};  // that no node has
};

// A newcomer's request also has its preferences, and what it needs free of host ports and features.
Translation translate(const PodFacts& pod, const ClusterFacts& cluster, bool is_newcomer);
// The rules stay with it, and the preferences do not.
Allocation as_allocation(Request request, std::string id, std::string node);
// Adds to a translation what keeps a gang in one domain.
void keep_within(const Pod& pod, const ClusterFacts& cluster, bool has_started,
                 Translation& translation);
// The pods of its gang that hold a place.
std::string gang_target(const Pod& pod);

// Nothing if it covers no pod.
std::optional<Budget> translate(const DisruptionBudget& budget);
std::string budget_name(const std::string& key);

// The options with which one pod preempts as under kube-scheduler.
PlaceOptions preempting(PlaceOptions options);

}  // namespace berth::kube
