#pragma once

#include <berth/answer.hpp>

#include <vector>

#include "query/evaluator.hpp"
#include "query/query.hpp"

namespace berth::engine {

// As Explanation::score. The query is refreshed.
std::vector<ScoreTerm> explain_score(Evaluator& evaluator, const Snapshot& view, const Query& query,
                                     Slot slot);

}  // namespace berth::engine
