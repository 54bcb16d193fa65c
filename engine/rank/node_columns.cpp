#include "node_columns.hpp"

#include "table/records/nodes.hpp"

namespace berth::engine {
namespace {

// Reads the sum of two arrays at each of `slots`, in whole units.
void read_amounts(const Snapshot& view, store::PagedArray<std::int64_t> first,
                  store::PagedArray<std::int64_t> second, const Bitmap& slots,
                  std::vector<double>& column) {
  std::array<std::int64_t, tile_slots> some;
  std::array<std::int64_t, tile_slots> more{};
  std::array<double, tile_slots> units;
  fill_column(column, slots, [&](std::size_t tile, const Word*) {
    first.read(view, tile * tile_slots, tile_slots, some.data());
    if (second.capacity != 0) second.read(view, tile * tile_slots, tile_slots, more.data());
    arithmetic::kernels->to_units(units.data(), some.data(), more.data());
    return units.data();
  });
}

}  // namespace

void NodeColumns::read_names(const Snapshot& view, std::uint64_t serial, const Bitmap& slots) {
  const std::pair now(serial, table::nodes_stamp(view));
  // Within one batch, nodes may change again under the same stamp.
  if (std::exchange(named_at_, now) != now || !view.is_commit()) named_.clear();
  named_.resize(slots.size());
  names_.resize(slots.size() * 64);
  for (std::size_t word = 0; word < slots.size(); ++word) {
    const Word unnamed = slots[word] & ~named_[word];
    for_each_bit({&unnamed, 1}, [&](Index place) {
      names_[(word * 64) + place] = table::name_at(view, table::node_scope, (word * 64) + place);
    });
    if (view.is_commit()) named_[word] |= unnamed;
  }
}

void NodeColumns::read_resources(const Snapshot& view, const Bitmap& slots) {
  auto found = table::resource_index().in_order_of_key(view);
  std::erase_if(found, [&](auto each) { return view.get(each).users == 0; });
  resources.resize(found.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    const table::ResourceRecord record = view.get(found[i]);
    resources[i].name = key_of(view, found[i]);
    read_amounts(view, record.free, record.scattered, slots, resources[i].free);
    read_amounts(view, record.capacity, {}, slots, resources[i].capacity);
  }
}

void NodeColumns::read(Evaluator& evaluator, const Snapshot& view, std::uint64_t serial,
                       const Bitmap& slots, std::span<const Probe> probes) {
  rows_.clear();
  read_names(view, serial, slots);
  rows_.resize(count_bits(slots));
  Slot* next = rows_.data();
  for_each_bit(slots, [&](Slot slot) { *next++ = slot; });
  read_resources(view, slots);
  counts.resize(probes.size());
  TileCounts of_tile;
  for (std::size_t i = 0; i < probes.size(); ++i) {
    reader_.bind(evaluator, view, probes[i]);
    fill_column(counts[i], slots, [&](std::size_t tile, const Word*) {
      reader_.read(view, tile, of_tile);
      return of_tile.data();
    });
  }
}

}  // namespace berth::engine
