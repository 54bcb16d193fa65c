#pragma once

#include <unordered_map>

#include "findings.hpp"
#include "table/index/classes.hpp"
#include "table/index/devices.hpp"
#include "table/index/resources.hpp"
#include "table/index/topology.hpp"

namespace berth::table {

// This part of the audit recomputes free amounts, capacities and devices from the records.
class ResourceAudit : Findings {
 public:
  using Findings::Findings;

  void add_node(const Node& node, Slot slot, std::span<const Allocation> allocations) {
    for (const auto& [name, amount] : node.capacity) {
      const std::int64_t whole = amount.thousandths();
      Expected& expected = resources_[name];
      expected.free.add(slot, whole);
      expected.capacity.add(slot, whole);
      expected.narrow_capacity.add(slot, std::bit_cast<std::uint32_t>(narrow(whole)));
      ++expected.users;
    }
    Devices devices;
    for (const auto& [name, count] : node.devices) {
      if (count > limits::devices) store::throw_damaged("a node has more devices than can be");
      if (count > 0) devices.emplace(name, NodeDevices{DeviceRoom(count), count * whole_device});
    }
    for (const Allocation& allocation : allocations) add_allocation(allocation, slot, devices);
    for (const auto& [name, own] : devices) {
      const std::int64_t scattered = own.total_free - own.room.largest_piece();
      Expected& expected = resources_[name];
      expected.free.add(slot, -scattered);
      expected.scattered.add(slot, scattered);
      expected.device_counts.add(slot, std::ssize(own.room.free()));
      const auto resource = resource_index().find(view_, name);
      const DeviceSet set =
          resource ? element(view_, resource[&ResourceRecord::devices], slot) : DeviceSet{};
      if (!std::ranges::equal(DeviceRoom(view_, set).free(), own.room.free()) ||
          set.digest != own.room.short_digest()) {
        report("node " + quote(node.name), "has wrong free amounts on its devices");
      }
    }
    device_sets_ += devices.size();
  }

  // Compares the table with what its classes, and the nodes that were added, come to.
  void finish() {
    for (const auto of : class_index().all(view_)) {
      Allocation value;
      read_class(view_, of, value);
      for (const auto& [name, amount] : value.resources) ++resources_[name].users;
    }
    for (const auto resource : resource_index().all(view_)) check_resource(resource);
    for (const auto& [name, use] : resources_) report("resource " + quote(name), "is missing");
    if (view_.get(root[&Root::device_sets]) != device_sets_ ||
        holding_index().size(view_) != holdings_) {
      report("the table", "miscounts its devices");
    }
  }

 private:
  struct Expected {
    Digest free;
    Digest scattered;
    Digest capacity;
    Digest narrow_capacity;
    Digest device_counts;
    std::uint64_t users = 0;

    friend bool operator==(const Expected&, const Expected&) = default;
  };

  struct NodeDevices {
    DeviceRoom room;
    std::int64_t total_free;
  };
  using Devices = std::map<std::string, NodeDevices>;

  void add_allocation(const Allocation& allocation, Slot slot, Devices& devices) {
    std::size_t sound = 0;
    std::size_t due = 0;
    for (const auto& [name, quantity] : allocation.resources) {
      const std::int64_t amount = quantity.thousandths();
      resources_[name].free.add(slot, -amount);
      const auto own = devices.find(name);
      if (own == devices.end() || amount == 0) continue;
      ++due;
      own->second.total_free -= amount;
      const auto held = allocation.devices.find(name);
      if (held == allocation.devices.end() || !own->second.room.accepts(held->second, amount))
        continue;
      own->second.room.add(held->second, -burden_of(amount));
      ++sound;
    }
    if (sound != due || allocation.devices.size() != due) {
      report("allocation " + quote(allocation.id), "holds the wrong devices");
    }
    holdings_ += allocation.devices.empty() ? 0 : 1;
  }

  void check_resource(Ref<ResourceRecord> resource) {
    const std::string name = key_of(view_, resource);
    const ResourceRecord record = view_.get(resource);
    const auto digest_of = [&](const auto& array, const auto& number_of) {
      Digest digest;
      for_each_chunk(array, [&](std::size_t first, const auto& elements) {
        for (std::size_t i = 0; i < elements.size(); ++i)
          digest.add(first + i, number_of(elements[i]));
      });
      return digest;
    };
    const Expected found{
        .free = digest_of(record.free, std::identity()),
        .scattered = digest_of(record.scattered, std::identity()),
        .capacity = digest_of(record.capacity, std::identity()),
        .narrow_capacity = digest_of(record.narrow_capacity, std::identity()),
        .device_counts = digest_of(record.devices, [](DeviceSet set) { return set.count; }),
        .users = record.users};
    bool sound = resource_index().find(view_, name) == resource;
    for_each_chunk(record.free, [&](std::size_t first, const auto& amounts) {
      for (std::size_t i = 0; i < amounts.size(); i += 64) {
        sound = sound && record.summaries.get(view_, first / tile_slots)[i / 64] ==
                             summarise(std::span(amounts).subspan(i).template first<64>());
      }
    });
    const auto expected = resources_.extract(name);
    if (!sound || found != (expected ? expected.mapped() : Expected{})) {
      report("resource " + quote(name), "has wrong free amounts");
    }
  }

  std::unordered_map<std::string, Expected> resources_;
  std::uint64_t device_sets_ = 0;
  std::uint64_t holdings_ = 0;
};

}  // namespace berth::table
