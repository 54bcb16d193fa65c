#include "chooser.hpp"

#include <numeric>

namespace berth::engine {

using table::nowhere;

// In a region, first-fit tests this many nodes one by one before it scans.
constexpr std::size_t nearby_in_region = 128;

void Chooser::move_away() {
  salt_ = mix(salt_);
  cursor_ = nowhere;
}

std::optional<Slot> Chooser::best(const Snapshot& view, const Query& query, const Plan& plan,
                                  Confines confines) {
  ++searches_;
  evaluator_.bind(binding_, view, plan, confines.region);
  if (const Slot pinned = confines.pinned; pinned != nowhere)
    return evaluator_.holds(binding_, pinned) ? std::optional(pinned) : std::nullopt;
  const RankingPlan& ranking = query.ranking();
  if (query.request().strategy != Strategy::first_fit || ranking.keys.size() > ranking.wishes)
    return best_ranked(query);
  if (ranking.keys.empty()) return first_fit(nullptr);
  evaluator_.bind(ideal_, view, *ranking.ideal);
  const auto ideal = first_fit(&ideal_);
  return ideal ? ideal : best_ranked(query);
}

std::optional<Slot> Chooser::best_ranked(const Query& query) {
  const Strategy strategy = query.request().strategy;
  const RankingPlan& ranking = query.ranking();
  const bool searches_room = ranking.ends_with_room &&
                             std::ranges::any_of(binding_.operands(), &Operand::is_resource) &&
                             std::ranges::none_of(binding_.operands(), &Operand::has_devices);
  const Ranker::Keys keys{
      .plans = {ranking.keys.data(), ranking.keys.size() - (searches_room ? 1 : 0)},
      .needs = query.request().resources};
  if (!searches_room && strategy != Strategy::least_waste)
    return ranker_.any_best(binding_, keys, survivors_, mix(salt_));
  // The search by room tests in the same pass whether a node has enough.
  if (searches_room && keys.plans.empty()) binding_.ignore_resources();
  if (!any_bit(part_of(survivors_, ranker_.find_best(binding_, keys, survivors_))))
    return std::nullopt;
  if (searches_room) return best_by_room(evaluator_, binding_, strategy, survivors_, salt_);
  // Ties go to the first node, whatever the seed: filling nodes in one order is part of the method.
  const auto falls = waste_.falls(binding_.view(), keys.needs, survivors_);
  return nth_bit(survivors_, std::ranges::find(falls, std::ranges::min(falls)) - falls.begin());
}

DeviceIndexes Chooser::best_devices(const Snapshot& view, const Query& query, Slot slot) {
  if (!table::has_devices(view)) return {};
  DeviceIndexes devices = table::choose_devices(view, query.request().resources, slot);
  if (!devices.empty() && query.request().strategy == Strategy::least_waste)
    waste_.choose_device(view, query.request().resources, slot, devices);
  return devices;
}

bool Chooser::passes(Slot slot, const Binding* also) {
  return (also == nullptr || evaluator_.holds(*also, slot)) && evaluator_.holds(binding_, slot);
}

// Tries only the last choice and the nodes just after it.
std::optional<Slot> Chooser::first_nearby(const Binding* also) {
  if (const Region* region = binding_.region()) {
    const auto slots = region->slots();
    const std::size_t start = std::ranges::lower_bound(slots, cursor_) - slots.begin();
    for (std::size_t i = 0; i < std::min(slots.size(), nearby_in_region); ++i) {
      if (const Slot slot = slots[(start + i) % slots.size()]; passes(slot, also)) return slot;
    }
  } else if (cursor_ < binding_.tiles() * tile_slots) {
    for (Slot slot = cursor_; slot < cursor_ + 2; ++slot) {
      if (passes(slot, also)) return slot;
    }
  }
  return std::nullopt;
}

// A request for devices leaves whole nodes to the jobs that need them. It takes the last choice
// again, or else the fullest of the nodes on which some of those devices are in use.
std::optional<Slot> Chooser::partly_used(const Binding* also) {
  const Snapshot& view = binding_.view();
  const auto operands = binding_.operands();
  const auto wanted = std::ranges::find_if(operands, &Operand::has_devices);
  if (wanted == operands.end()) return std::nullopt;
  const table::ResourceRecord& resource = wanted->resource();
  if (cursor_ < binding_.tiles() * tile_slots &&
      resource.free.get(view, cursor_) < resource.capacity.get(view, cursor_) &&
      passes(cursor_, also))
    return cursor_;

  evaluator_.scan(binding_, survivors_);
  std::optional<Slot> fullest;
  std::pair<std::int64_t, std::uint64_t> least{INT64_MAX, 0};
  std::array<std::int64_t, 64> free;
  std::array<std::int64_t, 64> capacity;
  for (Slot first = 0; first < survivors_.size() * 64; first += 64) {
    if (survivors_[first / 64] == 0) continue;
    resource.free.read(view, first, 64, free.data());
    resource.capacity.read(view, first, 64, capacity.data());
    if (free == capacity) continue;
    for_each_bit({&survivors_[first / 64], 1}, [&](Index place) {
      if (free[place] == capacity[place]) return;
      const std::pair key(free[place], mix(salt_ + first + place));
      if (key >= least || !passes(first + place, also)) return;
      least = key;
      fullest = first + place;
    });
  }
  return fullest;
}

// Tries the nearby nodes alone, then scans on from there in growing windows: so the cost follows
// the distance to a free node, not the size of the cluster.
std::optional<Slot> Chooser::first_fit(Binding* also) {
  if (const auto slot = partly_used(also)) return cursor_ = *slot;
  if (const auto slot = first_nearby(also)) return cursor_ = *slot;
  const Region* region = binding_.region();
  if (region != nullptr && region->slots().size() <= nearby_in_region) return std::nullopt;

  const std::size_t tiles = binding_.tiles();
  const bool fresh = cursor_ >= tiles * tile_slots;
  evaluator_.prepare(binding_);
  if (also != nullptr) evaluator_.prepare(*also);
  alignas(store::cache_line_bytes) std::array<Word, block_words> memory;
  alignas(store::cache_line_bytes) std::array<Word, block_words> holding;
  const std::size_t start = fresh ? salt_ : cursor_ / tile_slots;
  for (std::size_t done = 0, stride = 1; done < tiles; stride = std::min(stride * 4, block_tiles)) {
    const std::size_t first = ((start % tiles) + done) % tiles;
    const Window window =
        Window::within(first, std::min(tiles, first + std::min(stride, tiles - done)));
    done += window.tiles;
    const std::span bits(memory.data(), window.words());
    evaluator_.scan(binding_, window, bits.data());
    if (also != nullptr) {
      evaluator_.scan(*also, window, holding.data());
      kernels->combine(bits.data(), holding.data(), window.tiles, Combine::intersect, false);
    }
    if (!any_bit(bits)) continue;
    return cursor_ = window.first_index() + (fresh ? any_of(bits, mix(salt_)) : next_bit(bits));
  }
  return std::nullopt;
}

std::vector<Slot> Chooser::ranked(const Snapshot& view, const Query& query, const Plan& plan,
                                  Confines confines) {
  if (confines.pinned != nowhere) {
    return best(view, query, plan, confines) ? std::vector{confines.pinned} : std::vector<Slot>{};
  }
  evaluator_.bind(binding_, view, plan, confines.region);
  evaluator_.scan(binding_, survivors_);
  const Resources& needs = query.request().resources;
  auto keys = ranker_.keys_of(view, {query.ranking().keys, needs}, survivors_);
  if (query.request().strategy == Strategy::least_waste) {
    std::ranges::transform(waste_.falls(view, needs, survivors_),
                           std::back_inserter(keys.emplace_back()), std::negate());
  }

  const std::vector<Slot> slots = indexes_in(survivors_);
  std::vector<Slot> order(slots.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t left, std::size_t right) {
    for (const std::vector<float>& key : keys) {
      if (key[left] != key[right]) return key[left] > key[right];
    }
    return left < right;
  });
  for (Slot& each : order) each = slots[each];
  return order;
}

}  // namespace berth::engine
