#include "node_columns.hpp"

#include <algorithm>
#include <array>

#include "arithmetic.hpp"
#include "table/index/topology.hpp"
#include "table/records/nodes.hpp"

namespace berth::engine {
namespace {

// Calls `load(tile)` for each tile that has some of the slots, and `store(row, place)` for each.
template <class Load, class Store>
void for_each_row(std::span<const Slot> slots, const Load& load, const Store& store) {
  for (std::size_t row = 0; row < slots.size();) {
    const std::size_t tile = slots[row] / tile_slots;
    const auto* end =
        std::lower_bound(&slots[row], slots.data() + slots.size(), (tile + 1) * tile_slots);
    load(tile);
    for (const auto last = static_cast<std::size_t>(end - slots.data()); row < last; ++row) {
      store(row, slots[row] % tile_slots);
    }
  }
}

// Reads the sum of two arrays at each of `slots`, in whole units.
void read_amounts(const Snapshot& view, store::PagedArray<std::int64_t> first,
                  store::PagedArray<std::int64_t> second, std::span<const Slot> slots,
                  std::vector<double>& column) {
  std::array<std::int64_t, tile_slots> some;
  std::array<std::int64_t, tile_slots> more{};
  std::array<double, tile_slots> units;
  column.resize(slots.size());
  const auto load = [&](std::size_t tile) {
    first.read(view, tile * tile_slots, tile_slots, some.data());
    if (second.capacity != 0) second.read(view, tile * tile_slots, tile_slots, more.data());
    arithmetic::kernels->to_units(units.data(), some.data(), more.data());
  };
  for_each_row(slots, load, [&](std::size_t row, Index place) { column[row] = units[place]; });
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

void NodeColumns::read_resources(const Snapshot& view) {
  std::vector<std::pair<std::string, table::ResourceRecord>> found;
  for (const auto each : table::resource_index().all(view)) {
    if (view.get(each).users != 0) found.emplace_back(key_of(view, each), view.get(each));
  }
  std::ranges::sort(found, {}, &decltype(found)::value_type::first);
  resources.resize(found.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto& [its_name, record] = found[i];
    resources[i].name = its_name;
    read_amounts(view, record.free, record.scattered, rows_, resources[i].free);
    read_amounts(view, record.capacity, {}, rows_, resources[i].capacity);
  }
}

void NodeColumns::read(Evaluator& evaluator, const Snapshot& view, std::uint64_t serial,
                       const Bitmap& slots, std::span<const Probe> probes) {
  rows_.clear();
  read_names(view, serial, slots);
  rows_.resize(count_bits(slots));
  Slot* next = rows_.data();
  for_each_bit(slots, [&](Slot slot) { *next++ = slot; });
  read_resources(view);
  counts.resize(probes.size());
  TileCounts of_tile;
  for (std::size_t i = 0; i < probes.size(); ++i) {
    reader_.bind(evaluator, view, probes[i]);
    counts[i].resize(rows_.size());
    for_each_row(
        rows_, [&](std::size_t tile) { reader_.read(view, tile, of_tile); },
        [&](std::size_t row, Index place) { counts[i][row] = of_tile[place]; });
  }
}

}  // namespace berth::engine
