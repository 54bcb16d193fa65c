#pragma once

// Each resource has its free amounts by slot, with a summary of each 64 slots so that a scan looks
// only where some fit and some do not. A node that lacks a resource has zero of it.

#include <berth/quantity.hpp>

#include "table/layout.hpp"

namespace berth::table {

FreeSummary summarise(std::span<const std::int64_t, 64> amounts);

void check_resources(const Resources& resources);

// These count the nodes and classes that name a resource. Its record is made for the first user,
// and erased with the last.
Ref<ResourceRecord> use_resource(Transaction& transaction, std::string_view name);
void stop_using(Transaction& transaction, Ref<ResourceRecord> resource);

// Both leave the node's devices, if it has any, to the caller.
void add_free(Transaction& transaction, Ref<ResourceRecord> resource, Slot slot,
              std::int64_t thousandths);
void set_capacity(Transaction& transaction, Ref<ResourceRecord> resource, Slot slot,
                  std::int64_t thousandths);

// Says how much of what is free one container could take. The rest is scattered.
void set_largest_piece(Transaction& transaction, Ref<ResourceRecord> resource, Slot slot,
                       std::int64_t thousandths);

void move_resource(Transaction& transaction, std::string_view resource, Slot from, Slot to);

// Returns capacity less use, including what is scattered over devices.
std::int64_t total_free(const Snapshot& view, Ref<ResourceRecord> resource, Slot slot);

// Converts to whole units. Scores get every amount in this way, so equal amounts cancel exactly.
inline float narrow(std::int64_t thousandths) {
  return static_cast<float>(static_cast<double>(thousandths) * 0.001);
}

}  // namespace berth::table
