#pragma once

#include "merge.hpp"
#include "plan.hpp"

namespace berth::engine {

class Query;

// A request ranks the nodes that pass by a tuple of keys, each a compiled score. The highest wins,
// and a later key only breaks the ties of those before it.
struct RankingPlan {
  // The order is `prefer`, having no partition, taints that deter, soft spread, `score`, and room.
  std::vector<RankKey> keys;
  std::optional<std::size_t> score;  // The index of the key for `score`.
  bool ends_with_room = false;       // The last key is room for resources, by `pack` or `balance`.
  // The first `wishes` keys only say what to prefer and avoid. No node beats an ideal one by those.
  std::size_t wishes = 0;
  std::shared_ptr<const Plan> ideal;  // This is set if there are wishes.
};

// The query must have been merged.
RankingPlan plan_ranking(const Query& query);

// Returns null if the request has no spread.
SpreadPlans plan_spreads(const Request& request, const Merged& merged, Levels levels, Cache& cache);

// Returns the clauses that say which nodes the request may ever use, whatever runs on them.
Tree usable_nodes(const Merged& merged);

}  // namespace berth::engine
