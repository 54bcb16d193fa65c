#include "ranker.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <mutex>

#include "arithmetic.hpp"
#include "mix.hpp"

namespace berth::engine {
namespace {

// A window this small is still in the cache when it is judged again.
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
  kernels->combine(bits, roomy.data(), window.tiles, Combine::intersect, wants_less);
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

namespace {

// Clears the bits of the nodes that rank below these values of the keys. Returns whether any ranks
// above them.
bool drop_behind(std::span<const ScoreBinding> keys, std::span<const float> values,
                 std::size_t tile, Word* bits) {
  Scorer& scorer = Scorer::of_this_thread();
  std::array<Word, tile_words> ahead{};
  for (std::size_t i = 0; i < values.size() && any_bit({bits, tile_words}); ++i)
    scorer.split(keys[i], tile, values[i], bits, ahead.data());
  for (std::size_t word = 0; word < tile_words; ++word) bits[word] |= ahead[word];
  return any_bit(ahead);
}

// Calls `visit(tile, bits)` for each tile that has a node that passes.
template <class Visit>
void scan_tiles(Evaluator& evaluator, const Binding& filter, std::size_t first, std::size_t end,
                Bitmap& slots, const Visit& visit) {
  // This many tiles are still in the cache when they have been tested and are to be scored.
  constexpr std::size_t at_once = 16;
  while (first < end) {
    const Window window = Window::within(first, std::min(end, first + at_once));
    evaluator.scan(filter, window, &slots[window.first_word()]);
    for (; first < window.end_tile(); ++first) {
      Word* bits = &slots[first * tile_words];
      if (any_bit({bits, tile_words})) visit(first, bits);
    }
  }
}

bool comes_before(Scored left, Scored right) {
  return left.score > right.score || (left.score == right.score && left.slot < right.slot);
}

// Keeps the best nodes so far in a heap with the worst on top. They are offered in order of slot.
class Shortlist {
 public:
  explicit Shortlist(std::size_t most) : most_(most) {}

  void offer(std::size_t tile, const Word* passing, arithmetic::Register scores) {
    std::array<Word, tile_words> bits;
    std::copy_n(passing, tile_words, bits.data());
    if (heap_.size() == most_) {
      auto others = std::exchange(bits, {});
      arithmetic::kernels->split(scores, heap_[0].score, others.data(), bits.data());
    }
    for_each_bit(bits, [&](Index place) {
      // Adding zero turns -0 into 0.
      add({.score = scores.values[place] + 0.0F,
           .slot = static_cast<Slot>((tile * tile_slots) + place)});
    });
  }

  [[nodiscard]] const std::vector<Scored>& nodes() const { return heap_; }

 private:
  void add(Scored node) {
    if (heap_.size() == most_) {
      if (!comes_before(node, heap_[0])) return;
      std::ranges::pop_heap(heap_, comes_before);
      heap_.pop_back();
    }
    heap_.push_back(node);
    std::ranges::push_heap(heap_, comes_before);
  }

