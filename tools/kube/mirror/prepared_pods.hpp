#pragma once

// Makes one pod, or those of one gang that have no place, ready to be placed.

#include <berth/scheduler.hpp>

#include <span>
#include <string>
#include <vector>

#include "mirror.hpp"

namespace berth::kube {

struct PreparedPods {
  std::vector<Member> members{};  // Each pod is a member, with its id.
  PlaceOptions options{};
  bool may_preempt = true;
  std::string obstacle{};    // This says why they cannot be placed, if that is plain.
  bool lacks_nodes = false;  // A new node might remove the obstacle.
};

// Counts the pods of this one's gang that have places: bound, or being bound.
std::size_t placed_of_gang(const Table& table, const Pod& pod);

PreparedPods prepare_pods(Mirror& mirror, Scheduler& scheduler, std::span<const Pod* const> pods,
                          bool gang_has_started = false);

// This says how many of a gang's waiting pods are to be placed together next, or why none are.
struct GangQuorum {
  std::size_t count = 0;
  bool has_started = false;
  std::string obstacle{};
  std::string unchecked{};  // The obstacle is that Berth does not check this.
};
// Moves to the front the pods that the gang cannot start without.
GangQuorum check_quorum(const Table& table, const Mirror& mirror, std::span<const Pod*> waiting);

// Names a rule that has kept a pod off some nodes, in Kubernetes' words: "pod anti-affinity".
std::string_view rule_of(const Reason& reason);
// These return "0/6 nodes are available: 4 fail the node selector (disk=ssd); ...".
std::string summary_of(const Explanation& explanation);
std::string summary_of(const Failure& failure);

}  // namespace berth::kube
