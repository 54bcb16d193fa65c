#include "ranker.hpp"

#include <mutex>

namespace berth::engine {
namespace {

// Room is how many times a request fits: free / need, for its scarcest resource.
struct Room {
  std::int64_t free;
  std::int64_t need;
};
constexpr Room enough{.free = 1, .need = 1};

Room room_at(const Binding& filter, Slot slot) {
  std::optional<Room> least;
  for (const Operand& each : filter.operands()) {
    if (!each.is_resource()) continue;
    const Room room{.free = *each.observe(filter.view(), slot), .need = each.probe().term.min};
    if (!least || Wide{room.free} * least->need < Wide{least->free} * room.need) least = room;
  }
  return *least;
}

// Keeps the nodes that have that room, or only those with `more`. A node has it if it has it for
// every resource: that is a comparison with a threshold, which the kernels do without dividing.
void keep_roomy(Evaluator& evaluator, Binding& filter, Room room, bool more, Window window,
                Word* bits) {
  for (Operand& each : filter.operands()) {
    if (!each.is_resource()) continue;
    const Wide product = Wide{room.free} * each.probe().term.min;
    each.set_bounds(clamped((product + room.need - (more ? 0 : 1)) / room.need), 0);
    evaluator.narrow(filter.view(), each, window, bits);
  }
}

// Clears the bits of the nodes that rank below these values of the keys. Returns whether any ranks
// above them.
bool drop_behind(std::span<const ScoreBinding> keys, std::span<const float> values,
                 std::size_t tile, Word* bits) {
  std::array<Word, tile_words> ahead{};
  for (std::size_t i = 0; i < values.size() && any_bit({bits, tile_words}); ++i)
    keys[i].split(tile, values[i], bits, ahead.data());
  for (std::size_t word = 0; word < tile_words; ++word) bits[word] |= ahead[word];
  return any_bit(ahead);
}

bool comes_before(Scored left, Scored right) {
  return left.score > right.score || (left.score == right.score && left.slot < right.slot);
}

// Keeps the best `most` nodes so far in a heap with the worst on top. Tiles come in order of slot.
void shortlist(std::vector<Scored>& heap, std::size_t most, const ScoreBinding& key,
               std::size_t tile, const Word* passing) {
  const arithmetic::Register scores = key.scores(tile, passing);
  std::array<Word, tile_words> bits;
  std::copy_n(passing, tile_words, bits.data());
  if (heap.size() == most) {
    auto others = std::exchange(bits, {});
    arithmetic::kernels->split(scores, heap[0].score, others.data(), bits.data());
  }
  for_each_bit(bits, [&](Index place) {
    // Adding zero turns -0 into 0.
    const Scored node{scores.values[place] + 0.0F, static_cast<Slot>((tile * tile_slots) + place)};
    if (heap.size() == most) {
      if (!comes_before(node, heap[0])) return;
      std::ranges::pop_heap(heap, comes_before);
      heap.pop_back();
    }
    heap.push_back(node);
    std::ranges::push_heap(heap, comes_before);
  });
}

}  // namespace

// Takes a survivor at random and keeps those that beat it, which halves them on average.
std::optional<Slot> best_by_room(Evaluator& evaluator, Binding& filter, Strategy strategy,
                                 Bitmap& slots, std::uint64_t seed) {
  // A window this small is still in the cache when it is judged again.
  constexpr std::size_t judged_tiles = 8;
  const bool wants_less = strategy == Strategy::pack;
  const std::size_t tiles = slots.size() / tile_words;
  const std::size_t windows = (tiles + judged_tiles - 1) / judged_tiles;
  std::optional<Slot> best;
  Room room{};
  std::uint64_t turn = 0;
  for (std::size_t done = 0; done < windows; ++done) {
    const std::size_t first = ((seed % windows) + done) % windows * judged_tiles;
    const Window window = Window::within<judged_tiles>(first, tiles);
    const std::span bits = part_of(slots, window);
    for (bool fitting = false; any_bit(bits); fitting = true) {
      if (best) {
        std::array<Word, judged_tiles * tile_words> roomy;
        std::ranges::copy(bits, roomy.data());
        keep_roomy(evaluator, filter, room, !wants_less, window, roomy.data());
        kernels->combine(bits.data(), roomy.data(), window.tiles, Combine::intersect, wants_less);
      }
      if (!fitting && any_bit(bits))
        keep_roomy(evaluator, filter, enough, false, window, bits.data());
      if (!any_bit(bits)) break;
      const Index place = any_of(bits, mix(seed) + ++turn);
      assign_bit(bits.data(), place, false);
      best = window.first_index() + place;
      room = room_at(filter, *best);
    }
  }
  return best;
}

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

// Calls `visit(evaluator, lead, tile, bits)` for each tile that has a node that passes, and leaves
// in `leads_` a lead for each range of tiles that a thread took.
template <class Visit>
void Ranker::share(Binding& filter, std::span<const ScoreBinding> keys, Bitmap& slots,
                   const Visit& visit) {
  // An instruction costs a tile about what this many terms do.
  constexpr std::size_t terms_per_instruction = 8;
  // This many tiles are still in the cache when they have been tested and are to be scored.
  constexpr std::size_t at_once = 16;
  std::size_t terms = filter.operands().size();
  for (const ScoreBinding& key : keys) terms += terms_per_instruction * key.plan().code.size();
  runner_.evaluator().prepare(filter);
  slots.resize(filter.tiles() * tile_words);
  leads_.clear();
  std::mutex mutex;
  const auto work = [&](Runner::Worker& worker, std::size_t first, std::size_t end) {
    Lead lead{.first_tile = first, .end_tile = end, .first_best = first, .end_best = first};
    for_each_window<at_once>(first, end, [&](Window window) {
      worker.evaluator.scan(filter, window, &slots[window.first_word()]);
      for (std::size_t tile = window.first_tile; tile < window.end_tile(); ++tile) {
        Word* bits = &slots[tile * tile_words];
        if (any_bit({bits, tile_words})) visit(worker.evaluator, lead, tile, bits);
      }
    });
    const std::scoped_lock lock(mutex);
    leads_.push_back(std::move(lead));
  };
  runner_.share(filter.tiles(), terms, std::cref(work));
}

// Leaves in `bits` the best of the tile's nodes, which all equal the lead or beat it.
void Ranker::Lead::take(std::span<const ScoreBinding> bound, std::size_t tile, Word* bits) {
  bool is_ahead = keys.empty();
  keys.resize(bound.size());
  for (std::size_t i = 0; i < bound.size(); ++i) {
    const float key = bound[i].keep_highest(tile, bits);
    is_ahead = is_ahead || key != keys[i];
    keys[i] = key;
  }
  if (is_ahead) first_best = tile;
  end_best = tile + 1;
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
  share(filter, bound, slots, [&](Evaluator& evaluator, Lead& lead, std::size_t tile, Word* bits) {
    if (!lead.keys.empty() && !drop_behind(bound, lead.keys, tile, bits)) {
      if (any_bit({bits, tile_words})) lead.end_best = tile + 1;
      return;
    }
    keep_fitting(evaluator, filter.view(), tile, bits);
    if (any_bit({bits, tile_words})) lead.take(bound, tile, bits);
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
  share(filter, bound, slots, [&](Evaluator&, Lead& lead, std::size_t tile, Word* bits) {
    if (most > 0) shortlist(lead.shortlist, most, bound[0], tile, bits);
  });
  std::vector<Scored> found;
  for (const Lead& lead : leads_) std::ranges::copy(lead.shortlist, std::back_inserter(found));
  std::ranges::sort(found, comes_before);
  found.resize(std::min(found.size(), most));
  return found;
}

std::vector<std::vector<float>> Ranker::keys_of(const Snapshot& view, Keys keys,
                                                const Bitmap& slots) {
  std::vector<std::vector<float>> columns;
  for (const ScoreBinding& key : bind(view, keys, slots)) {
    fill_column(columns.emplace_back(), slots,
                [&](std::size_t tile, const Word* bits) { return key.scores(tile, bits).values; });
  }
  return columns;
}

}  // namespace berth::engine
