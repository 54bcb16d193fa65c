// Empties nodes. The largest and fullest nodes that could hold everything are kept. The others are
// emptied in turn, the smallest and lightest first, each wholly or not at all.
//
// A container that finds no room on the kept nodes may open a larger, empty one. Whether that was
// worth it shows only at the end. If not, the plan is made again from there, with fewer openings.

#include "move_planner.hpp"
#include "table/index/columns.hpp"
#include "table/records/jobs.hpp"

namespace berth::engine {
namespace {

// Returns the nodes that have neither a cordon nor a taint of that sort.
Bitmap nodes_without(const Snapshot& view, std::string_view sort_of_taint) {
  Bitmap nodes = present_nodes(view);
  for (const std::string& key : {column_key(table::ColumnKind::cordoned),
                                 column_key(table::ColumnKind::tainted, sort_of_taint)}) {
    const auto column = table::column_index().find(view, key);
    if (!column) continue;
    for_each_count(view, view.get(column[&table::Column::cells][table::node_scope]),
                   [&](Slot slot, std::uint32_t) { assign_bit(nodes.data(), slot, false); });
  }
  return nodes;
}

class Packer {
 public:
  Packer(MovePlanner& planner, std::size_t most_moves)
      : planner_(planner), most_moves_(most_moves) {
    for (Movable* movable : movables_) sites_.at(movable->origin).residents.push_back(movable);
    measure_demand();
    rank_nodes();
  }

  void run() {
    constexpr std::size_t most_rounds = 4;
    for (std::size_t round = 1, turn = 0;; ++round) {
      take_stock(turn);
      for (; turn < order_.size() && !planner_.is_out_of_time(); ++turn) try_emptying(turn);
      judge_openings();
      const auto first = std::ranges::find(openings_, false, &Opening::is_worth_it);
      if (first == openings_.end()) return;
      const Opening from = *first;
      most_openings_ = std::ranges::count_if(openings_, &Opening::is_worth_it);
      for (const Opening& each : openings_) sites_[slot_at(each.turn)].may_open &= each.is_worth_it;
      std::erase_if(openings_, [&](const Opening& each) { return each.turn >= from.turn; });
      if (round >= most_rounds) most_openings_ = openings_.size();
      planner_.take_back_to(from.earlier_moves);
      turn = from.turn;
    }
  }

 private:
  struct TotalNeed {
    store::Ref<table::ResourceRecord> resource;
    double thousandths = 0;
  };

  struct Site {
    Movables residents;  // They were there at first.
    double size = 0;     // It is the sum of the shares of each resource's demand that it holds.
    bool has_received = false;
    bool may_open = true;  // Emptying it may open another.
  };

  // An empty node was given its first container, in that turn.
  struct Opening {
    Slot slot;
    std::size_t turn;
    std::size_t earlier_moves;
    bool is_worth_it = false;
  };

  void measure_demand() {
    std::map<std::string_view, double> totals;
    for (const Movable* movable : movables_) {
      for (const auto& [name, amount] : movable->group->pattern.resources) {
        if (amount.thousandths() != 0) totals[name] += static_cast<double>(amount.thousandths());
      }
    }
    for (const auto& [name, total] : totals)
      demand_.push_back({table::resource_index().find(view_, name), total});
    for (const Movable* movable : movables_) {
      ReplicaGroup& group = *movable->group;
      if (group.bulk != 0) continue;
      for (const auto& [name, amount] : group.pattern.resources) {
        if (const auto total = totals.find(name); total != totals.end())
          group.bulk += static_cast<double>(amount.thousandths()) / total->second;
      }
    }
  }

  [[nodiscard]] double share_held(const TotalNeed& demand, Slot slot) const {
    return static_cast<double>(view_.get(demand.resource).capacity.get(view_, slot)) /
           demand.thousandths;
  }

  // A node that is cordoned, or asks to be avoided, is the least worth keeping. An empty one that
  // has any taint is never opened.
  void rank_nodes() {
    const Bitmap welcoming = nodes_without(view_, table::deterring);
    const Bitmap unbarred = nodes_without(view_, table::barring);
    std::vector<std::tuple<bool, double, double, std::size_t, Slot>> ranked;
    for_each_bit(present_nodes(view_), [&](Slot slot) {
      Site& site = sites_[slot];
      if (site.residents.empty() && !(has_bit(welcoming, slot) && has_bit(unbarred, slot))) return;
      double load = 0;
      for (const TotalNeed& demand : demand_) site.size += share_held(demand, slot);
      for (const Movable* movable : site.residents) load += movable->group->bulk;
      ranked.emplace_back(has_bit(welcoming, slot), site.size, load, site.residents.size(), slot);
    });
    std::ranges::sort(ranked, std::greater());
    for (const auto& each : ranked) {
      const Slot slot = std::get<Slot>(each);
      order_.push_back(slot);
      if (sites_[slot].residents.empty()) empty_nodes_.push_back(slot);
    }
  }

  // Those that were to be kept have their turns too, last: others may have had to stay after all.
  [[nodiscard]] Slot slot_at(std::size_t turn) const { return order_[order_.size() - 1 - turn]; }

