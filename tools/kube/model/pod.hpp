#pragma once

// These plain values are what a Pod says about where it may go.

#include <berth/cluster.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "devices.hpp"
#include "gangs.hpp"
#include "kind.hpp"
#include "selector.hpp"
#include "storage.hpp"

namespace berth::kube {

// This opens the id of every pod's allocation. Those without it are some other scheduler's.
inline constexpr std::string_view pod_id_prefix = "pod/";

struct PodName {
  std::string space{};  // This is the pod's namespace.
  std::string name{};
  std::string uid{};

  // Takes apart an id that id() gave, after any prefix.
  static PodName of(std::string_view id);
  // A name is used again by the pod's successor, so the id has the UID too.
  [[nodiscard]] std::string id() const;
  [[nodiscard]] std::string text() const { return space + '/' + name; }
};

struct AffinityTerm {
  Selector pods{};
  std::vector<std::string> namespaces{};
  Selector namespace_selector{};
  std::string key{};
  std::int32_t weight = 0;  // A preferred term has one, which is negative for anti-affinity.

  friend bool operator==(const AffinityTerm&, const AffinityTerm&) = default;
};

// Returns the term that matches every pod of every namespace.
inline AffinityTerm against_all(std::string key) {
  return {.pods = Requirements(), .namespace_selector = Requirements(), .key = std::move(key)};
}

struct NodePreference {
  Requirements term{};
  std::int32_t weight = 0;

  friend bool operator==(const NodePreference&, const NodePreference&) = default;
};

struct TopologySpread {
  Selector pods{};
  std::string key{};
  Spread options{};  // Its scope and tag are not set.

  friend bool operator==(const TopologySpread&, const TopologySpread&) = default;
};

struct HostPort {
  std::string protocol{};
  std::int32_t number = 0;
  std::string address{};  // An empty address is every one.

  friend bool operator==(const HostPort&, const HostPort&) = default;
};

// These are all that kube-scheduler would test or score, beside the requests.
struct PodRules {
  Requirements node_selector{};
  std::vector<Requirements> node_terms{};
  std::vector<Toleration> tolerations{};
  std::vector<HostPort> ports{};
  std::vector<AffinityTerm> affinity{};
  std::vector<AffinityTerm> anti_affinity{};
  std::vector<TopologySpread> spread{};
  std::vector<NodePreference> preferred_nodes{};
  std::vector<AffinityTerm> preferred_affinity{};
  std::vector<std::size_t> images{};  // It has the hash of each container's image.
  std::set<std::string> features{};   // The pod's node must declare these.
  std::string unchecked{};            // The pod uses this, and Berth does not test it.

  friend bool operator==(const PodRules&, const PodRules&) = default;
};

// This object made the pod, and would make another in its place.
struct Controller {
  std::string kind{};
  std::string name{};

  friend bool operator==(const Controller&, const Controller&) = default;
};

// A pod's allocation is made from these.
struct PodFacts {
  std::string id{};
  std::string space{};
  std::string node{};     // It is empty until the pod is bound.
  bool finished = false;  // The pod has succeeded or failed.
  Resources requests{};   // They are summed as kube-scheduler does, and none is zero.

  std::vector<std::string> tags{};
  std::string constraint{};
  std::string prefer{};
  std::string problem{};  // This names an unknown annotation, or a field that cannot be read.
  // Berth cannot tell all that the pod holds or forbids, so no other pod may join it on its node.
  bool closes_node = false;

  ContainerLabels labels{};
  Controller controller{};
  Resources assumed{};  // A score counts these on top of the requests.
  PodRules rules{};
  PodVolumes volumes{};
  PodDevices devices{};
  Membership gang{};
  std::optional<std::chrono::milliseconds> deadline{};  // It counts from the start.
  std::optional<std::int32_t> priority{};
  std::optional<Instant> started{};
  bool terminating = false;

  friend bool operator==(const PodFacts&, const PodFacts&) = default;
};

enum class Health : std::uint8_t { ready, unready, pending };

// The rest matters only to whoever schedules it.
struct Pod : PodFacts {
  static constexpr Kind kind{"Pod", core_group, "pods", true};

  std::string scheduler{};
  std::string resource_version{};
  Instant created{};
  bool gated = false;
  bool may_preempt = true;
  bool stays_with_node = false;  // It is a DaemonSet's, or a static pod's mirror.
  std::string priority_class{};
  std::string runtime_class{};
  bool has_overhead = false;

  std::string nominated_node{};
  std::string condition_message{};  // Its PodScheduled condition says this.

  // Only a simulation reads these, for quotas and evictions.
  Resources limits{};
  Health health = Health::ready;

  friend bool operator==(const Pod&, const Pod&) = default;
};

// Reads a time such as "2026-01-31T12:00:00Z".
std::optional<Instant> read_time(const JsonValue& value);
// Reads all but the name of a Pod or a template. Labels that `pod` has already stay.
void read_pod_body(const JsonValue& object, ReadMode mode, Pod& pod);

// Calls `read`, and returns whether it worked. A later Kubernetes may store what Berth cannot read,
// and that must cost a pod none of its other fields. So an error becomes the pod's `problem`. It is
// thrown only for a manifest.
bool try_reading(ReadMode mode, Pod& pod, const std::function<void()>& read);

// This says which of the containers' amounts are summed, and what stands for one that is left out.
struct Summand {
  std::string_view field = "requests";
  Resources defaults{};
};

// The sum has init containers, sidecars, claims, resizing and overhead. An amount that cannot be
// read is left out, and `problem` says why.
Resources effective_requests(const JsonValue& pod, ReadMode mode, std::string& problem,
                             const Summand& summand = {});
// A score counts a container that does not request cpu or memory as requesting these.
const Resources& assumed_requests();
// Returns what that adds to the pod's `requests`, which were summed with those `defaults`.
Resources assumed_beyond(const Resources& requests, const JsonValue& pod, ReadMode mode,
                         Resources defaults = {});
Resources read_amounts(const JsonValue& amounts, std::string& problem);
void add_to(Resources& sum, const Resources& more);
// Rounds cpu to a thousandth, and all else to whole units.
void round_up(Resources& amounts);

// The pod's labels must have been read.
void read_rules(const JsonValue& spec, ReadMode mode, Pod& pod);
// Tolerations that compare numbers are left out.
std::vector<Toleration> read_tolerations(const JsonValue& list);

}  // namespace berth::kube
