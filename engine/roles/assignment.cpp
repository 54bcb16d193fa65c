#include "assignment.hpp"

#include <numeric>
#include <random>
#include <ranges>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "lists.hpp"

namespace berth::roles {
namespace {

// These bound the changes to the site that may be spent on moving instances aside.
constexpr std::size_t base_budget = 100'000;
constexpr std::size_t budget_per_seat = 20;
// These bound the changes, and the attempts, that may be spent on starting again.
constexpr std::size_t retry_budget = 20'000;
constexpr unsigned max_attempts = 64;

// Wraps the site, and records what is done to it so that it can be undone.
class Seating {
 public:
  Seating(Site& site, std::size_t groups) : site_(site), counts_(groups) {}

  [[nodiscard]] std::size_t count(std::size_t group) const { return counts_[group]; }
  [[nodiscard]] std::size_t changes() const { return changes_; }
  [[nodiscard]] std::size_t mark() const { return trail_.size(); }
  // Returns the group of each instance that has been seated on the node.
  const std::vector<std::size_t>& tenants(NodeIndex node) { return tenants_[node]; }

  // Returns false, and changes nothing, unless the site admits the seat.
  bool try_add(Seat seat) {
    const bool is_admitted = site_.admits(seat);
    if (is_admitted) perform(trail_.emplace_back(Step{seat, true}));
    return is_admitted;
  }
  void remove(Seat seat) { perform(trail_.emplace_back(Step{seat, false})); }

  void undo(std::size_t mark) {
    for (; trail_.size() > mark; trail_.pop_back()) {
      perform({trail_.back().seat, !trail_.back().added});
    }
  }

  // Returns the seats that are taken, the oldest first.
  [[nodiscard]] std::vector<Seat> seats() const {
    std::vector<Seat> taken;
    std::multiset<Seat> removed;
    for (const Step& step : std::views::reverse(trail_)) {
      if (!step.added) removed.insert(step.seat);
      if (step.added && removed.extract(step.seat).empty()) taken.push_back(step.seat);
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

std::vector<std::size_t> strictest_first(std::span<const GroupNeeds> demands) {
  std::vector<std::size_t> order(demands.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t group) {
    return std::tuple(demands[group].choices, demands[group].nodes.size(), group);
  });
  return order;
}

// Returns how much each node is in demand. Attempts after the first use random numbers instead.
std::vector<double> pressure_on_nodes(std::span<const GroupNeeds> demands, unsigned attempt) {
  std::vector<double> pressure;
  for (const GroupNeeds& demand : demands) {
    if (demand.nodes.empty()) continue;
    pressure.resize(std::max<std::size_t>(pressure.size(), demand.nodes.back() + 1));
    const double share = static_cast<double>(demand.wanted) / demand.nodes.size();
    for (const NodeIndex node : demand.nodes) pressure[node] += share;
  }
  if (attempt > 0) std::ranges::generate(pressure, std::mt19937(attempt));
  return pressure;
}

// Orders each group's nodes: first those to which others can follow, then those they need least.
std::vector<std::vector<NodeIndex>> best_first(std::span<const GroupNeeds> demands,
                                               unsigned attempt) {
  const std::vector<double> pressure = pressure_on_nodes(demands, attempt);
  std::vector<std::vector<NodeIndex>> orders(demands.size());
  for (std::size_t group = 0; group < demands.size(); ++group) {
    if (demands[group].wanted == 0) continue;
    std::vector<int> followers(pressure.size());
    for (const GroupNeeds& other : demands) {
      if (other.wanted == 0 || !std::ranges::binary_search(other.follows, group)) continue;
      for (const NodeIndex node : other.nodes) ++followers[node];
    }
    orders[group] = demands[group].nodes;
    std::ranges::sort(orders[group], {}, [&](NodeIndex node) {
      return std::tuple(-followers[node], pressure[node], node);
    });
  }
  return orders;
}

class Search {
 public:
  Search(std::span<const GroupNeeds> demands, Site& site, unsigned attempt)
      : demands_(demands), site_(site), preferred_(best_first(demands, attempt)) {}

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

  [[nodiscard]] bool is_complete() const {
    return std::ranges::none_of(
        order_, [&](std::size_t group) { return is_short(group) && !demands_[group].open_ended; });
  }

  // The strictest group comes first, so that the better of two results compares greater.
  [[nodiscard]] std::vector<std::size_t> counts() const {
    return transformed(order_, [&](std::size_t group) { return seating_.count(group); });
  }

  // Returns the cost in changes to the site. Sorting some tens of nodes costs as much as one.
  [[nodiscard]] std::size_t cost() const {
    std::size_t nodes = 0;
    for (const auto& order : preferred_) nodes += order.size();
    return seating_.changes() + (nodes / 32);
  }

 private:
  // A sweeper is a group's state in one sweep over the seats that might be vacated. As in Dinic's
  // algorithm, it never returns to a seat that failed it, which keeps each group's sweep linear.
  struct Sweeper {
    std::size_t next_seat = 0;
    bool on_chain = false;
    bool stuck = false;  // The group has nowhere else to go, whichever of its seats is taken.
  };

  [[nodiscard]] bool is_short(std::size_t group) const {
    return seating_.count(group) < demands_[group].wanted;
  }

  [[nodiscard]] bool matches(Seat seat) const {
    return std::ranges::binary_search(demands_[seat.group].nodes, seat.node);
  }

  std::size_t kin_on(Seat seat) {
    const GroupNeeds& demand = demands_[seat.group];
    if (demand.kin.empty()) return 0;
    const auto is_kin = [&](std::size_t tenant) {
      return std::ranges::binary_search(demand.kin, tenant);
    };
    return std::ranges::count_if(seating_.tenants(seat.node), is_kin) +
           value_or_default(demand.running_kin, seat.node);
  }

  // Going round the nodes spreads a group before it doubles up. Those with more than the fewest of
  // its kin wait for a later round.
  bool seat_anywhere(std::size_t group) {
    const auto& nodes = preferred_[group];
    for (std::size_t& most_kin = most_kin_[group];;) {
      std::size_t next_most = SIZE_MAX;
      for (std::size_t tried = 0; tried < nodes.size(); ++tried) {
        const Seat seat{group, nodes[next_preferred_[group]++ % nodes.size()]};
        if (const std::size_t kin = kin_on(seat); kin > most_kin) {
          next_most = std::min(next_most, kin);
        } else if (seating_.try_add(seat)) {
          return true;
        }
        if (tried == 0 && !site_.admits_anywhere(group)) return false;
      }
      if (next_most == SIZE_MAX) return false;
      most_kin = next_most;
    }
  }

  // Seats instances until none of the groups can take another seat as things stand.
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
    const std::size_t start = seating_.changes();
    const std::size_t budget = base_budget + (budget_per_seat * movable_.size());
    give_up_at_ = start + budget - std::min(budget, spent_);
    const std::size_t before = seating_.count(group);
    while (is_short(group) && find_seat(group)) {
    }
    spent_ += seating_.changes() - start;
    const bool gained = seating_.count(group) > before;
    // What a fruitless sweep found stuck is stuck for the next group too.
    for (Sweeper& sweeper : sweepers_) sweeper = {.stuck = sweeper.stuck && !gained};
    return gained;
  }

  // Seats one more of `group` by moving others, or changes nothing. No group is on a chain twice,
  // so their number bounds the recursion.
  bool make_room(std::size_t group) {
    Sweeper& sweeper = sweepers_[group];
    if (sweeper.on_chain) return false;
    sweeper.on_chain = true;
    bool has_room = false;
    while (!has_room && sweeper.next_seat < movable_.size() && seating_.changes() < give_up_at_) {
      const Seat rival = movable_[sweeper.next_seat++];
      const std::size_t mark = seating_.mark();
      has_room = may_hinder(rival, group) && displace(rival, group);
      if (!has_room) seating_.undo(mark);
    }
    sweeper.on_chain = false;
    return has_room;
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
      if (find_seat(rival.group)) return true;
      sweepers_[rival.group].stuck = !demands_[rival.group].far_reaching;
      return false;
    }
    // One was not enough: clear the node, go first, and let back in those that still fit.
    if (!matches({group, rival.node})) return false;
    std::vector<std::size_t> evicted = seating_.tenants(rival.node);
    std::erase(evicted, group);
    for (const std::size_t tenant : evicted) seating_.remove({tenant, rival.node});
    if (!seating_.try_add({group, rival.node})) return false;
    evicted.push_back(rival.group);
    return std::ranges::all_of(evicted, [&](std::size_t tenant) {
      return seating_.try_add({tenant, rival.node}) || find_seat(tenant);
    });
  }

