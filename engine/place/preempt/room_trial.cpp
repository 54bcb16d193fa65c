#include "room_trial.hpp"

namespace berth::engine {

RoomTrial::RoomTrial(const Snapshot& view, const NodeOccupancy& occupancy,
                     std::span<const Member> members)
    : view_(view), occupancy_(occupancy) {
  for (const Member& member : members) {
    auto& needs = needs_.emplace_back();
    for (const Probe& probe : member.query->plan().probes) {
      if (probe.term.subject != constraint::Subject::resource) continue;
      needs.emplace_back(table::resource_index().find(view, probe.resource()), probe.term.min);
    }
  }
}

void RoomTrial::set_assignments(std::span<const Assignment> assignments) {
  pools_.clear();
  shortages_.clear();
  for (const Assignment& assignment : assignments) {
    for (const auto& [resource, thousandths] : needs_[assignment.member]) {
      if (!resource || !want_devices(assignment, resource, thousandths))
        shortages_.push_back({assignment.slot, resource, thousandths, 0});
    }
  }
  const auto place = [](const Shortage& each) { return std::pair(each.slot, each.resource.word); };
  std::ranges::sort(shortages_, {}, place);
  auto kept = shortages_.begin();
  for (auto next = shortages_.begin(); next != shortages_.end();) {
    Shortage sum = *next;
    for (++next; next != shortages_.end() && place(*next) == place(sum); ++next)
      sum.at_first += next->at_first;
    if (sum.resource)
      sum.at_first -= element(view_, sum.resource[&table::ResourceRecord::free], sum.slot);
    if (sum.at_first > 0) *kept++ = sum;
  }
  shortages_.erase(kept, shortages_.end());
}

// Returns false if the node has no devices of that resource.
bool RoomTrial::want_devices(const Assignment& assignment, ResourceRef resource,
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

void RoomTrial::take_off(std::span<const Candidate> candidates) {
  for (Shortage& each : shortages_) each.now = each.at_first;
  short_ = shortages_.size();
  for (auto& [slot, pools] : pools_) {
    for (Pool& pool : pools) {
      pool.now = pool.at_first;
      pool.is_short = false;
      judge(pool);
    }
  }
  for (const Candidate& candidate : candidates) add_room(candidate, 1);
}

// The containers take their devices in turn, as the commit will have them do.
void RoomTrial::judge(Pool& pool) {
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

std::span<const std::uint32_t> RoomTrial::held_in(const Pool& pool, const Candidate& candidate) {
  if (occupancy_.amount(candidate, pool.resource) == 0) return {};
  const auto [known, is_new] = held_.try_emplace(candidate.container.word);
  if (is_new) known->second = held_devices(view_, candidate.container);
  return known->second[pool.name];
}

void RoomTrial::add_room(const Candidate& candidate, int sign) {
  for (Shortage& each : std::ranges::equal_range(shortages_, candidate.slot, {}, &Shortage::slot)) {
    short_ -= each.now > 0 ? 1 : 0;
    each.now -= sign * occupancy_.amount(candidate, each.resource);
    short_ += each.now > 0 ? 1 : 0;
  }
  const auto pools = pools_.find(candidate.slot);
  if (pools == pools_.end()) return;
  for (Pool& pool : pools->second) {
    const auto held = held_in(pool, candidate);
    pool.now.add(held, sign * table::burden_of(occupancy_.amount(candidate, pool.resource)));
    if (!held.empty()) judge(pool);
  }
}

double RoomTrial::weight(const Candidate& candidate) const {
  const auto held = [&](ResourceRef of) {
    return static_cast<double>(occupancy_.amount(candidate, of));
  };
  double sum = 0;
  if (const auto pools = pools_.find(candidate.slot); pools != pools_.end()) {
    for (const Pool& pool : pools->second) sum += held(pool.resource);
    sum /= limits::devices * table::whole_device;
  }
  for (const auto& each : std::ranges::equal_range(shortages_, candidate.slot, {}, &Shortage::slot))
    sum += std::min(held(each.resource) / static_cast<double>(each.at_first), 1.0);
  return sum;
}

// Counts the holders that must go to free the device. Returns 0 if even all are not enough.
std::size_t RoomTrial::victims_to_free(const Pool& pool, std::uint32_t device,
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

std::unordered_map<std::uint32_t, double> RoomTrial::parts_freed(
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