  // Works out the regions from the moves so far, which were made before that turn.
  void take_stock(std::size_t turn) {
    Bitmap occupied(sites_.size() / 64);
    Bitmap kept = occupied;
    for (Site& site : sites_) site.has_received = false;
    for (const Movable* movable : movables_) {
      assign_bit(occupied.data(), movable->slot, true);
      sites_[movable->slot].has_received |= movable->has_moved();
    }
    std::vector<double> held(demand_.size());
    std::size_t openings = 0;
    for (std::size_t rank = 0; rank < order_.size(); ++rank) {
      const Slot slot = order_[rank];
      const bool is_needed = std::ranges::any_of(held, [](double share) { return share < 1; });
      if (is_needed || sites_[slot].has_received || rank + turn >= order_.size())
        assign_bit(kept.data(), slot, has_bit(occupied, slot));
      if (sites_[slot].residents.empty() && ++openings > most_openings_) continue;
      for (std::size_t i = 0; i < demand_.size(); ++i) held[i] += share_held(demand_[i], slot);
    }
    occupied_ = Region(std::move(occupied));
    kept_ = Region(std::move(kept));
  }

  // Offers the largest empty node, and then more and more of those that beat the container's own.
  bool open_node_for(Movable& movable, std::size_t turn, std::size_t earlier_moves) {
    const Site& origin = sites_[movable.origin];
    if (!origin.may_open || openings_.size() >= most_openings_) return false;
    Region offered(Bitmap(sites_.size() / 64));
    auto next = empty_nodes_.begin();
    for (std::size_t most = 1;; most *= 16) {
      const std::size_t before = offered.slots().size();
      for (; next != empty_nodes_.end() && sites_[*next].size > origin.size &&
             offered.slots().size() < most;
           ++next) {
        if (!occupied_.has(*next)) offered.add(*next);
      }
      if (offered.slots().size() == before) return false;
      if (!planner_.move_harmlessly(movable, {.region = &offered})) continue;
      openings_.push_back({movable.slot, turn, earlier_moves});
      occupied_.add(movable.slot);
      kept_.add(movable.slot);
      return true;
    }
  }

  void try_emptying(std::size_t turn) {
    const Slot slot = slot_at(turn);
    Movables leaving = sites_[slot].residents;
    if (leaving.empty() || sites_[slot].has_received) return;
    std::ranges::stable_sort(leaving, std::greater(),
                             [](const Movable* each) { return each->group->bulk; });
    occupied_.remove(slot);
    kept_.remove(slot);
    const std::size_t earlier_moves = planner_.moves();
    const auto is_pinned = [&](const Movable* each) {
      // To restart one member of a job is to restart them all, which packing is not worth.
      return planner_.pin(*each).has_value() || tenure_of(view_, each->container).job;
    };
    const auto finds_room = [&](Movable* each) {
      return planner_.move_harmlessly(*each, {.region = &kept_}) ||
             open_node_for(*each, turn, earlier_moves) ||
             planner_.move_harmlessly(*each, {.region = &occupied_});
    };
    if (leaving.size() <= most_moves_ - earlier_moves && std::ranges::none_of(leaving, is_pinned) &&
        std::ranges::all_of(leaving, finds_room)) {
      for (const Movable* each : leaving) {
        kept_.add(each->slot);
        sites_[each->slot].has_received = true;
      }
      return;
    }
    planner_.take_back_to(earlier_moves);
    for (; !openings_.empty() && openings_.back().turn == turn; openings_.pop_back()) {
      occupied_.remove(openings_.back().slot);
      kept_.remove(openings_.back().slot);
    }
    occupied_.add(slot);
    kept_.add(slot);
  }

  [[nodiscard]] bool is_half_full(Slot slot) const {
    return std::ranges::any_of(demand_, [&](const TotalNeed& demand) {
      const table::ResourceRecord resource = view_.get(demand.resource);
      const std::int64_t capacity = resource.capacity.get(view_, slot);
      const std::int64_t free =
          resource.free.get(view_, slot) + resource.scattered.get(view_, slot);
      return capacity > 0 && free <= capacity / 2;
    });
  }

  // An opening is worth it if the node ends half full, with the containers of more than one other.
  void judge_openings() {
    std::map<Slot, std::set<Slot>> origins;
    for (const Movable* movable : movables_) {
      if (sites_[movable->slot].residents.empty()) origins[movable->slot].insert(movable->origin);
    }
    for (Opening& each : openings_)
      each.is_worth_it = origins.at(each.slot).size() > 1 && is_half_full(each.slot);
  }

  MovePlanner& planner_;
  const Snapshot& view_ = planner_.trial();
  std::size_t most_moves_;
  Movables movables_ = planner_.enlist_unless_resident(all_containers(view_));
  std::vector<Site> sites_ = std::vector<Site>(table::tile_count(view_) * tile_slots);  // by slot
  std::vector<TotalNeed> demand_;
  std::vector<Slot> order_;        // The nodes most worth keeping come first.
  std::vector<Slot> empty_nodes_;  // They are in the same order.
  std::vector<Opening> openings_;
  std::size_t most_openings_ = SIZE_MAX;
  Region occupied_{Bitmap()};
  Region kept_{Bitmap()};  // A container goes to one of these if it can.
};

}  // namespace

void plan_packing(MovePlanner& planner, std::size_t most_moves) {
  Packer(planner, most_moves).run();
}

}  // namespace berth::engine
