#include "devices.hpp"

#include <fmt/core.h>

#include <numeric>

#include "classes.hpp"
#include "mix.hpp"
#include "names.hpp"
#include "resources.hpp"
#include "table/codec.hpp"
#include "topology.hpp"

namespace berth::table {
namespace {

DeviceSet device_set(const Snapshot& view, Ref<ResourceRecord> resource, Slot slot) {
  return element(view, resource[&ResourceRecord::devices], slot);
}

// The node must have as many devices as the room.
void store_room(Transaction& transaction, Ref<ResourceRecord> resource, Slot slot,
                const DeviceRoom& room) {
  DeviceSet set = device_set(transaction, resource, slot);
  transaction.write(set.free.offset(), room.free().data(), room.free().size_bytes());
  set.digest = room.short_digest();
  set_element(transaction, resource[&ResourceRecord::devices], slot, set);
  set_largest_piece(transaction, resource, slot, room.largest_piece());
}

void store_holding(Transaction& transaction, Ref<AllocationRecord> container,
                   const DeviceIndexes& devices) {
  if (const auto old = holding_index().find(transaction, key_from(container))) {
    holding_index().erase(transaction, old);
  }
  if (!devices.empty())
    holding_index().insert(transaction, key_from(container), {}, encode(devices));
}

std::vector<std::uint32_t> in_order(std::vector<std::uint32_t> devices) {
  std::sort(devices.begin(), devices.end());
  return devices;
}

[[noreturn]] void refuse_devices(std::string_view resource, std::string_view why) {
  refuse(fmt::format("the allocation's devices of {} cannot be: {}", quote(resource), why));
}

std::vector<std::uint32_t> checked_devices(const DeviceRoom& room, std::string_view resource,
                                           const std::vector<std::uint32_t>& devices,
                                           std::int64_t amount) {
  if (room.accepts(devices, amount)) return in_order(devices);
  refuse_devices(resource, fmt::format("an amount of {} holds {}, each once, from 0 to {}",
                                       static_cast<double>(amount) / whole_device,
                                       room.held_by(amount), room.free().size() - 1));
}

// A holder is a container that uses the resource whose devices are changing.
struct Holder {
  Ref<AllocationRecord> container;
  std::string id;
  std::int64_t amount;
  DeviceIndexes held;
};

// Returns the holders with the largest amounts first.
std::vector<Holder> holders_on(const Snapshot& view, Ref<NodeRecord> node,
                               Ref<ResourceRecord> resource) {
  std::vector<Holder> holders;
  allocations_on(node).for_each(view, [&](Ref<AllocationRecord> each) {
    for_each_resource(view, class_of(view, each), [&](ResourceLink link) {
      if (link.resource != resource || link.thousandths == 0) return;
      holders.push_back({each, key_of(view, each), link.thousandths, held_devices(view, each)});
    });
  });
  std::ranges::sort(holders, [](const Holder& left, const Holder& right) {
    return std::tie(right.amount, left.id) < std::tie(left.amount, right.id);
  });
  return holders;
}

// Gives each holder devices from the room. Holders that can keep their present devices go first.
void deal(std::vector<Holder>& holders, const std::string& resource, DeviceRoom& room) {
  std::vector<Holder*> displaced;
  for (Holder& holder : holders) {
    const auto& devices = holder.held[resource];
    if (room.accepts(devices, holder.amount)) {
      room.add(devices, -burden_of(holder.amount));
    } else {
      displaced.push_back(&holder);
    }
  }
  for (Holder* holder : displaced) {
    room.add(holder->held[resource] = room.choose(holder->amount), -burden_of(holder->amount));
  }
}

void resize_device_set(Transaction& transaction, Ref<ResourceRecord> resource, Slot slot,
                       std::uint32_t count) {
  const DeviceSet old = device_set(transaction, resource, slot);
  if (old.count > 0) deallocate(transaction, old.free, old.count);
  DeviceSet fresh;
  if (count > 0) fresh.free = store::allocate_zeroed<std::int64_t>(transaction, count);
  fresh.count = count;
  set_element(transaction, resource[&ResourceRecord::devices], slot, fresh);
  transaction.add(root[&Root::device_sets], (count > 0 ? 1 : 0) - (old.count > 0 ? 1 : 0));
}

}  // namespace

DeviceRoom::DeviceRoom(const Snapshot& view, DeviceSet stored) : count_(stored.count) {
  if (count_ > free_.size()) store::throw_damaged("a node has more devices than can be");
  if (count_ > 0) view.read(stored.free.offset(), free_.data(), count_ * sizeof free_[0]);
}

std::int64_t DeviceRoom::largest_piece() const {
  std::int64_t largest = idle() * whole_device;
  for (const std::int64_t amount : free()) largest = std::max(largest, amount);
  return largest;
}

std::int64_t DeviceRoom::usable() const {
  std::int64_t sum = 0;
  for (const std::int64_t amount : free()) sum += std::max<std::int64_t>(amount, 0);
  return sum;
}

std::int64_t DeviceRoom::copies(std::int64_t amount) const {
  if (!is_share(amount)) return idle() * whole_device / amount;
  std::int64_t sum = 0;
  for (const std::int64_t each : free()) sum += std::max<std::int64_t>(each, 0) / amount;
  return sum;
}

std::uint64_t DeviceRoom::digest() const {
  std::uint64_t sum = 0;
  for (const std::int64_t amount : free()) sum += mix(amount);
  return sum;
}

std::size_t DeviceRoom::held_by(std::int64_t amount) const {
  const auto rounded_up = (amount / whole_device) + (amount % whole_device != 0 ? 1 : 0);
  return std::min(static_cast<std::size_t>(rounded_up), count_);
}

bool DeviceRoom::accepts(std::span<const std::uint32_t> devices, std::int64_t amount) const {
  std::uint64_t seen = 0;
  for (const std::uint32_t device : devices) {
    if (device >= count_ || ((seen >> device) & 1) != 0) return false;
    seen |= std::uint64_t{1} << device;
  }
  return devices.size() == held_by(amount);
}

bool DeviceRoom::has_room(std::span<const std::uint32_t> devices, std::int64_t amount) const {
  return accepts(devices, amount) && std::ranges::all_of(devices, [&](std::uint32_t device) {
           return free_[device] >= burden_of(amount);
         });
}

std::vector<std::uint32_t> DeviceRoom::choose(std::int64_t amount) const {
  std::vector<std::uint32_t> devices(count_);
  std::iota(devices.begin(), devices.end(), 0);
  std::ranges::sort(devices, {}, [&](std::uint32_t device) {
    const bool fits = free_[device] >= burden_of(amount);
    return std::tuple(!fits, fits ? free_[device] : -free_[device], device);
  });
  devices.resize(held_by(amount));
  return in_order(std::move(devices));
}

std::optional<std::uint32_t> DeviceRoom::fullest_with(std::int64_t amount) const {
  std::optional<std::uint32_t> fullest;
  for (std::uint32_t device = 0; device < count_; ++device) {
    if (free_[device] >= amount && (!fullest || free_[device] < free_[*fullest])) fullest = device;
  }
  return fullest;
}

void DeviceRoom::take_idle(std::size_t devices) {
  for (std::size_t device = 0; device < count_ && devices > 0; ++device) {
    if (free_[device] != whole_device) continue;
    free_[device] = 0;
    --devices;
  }
}

// Each amount goes where it takes the least of what is free now, of the devices that will hold it.
std::int64_t DeviceRoom::leave_for(std::span<const std::int64_t> amounts, DeviceRoom then) {
  for (const std::int64_t amount : amounts) {
    const std::int64_t part = burden_of(amount);
    const auto cost = [&](std::size_t device) {
      const std::int64_t left = then.free_[device] - part;
      return std::tuple(std::max<std::int64_t>(-left, 0),
                        std::min(free_[device], then.free_[device]) - std::min(free_[device], left),
                        left);
    };
    for (std::size_t more = held_by(amount); more > 0; --more) {
      std::size_t best = 0;
      for (std::size_t device = 1; device < count_; ++device)
        best = cost(device) < cost(best) ? device : best;
      then.free_[best] -= part;
    }
  }
  std::int64_t taken = 0;
  for (std::size_t device = 0; device < count_; ++device) {
    const std::int64_t left = std::min(free_[device], then.free_[device]);
    taken += std::exchange(free_[device], left) - left;
  }
  return taken;
}

void DeviceRoom::add(std::span<const std::uint32_t> devices, std::int64_t thousandths) {
  for (const std::uint32_t device : devices) {
    if (device >= count_) store::throw_damaged("a container holds a device that is not there");
    free_[device] += thousandths;
  }
}

DeviceRoom device_room(const Snapshot& view, std::string_view resource, Slot slot) {
  const auto record = resource_index().find(view, resource);
  return {view, record ? device_set(view, record, slot) : DeviceSet{}};
}

bool fits(const Snapshot& view, std::string_view resource, Slot slot, std::int64_t amount) {
  const auto record = resource_index().find(view, resource);
  return record && element(view, record[&ResourceRecord::free], slot) >= amount &&
         (suits_devices(amount) || device_set(view, record, slot).count == 0);
}

DeviceIndexes held_devices(const Snapshot& view, Ref<AllocationRecord> container) {
  if (holding_index().size(view) == 0) return {};
  const auto holding = holding_index().find(view, key_from(container));
  return holding ? Decoder(payload_of(view, holding)).next<DeviceIndexes>() : DeviceIndexes{};
}

bool holds_devices(const Snapshot& view, Ref<AllocationRecord> container,
                   const DeviceIndexes& devices) {
  if (devices.empty()) return true;
  DeviceIndexes held = held_devices(view, container);
  return std::ranges::all_of(devices, [&](const auto& entry) {
    return entry.second.empty() || held[entry.first] == in_order(entry.second);
  });
}

DeviceIndexes choose_devices(const Snapshot& view, const Resources& resources, Slot slot) {
  DeviceIndexes chosen;
  for (const auto& [name, amount] : resources) {
    const DeviceRoom room = device_room(view, name, slot);
    if (room.held_by(amount.thousandths()) > 0) chosen[name] = room.choose(amount.thousandths());
  }
  return chosen;
}

DeviceIndexes keep_devices(const Snapshot& view, const Resources& resources, Slot slot,
                           DeviceIndexes devices, Keep keep) {
  std::erase_if(devices, [&](const auto& entry) {
    const auto needed = resources.find(entry.first);
    if (needed == resources.end()) return true;
    const DeviceRoom room = device_room(view, entry.first, slot);
    const std::int64_t amount = needed->second.thousandths();
    return keep == Keep::if_possible ? !room.accepts(entry.second, amount)
                                     : !room.has_room(entry.second, amount);
  });
  return devices;
}

void take_devices(Transaction& transaction, Ref<AllocationRecord> container,
                  const DeviceIndexes& wanted) {
  const Slot slot = transaction.get(location_of(transaction, container)[node_scope]);
  DeviceIndexes held;
  for_each_resource(transaction, class_of(transaction, container), [&](ResourceLink link) {
    DeviceRoom room(transaction, device_set(transaction, link.resource, slot));
    if (room.held_by(link.thousandths) == 0) return;
    const std::string name = key_of(transaction, link.resource);
    const auto told = wanted.find(name);
    const auto& devices = held[name] =
        told == wanted.end() || told->second.empty()
            ? room.choose(link.thousandths)
            : checked_devices(room, name, told->second, link.thousandths);
    room.add(devices, -burden_of(link.thousandths));
    store_room(transaction, link.resource, slot, room);
  });
  for (const auto& [name, devices] : wanted) {
    if (devices.empty() || held.contains(name)) continue;
    refuse_devices(name, device_room(transaction, name, slot).free().empty()
                             ? "its node has none"
                             : "its resources have none of that");
  }
  if (!held.empty()) store_holding(transaction, container, held);
}

void give_back_devices(Transaction& transaction, Ref<AllocationRecord> container) {
  const DeviceIndexes held = held_devices(transaction, container);
  if (held.empty()) return;
  const Slot slot = transaction.get(location_of(transaction, container)[node_scope]);
  for_each_resource(transaction, class_of(transaction, container), [&](ResourceLink link) {
    const auto devices = held.find(key_of(transaction, link.resource));
    if (devices == held.end()) return;
    DeviceRoom room(transaction, device_set(transaction, link.resource, slot));
    room.add(devices->second, burden_of(link.thousandths));
    store_room(transaction, link.resource, slot, room);
  });
  store_holding(transaction, container, {});
}

void withhold(Transaction& draft, Ref<ResourceRecord> resource, Slot slot,
              std::span<const std::int64_t> amounts,
              std::span<const Ref<AllocationRecord>> leaving) {
  DeviceRoom now(draft, device_set(draft, resource, slot));
  DeviceRoom then = now;
  Wide lacking = std::accumulate(amounts.begin(), amounts.end(), Wide{0});
  for (const auto container : leaving) {
    for_each_resource(draft, class_of(draft, container), [&](ResourceLink link) {
      if (link.resource != resource) return;
      lacking -= link.thousandths;
      if (now.free().empty()) return;
      then.add(held_devices(draft, container)[key_of(draft, resource)],
               burden_of(link.thousandths));
    });
  }
  if (now.free().empty()) {
    const Wide free = std::max<std::int64_t>(total_free(draft, resource, slot), 0);
    const Wide taken = std::clamp<Wide>(lacking, 0, free + (INT64_MAX / 4));
    return add_free(draft, resource, slot, -static_cast<std::int64_t>(taken));
  }
  add_free(draft, resource, slot, -now.leave_for(amounts, then));
  store_room(draft, resource, slot, now);
}

void set_device_count(Transaction& transaction, Ref<NodeRecord> node, std::string_view resource,
                      std::uint32_t count) {
  const auto record = resource_index().find(transaction, resource);
  const Slot slot = slot_of(transaction, node);
  if (device_set(transaction, record, slot).count == count) return;
  const std::string name(resource);
  DeviceRoom room(count);
  std::vector<Holder> holders = holders_on(transaction, node, record);
  deal(holders, name, room);
  for (Holder& holder : holders) {
    if (count == 0) holder.held.erase(name);
    store_holding(transaction, holder.container, holder.held);
  }
  resize_device_set(transaction, record, slot, count);
  if (count > 0) return store_room(transaction, record, slot, room);
  set_largest_piece(transaction, record, slot, total_free(transaction, record, slot));
}

}  // namespace berth::table
