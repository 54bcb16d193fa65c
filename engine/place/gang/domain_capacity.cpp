#include "domain_capacity.hpp"

namespace berth::engine {
namespace {

// Each size costs a pass. A gang with more is counted as one size, by its smallest needs.
constexpr std::size_t most_sizes = 4;
// This stands for any number of containers, on a node that nothing limits.
constexpr std::int32_t most_copies = 1 << 20;

std::vector<Pool> pools_by_size(const Gang& gang, const GangBounds& bounds) {
  std::map<Resources, Pool> by_size;
  for (const std::size_t kind : bounds.everyone()) {
    by_size[gang.kinds()[kind].query->request().resources].push_back(kind);
    if (by_size.size() > most_sizes) return {bounds.everyone()};
  }
  auto pools = transformed(by_size, [](const auto& entry) { return entry.second; });
  std::ranges::sort(pools, std::greater(), [&](const Pool& pool) {
    return std::pair(bounds.containers_left(pool), pool);
  });
  return pools;
}

// Gives the domain of each slot of one tile.
class TileDomains {
 public:
  TileDomains(const Snapshot& view, Scope scope)
      : view_(view),
        scope_(scope),
        extent_(table::extent_of(view, scope)),
        stored_(view.get(table::scope_record(scope)[&table::ScopeRecord::domain_of_slot])),
        slot_map_(view.get(table::slot_map())) {}

  [[nodiscard]] std::size_t extent() const { return extent_; }

  void move_to(std::size_t tile) {
    first_ = static_cast<Slot>(tile * tile_slots);
    if (scope_ == table::rack_scope) {
      first_rack_ = slot_map_.tile_family.get(view_, tile) * table::family_racks;
      slot_map_.group_rack.read(view_, tile * racks_.size(), racks_.size(), racks_.data());
    } else if (scope_ != table::node_scope) {
      stored_.read(view_, first_, tile_slots, plus_one_.data());
    }
  }

  // Calls `visit(domain, place)` for each node in `bits` that has a domain.
  template <class Visit>
  void for_each_node(const Word* bits, const Visit& visit) const {
    for_each_bit({bits, tile_words}, [&](Index place) {
      if (const Index domain = domain_at(place); domain < extent_) visit(domain, place);
    });
  }

  // Folds each node's value into its domain's total. Values outside `bits` must have no effect.
  template <class Total, class Fold>
  void fold(const Word* bits, const Copies& values, std::vector<Total>& totals, Fold both) const {
    if (scope_ != table::rack_scope) {
      return for_each_node(bits, [&](Index domain, Index place) {
        totals[domain] = both(totals[domain], Total{values[place]});
      });
    }
    // A group's slots are of one rack.
    for (Index first = 0; first < tile_slots; first += table::group_slots) {
      std::int32_t group = values[first];
#pragma GCC unroll 8
      for (Index i = 1; i < table::group_slots; ++i) group = both(group, values[first + i]);
      if (const Index rack = domain_at(first); rack < extent_) {
        totals[rack] = both(totals[rack], Total{group});
      }
    }
  }

 private:
  [[nodiscard]] Index domain_at(Index place) const {
    if (scope_ == table::rack_scope) return first_rack_ + racks_[place / table::group_slots];
    return scope_ == table::node_scope ? first_ + place : plus_one_[place] - 1;
  }

  const Snapshot& view_;
  Scope scope_;
  std::size_t extent_;
  store::PagedArray<Index> stored_;
  table::SlotMap slot_map_;
  Slot first_ = 0;
  Index first_rack_ = 0;
  std::array<std::uint8_t, table::tile_groups> racks_{};
  std::array<Index, tile_slots> plus_one_{};
};

// Counts what a cap above node scope admits in each domain that is being measured.
//
// It remembers what is left under the cap for each domain of the narrower of the two scopes. That
// is exact where one lies within the other. Where they cut across, it forgets, and counts too many.
class CapCount {
 public:
  CapCount(const Snapshot& view, const Operand& cap, std::size_t domains)
      : view_(view),
        cap_(cap),
        fitted_(domains),
        overlaps_(std::max(domains, table::extent_of(view, cap.probe().scope))) {}

