#include "tenancy.hpp"

#include <algorithm>
#include <cstring>

#include "names.hpp"
#include "table/classes.hpp"

namespace berth::engine {

bool Tenancy::replay(const Snapshot& view, News& news) {
  // Reading a node's records costs about what listing this many nodes from the classes does.
  constexpr std::size_t cost_of_rereading = 8;
  for (const table::Movement movement : news.movements) stale_.push_back(movement.slot);
  for (const auto of : news.founded) {
    for_each_member(view, of, [&](table::Member member) { stale_.push_back(member.slot); });
  }
  sort_unique(stale_);
  cover(view);
  if (stale_.size() * cost_of_rereading > tenants_.size() || sizes_.size() > most_sizes_)
    return false;
  for (const Slot slot : stale_) reread(view, slot);
  if (is_tentative()) tentative_.insert(tentative_.end(), stale_.begin(), stale_.end());
  stale_.clear();
  return true;
}

void Tenancy::take_back(bool /*undoes*/) {
  stale_ = std::exchange(tentative_, {});
}

void Tenancy::cover(const Snapshot& view) {
  const std::size_t slots = table::tile_count(view) * tile_slots;
  if (slots <= tenants_.size()) return;
  tenants_.resize(slots);
  lowest_.resize(slots, highest);
  for (auto& entry : fronts_) entry.second.resize(slots);
}

void Tenancy::rebuild(const Snapshot& view) {
  constexpr std::size_t spare_sizes = 4096;
  ++rebuilds_;
  stale_.clear();
  cover(view);
  for (auto& list : tenants_) list.clear();
  fronts_.clear();
  precedences_.clear();
  links_.clear();
  sizes_.clear();

  std::vector<Tenant> classes;
  for (const auto of : table::class_index().all(view)) classes.push_back(tenant_of(view, of));
  std::ranges::sort(classes, {}, &Tenant::precedence);
  for (Tenant tenant : classes) {
    precedences_[tenant.precedence] += size_of(view, tenant.of);
    for_each_member(view, tenant.of, [&](table::Member member) {
      if (member.slot >= tenants_.size()) store::throw_damaged("a container is on no node");
      tenant.slot = member.slot;
      tenant.container = member.container;
      tenants_[member.slot].push_back(tenant);
    });
  }
  std::ranges::transform(tenants_, lowest_.begin(), [](const std::vector<Tenant>& list) {
    return list.empty() ? highest : list[0].precedence;
  });
  most_sizes_ = (2 * sizes_.size()) + spare_sizes;
}

void Tenancy::reread(const Snapshot& view, Slot slot) {
  if (slot >= tenants_.size()) store::throw_damaged("a container is on no node");
  std::vector<Tenant>& list = tenants_[slot];
  for (const Tenant& tenant : list) {
    if (--precedences_[tenant.precedence] == 0) precedences_.erase(tenant.precedence);
  }
  list.clear();
  if (const auto node = table::node_at(view, slot)) {
    allocations_on(node).for_each(view, [&](auto each) { list.push_back(tenant_of(view, each)); });
  }
  for (const Tenant& tenant : list) ++precedences_[tenant.precedence];
  std::ranges::sort(list, {}, &Tenant::precedence);
  lowest_[slot] = list.empty() ? highest : list[0].precedence;
  for (auto& [word, column] : fronts_) column[slot] = front_of(slot, {word});
}

Tenancy::Front Tenancy::front_of(Slot slot, ResourceRef resource) const {
  Front front;
  for (const Tenant& tenant : tenants_[slot]) {
    if (tenant.precedence != lowest_[slot]) break;
    const std::int64_t held = amount(tenant, resource);
    front = {.total = saturating_sum(front.total, held), .largest = std::max(front.largest, held)};
  }
  return front;
}

std::span<const Tenancy::Front> Tenancy::fronts(ResourceRef resource) {
  std::vector<Front>& column = fronts_[resource.word];
  while (column.size() < tenants_.size()) {
    column.push_back(front_of(static_cast<Slot>(column.size()), resource));
  }
  return column;
}

Tenant Tenancy::tenant_of(const Snapshot& view, store::Ref<table::ClassRecord> of) {
  const table::ClassRecord record = view.get(of);
  const auto first = table::ClassLinks(of, record).resources;
  size_key_.resize(record.resources * sizeof(table::ResourceLink));
  view.read(first.offset, size_key_.data(), size_key_.size());
  auto size = sizes_.find(size_key_);
  if (size == sizes_.end()) {
    const auto start = static_cast<std::uint32_t>(links_.size());
    links_.resize(start + record.resources + 1);
    std::memcpy(static_cast<void*>(&links_[start]), size_key_.data(), size_key_.size());
    size = sizes_.emplace(size_key_, start).first;
  }
  return {.precedence = precedence_of(view, of), .size = size->second, .of = of, .container = {}};
}

Tenant Tenancy::tenant_of(const Snapshot& view, store::Ref<table::AllocationRecord> container) {
  const table::AllocationRecord record = view.get(container);
  Tenant tenant = tenant_of(view, record.membership.of);
  tenant.slot = slot_of(view, record.node);
  tenant.container = container;
  return tenant;
}

}  // namespace berth::engine
