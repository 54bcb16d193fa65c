#pragma once

// To explain why a request has the answer that it has, each constraint in force is run by itself.

#include "evaluator.hpp"
#include "query.hpp"

namespace berth::engine {

// Looking for a clash compares every pair, and keeps a bitmap for each.
inline constexpr std::size_t most_clauses_for_hints = 64;

struct Verdict {
  const Clause* clause;
  Bitmap passing;
};

// Suggests the likely causes when no node passes a request.
std::vector<std::string> hints(Evaluator& evaluator, const Snapshot& view, const Query& query,
                               std::span<const Verdict> verdicts);

// The query must be refreshed. `extras` are further clauses that bind it, such as a gang's.
Explanation explain(Evaluator& evaluator, const Snapshot& view, const Query& query,
                    std::string_view node = {}, std::span<const Clause> extras = {});

// Returns why the clause of the query fails on the node, or nothing if it holds.
std::optional<Reason> objection(Evaluator& evaluator, const Snapshot& view, const Query& query,
                                const Clause& clause, Slot slot);

// Returns for each node the first clause that fails on it, without its blockers.
std::vector<std::optional<Reason>> objections(Evaluator& evaluator, const Snapshot& view,
                                              const Query& query,
                                              std::span<const std::string> nodes);

}  // namespace berth::engine
