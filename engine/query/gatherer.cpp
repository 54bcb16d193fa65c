#include "gatherer.hpp"

#include <algorithm>
#include <array>

#include "table/topology.hpp"

namespace berth::engine {
namespace {

// The slot map says it in an eighth of a byte for each slot, which a scan of racks needs next
// anyway.
void turn_into_racks(const Snapshot& view, std::span<Index> slots) {
  constexpr std::size_t batch = 256;
  const auto families = view.get(table::slot_map()[&table::SlotMap::tile_family]);
  const auto racks = view.get(table::slot_map()[&table::SlotMap::group_rack]);
  std::array<std::uint32_t, batch> family;
  std::array<std::uint8_t, batch> rack;
  for (; !slots.empty(); slots = slots.subspan(std::min(batch, slots.size()))) {
    const auto some = slots.first(std::min(batch, slots.size()));
    families.gather<tile_slots>(view, some, family.data());
    racks.gather<table::group_slots>(view, some, rack.data());
    for (std::size_t i = 0; i < some.size(); ++i)
      some[i] = (family[i] * table::family_racks) + rack[i];
  }
}

void turn_into_domains(const Snapshot& view, Scope scope, std::vector<Index>& slots) {
  const auto domains = view.get(table::scope_record(scope)[&table::ScopeRecord::domain_of_slot]);
  for (Index& slot : slots) slot = domains.get(view, slot) - 1;
  std::erase(slots, table::nowhere);
}

}  // namespace

std::size_t Gatherer::start(const Snapshot& view,
                            std::span<const store::Ref<table::ClassRecord>> classes) {
  first_members_.clear();
  other_members_.clear();
  members_ = 0;
  for (const auto each : classes) {
    const auto [first, end] = view.get(each[&table::ClassRecord::members]);
    if (end.size == 0) store::throw_damaged("a class has no members");
    store::bag::prefetch_chunk(view, end);
    first_members_.push_back(first.slot);
    other_members_.push_back(end);
    members_ += end.size;
  }
  if (members_ > table::allocation_index().size(view) && view.lineage() == 0) {
    store::throw_damaged("a class has more members than the table");
  }
  return members_;
}

void Gatherer::finish(const Snapshot& view, Scope scope, std::vector<Index>& indexes) {
  indexes.resize(members_);
  Index* next = std::ranges::copy(first_members_, indexes.data()).out;
  store::bag::for_each_in_chunks<table::Member>(
      view, other_members_, [&](table::Member member) { *next++ = member.slot; });
  if (scope == table::rack_scope) {
    turn_into_racks(view, indexes);
  } else if (scope != table::node_scope) {
    turn_into_domains(view, scope, indexes);
  }
}

}  // namespace berth::engine
