#pragma once

// The part of an audit that recomputes free amounts, capacities and devices from the records.

#include <berth/cluster.hpp>

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "device_room.hpp"
#include "findings.hpp"

namespace berth::table {

class ResourceAudit : Findings {
 public:
  ResourceAudit(const Snapshot& view, std::vector<std::string>& problems)
      : Findings(view, problems) {}

  // For each node: the first, then the second for each of its allocations, then the third.
  void start_node(const Node& node, Slot slot);
  void add_allocation(const Allocation& allocation);
  void finish_node();

  void add_class(const Resources& resources);
  void finish();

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

  void check_resource(Ref<ResourceRecord> resource);

  std::unordered_map<std::string, Expected> resources_;
  std::uint64_t device_sets_ = 0;
  std::uint64_t holdings_ = 0;

  std::string node_name_;
  Slot slot_ = 0;
  std::map<std::string, NodeDevices> devices_;
};

}  // namespace berth::table
