#pragma once

// These return the records that pass a listing's filter, in no order.

#include <berth/cluster.hpp>

#include "table/layout.hpp"

namespace berth::engine {

std::vector<store::Ref<table::NodeRecord>> find_nodes(const store::Snapshot& view,
                                                      const NodeFilter& filter);

// The filter's `violating` is ignored.
std::vector<store::Ref<table::AllocationRecord>> find_allocations(const store::Snapshot& view,
                                                                  const AllocationFilter& filter);

}  // namespace berth::engine