  bool find_seat(std::size_t group) { return seat_anywhere(group) || make_room(group); }

  // A move may have taken away a neighbour that another instance needs. Seat everyone afresh, and
  // leave out those that no order admits.
  void replay() {
    std::vector<Seat> waiting = seating_.seats();
    for (const Seat seat : waiting) seating_.remove(seat);
    while (std::erase_if(waiting, [&](Seat seat) { return seating_.try_add(seat); }) > 0) {
    }
  }

  std::span<const GroupNeeds> demands_;
  Site& site_;
  Seating seating_{site_, demands_.size()};
  std::vector<std::size_t> order_ = strictest_first(demands_);
  std::vector<std::vector<NodeIndex>> preferred_;
  std::vector<std::size_t> next_preferred_ = std::vector<std::size_t>(demands_.size());
  std::vector<std::size_t> most_kin_ = std::vector<std::size_t>(demands_.size());

  std::vector<Seat> movable_;
  std::vector<Sweeper> sweepers_ = std::vector<Sweeper>(demands_.size());
  std::size_t give_up_at_ = 0;
  std::size_t spent_ = 0;
  bool moved_ = false;
};

}  // namespace

// Where containers are counted, an early choice can be a dead end that no single move undoes, such
// as a rack too small for those that must gather in it. Then it pays to start again elsewhere.
std::vector<Seat> assign(std::span<const GroupNeeds> demands, Site& site) {
  const bool has_dead_ends = std::ranges::any_of(demands, &GroupNeeds::far_reaching);
  std::vector<Seat> best;
  std::vector<std::size_t> best_counts;
  std::size_t spent = 0;
  for (unsigned attempt = 0; attempt < max_attempts && spent < retry_budget; ++attempt) {
    Search search(demands, site, attempt);
    std::vector<Seat> seats = search.run();
    if (!has_dead_ends || (search.is_complete() && search.counts() >= best_counts)) return seats;
    spent += search.cost();
    for (const Seat seat : seats) site.remove(seat);
    if (search.counts() <= best_counts) continue;
    best_counts = search.counts();
    best = std::move(seats);
  }
  for (const Seat seat : best) site.add(seat);
  return best;
}

}  // namespace berth::roles
