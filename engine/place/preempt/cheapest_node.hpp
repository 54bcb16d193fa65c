#pragma once

// Preemption for one container: the node whose victims cost the least.
//
// It is a branch and bound. A node is tried only if two bounds say that it could beat the best so
// far: one from columns, which rules out nearly all, and then its appraisal.

#include <optional>

#include "docket.hpp"

namespace berth::engine {

// The container is within its quotas.
std::optional<Eviction> find_cheapest_node(Docket& docket);

}  // namespace berth::engine
