#pragma once

// How a request ranks the nodes that pass: a tuple of keys, each a compiled score. The highest
// wins, and a later key only breaks the ties of those before it.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "query/plan.hpp"
#include "score/bytecode.hpp"

namespace berth::engine {

class Query;

// Like a Plan, it holds no address in the table.
struct ScorePlan {
  ScorePlan() = default;
  // The formula is resolved and simplified.
  ScorePlan(score::Formula formula, std::span<const std::string> levels, SpreadPlans its_spreads);

  std::vector<score::Instruction> code;
  std::uint16_t registers = 1;
  // For the program's.
  std::vector<HashedKey> resources;
  std::vector<Probe> counts;
  std::vector<Plan> tests;
  SpreadPlans spreads;
};

struct RankingPlan {
  // `prefer`, having no partition, taints that deter, soft spread, `score`, and room.
  std::vector<ScorePlan> keys;
  std::optional<std::size_t> score;  // which of them
  bool ends_with_room = false;       // for resources, by `pack` or `balance`
  // If the keys only say what to avoid: the nodes that have none of it, which none can beat.
  std::optional<Plan> unbeatable;
};

// The query is merged.
RankingPlan plan_ranking(const Query& query);

}  // namespace berth::engine
