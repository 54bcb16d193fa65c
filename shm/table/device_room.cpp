#include "device_room.hpp"

#include <numeric>
#include <tuple>

#include "mix.hpp"

namespace berth::table {

DeviceRoom::DeviceRoom(const Snapshot& view, DeviceSet stored) : count_(stored.count) {
  if (count_ > free_.size()) store::throw_damaged("a node has more devices than can be");
  if (count_ > 0) view.read(stored.free.offset(), free_.data(), count_ * sizeof free_[0]);
}

DeviceRoom::DeviceRoom(std::size_t count) : count_(count) {
  free_.fill(whole_device);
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
  std::sort(devices.begin(), devices.end());
  return devices;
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

void DeviceRoom::add(std::span<const std::uint32_t> devices, std::int64_t thousandths) {
  for (const std::uint32_t device : devices) {
    if (device >= count_) store::throw_damaged("a container holds a device that is not there");
    free_[device] += thousandths;
  }
}

}  // namespace berth::table
