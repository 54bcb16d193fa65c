#include "rebalance.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>
#include <unordered_set>

#include "table/index/topology.hpp"
#include "table/records/apps.hpp"
#include "table/records/jobs.hpp"

namespace berth::engine {

HarmlessMover::HarmlessMover(MovePlanner& planner, ViolationChecker& checker)
    : planner_(planner), checker_(checker) {
  const Snapshot& view = planner.trial();
  for (const auto of : table::class_index().all(view)) {
    for_each_member(view, of,
                    [&](table::Member member) { containers_.push_back(member.container); });
  }
  movables_ = planner.list_movables(containers_);
  residents_.resize(table::tile_count(view) * tile_slots);
  for (Movable& movable : movables_) residents_.at(movable.origin).push_back(&movable);
}

bool HarmlessMover::is_in_violation(const Movable& movable) {
  return checker_.is_in_violation(planner_.trial(), movable.container);
}

std::vector<Movable*> HarmlessMover::violators() {
  std::unordered_set<std::uint32_t> words;
  for (const auto each : violating(planner_.trial(), containers_, true)) words.insert(each.word);
  std::vector<Movable*> found;
  for (Movable& movable : movables_) {
    if (words.contains(movable.container.word)) found.push_back(&movable);
  }
  return found;
}

// One that fails after the move may have failed before it. If not, that domain is left out, and the
// next best node is tried.
bool HarmlessMover::move(Movable& movable, const Region* region) {
  constexpr std::size_t most_tries = 32;
  const Snapshot& view = planner_.trial();
  std::optional<Region> narrowed;
  for (std::size_t tries = 0; tries < most_tries; ++tries) {
    const auto before = planner_.mark();
    if (!planner_.move(movable, {.region = region})) return false;
    const Slot slot = movable.slot;
    const Move move = planner_.last_move();
    const auto after = checker_.violators_around(view, move);
    if (after.empty()) return true;
    planner_.undo_to(before);
    const auto harm = ViolationChecker::first_harmed(checker_.violators_around(view, move), after);
    if (!harm) return planner_.move(movable, {.pinned = slot});
    const Index domain = table::index_in(view, harm->scope, slot);
    const Region spoilt(view, harm->scope, {&domain, 1}, nullptr);
    Bitmap rest = region != nullptr ? region->bits() : present_nodes(view);
    kernels::combine(rest.data(), spoilt.bits().data(), rest.size() / tile_words,
                     Combine::intersect, true);
    assign_bit(rest.data(), slot, false);
    region = &narrowed.emplace(std::move(rest));
  }
  return false;
}

namespace {

class Packer {
 public:
  Packer(MovePlanner& planner, ViolationChecker& checker, std::size_t most_moves)
      : planner_(planner),
        view_(planner.trial()),
        mover_(planner, checker),
        most_moves_(most_moves),
        occupied_(Bitmap(table::tile_count(view_) * tile_words)),
        kept_(occupied_) {}

  void run() {
    measure_demand();
    const std::vector<Slot> order = by_worth();
    Bitmap occupied = occupied_.bits();
    Bitmap kept = occupied;
    for (const Slot slot : order) assign_bit(occupied.data(), slot, true);
    for (const Slot slot : enough_to_hold_all(order)) assign_bit(kept.data(), slot, true);
    occupied_ = Region(std::move(occupied));
    kept_ = Region(std::move(kept));
    has_received_.assign(occupied_.bits().size(), 0);
    // Those that were to be kept are tried too, last: others may have had to stay after all.
    for (const Slot slot : std::views::reverse(order)) {
      if (!has_bit(has_received_, slot)) try_emptying(slot);
    }
  }

 private:
  struct TotalNeed {
    table::ResourceRecord record;
    double thousandths = 0;
  };

