#pragma once

// Finds places for pods whose volumes have a say. The table proposes its best node among those that
// the pod's bound volumes reach. Only if the volumes refuse that node are they tried on all.

#include <berth/scheduler.hpp>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "kube/volumes/volume_filter.hpp"
#include "mirror.hpp"

namespace berth::kube {

// Keeps the member to the nodes that its pod's volumes allow, and returns why they refuse the rest.
NodesByRefusal keep_to_volumes(Mirror& mirror, Scheduler& scheduler, const Pod& pod,
                               Member& member);
// Puts those refusals in the place of the list of nodes that stood for them in the request.
void explain_volumes(const NodesByRefusal& refusals, Explanation& explanation);

// A search is a placement that changes nothing.
using Search = std::function<Outcome(const std::vector<Member>&)>;

// Repeats the search until every pod's volumes agree with its node. They are then held there, if
// the outcome is a placement.
Outcome match_volumes(Mirror& mirror, Scheduler& scheduler, std::span<const Pod* const> pods,
                      const std::vector<Member>& members, const Search& search);
// Returns why they refuse the node, or nothing. A pod that is held or bound already stays so.
std::string hold_volumes(Mirror& mirror, const Pod& pod, const std::string& node);
void release_volumes(Mirror& mirror, std::span<const Pod* const> pods);

// Takes places in the table and holds volumes for all the pods, or for none.
Outcome place_pods(Mirror& mirror, Scheduler& scheduler, std::span<const Pod* const> pods,
                   std::vector<Member> members, const PlaceOptions& options);

}  // namespace berth::kube
