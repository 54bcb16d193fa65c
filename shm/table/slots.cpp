#include "slots.hpp"

#include <berth/error.hpp>

#include <bit>
#include <limits>
#include <optional>

namespace berth::table {
namespace {

// One owner's list in a RoomLists.
class RoomList {
 public:
  RoomList(Transaction& transaction, RoomLists SlotMap::* lists, std::size_t owner)
      : transaction_(transaction), lists_(slot_map()[lists]), owner_(owner) {}

  [[nodiscard]] std::optional<std::uint32_t> first() const {
    const std::uint32_t number = element(transaction_, lists_[&RoomLists::first], owner_);
    return number == 0 ? std::nullopt : std::optional(number - 1);
  }

  void push(std::uint32_t unit) {
    const std::uint32_t second = transaction_.get(head());
    transaction_.set(neighbours(unit + 1), {.previous = 0, .next = second});
    if (second != 0) transaction_.set(neighbours(second)[&Neighbours::previous], unit + 1);
    transaction_.set(head(), unit + 1);
  }

  void remove(std::uint32_t unit) {
    const auto [before, after] = transaction_.get(neighbours(unit + 1));
    transaction_.set(before != 0 ? neighbours(before)[&Neighbours::next] : head(), after);
    if (after != 0) transaction_.set(neighbours(after)[&Neighbours::previous], before);
  }

 private:
  using Neighbours = RoomLists::Neighbours;

  At<std::uint32_t> head() { return writable(transaction_, lists_[&RoomLists::first], owner_); }
  At<Neighbours> neighbours(std::uint32_t number) {
    return writable(transaction_, lists_[&RoomLists::neighbours], number - 1);
  }

  Transaction& transaction_;
  At<RoomLists> lists_;
  std::size_t owner_;
};

// Slots are taken from groups just as groups are from tiles: a unit has a bit for each part.

template <class Bits, class NewUnit>
std::uint32_t take_part(Transaction& transaction, RoomList list, PagedArray<Bits> SlotMap::* taken,
                        const NewUnit& new_unit) {
  if (!list.first()) list.push(new_unit());
  const std::uint32_t unit = *list.first();
  const auto at = writable(transaction, slot_map()[taken], unit);
  const Bits before = transaction.get(at);
  const auto after = static_cast<Bits>(before | (before + 1));
  transaction.set(at, after);
  if (after == std::numeric_limits<Bits>::max()) list.remove(unit);
  return (unit * std::numeric_limits<Bits>::digits) + std::countr_one(before);
}

// True if that leaves the unit empty, and so without an owner.
template <class Bits>
bool give_back_part(Transaction& transaction, RoomList list, PagedArray<Bits> SlotMap::* taken,
                    std::uint32_t part) {
  constexpr unsigned parts = std::numeric_limits<Bits>::digits;
  const auto at = writable(transaction, slot_map()[taken], part / parts);
  const Bits before = transaction.get(at);
  const auto after = static_cast<Bits>(before & ~(Bits{1} << (part % parts)));
  transaction.set(at, after);
  if (before == std::numeric_limits<Bits>::max()) list.push(part / parts);
  if (after == 0) list.remove(part / parts);
  return after == 0;
}

RoomList spare_tiles(Transaction& transaction) {
  return {transaction, &SlotMap::spare_tiles, 0};
}

std::uint32_t take_tile(Transaction& transaction, std::uint32_t family) {
  RoomList spare = spare_tiles(transaction);
  if (!spare.first()) {
    const std::uint32_t tiles = transaction.add(slot_map()[&SlotMap::tiles], 1);
    if (tiles * tile_slots > slot_limit) throw Error(ErrorCode::limit, "too many nodes and racks");
    // Pushed even now, so that giving it back will need no memory.
    spare.push(tiles - 1);
  }
  const std::uint32_t tile = *spare.first();
  spare.remove(tile);
  set_element(transaction, slot_map()[&SlotMap::tile_family], tile, family);
  return tile;
}

std::uint32_t take_group(Transaction& transaction, Index rack) {
  const std::uint32_t family = rack / family_racks;
  const std::uint32_t group =
      take_part(transaction, {transaction, &SlotMap::tiles_of_family, family},
                &SlotMap::taken_groups, [&] { return take_tile(transaction, family); });
  set_element(transaction, slot_map()[&SlotMap::group_rack], group, rack % family_racks);
  return group;
}

}  // namespace

Slot take_slot(Transaction& transaction, Index rack, Ref<NodeRecord> node) {
  const Slot slot = take_part(transaction, {transaction, &SlotMap::groups_of_rack, rack},
                              &SlotMap::taken_slots, [&] { return take_group(transaction, rack); });
  set_element(transaction, slot_map()[&SlotMap::nodes], slot, node);
  return slot;
}

void give_back_slot(Transaction& transaction, Index rack, Slot slot) {
  set_element(transaction, slot_map()[&SlotMap::nodes], slot, {});
  if (give_back_part(transaction, {transaction, &SlotMap::groups_of_rack, rack},
                     &SlotMap::taken_slots, slot) &&
      give_back_part(transaction, {transaction, &SlotMap::tiles_of_family, rack / family_racks},
                     &SlotMap::taken_groups, slot / group_slots)) {
    spare_tiles(transaction).push(slot / tile_slots);
  }
}

}  // namespace berth::table
