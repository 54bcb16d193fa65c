#pragma once

// From a merged request to its plans.

#include <span>

#include "merge.hpp"
#include "plan.hpp"

namespace berth::engine {

// Null if the request has no spread.
SpreadPlans plan_spreads(const Request& request, const Merged& merged, Levels levels, Cache& cache);

// Of all its clauses, and these too.
Plan plan_clauses(const Merged& merged, std::span<const Clause> extras, Levels levels,
                  SpreadPlans spreads);

// The clauses that say which nodes the request may ever use, whatever runs on them.
Tree usable_nodes(const Merged& merged);

}  // namespace berth::engine
