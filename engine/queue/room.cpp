#include "room.hpp"

#include "table/index/classes.hpp"
#include "table/records/jobs.hpp"

namespace berth::engine {

std::vector<Expiry> all_expiries(const Snapshot& view) {
  std::vector<Expiry> expiries;
  const auto all = table::tenure_index().all(view);
  expiries.reserve(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    constexpr std::size_t ahead = 24;
    if (i + ahead < all.size()) view.prefetch(all[i + ahead].offset(), sizeof(table::TenureRecord));
    const table::TenureRecord tenure = view.get(all[i]);
    if (tenure.ends_ms != INT64_MAX) expiries.push_back({tenure.ends_ms, tenure.container});
  }
  return expiries;
}

const Room::FreeColumn& Room::column(const std::string& resource) {
  if (const auto known = columns_.find(resource); known != columns_.end()) return known->second;
  FreeColumn made;
  std::vector<std::int64_t>& free = made.free;
  free.resize(table::tile_count(view_) * tile_slots);
  const auto record = table::resource_index().find(view_, resource);
  const table::ResourceRecord stored = record ? view_.get(record) : table::ResourceRecord();
  (horizon_ == Horizon::empty_cluster ? stored.capacity : stored.free)
      .read(view_, 0, free.size(), free.data());
  if (horizon_ != Horizon::empty_cluster && stored.scattered.capacity != 0) {
    for (Slot slot = 0; slot < free.size(); ++slot) free[slot] += stored.scattered.get(view_, slot);
  }
  for (const Expiry each :
       horizon_ == Horizon::after_limits ? all_expiries(view_) : std::vector<Expiry>()) {
    const table::AllocationRecord container = view_.get(each.container);
    for_each_resource(view_, container.membership.of, [&](table::ResourceLink link) {
      if (link.resource == record) free[slot_of(view_, container.node)] += link.thousandths;
    });
  }
  for (Slot slot = 0; slot < free.size(); ++slot) {
    if (free[slot] <= 0) continue;
    made.not_full.push_back(slot);
    made.most = std::max(made.most, free[slot]);
  }
  return columns_[resource] = std::move(made);
}

bool Room::holds(const Resources& size, std::int64_t count) {
  const FreeColumn* scarcest = nullptr;
  for (const auto& [name, amount] : size) {
    const FreeColumn& its = column(name);
    if (its.most < amount.thousandths()) return false;
    if (scarcest == nullptr || its.not_full.size() < scarcest->not_full.size()) scarcest = &its;
  }
  if (scarcest == nullptr) return true;
  std::vector<std::pair<const std::int64_t*, std::int64_t>> needs;
  for (const auto& [name, amount] : size) needs.emplace_back(of(name).data(), amount.thousandths());
  std::int64_t left = count;
  for (const Slot slot : scarcest->not_full) {
    std::int64_t copies = left;
    for (const auto& [free, need] : needs)
      copies = free[slot] < need ? 0 : std::min(copies, free[slot] / need);
    left -= copies;
    if (left == 0) return true;
  }
  return false;
}

}  // namespace berth::engine