  void add(Index domain, Slot slot, std::int64_t copies) {
    const Index capped = table::index_in(view_, cap_.probe().scope, slot);
    if (capped >= overlaps_.size()) return;
    const bool cap_is_narrower = overlaps_.size() > fitted_.size();
    Overlap& overlap = overlaps_[cap_is_narrower ? capped : domain];
    if (const Index other = cap_is_narrower ? domain : capped; overlap.other != other) {
      overlap = {.other = other, .left = room_under(view_, cap_, slot)};
    }
    const std::int64_t added = std::min(copies, overlap.left);
    overlap.left -= added;
    fitted_[domain] += added;
  }

  [[nodiscard]] std::span<const std::int64_t> fitted() const { return fitted_; }

 private:
  struct Overlap {
    Index other = table::nowhere;
    std::int64_t left = 0;
  };

  const Snapshot& view_;
  const Operand& cap_;
  std::vector<std::int64_t> fitted_;
  std::vector<Overlap> overlaps_;
};

// Counts the room for one size of container, a tile at a time.
class SizeCount {
 public:
  SizeCount(const SearchState& state, GangBounds& bounds, const Pool& pool, std::size_t domains,
            bool in_full)
      : evaluator_(state.evaluator),
        view_(state.view),
        wanted_(static_cast<std::int32_t>(bounds.containers_left(pool))),
        most_(in_full ? most_copies : wanted_),
        nodes_(bounds.possible_nodes(pool)),
        needs_(bounds.needs(pool)),
        caps_(bounds.shared_caps(pool)),
        sums_(domains),
        least_taken_(in_full ? 0 : domains, most_copies) {
    for (const Operand& cap : caps_) {
      if (cap.probe().scope != table::node_scope) {
        wide_caps_.emplace_back(view_, cap, domains);
      } else if (cap.max() == 0) {
        most_ = 1;
      }
    }
  }

  [[nodiscard]] const Word* bits(std::size_t tile) const { return &nodes_[tile * tile_words]; }
  [[nodiscard]] bool is_in(std::size_t tile) const { return any_bit({bits(tile), tile_words}); }

  void count(std::size_t tile, const TileDomains& domains) {
    kernels->fill_copies(copies_.data(), bits(tile), most_);
    if (most_ > 1) limit(tile);  // Otherwise each possible node holds just one.
    domains.fold(bits(tile), copies_, sums_, std::plus());
    for (CapCount& cap : wide_caps_) {
      domains.for_each_node(bits(tile), [&](Index domain, Index place) {
        cap.add(domain, (tile * tile_slots) + place, copies_[place]);
      });
    }
  }

  // Counts how many of `other` one of this size would displace. `other` must have counted the tile.
  void count_displaced(std::size_t tile, const TileDomains& domains, const SizeCount& other) {
    Copies left = other.copies_;
    for (const auto& [name, need] : other.needs_) {
      const auto own = needs_.find(name);
      if (own == needs_.end() || need.smallest == 0) continue;
      const Portion portion{.each = need.smallest, .taken = own->second.smallest};
      evaluator_.limit_copies(view_, need.free, portion, tile, bits(tile), left);
    }
    Copies taken;
    kernels->fill_copies(taken.data(), bits(tile), 1);
    for (std::size_t i = 0; i < tile_slots; ++i) {
      const std::int32_t displaced = other.copies_[i] - left[i];
      taken[i] = taken[i] == 0 ? most_copies : displaced;
    }
    domains.fold(bits(tile), taken, least_taken_, std::ranges::min);
  }

  // Lowers the room for `other` to what one of this size leaves, whatever the wide caps.
  void displace(const SizeCount& other, std::span<std::int64_t> room) const {
    for (Index domain = 0; domain < room.size(); ++domain)
      room[domain] = std::min(room[domain], other.sums_[domain] - least_taken_[domain]);
  }

  [[nodiscard]] SizeCapacity result() const {
    SizeCapacity size{.wanted = wanted_, .room = sums_};
    for (const CapCount& cap : wide_caps_)
      std::ranges::transform(size.room, cap.fitted(), size.room.begin(), std::ranges::min);
    return size;
  }

