#pragma once

// Weighs nodes as kube-scheduler's default plugins do, in one score. The score's text depends on
// no count of pods, so the replicas of a workload share one compiled request.
// A pod that asks for an extended resource is packed instead, and other pods keep out of its way.
//
// What the language of scores cannot read is lowered to what it can. A node's images and
// PreferNoSchedule taints are labels. A pod's controller is a label, its preferred terms are tags,
// and what it is assumed to request is a resource.

#include <berth/cluster.hpp>

#include "translation.hpp"

namespace berth::kube {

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
