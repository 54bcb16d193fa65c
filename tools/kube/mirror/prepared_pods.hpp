#pragma once

// Places one pod, or those of one gang that have no place, and says why they get none.

#include "mirror.hpp"

namespace berth::kube {

struct PreparedPods {
  // A search is a placement that changes nothing.
  using Search = std::function<Outcome(const std::vector<Member>&)>;

  // Takes places in the table and holds claims for all the pods, or for none.
  [[nodiscard]] Outcome place() const;
  // Repeats the search until every pod's claims agree with its node. They are then held there, if
  // the outcome is a placement.
  [[nodiscard]] Outcome match_claims(const Search& search) const;
  void release_claims() const;
  // Keeps the member to the nodes that its pod's claims allow, and says why they refuse the rest.
  NodesByRefusal keep_to_claims(const Pod& pod, Member& member) const;

  Mirror& mirror;
  Scheduler& scheduler;
  std::vector<const Pod*> pods;
  std::vector<Member> members{};  // Each pod is a member, with its id.
  PlaceOptions options{};
  std::int32_t priority = INT32_MAX;  // This is the lowest of the pods'.
  bool may_preempt = true;
  std::string obstacle{};    // This says why they cannot be placed, if that is plain.
  bool lacks_nodes = false;  // A new node might remove the obstacle.
};

PreparedPods prepare_pods(Mirror& mirror, Scheduler& scheduler, std::vector<const Pod*> pods,
                          bool gang_has_started = false);

// Counts the pods of this one's gang that have places: bound, or being bound.
std::size_t placed_of_gang(const Table& table, const Pod& pod);

// This says how many of a gang's waiting pods are to be placed together next, or why none are.
struct GangQuorum {
  std::size_t count = 0;
  bool has_started = false;
  std::string obstacle{};
  std::string unchecked{};  // The obstacle is that Berth does not check this.
};
// Moves to the front the pods that the gang cannot start without.
GangQuorum check_quorum(const Mirror& mirror, std::span<const Pod*> waiting);

// Puts the claims' refusals in the place of the list of nodes that stood for them in the request.
void explain_claims(const NodesByRefusal& refusals, Explanation& explanation);
// Names what Berth does not know, if that is why some node was refused.
std::string unchecked_in(const Explanation& explanation);
// Names a rule that has kept a pod off some nodes, in Kubernetes' words: "pod anti-affinity".
std::string_view rule_of(const Reason& reason);
// These return "0/6 nodes are available: 4 fail the node selector (disk=ssd); ...".
std::string summary_of(const Explanation& explanation);
std::string summary_of(const Failure& failure);

}  // namespace berth::kube
