#pragma once

// One pod, or those of one gang that have no place, ready to be placed.

#include <berth/scheduler.hpp>

#include <span>
#include <string>
#include <vector>

#include "mirror.hpp"

namespace berth::kube {

struct PreparedPods {
  std::vector<Member> members{};  // one for each pod, with its id
  PlaceOptions options{};
  bool may_preempt = true;
  std::string obstacle{};    // why they cannot be, if that is known without trying
  bool lacks_nodes = false;  // the obstacle is one that a new node might remove
};

// How many of the pod's gang have places: bound, or being bound.
std::size_t placed_of_gang(const Table& table, const Pod& pod);

// `gang_has_started` as for Mirror::translation_of.
PreparedPods prepare_pods(Mirror& mirror, Scheduler& scheduler, std::span<const Pod* const> pods,
                          bool gang_has_started = false);

// Of some pods of one gang that wait, how many are to be placed together next, or why none are.
struct GangQuorum {
  std::size_t count = 0;
  bool has_started = false;
  std::string obstacle{};
};
GangQuorum check_quorum(const Table& table, std::span<const Pod* const> waiting);

// A rule that has kept a pod off some nodes, in Kubernetes' words: "pod anti-affinity".
std::string_view rule_of(const Reason& reason);
// "0/6 nodes are available: 4 fail the node selector (disk=ssd); ..."
std::string summary_of(const Explanation& explanation);
std::string summary_of(const Failure& failure);

}  // namespace berth::kube
