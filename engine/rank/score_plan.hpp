#pragma once

// A compiled score. Like a Plan, it holds no address in the table.

#include <cstdint>
#include <memory>
#include <vector>

#include "query/plan.hpp"
#include "score/bytecode.hpp"

namespace berth::engine {

struct ScorePlan {
  // The formula is resolved and simplified.
  ScorePlan(const score::Formula& formula, Levels levels, SpreadPlans its_spreads = {});

  std::vector<score::Instruction> code;
  std::uint16_t registers = 1;
  // For the program's.
  std::vector<HashedKey> resources;
  std::vector<Probe> counts;
  std::vector<Plan> tests;
  SpreadPlans spreads;
};

// One of those by which a request ranks nodes.
using RankKey = std::shared_ptr<const ScorePlan>;

}  // namespace berth::engine
