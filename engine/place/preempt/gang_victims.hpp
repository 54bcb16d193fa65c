#pragma once

// Preemption for a gang, by the same search as any gang's, on a draft from which tenants are taken.
//
// It clears the cheapest nodes, twice as many each time, until the gang fits: first of the lowest
// precedence alone, and of those that a budget would miss only in the end. Then tenants come back.

#include <optional>

#include "docket.hpp"

namespace berth::engine {

// For the least gang.
std::optional<Eviction> find_gang_victims(Docket& docket);

// Spares each victim without whom the gang fits somehow, on these nodes or others.
void spare_by_searching(Docket& docket, Eviction& eviction);

}  // namespace berth::engine
