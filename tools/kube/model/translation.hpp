#pragma once

// Turns Kubernetes' objects into Berth's, through the public interface. It reads no table.
//
// A pod's namespace is its application. What else a rule can ask about a pod is among its labels,
// under "berth/", and a host port is a tag.

#include <berth/cluster.hpp>
#include <berth/request.hpp>

#include "objects.hpp"

namespace berth::kube {

inline constexpr const char* namespace_label = "berth/namespace";
inline constexpr const char* terminating_label = "berth/terminating";
// This marks room that is held for a pod while others make way.
inline constexpr const char* nominated_label = "berth/nominated";
inline constexpr const char* controller_label = "berth/controller";
inline constexpr const char* gang_label = "berth/gang-hash";
inline constexpr std::string_view host_port_prefix = "host-port.";
// This opens the tags of the volumes that two pods of a node cannot share.
inline constexpr std::string_view volume_prefix = "berth.volume.";
// A feature that a node declares is a resource. As a label it would also change which nodes are
// eligible for a spread, which it does not in Kubernetes.
inline constexpr const char* feature_prefix = "berth/feature.";
inline constexpr const char* budget_prefix = "pdb/";  // A budget's key follows it, in its name.
inline constexpr const char* no_pod = "all/[berth/no-pod]";  // This target names nothing.

// A pod's meaning also depends on these.
struct ClusterFacts {
  using NodeCounts = std::map<std::string, std::size_t>;
  struct HeldTerm {
    AffinityTerm term{};
    int pods = 0;
  };

  std::unordered_map<std::string, ContainerLabels> nodes{};
  std::map<std::string, NodeCounts> node_labels{};           // It counts nodes, by key and value.
  std::map<std::string, std::string> scopes{};               // It has the table's levels, by label.
  std::multimap<std::string, std::string> disrupted_pods{};  // "NAMESPACE/POD" maps to budgets.
  ObjectStore objects{};
  // Pods' preferred terms are here by "NAMESPACE/TAG", or by "/TAG" if they select in several.
  std::map<std::string, HeldTerm> preferences{};
};

struct Translation {
  Request request{};
  std::string within{};                // The pod's gang keeps to one domain of this scope.
  std::vector<std::string> compact{};  // The gang would rather keep to one domain of these.
  std::string obstacle{};              // This says why no node could pass, if that is plain.

  // When these change, so may the translation.
  bool reads_namespaces = false;
  std::set<std::string> absent_keys{};  // No node has these keys.
  // These are its other topology keys, those of required rules first. A rule is left out while its
  // key has no scope.
  std::vector<std::string> keys{};
  std::set<std::string> unchecked_keys{};  // Required rules were left out for these.
};

using Spaces = std::optional<std::set<std::string>>;  // Without a value, it is every namespace.

// Returns where a term of a pod in `space` looks for pods.
Spaces spaces_of(const AffinityTerm& term, const std::string& space, const ClusterFacts& cluster);
bool selects(const AffinityTerm& term, const std::string& space, const PodFacts& pod,
             const ClusterFacts& cluster);
// `pods` selects by the pods' own labels, and `marks` by those that Berth adds.
std::string target_of(const Spaces& spaces, Selector pods, const Requirements& marks = {});
// Returns the tag of the pods that use an inline disk, or a ReadWriteOncePod claim with this key.
std::string volume_tag(const std::string& disk);
Requirement without(std::string key);
// Notes the key in the translation. Returns nothing if no node has it, or if it has no scope.
std::optional<std::string> scope_for(const std::string& key, const ClusterFacts& cluster,
                                     Translation& made);

// A newcomer's request also has what it needs free of host ports and features, but no score yet.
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

// Returns the options with which one pod preempts as under kube-scheduler.
PlaceOptions preempting(PlaceOptions options);

// ---- The score

// Least-waste looks after a resource that comes in devices, so each extended resource has a twin
// that does. The twin refuses no pod that the resource admits. The resource itself stays a plain
// amount, since a nominee's room overcommits a node, and devices would then seem idle too soon.
inline constexpr std::string_view packed_prefix = "berth/packed.";

// Adds to a node that has been read the labels and resources that only the choice of a node needs.
void add_score_inputs(const JsonValue& object, NodeUpdate& node);
// Does the same for a pod, whether it runs or waits.
void add_score_inputs(const PodFacts& pod, const ClusterFacts& cluster, Request& request);

// Notes that a pod has come to the cluster, with `change` 1, or has gone, with -1.
void count_preferences(const PodFacts& pod, int change, ClusterFacts& cluster);

void add_score(const PodFacts& pod, const ClusterFacts& cluster, Translation& translation);

}  // namespace berth::kube
