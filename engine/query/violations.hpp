#pragma once

#include <berth/cluster.hpp>

#include <vector>

#include "store/snapshot.hpp"

namespace berth::engine {

// Keeps the allocations that could not be placed where they are, under the expression and selector
// that they kept and today's stored constraints, with themselves left out of the counts.
void keep_violating(const store::Snapshot& view, std::vector<Allocation>& allocations);

}  // namespace berth::engine
