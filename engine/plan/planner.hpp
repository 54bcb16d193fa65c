#pragma once

// From a merged request to its plans.

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "merge.hpp"
#include "plan.hpp"

namespace berth::engine {

// How a request ranks the nodes that pass: a tuple of keys, each a compiled score. The highest
// wins, and a later key only breaks the ties of those before it.

class Query;

struct RankingPlan {
  // `prefer`, having no partition, taints that deter, soft spread, `score`, and room.
  std::vector<RankKey> keys;
  std::optional<std::size_t> score;  // which of them
  bool ends_with_room = false;       // for resources, by `pack` or `balance`
  // The first keys only say what to prefer and to avoid. No node beats an ideal one by those.
  std::size_t wishes = 0;
  std::shared_ptr<const Plan> ideal;  // null if there are none
};

// The query is merged.
RankingPlan plan_ranking(const Query& query);

// Null if the request has no spread.
SpreadPlans plan_spreads(const Request& request, const Merged& merged, Levels levels, Cache& cache);

// Of all its clauses, and these too.
Plan plan_clauses(const Merged& merged, std::span<const Clause> extras, Levels levels,
                  SpreadPlans spreads);

// The clauses that say which nodes the request may ever use, whatever runs on them.
Tree usable_nodes(const Merged& merged);

}  // namespace berth::engine
