#pragma once

#include "tree.hpp"

namespace berth::constraint {

// A tree that holds on the same nodes: flattened, without duplicates, with the ranges on one column
// intersected, constants folded, and cheap terms before dear ones (resources last).
Tree optimise(Tree tree);

}  // namespace berth::constraint
