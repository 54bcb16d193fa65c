#pragma once

// Some resources come in devices. Which devices a container holds is a record, and what each device
// has free is derived. The largest amount that fits goes into the resource's `free`, so a query
// tests devices as it tests any amount.

#include <berth/cluster.hpp>
#include <berth/limits.hpp>

#include "table/layout.hpp"

namespace berth::table {

// An amount up to 1 is a share of one device, and a whole number is that many idle devices. Any
// other amount never fits; recorded as a fact, it holds whole devices, rounded up.

inline constexpr std::int64_t whole_device = 1000;  // thousandths

constexpr bool is_share(std::int64_t amount) {
  return amount < whole_device;
}

constexpr bool suits_devices(std::int64_t amount) {
  return is_share(amount) || amount % whole_device == 0;
}

// Returns what the amount takes from each device that it holds.
constexpr std::int64_t burden_of(std::int64_t amount) {
  return std::min(amount, whole_device);
}

// A DeviceRoom is a copy of what one node's devices of one resource have free.
class DeviceRoom {
 public:
  DeviceRoom(const Snapshot& view, DeviceSet stored);
  explicit DeviceRoom(std::size_t count) : count_(count) { free_.fill(whole_device); }

  // Amounts are in thousandths, and negative where overcommitted. There is one for each device.
  [[nodiscard]] std::span<const std::int64_t> free() const { return {free_.data(), count_}; }
  [[nodiscard]] std::int64_t idle() const { return std::ranges::count(free(), whole_device); }
  // An amount that suits devices fits if, and only if, it is no more than this.
  [[nodiscard]] std::int64_t largest_piece() const;
  [[nodiscard]] std::int64_t usable() const;
  // Returns how many containers fit at most, if each takes at least `amount`, which is not 0.
  [[nodiscard]] std::int64_t copies(std::int64_t amount) const;
  // Returns a hash of the free amounts that does not depend on the order of the devices.
  [[nodiscard]] std::uint64_t digest() const;
  [[nodiscard]] std::uint32_t short_digest() const { return digest() >> 40; }

  [[nodiscard]] std::size_t held_by(std::int64_t amount) const;
  // accepts() tests that the devices are a valid set for the amount, and has_room() that it fits.
  [[nodiscard]] bool accepts(std::span<const std::uint32_t> devices, std::int64_t amount) const;
  [[nodiscard]] bool has_room(std::span<const std::uint32_t> devices, std::int64_t amount) const;
  // A share gets the fullest device that has the room. Otherwise the emptiest devices are chosen.
  [[nodiscard]] std::vector<std::uint32_t> choose(std::int64_t amount) const;
  // Calls `visit` with one device for each amount free that holds the share, the fullest first.
  template <class Visit>
  void for_each_unlike_device(std::int64_t share, const Visit& visit) const {
    for (auto device = fullest_with(share); device; device = fullest_with(free_[*device] + 1)) {
      visit(*device);
    }
  }

  void add(std::span<const std::uint32_t> devices, std::int64_t thousandths);
  void take_idle(std::size_t devices);
  // Takes what must stay free now for the amounts to fit in the room `then`. Returns the sum taken.
  std::int64_t leave_for(std::span<const std::int64_t> amounts, DeviceRoom then);

 private:
  [[nodiscard]] std::optional<std::uint32_t> fullest_with(std::int64_t amount) const;

  std::array<std::int64_t, limits::devices> free_;
  std::size_t count_;
};

inline bool has_devices(const Snapshot& view) {
  return view.get(root[&Root::device_sets]) != 0;
}

DeviceRoom device_room(const Snapshot& view, std::string_view resource, Slot slot);
// Returns whether the node has that much free, on its devices if it has any.
bool fits(const Snapshot& view, std::string_view resource, Slot slot, std::int64_t amount);

DeviceIndexes held_devices(const Snapshot& view, Ref<AllocationRecord> container);
// Returns whether the container holds exactly these devices, for each resource that they name.
bool holds_devices(const Snapshot& view, Ref<AllocationRecord> container,
                   const DeviceIndexes& devices);

// Returns the devices that a container with these resources would be given on the node.
DeviceIndexes choose_devices(const Snapshot& view, const Resources& resources, Slot slot);

// keep_devices returns `devices` without the resources for which such a container could not hold
// them on that node. With `if_they_have_room`, it also drops those whose devices lack the room.
enum class Keep : std::uint8_t { if_possible, if_they_have_room };
DeviceIndexes keep_devices(const Snapshot& view, const Resources& resources, Slot slot,
                           DeviceIndexes devices, Keep keep);

// Call these after the free amounts change, when a container joins its class or leaves it. Devices
// that `wanted` leaves out are chosen. Devices that it cannot hold are ErrorCode::invalid_argument.
void take_devices(Transaction& transaction, Ref<AllocationRecord> container,
                  const DeviceIndexes& wanted);
void give_back_devices(Transaction& transaction, Ref<AllocationRecord> container);

// Takes from a node's free amount, with devices or without, what must stay free for `amounts` to
// fit there once those containers have left.
void withhold(Transaction& draft, Ref<ResourceRecord> resource, Slot slot,
              std::span<const std::int64_t> amounts,
              std::span<const Ref<AllocationRecord>> leaving);

// Gives the node that many devices of the resource, which exists. Its containers keep theirs where
// they can. The result depends on the records alone, so a table that replays the change agrees.
void set_device_count(Transaction& transaction, Ref<NodeRecord> node, std::string_view resource,
                      std::uint32_t count);

}  // namespace berth::table
