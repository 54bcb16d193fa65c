#include "region.hpp"

#include "names.hpp"
#include "table/index/cells.hpp"

namespace berth::engine {
namespace {

void add_members(const Snapshot& view, table::Cells members, Bitmap& bits) {
  if (table::is_paged(members)) {
    Bitmap present(bits.size());
    view.get(table::paged_part(members)).present.read(view, 0, present.size(), present.data());
    return combine(bits, present, Combine::unite);
  }
  for_each_count(view, members, [&](Slot slot, std::uint32_t) {
    if (slot / 64 >= bits.size()) store::throw_damaged("a domain has a node that is not there");
    assign_bit(bits.data(), slot, true);
  });
}

}  // namespace

Bitmap nodes_of_domains(const Snapshot& view, Scope scope, std::span<const Index> domains) {
  Bitmap bits(table::tile_count(view) * tile_words);
  for (const Index index : domains) {
    if (scope == table::node_scope) {
      assign_bit(bits.data(), index, true);
    } else if (const auto domain = table::domain_at(view, scope, index)) {
      add_members(view, view.get(domain[&table::DomainRecord::members]), bits);
    }
  }
  return bits;
}

Region::Region(const Snapshot& view, Scope scope, std::span<const Index> domains,
               const Region* outer)
    : bits_(nodes_of_domains(view, scope, domains)) {
  if (outer != nullptr) combine(bits_, outer->bits_, Combine::intersect);
  slots_ = indexes_in(bits_);
}

void Region::add(Slot slot) {
  if (!has(slot)) slots_.insert(std::ranges::lower_bound(slots_, slot), slot);
  assign_bit(bits_.data(), slot, true);
}

void Region::remove(Slot slot) {
  if (has(slot)) slots_.erase(std::ranges::lower_bound(slots_, slot));
  assign_bit(bits_.data(), slot, false);
}

Bitmap Region::widened_to(const Snapshot& view, Scope scope) const {
  std::vector<Index> domains;
  for (const Slot slot : slots_) {
    const Index domain = table::index_in(view, scope, slot);
    if (domains.empty() || domain != domains.back()) domains.push_back(domain);
  }
  sort_unique(domains);
  return nodes_of_domains(view, scope, domains);
}

}  // namespace berth::engine
