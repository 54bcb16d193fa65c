#pragma once

// How many of each member to place, where some have a `min_count`: a few searches, each for given
// counts. The members that are listed first grow first.

#include <berth/answer.hpp>

#include <cstddef>
#include <span>
#include <variant>
#include <vector>

#include "domain_search.hpp"

namespace berth::engine {

// The containers in an order in which each passes, or why there is none.
using Finding = std::variant<std::vector<Step>, Failure>;

// The queries are refreshed, and the least gang is within the quotas. `budget` is in steps.
// Afterwards the trial has some of the gang on it.
Finding find_gang(Evaluator& evaluator, Chooser& chooser, Trial& trial, std::span<const Want> wants,
                  const Closeness& closeness, std::size_t budget);

}  // namespace berth::engine
