#pragma once

// Finds places for pods whose claims have a say. The table proposes its best node among those that
// reach what the claims have already. Only if they refuse that node are they tried on all.

#include <berth/scheduler.hpp>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "mirror.hpp"

namespace berth::kube {

// Keeps the member to the nodes that its pod's claims allow, and returns why they refuse the rest.
NodesByRefusal keep_to_claims(Mirror& mirror, Scheduler& scheduler, const Pod& pod, Member& member);
// Puts those refusals in the place of the list of nodes that stood for them in the request.
void explain_claims(const NodesByRefusal& refusals, Explanation& explanation);
// Names what Berth does not know, if that is why some node was refused.
std::string unchecked_in(const Explanation& explanation);

// A search is a placement that changes nothing.
using Search = std::function<Outcome(const std::vector<Member>&)>;

// Repeats the search until every pod's claims agree with its node. They are then held there, if
// the outcome is a placement. `within` is the scope that the search keeps a gang to, if any.
Outcome match_claims(Mirror& mirror, Scheduler& scheduler, std::span<const Pod* const> pods,
                     const std::vector<Member>& members, const std::string& within,
                     const Search& search);
// Returns why they refuse the node, or nothing. A pod that is held or bound already stays so.
std::string hold_claims(Mirror& mirror, const Pod& pod, const std::string& node);
void release_claims(Mirror& mirror, std::span<const Pod* const> pods);

// Takes places in the table and holds claims for all the pods, or for none.
Outcome place_pods(Mirror& mirror, Scheduler& scheduler, std::span<const Pod* const> pods,
                   std::vector<Member> members, const PlaceOptions& options);

}  // namespace berth::kube
