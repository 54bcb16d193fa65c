#pragma once

// Empties nodes. The largest and fullest nodes that could hold everything are kept. The others are
// emptied in turn, the smallest and lightest first, each wholly or not at all.

#include <cstddef>

#include "itinerary.hpp"
#include "violation_checker.hpp"

namespace berth::engine {

// The itinerary packs.
void plan_packing(Itinerary& itinerary, ViolationChecker& checker, std::size_t most_moves);

}  // namespace berth::engine
