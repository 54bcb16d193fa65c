#include "assignment.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace berth::roles {
namespace {

// Changes to the site that may be spent on moving instances aside.
constexpr std::size_t base_budget = 100'000;
constexpr std::size_t budget_per_seat = 20;

// The site, with a record of what has been done to it.
class Seating {
 public:
  Seating(Site& site, std::size_t groups) : site_(site), counts_(groups) {}

  [[nodiscard]] std::size_t count(std::size_t group) const { return counts_[group]; }
  [[nodiscard]] std::size_t changes() const { return changes_; }
  [[nodiscard]] std::size_t mark() const { return trail_.size(); }
  // The group of each instance there.
  const std::vector<std::size_t>& tenants(NodeIndex node) { return tenants_[node]; }

  void add(Seat seat) { perform(trail_.emplace_back(Step{seat, true})); }
  void remove(Seat seat) { perform(trail_.emplace_back(Step{seat, false})); }

  void undo(std::size_t mark) {
    for (; trail_.size() > mark; trail_.pop_back()) {
      perform({trail_.back().seat, !trail_.back().added});
    }
  }

  // What is taken, oldest first.
  [[nodiscard]] std::vector<Seat> seats() const {
    std::vector<Seat> taken;
    std::map<Seat, std::size_t> removed;
    for (auto step = trail_.rbegin(); step != trail_.rend(); ++step) {
      if (!step->added) {
        ++removed[step->seat];
      } else if (const auto gone = removed.find(step->seat); gone == removed.end()) {
        taken.push_back(step->seat);
      } else if (--gone->second == 0) {
        removed.erase(gone);
      }
    }
    std::ranges::reverse(taken);
    return taken;
  }

 private:
  struct Step {
    Seat seat;
    bool added;
  };

  void perform(Step step) {
    ++changes_;
    auto& groups = tenants_[step.seat.node];
    if (step.added) {
      site_.add(step.seat);
      groups.push_back(step.seat.group);
      ++counts_[step.seat.group];
    } else {
      site_.remove(step.seat);
      groups.erase(std::ranges::find(groups, step.seat.group));
      --counts_[step.seat.group];
    }
  }

  Site& site_;
  std::vector<std::size_t> counts_;
  std::unordered_map<NodeIndex, std::vector<std::size_t>> tenants_;
  std::vector<Step> trail_;
  std::size_t changes_ = 0;
};

std::vector<std::size_t> strictest_first(std::span<const Demand> demands) {
  std::vector<std::size_t> order(demands.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t group) {
    return std::pair(demands[group].choices, demands[group].nodes.size());
  });
  return order;
}

// Each group's nodes, those that the others need least first.
std::vector<std::vector<NodeIndex>> least_contested_first(std::span<const Demand> demands) {
  std::vector<double> pressure;
  for (const Demand& demand : demands) {
    if (demand.nodes.empty()) continue;
    pressure.resize(std::max<std::size_t>(pressure.size(), demand.nodes.back() + 1));
    const double share = static_cast<double>(demand.wanted) / demand.nodes.size();
    for (const NodeIndex node : demand.nodes) pressure[node] += share;
  }
  std::vector<std::vector<NodeIndex>> orders;
  for (const Demand& demand : demands) {
    auto& order = orders.emplace_back(demand.wanted > 0 ? demand.nodes : std::vector<NodeIndex>());
    std::ranges::stable_sort(order, {}, [&](NodeIndex node) { return pressure[node]; });
  }
  return orders;
}

class Search {
 public:
  Search(std::span<const Demand> demands, Site& site)
      : demands_(demands),
        site_(site),
        seating_(site, demands.size()),
        order_(strictest_first(demands)),
        preferred_(least_contested_first(demands)),
        next_preferred_(demands.size()) {}

  std::vector<Seat> run() {
    for (std::size_t served = 1; served <= order_.size(); ++served) {
      serve(order_[served - 1]);
      // A stricter group may have been waiting for this one's tag.
      fill(std::span(order_).first(served));
    }
    for (const std::size_t group : order_) {
      if (demands_[group].far_reaching) serve(group);
    }
    if (moved_) replay();
    fill(order_);
    return seating_.seats();
  }

 private:
  // A group's part in one sweep over the seats that might be vacated. As in Dinic's algorithm, it
  // never returns to a seat that failed it, which keeps a sweep linear for each group.
  struct Sweeper {
    std::size_t next_seat = 0;
    bool on_chain = false;
    bool stuck = false;  // it has nowhere else to go, whichever of its seats is taken
  };

  [[nodiscard]] bool is_short(std::size_t group) const {
    return seating_.count(group) < demands_[group].wanted;
  }

  [[nodiscard]] bool matches(Seat seat) const {
    return std::ranges::binary_search(demands_[seat.group].nodes, seat.node);
  }