  std::size_t most_;
  std::vector<Scored> heap_;
};

}  // namespace

std::span<const ScoreBinding> Ranker::bind(const Snapshot& view, Keys keys, const Bitmap& passing) {
  bindings_.resize(std::max(bindings_.size(), keys.plans.size()));
  for (std::size_t i = 0; i < keys.plans.size(); ++i)
    bindings_[i].bind(runner_.evaluator(), view, *keys.plans[i], keys.needs, passing);
  return {bindings_.data(), keys.plans.size()};
}

std::span<const ScoreBinding> Ranker::bind(Binding& filter, Keys keys, Bitmap& slots) {
  if (std::ranges::any_of(keys.plans, &ScorePlan::compares_nodes))
    runner_.evaluator().scan(filter, slots);
  return bind(filter.view(), keys, slots);
}

void Ranker::take_over_fitting(Binding& filter) {
  for (Operand& operand : filter.operands()) {
    if (!operand.is_resource() || !operand.probe().required) continue;
    if (resource_count_ == resources_.size()) resources_.emplace_back();
    runner_.evaluator().bind(resources_[resource_count_++], filter.view(), operand.probe());
    operand.set_bounds(Operand::no_minimum, 0);
  }
}

bool Ranker::has_room(const Snapshot& view, Slot slot) const {
  return std::all_of(resources_.data(), resources_.data() + resource_count_,
                     [&](const Operand& each) { return each.holds(view, slot); });
}

void Ranker::keep_fitting(Evaluator& evaluator, const Snapshot& view, std::size_t tile,
                          Word* bits) {
  constexpr std::size_t few_nodes = 8;  // Up to this many are quicker to test one by one.
  const Window window{.first_tile = tile, .tiles = 1};
  const std::span nodes(bits, tile_words);
  if (count_bits(nodes) > few_nodes) {
    for (Operand& each : std::span(resources_).first(resource_count_))
      evaluator.narrow(view, each, window, bits);
    return;
  }
  for_each_bit(nodes, [&](Index place) {
    assign_bit(bits, place, has_room(view, window.first_index() + place));
  });
}

template <class Work>
void Ranker::share(Binding& filter, std::span<const ScoreBinding> keys, Bitmap& slots,
                   const Work& work) {
  // An instruction costs a tile about what this many terms do.
  constexpr std::size_t terms_per_instruction = 8;
  std::size_t terms = filter.operands().size();
  for (const ScoreBinding& key : keys) terms += terms_per_instruction * key.plan().code.size();
  runner_.evaluator().prepare(filter);
  slots.resize(filter.tiles() * tile_words);
  runner_.share(filter.tiles(), terms, std::cref(work));
}

// Leaves in `bits` the best of the tile's nodes, which all equal the lead or beat it.
void Ranker::take_lead(std::span<const ScoreBinding> keys, std::size_t tile, Word* bits,
                       Lead& lead) {
  bool is_ahead = lead.keys.empty();
  lead.keys.resize(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const float key = Scorer::of_this_thread().keep_highest(keys[i], tile, bits);
    is_ahead = is_ahead || key != lead.keys[i];
    lead.keys[i] = key;
  }
  if (is_ahead) lead.first_best = tile;
  lead.end_best = tile + 1;
}

void Ranker::keep_fitting(const Snapshot& view, Window tiles, Bitmap& slots) {
  for (std::size_t tile = tiles.first_tile; tile < tiles.end_tile(); ++tile)
    keep_fitting(runner_.evaluator(), view, tile, &slots[tile * tile_words]);
}

Window Ranker::find_best(Binding& filter, Keys keys, Bitmap& slots) {
  const Window tiles = find_leaders(filter, keys, slots);
  keep_fitting(filter.view(), tiles, slots);
  return tiles;
}

// Equal nodes may tie by the thousand, and nearly always the first that is tried has room.
std::optional<Slot> Ranker::any_best(Binding& filter, Keys keys, Bitmap& slots,
                                     std::uint64_t seed) {
  const Window tiles = find_leaders(filter, keys, slots);
  const std::span leaders = part_of(slots, tiles);
  if (!any_bit(leaders)) return std::nullopt;
  if (const Slot slot = tiles.first_index() + any_of(leaders, seed); has_room(filter.view(), slot))
    return slot;
  keep_fitting(filter.view(), tiles, slots);
  return tiles.first_index() + any_of(leaders, seed);
}

// Leaves the best nodes in `slots`, and with them any that tie with those but lack the room.
Window Ranker::find_leaders(Binding& filter, Keys keys, Bitmap& slots) {
  resource_count_ = 0;
  if (keys.plans.empty()) {
    runner_.evaluator().scan(filter, slots);
    return {.first_tile = 0, .tiles = filter.tiles()};
  }
  const auto bound = bind(filter, keys, slots);
  take_over_fitting(filter);
  std::mutex mutex;
  leads_.clear();
  share(filter, bound, slots, [&](Runner::Worker& worker, std::size_t first, std::size_t end) {
    Lead lead{.first_tile = first, .end_tile = end, .first_best = first, .end_best = first};
    scan_tiles(worker.evaluator, filter, first, end, slots, [&](std::size_t tile, Word* bits) {
      if (!lead.keys.empty() && !drop_behind(bound, lead.keys, tile, bits)) {
        if (any_bit({bits, tile_words})) lead.end_best = tile + 1;
        return;
      }
      keep_fitting(worker.evaluator, filter.view(), tile, bits);
      if (any_bit({bits, tile_words})) take_lead(bound, tile, bits, lead);
    });
    const std::scoped_lock lock(mutex);
    leads_.push_back(std::move(lead));
  });
  return drop_beaten(slots);
}

Window Ranker::drop_beaten(Bitmap& slots) const {
  const auto best = std::ranges::max_element(leads_, {}, &Lead::keys);
  std::size_t first = best->first_best;
  std::size_t end = best->end_best;
  for (const Lead& lead : leads_) {
    const bool ties = lead.keys == best->keys;
    std::fill(slots.data() + (lead.first_tile * tile_words),
              slots.data() + ((ties ? lead.first_best : lead.end_tile) * tile_words), 0);
    if (!ties) continue;
    first = std::min(first, lead.first_best);
    end = std::max(end, lead.end_best);
  }
  return {.first_tile = first, .tiles = end - first};
}

std::vector<Scored> Ranker::top(Binding& filter, Keys key, std::size_t most, Bitmap& slots) {
  const auto bound = bind(filter, key, slots);
  std::mutex mutex;
  std::vector<Scored> found;
  share(filter, bound, slots, [&](Runner::Worker& worker, std::size_t first, std::size_t end) {
    Shortlist shortlist(most);
    scan_tiles(worker.evaluator, filter, first, end, slots, [&](std::size_t tile, Word* bits) {
      if (most > 0)
        shortlist.offer(tile, bits, Scorer::of_this_thread().scores(bound[0], tile, bits));
    });
    const std::scoped_lock lock(mutex);
    found.insert(found.end(), shortlist.nodes().begin(), shortlist.nodes().end());
  });
  std::ranges::sort(found, comes_before);
  found.resize(std::min(found.size(), most));
  return found;
}

std::vector<float> Ranker::keys_of(const Snapshot& view, Keys keys, const Bitmap& slots) {
  const auto bound = bind(view, keys, slots);
  std::vector<float> rows(count_bits(slots) * bound.size());
  for (std::size_t i = 0; i < bound.size(); ++i) {
    std::size_t row = 0;
    for (std::size_t tile = 0; tile < slots.size() / tile_words; ++tile) {
      const std::span bits(&slots[tile * tile_words], tile_words);
      if (!any_bit(bits)) continue;
      const float* values = Scorer::of_this_thread().scores(bound[i], tile, bits.data()).values;
      for_each_bit(bits, [&](Index place) { rows[(row++ * bound.size()) + i] = values[place]; });
    }
  }
  return rows;
}

}  // namespace berth::engine
