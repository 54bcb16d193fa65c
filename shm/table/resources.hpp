#pragma once

// Free amounts of each resource, by slot, with a maximum for each 64 slots so that a scan skips
// those that are full. A node that lacks a resource has zero of it.

#include <berth/quantity.hpp>

#include <cstdint>
#include <string_view>

#include "layout.hpp"

namespace berth::table {

void check_resources(const Resources& resources);

// Adds `delta` thousandths to what is free. `users` is 1 for a node or an allocation that now names
// the resource, and -1 for one that no longer does.
void add_free(Transaction& transaction, std::string_view resource, Slot slot, std::int64_t delta,
              int users);

void move_free(Transaction& transaction, std::string_view resource, Slot from, Slot to);

std::int64_t free_at(const Snapshot& view, std::string_view resource, Slot slot);

}  // namespace berth::table