  // Going round the nodes spreads a group before it doubles up.
  bool seat_anywhere(std::size_t group) {
    if (!site_.admits_anywhere(group)) return false;
    const auto& nodes = preferred_[group];
    for (std::size_t tried = 0; tried < nodes.size(); ++tried) {
      const Seat seat{group, nodes[next_preferred_[group]++ % nodes.size()]};
      if (!site_.admits(seat)) continue;
      seating_.add(seat);
      return true;
    }
    return false;
  }

  // Until none of the groups can take another seat as things stand.
  void fill(std::span<const std::size_t> groups) {
    for (std::size_t before = SIZE_MAX;
         std::exchange(before, seating_.mark()) != seating_.mark();) {
      for (const std::size_t group : groups) {
        while (is_short(group) && seat_anywhere(group)) {
        }
      }
    }
  }

  void serve(std::size_t group) {
    fill(std::span(&group, 1));
    while (is_short(group) && sweep(group)) moved_ = true;
  }

  bool sweep(std::size_t group) {
    movable_ = seating_.seats();
    sweepers_.assign(demands_.size(), {});
    const std::size_t start = seating_.changes();
    const std::size_t budget = base_budget + (budget_per_seat * movable_.size());
    give_up_at_ = start + budget - std::min(budget, spent_);
    const std::size_t before = seating_.count(group);
    while (is_short(group) && (seat_anywhere(group) || make_room(group))) {
    }
    spent_ += seating_.changes() - start;
    return seating_.count(group) > before;
  }

  // Seats one more of `group` by moving others, or changes nothing. No group is on a chain twice,
  // so their number bounds the recursion.
  bool make_room(std::size_t group) {
    Sweeper& sweeper = sweepers_[group];
    if (sweeper.on_chain) return false;
    sweeper.on_chain = true;
    while (sweeper.next_seat < movable_.size() && seating_.changes() < give_up_at_) {
      const Seat rival = movable_[sweeper.next_seat++];
      if (!may_hinder(rival, group)) continue;
      const std::size_t mark = seating_.mark();
      if (displace(rival, group)) {
        sweeper.on_chain = false;
        return true;
      }
      seating_.undo(mark);
    }
    sweeper.on_chain = false;
    return false;
  }

  bool may_hinder(Seat rival, std::size_t group) {
    if (sweepers_[rival.group].on_chain || sweepers_[rival.group].stuck) return false;
    const bool near = demands_[group].far_reaching || demands_[rival.group].far_reaching ||
                      matches({group, rival.node});
    return near && std::ranges::count(seating_.tenants(rival.node), rival.group) > 0;
  }

  bool displace(Seat rival, std::size_t group) {
    seating_.remove(rival);
    if (seat_anywhere(group)) {
      if (reseat(rival.group)) return true;
      sweepers_[rival.group].stuck = !demands_[rival.group].far_reaching;
      return false;
    }
    // One was not enough: clear the node, go first, and let back in those that still fit.
    if (!matches({group, rival.node})) return false;
    std::vector<std::size_t> evicted = seating_.tenants(rival.node);
    std::erase(evicted, group);
    for (const std::size_t tenant : evicted) seating_.remove({tenant, rival.node});
    if (!site_.admits({group, rival.node})) return false;
    seating_.add({group, rival.node});
    evicted.push_back(rival.group);
    return std::ranges::all_of(evicted, [&](std::size_t tenant) {
      if (!site_.admits({tenant, rival.node})) return reseat(tenant);
      seating_.add({tenant, rival.node});
      return true;
    });
  }

  bool reseat(std::size_t group) { return seat_anywhere(group) || make_room(group); }

  // A move may have taken away a neighbour that another instance needs. Seat everyone afresh, and
  // leave out those that no order admits.
  void replay() {
    std::vector<Seat> waiting = seating_.seats();
    for (auto seat = waiting.rbegin(); seat != waiting.rend(); ++seat) seating_.remove(*seat);
    for (std::size_t before = 0; std::exchange(before, waiting.size()) != waiting.size();) {
      for (const Seat seat : std::exchange(waiting, {})) {
        if (site_.admits(seat)) {
          seating_.add(seat);
        } else {
          waiting.push_back(seat);
        }
      }
    }
  }

  std::span<const Demand> demands_;
  Site& site_;
  Seating seating_;
  std::vector<std::size_t> order_;
  std::vector<std::vector<NodeIndex>> preferred_;
  std::vector<std::size_t> next_preferred_;

  std::vector<Seat> movable_;
  std::vector<Sweeper> sweepers_;
  std::size_t give_up_at_ = 0;
  std::size_t spent_ = 0;
  bool moved_ = false;
};

}  // namespace

std::vector<Seat> assign(std::span<const Demand> demands, Site& site) {
  return Search(demands, site).run();
}

}  // namespace berth::roles
