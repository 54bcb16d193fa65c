#pragma once

// Likely causes of a request that no node passes.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "evaluator.hpp"
#include "query.hpp"

namespace berth::engine {

// Looking for a clash compares every pair, and keeps a bitmap for each.
inline constexpr std::size_t most_clauses_for_hints = 64;

struct Verdict {
  const Clause* clause;
  Bitmap passing;
};

std::vector<std::string> hints(Evaluator& evaluator, const Snapshot& view, const Query& query,
                               std::span<const Verdict> verdicts);

}  // namespace berth::engine
