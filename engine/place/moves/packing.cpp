#include "packing.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

#include "neighbourhood.hpp"

namespace berth::engine {
namespace {

class Packer {
 public:
  Packer(Itinerary& itinerary, ViolationChecker& checker, std::size_t most_moves)
      : itinerary_(itinerary),
        view_(itinerary.trial()),
        neighbourhood_(itinerary, checker),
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
    for (const Resident& resident : neighbourhood_.residents()) {
      for (const auto& [name, amount] : itinerary_.pattern(resident.breed).resources) {
        demand_[name].thousandths += static_cast<double>(amount.thousandths());
      }
    }
    std::erase_if(demand_, [](const auto& entry) { return entry.second.thousandths == 0; });
    for (auto& [name, demand] : demand_) {
      demand.record = view_.get(table::resource_index().find(view_, name));
    }
    for (std::size_t breed = 0; breed < itinerary_.breeds(); ++breed) {
      double& bulk = bulks_.emplace_back();
      for (const auto& [name, amount] : itinerary_.pattern(breed).resources) {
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
      const auto natives = neighbourhood_.natives_of(slot);
      if (natives.empty()) return;
      double size = 0;
      double load = 0;
      for (const auto& entry : demand_) size += share_held(entry.second, slot);
      for (const Resident* resident : natives) load += bulks_[resident->breed];
      ranked.emplace_back(size, load, natives.size(), slot);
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
    const auto natives = neighbourhood_.natives_of(slot);
    std::vector<Resident*> leaving(natives.begin(), natives.end());
    std::ranges::stable_sort(leaving, std::greater(),
                             [&](const Resident* each) { return bulks_[each->breed]; });
    occupied_.remove(slot);
    kept_.remove(slot);
    const auto before = itinerary_.mark();
    const auto is_pinned = [&](const Resident* each) { return itinerary_.pin(*each).has_value(); };
    const auto finds_room = [&](Resident* each) {
      return neighbourhood_.move(*each, &kept_) || neighbourhood_.move(*each, &occupied_);
    };
    if (leaving.size() > most_moves_ - itinerary_.moves() ||
        std::ranges::any_of(leaving, is_pinned) || !std::ranges::all_of(leaving, finds_room)) {
      itinerary_.undo_to(before);
      occupied_.add(slot);
      return kept_.add(slot);
    }
    for (const Resident* each : leaving) {
      kept_.add(each->slot);
      assign_bit(has_received_.data(), each->slot, true);
    }
  }

  Itinerary& itinerary_;
  const Snapshot& view_;
  Neighbourhood neighbourhood_;
  std::size_t most_moves_;
  std::map<std::string, TotalNeed, std::less<>> demand_;  // of all containers, by resource
  std::vector<double> bulks_;                             // by breed: its shares of that, summed
  Region occupied_;
  Region kept_;  // where a container goes if it can
  Bitmap has_received_;
};

}  // namespace

void plan_packing(Itinerary& itinerary, ViolationChecker& checker, std::size_t most_moves) {
  Packer(itinerary, checker, most_moves).run();
}

}  // namespace berth::engine
