#include "room_search.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "mix.hpp"

namespace berth::engine {
namespace {

// Small enough that what was read to judge a window is still in the cache to judge it again.
constexpr std::size_t judged_tiles = 8;

std::int64_t clamped(Wide value) {
  return static_cast<std::int64_t>(std::min<Wide>(value, std::numeric_limits<std::int64_t>::max()));
}

}  // namespace

bool RoomSearch::bind(Binding& binding) {
  view_ = &binding.view();
  resources_.clear();
  for (Operand& operand : binding.operands()) {
    if (operand.is_resource()) resources_.push_back(&operand);
  }
  return !resources_.empty() && std::ranges::none_of(resources_, &Operand::has_devices);
}

void RoomSearch::take_over_fitting() {
  for (Operand* resource : resources_) resource->set_bounds(Operand::no_minimum, 0);
}

RoomSearch::Room RoomSearch::room_at(Slot slot) const {
  std::optional<Room> least;
  for (const Operand* resource : resources_) {
    const Room room{.free = *resource->observe(*view_, slot), .need = resource->probe().term.min};
    if (!least || Wide{room.free} * least->need < Wide{least->free} * room.need) least = room;
  }
  return *least;
}

void RoomSearch::keep_fitting(Window window, Word* bits) {
  for (Operand* resource : resources_) {
    resource->set_bounds(resource->probe().term.min, 0);
    evaluator_.narrow(*view_, *resource, window, bits);
  }
}

// A node has more room if it has more of every resource, and less if it has less of any: both are
// comparisons with a threshold, which the kernels do without dividing.
void RoomSearch::keep_beating(Room room, Strategy strategy, Window window, Word* bits) {
  const bool wants_less = strategy == Strategy::pack;
  std::array<Word, judged_tiles * tile_words> roomy;
  std::copy_n(bits, window.words(), roomy.data());
  for (Operand* resource : resources_) {
    const Wide product = Wide{room.free} * resource->probe().term.min;
    resource->set_bounds(clamped((product + room.need - (wants_less ? 1 : 0)) / room.need), 0);
    evaluator_.narrow(*view_, *resource, window, roomy.data());
  }
  kernels::combine(bits, roomy.data(), window.tiles, Combine::intersect, wants_less);
}

// Takes a survivor at random and keeps those that beat it, which halves them on average.
std::optional<Slot> RoomSearch::find(Strategy strategy, Bitmap& slots, std::uint64_t seed) {
  const std::size_t tiles = slots.size() / tile_words;
  const std::size_t windows = (tiles + judged_tiles - 1) / judged_tiles;
  std::optional<Slot> best;
  Room room{};
  std::uint64_t turn = 0;
  for (std::size_t done = 0; done < windows; ++done) {
    const std::size_t first = ((seed % windows) + done) % windows * judged_tiles;
    const Window window = Window::within(first, std::min(tiles, first + judged_tiles));
    const std::span bits = part_of(slots, window);
    for (bool fitting = false; any_bit(bits); fitting = true) {
      if (best) keep_beating(room, strategy, window, bits.data());
      if (!fitting && any_bit(bits)) keep_fitting(window, bits.data());
      if (!any_bit(bits)) break;
      const Index place = any_of(bits, mix(seed) + ++turn);
      assign_bit(bits.data(), place, false);
      best = window.first_index() + place;
      room = room_at(*best);
    }
  }
  return best;
}

}  // namespace berth::engine
