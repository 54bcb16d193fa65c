#include "device_trial.hpp"

#include <algorithm>

namespace berth::engine {

bool DeviceTrial::want(const Assignment& assignment, ResourceRef resource,
                       std::int64_t thousandths) {
  const table::DeviceSet stored =
      element(view_, resource[&table::ResourceRecord::devices], assignment.slot);
  if (stored.count == 0) return false;
  std::vector<Pool>& pools = pools_[assignment.slot];
  auto pool = std::ranges::find(pools, resource, &Pool::resource);
  if (pool == pools.end())
    pool = pools.insert(pool, {resource, key_of(view_, resource), {view_, stored}});
  Want& want = pool->wants.emplace_back(Want{thousandths, {}});
  if (const auto chosen = assignment.devices.find(pool->name); chosen != assignment.devices.end())
    want.devices = chosen->second;
  return true;
}

void DeviceTrial::reset() {
  short_ = 0;
  for (auto& [slot, pools] : pools_) {
    for (Pool& pool : pools) {
      pool.now = pool.at_first;
      pool.is_short = false;
      judge(pool);
    }
  }
}

// The containers take their devices in turn, as the commit will have them do.
void DeviceTrial::judge(Pool& pool) {
  table::DeviceRoom room = pool.now;
  const bool fits = std::ranges::all_of(pool.wants, [&](const Want& want) {
    const std::int64_t amount = want.thousandths;
    if (!table::suits_devices(amount) || room.largest_piece() < amount) return false;
    room.add(room.has_room(want.devices, amount) ? want.devices : room.choose(amount),
             -table::burden_of(amount));
    return true;
  });
  short_ -= std::exchange(pool.is_short, !fits) ? 1 : 0;
  short_ += fits ? 0 : 1;
}

std::span<const std::uint32_t> DeviceTrial::held_in(const Pool& pool, const Candidate& candidate) {
  if (occupancy_.amount(candidate, pool.resource) == 0) return {};
  const auto [known, is_new] = held_.try_emplace(candidate.container.word);
  if (is_new) known->second = held_devices(view_, candidate.container);
  return known->second[pool.name];
}

void DeviceTrial::add_room(const Candidate& candidate, int sign) {
  const auto pools = pools_.find(candidate.slot);
  if (pools == pools_.end()) return;
  for (Pool& pool : pools->second) {
    const auto held = held_in(pool, candidate);
    pool.now.add(held, sign * table::burden_of(occupancy_.amount(candidate, pool.resource)));
    if (!held.empty()) judge(pool);
  }
}

double DeviceTrial::weight(const Candidate& candidate) const {
  const auto pools = pools_.find(candidate.slot);
  if (pools == pools_.end()) return 0;
  double sum = 0;
  for (const Pool& pool : pools->second)
    sum += static_cast<double>(occupancy_.amount(candidate, pool.resource));
  return sum / (limits::devices * table::whole_device);
}

// Counts the holders that must go to free the device. Returns 0 if even all are not enough.
std::size_t DeviceTrial::victims_to_free(const Pool& pool, std::uint32_t device,
                                         std::vector<Candidate>& holders) const {
  const auto burden = [&](const Candidate& each) {
    return table::burden_of(occupancy_.amount(each, pool.resource));
  };
  std::int64_t room =
      pool.at_first.free()[device] -
      table::burden_of(std::ranges::max(pool.wants, {}, &Want::thousandths).thousandths);
  for (const Candidate& each : holders) room += burden(each);
  if (room < 0) return 0;
  std::ranges::sort(holders, {},
                    [&](const Candidate& each) { return std::pair(each.rank(), burden(each)); });
  std::size_t victims = 0;
  for (const Candidate& each : holders) {
    if (burden(each) > room) {
      ++victims;
    } else {
      room -= burden(each);
    }
  }
  return victims;
}

std::unordered_map<std::uint32_t, double> DeviceTrial::parts_freed(
    std::span<const Candidate> candidates) {
  std::map<std::pair<const Pool*, std::uint32_t>, std::vector<Candidate>> holders;
  for (const Candidate& candidate : candidates) {
    const auto pools = pools_.find(candidate.slot);
    if (pools == pools_.end()) continue;
    for (const Pool& pool : pools->second) {
      for (const std::uint32_t device : held_in(pool, candidate))
        holders[{&pool, device}].push_back(candidate);
    }
  }
  std::unordered_map<std::uint32_t, double> parts;
  bool is_any_shared = false;
  for (auto& [place, its_holders] : holders) {
    const std::size_t victims = victims_to_free(*place.first, place.second, its_holders);
    is_any_shared = is_any_shared || its_holders.size() > 1;
    if (victims == 0) continue;
    for (const Candidate& each : its_holders)
      parts[each.container.word] += 1 / static_cast<double>(victims);
  }
  if (!is_any_shared) parts.clear();
  return parts;
}

}  // namespace berth::engine
