#pragma once

// Proves, by counting, that the rest of a gang cannot be placed: the nodes that some kinds could
// ever use have too little of a resource, or too few domains with room under a limit that they
// share.

#include <cstddef>

#include "gang.hpp"
#include "query/evaluator.hpp"

namespace berth::engine {

// False only means that no proof was found. The region may be null. Adds the look-ups that it made
// to `work`.
bool is_hopeless(Evaluator& evaluator, const Snapshot& view, const Gang& gang, const Region* region,
                 std::size_t& work);

}  // namespace berth::engine
