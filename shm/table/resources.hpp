#pragma once

// Free amounts of each resource, by slot, with a summary of each 64 slots so that a scan looks only
// where some fit and some do not. A node that lacks a resource has zero of it.

#include <berth/quantity.hpp>

#include <cstdint>
#include <span>
#include <string_view>

#include "layout.hpp"

namespace berth::table {

FreeSummary summarise(std::span<const std::int64_t, 64> amounts);

void check_resources(const Resources& resources);

// For a node or a class that now names the resource, and for one that no longer does. It goes with
// its last user.
Ref<ResourceRecord> use_resource(Transaction& transaction, std::string_view name);
void stop_using(Transaction& transaction, Ref<ResourceRecord> resource);

void add_free(Transaction& transaction, Ref<ResourceRecord> resource, Slot slot,
              std::int64_t thousandths);
void prefetch_free(const Snapshot& view, Ref<ResourceRecord> resource, Slot slot);

void move_free(Transaction& transaction, std::string_view resource, Slot from, Slot to);

std::int64_t free_at(const Snapshot& view, std::string_view resource, Slot slot);

}  // namespace berth::table
