#pragma once

// Pods ask to start together in several projects' spellings. This reads them all into one Gang.

#include <array>

#include "kind.hpp"
#include "selector.hpp"

namespace berth::kube {

struct ClusterFacts;
struct PodFacts;

struct GangTerms {
  std::size_t size = 0;  // So many pods start together. Any more follow one by one.
  std::string within{};  // They share one domain of this node label or scope.
  std::map<std::string, std::size_t> task_sizes{};  // They include so many of each task.
  bool is_evicted_whole = true;
  std::string unchecked{};  // The gang uses this, and Berth does not test it.

  friend bool operator==(const GangTerms&, const GangTerms&) = default;
};

// This is what a pod itself says of its gang.
struct Membership {
  enum class Spelling : std::uint8_t { berth, kueue, kubernetes, workload, coscheduling, volcano };

  Spelling spelling = Spelling::berth;
  std::string name{};  // It is empty if the pod has no gang.
  std::string part{};  // A Workload has several groups, and each may have replicas.
  std::string replica{};
  std::string task{};
  std::string compact{};  // The gang would rather share one domain of this node label.
  GangTerms terms{};      // Those of a group's object come before these.

  friend bool operator==(const Membership&, const Membership&) = default;
};

// The key is the name of a Workload's group. A PodGroup has one entry, with an empty name.
struct Group : Kept {
  std::map<std::string, GangTerms> parts{};
};

struct KubernetesGroup : Group {
  static constexpr std::array<std::string_view, 2> older{"/apis/scheduling.k8s.io/v1alpha3",
                                                         "/apis/scheduling.k8s.io/v1alpha2"};
  static constexpr std::string_view newest = "/apis/scheduling.k8s.io/v1beta1";
  static constexpr std::string_view resource = "podgroups.scheduling.k8s.io";
  static constexpr Kind kind{"PodGroup", newest, resource, true, Need::optional, older};
};

struct KubernetesWorkload : Group {
  static constexpr Kind kind{"Workload", "/apis/scheduling.k8s.io/v1alpha1",
                             "workloads.scheduling.k8s.io", true, Need::optional};
};

struct CoschedulingGroup : Group {
  static constexpr Kind kind{"PodGroup", "/apis/scheduling.x-k8s.io/v1alpha1",
                             "podgroups.scheduling.x-k8s.io", true, Need::optional};
};

struct VolcanoGroup : Group {
  static constexpr Kind kind{"PodGroup", "/apis/scheduling.volcano.sh/v1beta1",
                             "podgroups.scheduling.volcano.sh", true, Need::optional};
};

void read_fields(const JsonValue& object, ReadMode mode, Group& group);
// The pod's rules must have been read.
Membership read_membership(const JsonValue& object, PodFacts& pod);

// Names a pod's gang among all others, and opens with the key of its group and a slash. It is empty
// for a pod with no gang.
std::string gang_key(const PodFacts& pod);

struct Gang : GangTerms {
  std::string obstacle{};  // This says why its pods must wait, whatever room there is.

  // Such a gang asks for nothing that lone pods do not get.
  [[nodiscard]] bool is_loose() const { return size <= 1 && within.empty(); }
  [[nodiscard]] bool is_job() const { return size > 1 && is_evicted_whole; }
};

Gang gang_of(const PodFacts& pod, const ClusterFacts& cluster);

}  // namespace berth::kube
