#include "chooser.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <limits>

#include "mix.hpp"
#include "names.hpp"

namespace berth::engine {
namespace {

using constraint::Subject;
using table::nowhere;

// Small enough that what was read to judge a window is still in the cache to judge it again.
constexpr std::size_t scoring_tiles = 8;

std::int64_t clamped(Wide value) {
  return static_cast<std::int64_t>(std::min<Wide>(value, std::numeric_limits<std::int64_t>::max()));
}

Extreme wanted_room(Strategy strategy) {
  return strategy == Strategy::pack ? Extreme::least : Extreme::most;
}

// Adds `weight` to the score of each node in `bits`. Plane i has bit i of every score.
void add_weight(std::span<Bitmap> planes, const Bitmap& bits, std::uint64_t weight) {
  for (std::size_t word = 0; word < bits.size(); ++word) {
    Word carry = 0;
    for (std::size_t i = 0; i < planes.size() && bits[word] != 0; ++i) {
      const Word before = planes[i][word];
      const Word addend = ((weight >> i) & 1) != 0 ? bits[word] : 0;
      planes[i][word] = before ^ addend ^ carry;
      carry = (before & addend) | (carry & (before ^ addend));
    }
  }
}

std::uint64_t magnitude(const Preference& preference) {
  return static_cast<std::uint64_t>(std::abs(std::int64_t{preference.weight}));
}

}  // namespace

Chooser::Chooser(Evaluator& evaluator, std::uint64_t seed)
    : evaluator_(evaluator),
      salt_(mix(seed)),
      unpartitioned_probe_({.subject = Subject::partitioned, .min = 0, .max = 0}, {}),
      containers_probe_({.space = constraint::Namespace::all, .name = std::string(any_tag)}, {}) {}

void Chooser::move_away() {
  salt_ = mix(salt_);
  cursor_ = nowhere;
}

// There is a set bit. The answer depends only on the bits, the turn and the salt.
Index Chooser::any_of(std::span<const Word> bits, std::uint64_t turn) const {
  std::size_t skip = mix(salt_, turn) % count_bits(bits);
  std::size_t word = 0;
  for (std::size_t here = 0; skip >= (here = count_bits(bits.subspan(word, tile_words)));) {
    skip -= here;
    word += tile_words;
  }
  Index index = next_bit(bits, word * 64);
  for (; skip > 0; --skip) index = next_bit(bits, index + 1);
  return index;
}

void Chooser::bind(const Snapshot& view, const Query& query, const Plan& plan) {
  evaluator_.bind(binding_, view, plan);
  evaluator_.bind(unpartitioned_, view, unpartitioned_probe_);
  avoids_partitions_ = !query.merged().names_partition && !unpartitioned_.is_zero_everywhere();
  if (query.request().strategy == Strategy::first_fit) return;
  resources_.clear();
  for (Operand& operand : binding_.operands()) {
    if (operand.is_resource()) resources_.push_back(&operand);
  }
  if (resources_.empty()) evaluator_.bind(containers_, view, containers_probe_);
}

std::optional<Slot> Chooser::best(const Snapshot& view, const Query& query, const Plan& plan,
                                  Slot pinned) {
  ++searches_;
  bind(view, query, plan);
  if (pinned != nowhere) {
    return evaluator_.holds(binding_, pinned) ? std::optional(pinned) : std::nullopt;
  }
  const Strategy strategy = query.request().strategy;
  if (strategy == Strategy::first_fit && query.preferences().empty()) {
    const auto unpartitioned = avoids_partitions_ ? first_fit(true) : std::nullopt;
    return unpartitioned ? unpartitioned : first_fit(false);
  }

  // If room alone decides, the resources are tested as it is measured, in one pass over them.
  if (strategy != Strategy::first_fit && query.preferences().empty() && !avoids_partitions_) {
    for (Operand* resource : resources_) resource->set_bounds(Operand::no_minimum, 0);
  }
  evaluator_.scan(binding_, survivors_);
  if (!any_bit(survivors_)) return std::nullopt;
  keep_most_preferred(query);
  if (avoids_partitions_) keep_unpartitioned_if_any();
  if (strategy == Strategy::first_fit) return any_of(survivors_);
  if (!resources_.empty()) return extreme_room(wanted_room(strategy));
  keep_extreme_count(strategy == Strategy::pack ? Extreme::most : Extreme::least);
  return any_of(survivors_);
}

bool Chooser::scan(Window window, bool unpartitioned_only, Word* bits) {
  evaluator_.scan(binding_, window, bits);
  if (unpartitioned_only) evaluator_.narrow(binding_.view(), unpartitioned_, window, bits);
  return any_bit({bits, window.words()});
}

// Tries the last choice and its neighbour alone, then scans on from there in growing windows: so
// the cost follows the distance to a free node, not the size of the cluster.
std::optional<Slot> Chooser::first_fit(bool unpartitioned_only) {
  const std::size_t tiles = binding_.tiles();
  const bool fresh = cursor_ >= tiles * tile_slots;
  for (Slot slot = cursor_; !fresh && slot < cursor_ + 2; ++slot) {
    if (unpartitioned_only && !unpartitioned_.holds(binding_.view(), slot)) continue;
    if (evaluator_.holds(binding_, slot)) return cursor_ = slot;
  }

  evaluator_.prepare(binding_);
  alignas(store::cache_line_bytes) std::array<Word, block_words> memory;
  const std::size_t start = fresh ? salt_ : cursor_ / tile_slots;
  for (std::size_t done = 0, stride = 1; done < tiles; stride = std::min(stride * 4, block_tiles)) {
    const std::size_t first = ((start % tiles) + done) % tiles;
    const Window window =
        Window::within(first, std::min(tiles, first + std::min(stride, tiles - done)));
    done += window.tiles;
    if (!scan(window, unpartitioned_only, memory.data())) continue;
    const std::span bits(memory.data(), window.words());
    return cursor_ = window.first_index() + (fresh ? any_of(bits) : next_bit(bits));
  }
  return std::nullopt;
}

// Scores are added up as bit planes, 64 nodes at a time, and the greatest is found from the top
// plane down. Avoiding a thing is preferring its opposite.
void Chooser::keep_most_preferred(const Query& query) {
  const auto& preferences = query.request().prefer;
  std::uint64_t total = 0;
  for (const Preference& preference : preferences) total += magnitude(preference);
  const std::size_t width = std::bit_width(total);
  if (score_planes_.size() < width) score_planes_.resize(width);
  const std::span planes(score_planes_.data(), width);
  for (Bitmap& plane : planes) plane.assign(survivors_.size(), 0);

  for (std::size_t i = 0; i < preferences.size(); ++i) {
    evaluator_.bind(preference_, binding_.view(), query.preferences()[i]);
    evaluator_.scan(preference_, spare_);
    kernels::combine(spare_.data(), spare_.data(), binding_.tiles(), Combine::assign,
                     preferences[i].weight < 0);
    combine(spare_, survivors_, Combine::intersect);
    add_weight(planes, spare_, magnitude(preferences[i]));
  }
  for (std::size_t i = width; i-- > 0;) {
    combine(planes[i], survivors_, Combine::intersect);
    if (any_bit(planes[i])) survivors_.swap(planes[i]);
  }
}

void Chooser::keep_unpartitioned_if_any() {
  spare_ = survivors_;
  evaluator_.narrow(binding_.view(), unpartitioned_, spare_);
  if (any_bit(spare_)) survivors_.swap(spare_);
}

void Chooser::keep_extreme_count(Extreme extreme) {
  const Snapshot& view = binding_.view();
  spare_ = survivors_;
  const Slot example = *evaluator_.find_extreme(view, containers_, spare_, extreme);
  const std::int64_t count = *containers_.observe(view, example);
  containers_.set_bounds(count, count);
  evaluator_.narrow(view, containers_, survivors_);
}

Chooser::Room Chooser::room_at(Slot slot) const {
  std::optional<Room> least;
  for (const Operand* resource : resources_) {
    const Room room{.free = *resource->observe(binding_.view(), slot),
                    .need = resource->probe().term.min};
    if (!least || Wide{room.free} * least->need < Wide{least->free} * room.need) least = room;
  }
  return *least;
}

void Chooser::keep_fitting(Window window, Word* bits) {
  for (Operand* resource : resources_) {
    resource->set_bounds(resource->probe().term.min, 0);
    evaluator_.narrow(binding_.view(), *resource, window, bits);
  }
}

// A node has more room if it has more of every resource, and less if it has less of any: both are
// comparisons with a threshold, which the kernels do without dividing.
void Chooser::keep_beating(Room room, Extreme extreme, Window window, Word* bits) {
  std::array<Word, scoring_tiles * tile_words> roomy;
  std::copy_n(bits, window.words(), roomy.data());
  for (Operand* resource : resources_) {
    const Wide product = Wide{room.free} * resource->probe().term.min;
    const Wide threshold =
        (product + (extreme == Extreme::most ? room.need : room.need - 1)) / room.need;
    resource->set_bounds(clamped(threshold), 0);
    evaluator_.narrow(binding_.view(), *resource, window, roomy.data());
  }
  kernels::combine(bits, roomy.data(), window.tiles, Combine::intersect, extreme == Extreme::least);
}

// Takes a survivor at random and keeps those that beat it, which halves them on average.
std::optional<Slot> Chooser::extreme_room(Extreme extreme) {
  const std::size_t tiles = binding_.tiles();
  const std::size_t windows = (tiles + scoring_tiles - 1) / scoring_tiles;
  std::optional<Slot> best;
  Room room{};
  std::uint64_t turn = 0;
  for (std::size_t done = 0; done < windows; ++done) {
    const std::size_t first = ((salt_ % windows) + done) % windows * scoring_tiles;
    const Window window = Window::within(first, std::min(tiles, first + scoring_tiles));
    const std::span bits(&survivors_[window.first_word()], window.words());
    for (bool fitting = false; any_bit(bits); fitting = true) {
      if (best) keep_beating(room, extreme, window, bits.data());
      if (!fitting && any_bit(bits)) keep_fitting(window, bits.data());
      if (!any_bit(bits)) break;
      const Index place = any_of(bits, ++turn);
      assign_bit(bits.data(), place, false);
      best = window.first_index() + place;
      room = room_at(*best);
    }
  }
  return best;
}

std::vector<Slot> Chooser::ranked(const Snapshot& view, const Query& query, const Plan& plan,
                                  Slot pinned) {
  if (pinned != nowhere) {
    return best(view, query, plan, pinned) ? std::vector{pinned} : std::vector<Slot>{};
  }
  struct Candidate {
    std::int64_t penalty = 0;
    bool partitioned = false;
    double misfit = 0;
    Slot slot = 0;
    auto operator<=>(const Candidate&) const = default;
  };
  bind(view, query, plan);
  evaluator_.scan(binding_, survivors_);
  const Strategy strategy = query.request().strategy;
  std::vector<Candidate> candidates;
  for_each_bit(survivors_, [&](Slot slot) {
    Candidate& candidate = candidates.emplace_back(Candidate{.slot = slot});
    candidate.partitioned = avoids_partitions_ && !unpartitioned_.holds(view, slot);
    if (strategy == Strategy::first_fit) return;
    const auto [free, need] =
        resources_.empty() ? Room{-*containers_.observe(view, slot), 1} : room_at(slot);
    const double room = static_cast<double>(free) / static_cast<double>(need);
    candidate.misfit = wanted_room(strategy) == Extreme::least ? room : -room;
  });
  for (std::size_t i = 0; i < query.preferences().size(); ++i) {
    evaluator_.bind(preference_, view, query.preferences()[i]);
    evaluator_.scan(preference_, spare_);
    for (Candidate& candidate : candidates) {
      if (has_bit(spare_, candidate.slot)) candidate.penalty -= query.request().prefer[i].weight;
    }
  }
  std::sort(candidates.begin(), candidates.end());
  std::vector<Slot> slots(candidates.size());
  std::ranges::transform(candidates, slots.begin(), &Candidate::slot);
  return slots;
}

}  // namespace berth::engine
