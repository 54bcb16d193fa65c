#pragma once

// A RoomTrial tracks the room on the nodes that some containers are to take, as candidates go and
// come back. It is arithmetic on each node, so a test costs the same however large the gang is.

#include "gang.hpp"
#include "occupancy.hpp"
#include "table/index/devices.hpp"

namespace berth::engine {

// A trial serves one snapshot.
class RoomTrial {
 public:
  RoomTrial(const Snapshot& view, const NodeOccupancy& occupancy, std::span<const Member> members);

  void set_assignments(std::span<const Assignment> assignments);
  // Starts again, with just these candidates gone.
  void take_off(std::span<const Candidate> candidates);
  // `sign` is 1 for a candidate that goes, and -1 for one that comes back.
  void add_room(const Candidate& candidate, int sign);
  [[nodiscard]] bool has_room() const { return short_ == 0; }

  // Adds up the candidate's share of each shortage, and of the most devices that a node can have.
  [[nodiscard]] double weight(const Candidate& candidate) const;

  // A device that takes four victims to free is a quarter freed by each. This gives those parts, by
  // the container's Ref::word, and nothing unless candidates share some device.
  std::unordered_map<std::uint32_t, double> parts_freed(std::span<const Candidate> candidates);

 private:
  // A shortage is of one resource on one node, where the resource does not come in devices.
  struct Shortage {
    Slot slot;
    ResourceRef resource;
    Wide at_first;  // thousandths that are missing
    Wide now;
  };

  struct Want {
    std::int64_t thousandths;
    std::vector<std::uint32_t> devices;  // The container takes these if they have the room.
  };

  // A pool is one node's devices of one resource.
  struct Pool {
    ResourceRef resource;
    std::string name;
    table::DeviceRoom at_first;
    table::DeviceRoom now = at_first;
    std::vector<Want> wants{};
    bool is_short = false;
  };

  bool want_devices(const Assignment& assignment, ResourceRef resource, std::int64_t thousandths);
  std::span<const std::uint32_t> held_in(const Pool& pool, const Candidate& candidate);
  void judge(Pool& pool);
  std::size_t victims_to_free(const Pool& pool, std::uint32_t device,
                              std::vector<Candidate>& holders) const;

  const Snapshot& view_;
  const NodeOccupancy& occupancy_;
  std::vector<std::vector<std::pair<ResourceRef, std::int64_t>>> needs_;  // by member
  std::vector<Shortage> shortages_;                                       // in order of slot
  std::map<Slot, std::vector<Pool>> pools_;
  std::size_t short_ = 0;  // How many shortages and pools are short now.
  std::unordered_map<std::uint32_t, DeviceIndexes> held_;  // The key is a container's Ref::word.
};

}  // namespace berth::engine