 private:
  void limit(std::size_t tile) {
    for (const auto& [name, need] : needs_) {
      if (need.smallest == 0) continue;
      evaluator_.limit_copies(view_, need.free, {.each = need.smallest}, tile, bits(tile), copies_);
    }
    for (const Operand& cap : caps_) {
      if (cap.probe().scope != table::node_scope) continue;
      for_each_bit({bits(tile), tile_words}, [&](Index place) {
        const std::int64_t room = room_under(view_, cap, (tile * tile_slots) + place);
        copies_[place] = static_cast<std::int32_t>(std::min<std::int64_t>(copies_[place], room));
      });
    }
  }

  Evaluator& evaluator_;
  const Snapshot& view_;
  std::int32_t wanted_;
  std::int32_t most_;  // The most that is counted on one node.
  Bitmap nodes_;
  Needs needs_;
  std::vector<Operand> caps_;
  std::vector<CapCount> wide_caps_;
  Copies copies_{};  // The room on each node of the last tile.
  std::vector<std::int64_t> sums_;
  std::vector<std::int32_t> least_taken_;
};

void sort_by_room(std::span<Index> domains, const SizeCapacity& size) {
  std::ranges::sort(domains, {},
                    [&](Index domain) { return std::pair(-size.room[domain], domain); });
}

// Adds the roomiest domains, and last the tightest that will do. Returns false if they fall short.
bool extend(Cover& cover, const SizeCapacity& size) {
  std::int64_t missing = size.wanted;
  for (std::size_t i = 0; i < cover.fewest; ++i) missing -= size.room[cover.domains[i]];
  if (missing <= 0) return true;
  const auto rest = std::span(cover.domains).subspan(cover.fewest);
  sort_by_room(rest, size);
  for (auto next = rest.begin(); next != rest.end(); missing -= size.room[*next++]) {
    ++cover.fewest;
    const auto too_small = std::partition_point(
        next, rest.end(), [&](Index domain) { return size.room[domain] >= missing; });
    if (too_small == next) continue;
    std::rotate(next, too_small - 1, too_small);
    return true;
  }
  return false;
}

}  // namespace

DomainCapacity::DomainCapacity(const SearchState& state, Scope scope) {
  GangBounds bounds(state);
  TileDomains domains(state.view, scope);
  std::vector<SizeCount> counts;
  counts.reserve(most_sizes);
  for (const Pool& pool : pools_by_size(state.gang, bounds))
    counts.emplace_back(state, bounds, pool, domains.extent(), counts.empty());
  const auto others = std::span(counts).subspan(1);
  for (std::size_t tile = 0; tile < table::tile_count(state.view); ++tile) {
    if (std::ranges::none_of(counts, [&](const auto& size) { return size.is_in(tile); })) continue;
    domains.move_to(tile);
    for (SizeCount& size : counts) size.count(tile, domains);
    for (SizeCount& size : others) size.count_displaced(tile, domains, counts[0]);
  }
  sizes_ = transformed(counts, &SizeCount::result);
  room_ = sizes_[0].room;
  for (const SizeCount& other : others) other.displace(counts[0], room_);
}

bool DomainCapacity::may_hold(Index domain) const {
  return room_[domain] >= sizes_[0].wanted &&
         std::ranges::all_of(
             sizes_, [&](const SizeCapacity& size) { return size.room[domain] >= size.wanted; });
}

Index DomainCapacity::roomiest() const {
  Index best = table::nowhere;
  std::pair<std::int64_t, std::int64_t> most(0, INT64_MAX);
  for (Index domain = 0; domain < domains(); ++domain) {
    std::int64_t held = 0;
    for (const SizeCapacity& size : sizes_) held += std::min(size.room[domain], size.wanted);
    if (const std::pair measure(held, room_[domain]); measure > most) {
      most = measure;
      best = domain;
    }
  }
  return best;
}

Cover DomainCapacity::cover() const {
  Cover cover;
  for (Index domain = 0; domain < domains(); ++domain) {
    const auto has_room = [&](const SizeCapacity& size) { return size.room[domain] > 0; };
    if (std::ranges::any_of(sizes_, has_room)) cover.domains.push_back(domain);
  }
  if (!std::ranges::all_of(sizes_, [&](const SizeCapacity& size) { return extend(cover, size); })) {
    cover.fewest = 0;
  }
  if (sizes_.size() > 1) sort_by_room(std::span(cover.domains).subspan(cover.fewest), sizes_[0]);
  return cover;
}

}  // namespace berth::engine
