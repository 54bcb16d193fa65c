#pragma once

// How a request ranks the nodes that pass: a tuple of keys, each a compiled score. The highest
// wins, and a later key only breaks the ties of those before it.

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "score_plan.hpp"

namespace berth::engine {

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

}  // namespace berth::engine
