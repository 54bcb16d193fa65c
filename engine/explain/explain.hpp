#pragma once

// Why a request has the answer that it has: each constraint in force is run by itself.

#include <berth/answer.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "evaluator.hpp"
#include "query.hpp"

namespace berth::engine {

// Likely causes of a request that no node passes.

// Looking for a clash compares every pair, and keeps a bitmap for each.
inline constexpr std::size_t most_clauses_for_hints = 64;

struct Verdict {
  const Clause* clause;
  Bitmap passing;
};

std::vector<std::string> hints(Evaluator& evaluator, const Snapshot& view, const Query& query,
                               std::span<const Verdict> verdicts);

// The query is refreshed. `extras` are further clauses that bind it, such as those of a gang.
Explanation explain(Evaluator& evaluator, const Snapshot& view, const Query& query,
                    std::string_view node = {}, std::span<const Clause> extras = {});

// Nothing if that clause of the query holds on the node.
std::optional<Reason> objection(Evaluator& evaluator, const Snapshot& view, const Query& query,
                                const Clause& clause, Slot slot);

// For each node, the first clause that fails on it, without its blockers.
std::vector<std::optional<Reason>> objections(Evaluator& evaluator, const Snapshot& view,
                                              const Query& query,
                                              std::span<const std::string> nodes);

}  // namespace berth::engine
