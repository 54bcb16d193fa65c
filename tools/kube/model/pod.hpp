#pragma once

// These plain values are what a Pod says about where it may go.

#include <berth/cluster.hpp>

#include <utility>

#include "devices.hpp"
#include "gangs.hpp"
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
  NodeTerms node_terms{};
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

// The replicas of a workload differ in these, and seldom in more.
struct PodInstance {
  std::string id{};
  std::string node{};  // It is empty until the pod is bound.
  std::string resource_version{};
  Instant created{};
  std::optional<Instant> started{};

  // A new `resource_version` is no change in itself, since Berth's own writes bring one.
  friend bool operator==(const PodInstance& one, const PodInstance& other) {
    return one.id == other.id && one.node == other.node && one.created == other.created &&
           one.started == other.started;
  }
};

// A pod's allocation is made from these.
struct PodFacts : PodInstance {
  std::string space{};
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
  bool terminating = false;

  friend bool operator==(const PodFacts&, const PodFacts&) = default;
};

enum class Health : std::uint8_t { ready, unready, pending };

// The rest matters only to whoever schedules it.
struct Pod : PodFacts {
  static constexpr Kind kind{"Pod", core_group, "pods", true};

  std::string scheduler{};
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

// A Replica is a pod as it is kept. The pods of a workload share all but their PodInstance, so a
// large cluster takes a fraction of the memory.
struct Replica : PodInstance {
  // Shares with `neighbour` if it can. That may be null.
  Replica(Pod pod, const Replica* neighbour)
      : PodInstance(std::exchange<PodInstance>(pod, {})),
        shared(neighbour != nullptr && *neighbour->shared == pod
                   ? neighbour->shared
                   : std::make_shared<const Pod>(std::move(pod))) {}

  [[nodiscard]] Pod whole() const {
    Pod pod = *shared;
    static_cast<PodInstance&>(pod) = *this;
    return pod;
  }

  std::shared_ptr<const Pod> shared;  // Its own PodInstance is empty.
};

// Reads a time such as "2026-01-31T12:00:00Z".
std::optional<Instant> read_time(const JsonValue& value);
// Reads all but the name of a Pod or a template. Labels that `pod` has already stay.
void read_pod_body(const JsonValue& object, ReadMode mode, Pod& pod);
// The init containers come first.
std::vector<JsonValue> containers_of(const JsonValue& spec);

// These sum a pod's amounts with its init containers, sidecars, claims, resizing and overhead.
// `defaults` stand for those that a container lacks. An amount that cannot be read is left out.
Resources sum_limits(const JsonValue& object, ReadMode mode, const Resources& defaults = {});
// Sets the pod's `requests` and `assumed`, and returns why an amount was left out, or nothing.
std::string sum_requests(const JsonValue& object, ReadMode mode, Resources defaults, Pod& pod);
// A score counts a container that does not request cpu or memory as requesting these.
const Resources& assumed_requests();
Resources read_amounts(const JsonValue& amounts, std::string& problem);
void add_to(Resources& sum, const Resources& more);
void take_from(Resources& sum, const Resources& less);  // No amount falls below zero.
// Rounds cpu to a thousandth, and all else to whole units.
void round_up(Resources& amounts);

// Tolerations that compare numbers are left out.
std::vector<Toleration> read_tolerations(const JsonValue& list);

}  // namespace berth::kube
