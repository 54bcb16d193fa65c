#pragma once

// Resources that come in devices: who holds which. A container's holding is a record, and what each
// device has free is derived. The largest amount that fits goes into the resource's `free`, so a
// query tests devices as it tests any amount.

#include <berth/cluster.hpp>

#include <cstdint>
#include <string_view>

#include "device_room.hpp"
#include "layout.hpp"

namespace berth::table {

inline bool has_devices(const Snapshot& view) {
  return view.get(root[&Root::device_sets]) != 0;
}

DeviceRoom device_room(const Snapshot& view, std::string_view resource, Slot slot);
// Whether the node has that much free, on its devices if it has any.
bool fits(const Snapshot& view, std::string_view resource, Slot slot, std::int64_t amount);

DeviceIndexes held_devices(const Snapshot& view, Ref<AllocationRecord> container);
// Whether it holds these, of the resources that they name.
bool holds_devices(const Snapshot& view, Ref<AllocationRecord> container,
                   const DeviceIndexes& devices);

// What a container with these resources would be given on the node.
DeviceIndexes choose_devices(const Snapshot& view, const Resources& resources, Slot slot);

// `devices`, less the resources for which such a container could not hold them there; or for which
// they lack the room.
enum class Keep : std::uint8_t { if_possible, if_they_have_room };
DeviceIndexes keep_devices(const Snapshot& view, const Resources& resources, Slot slot,
                           DeviceIndexes devices, Keep keep);

// These follow the change to the free amounts when a container joins its class, and leaves it.
// Devices that `wanted` leaves out are chosen. ErrorCode::invalid_argument if it cannot hold them.
void take_devices(Transaction& transaction, Ref<AllocationRecord> container,
                  const DeviceIndexes& wanted);
void give_back_devices(Transaction& transaction, Ref<AllocationRecord> container);

// Gives the node that many devices of the resource, which exists. Its containers keep theirs where
// they can. The result depends on the records alone, so a table that replays the change agrees.
void set_device_count(Transaction& transaction, Ref<NodeRecord> node, std::string_view resource,
                      std::uint32_t count);

}  // namespace berth::table