  void measure_demand() {
    for (const Movable& movable : mover_.movables()) {
      for (const auto& [name, amount] : planner_.pattern(movable.group).resources) {
        demand_[name].thousandths += static_cast<double>(amount.thousandths());
      }
    }
    std::erase_if(demand_, [](const auto& entry) { return entry.second.thousandths == 0; });
    for (auto& [name, demand] : demand_) {
      demand.record = view_.get(table::resource_index().find(view_, name));
    }
    for (std::size_t group = 0; group < planner_.groups(); ++group) {
      double& bulk = bulks_.emplace_back();
      for (const auto& [name, amount] : planner_.pattern(group).resources) {
        if (amount == Quantity()) continue;
        bulk += static_cast<double>(amount.thousandths()) / demand_.at(name).thousandths;
      }
    }
  }

  [[nodiscard]] double share_held(const TotalNeed& demand, Slot slot) const {
    return static_cast<double>(demand.record.capacity.get(view_, slot)) / demand.thousandths;
  }

  // The occupied nodes, those most worth keeping first.
  std::vector<Slot> by_worth() {
    std::vector<std::tuple<double, double, std::size_t, Slot>> ranked;
    for_each_bit(present_nodes(view_), [&](Slot slot) {
      const auto residents = mover_.originally_on(slot);
      if (residents.empty()) return;
      double size = 0;
      double load = 0;
      for (const auto& entry : demand_) size += share_held(entry.second, slot);
      for (const Movable* movable : residents) load += bulks_[movable->group];
      ranked.emplace_back(size, load, residents.size(), slot);
    });
    std::ranges::sort(ranked, std::greater());
    std::vector<Slot> slots(ranked.size());
    std::ranges::transform(ranked, slots.begin(),
                           [](const auto& each) { return std::get<Slot>(each); });
    return slots;
  }

  [[nodiscard]] std::span<const Slot> enough_to_hold_all(std::span<const Slot> order) const {
    std::size_t enough = 0;
    for (const auto& entry : demand_) {
      std::size_t count = 0;
      for (double held = 0; held < 1 && count < order.size(); ++count) {
        held += share_held(entry.second, order[count]);
      }
      enough = std::max(enough, count);
    }
    return order.first(enough);
  }

  void try_emptying(Slot slot) {
    const auto residents = mover_.originally_on(slot);
    std::vector<Movable*> leaving(residents.begin(), residents.end());
    std::ranges::stable_sort(leaving, std::greater(),
                             [&](const Movable* each) { return bulks_[each->group]; });
    occupied_.remove(slot);
    kept_.remove(slot);
    const auto before = planner_.mark();
    const auto is_pinned = [&](const Movable* each) {
      // To restart one member of a job is to restart them all, which packing is not worth.
      return planner_.pin(*each).has_value() || tenure_of(view_, each->container).job;
    };
    const auto finds_room = [&](Movable* each) {
      return mover_.move(*each, &kept_) || mover_.move(*each, &occupied_);
    };
    if (leaving.size() > most_moves_ - planner_.moves() ||
        std::ranges::any_of(leaving, is_pinned) || !std::ranges::all_of(leaving, finds_room)) {
      planner_.undo_to(before);
      occupied_.add(slot);
      return kept_.add(slot);
    }
    for (const Movable* each : leaving) {
      kept_.add(each->slot);
      assign_bit(has_received_.data(), each->slot, true);
    }
  }

  MovePlanner& planner_;
  const Snapshot& view_;
  HarmlessMover mover_;
  std::size_t most_moves_;
  std::map<std::string, TotalNeed, std::less<>> demand_;  // of all containers, by resource
  std::vector<double> bulks_;                             // by group: its shares of that, summed
  Region occupied_;
  Region kept_;  // where a container goes if it can
  Bitmap has_received_;
};

}  // namespace

void plan_packing(MovePlanner& planner, ViolationChecker& checker, std::size_t most_moves) {
  Packer(planner, checker, most_moves).run();
}

}  // namespace berth::engine
