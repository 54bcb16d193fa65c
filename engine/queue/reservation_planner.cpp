#include "reservation_planner.hpp"

#include <deque>
#include <queue>

#include "held_room.hpp"

namespace berth::engine {

// A seat is a node, for containers of one sort.
struct ReservationPlanner::Seat {
  Slot slot;
  std::size_t sort;

  friend auto operator<=>(const Seat&, const Seat&) = default;
};

// A demand is what a job needs, and the nodes that it could have if they were empty.
class ReservationPlanner::Demand {
 public:
  // A sort groups the members that have the same query and the same choice of node.
  struct Sort {
    Member member;
    std::vector<std::int64_t> needs{};  // thousandths, in the order of `names`
    Bitmap nodes{};
  };

  Demand(Evaluator& evaluator, const Snapshot& its_view, const CompiledJob& job,
         Earlier its_earlier)
      : view(its_view), within(job.within), earlier(its_earlier) {
    std::map<std::pair<const Query*, std::string_view>, std::size_t> known;
    for (const Member& member : job.members) {
      if (member.least() == 0) continue;
      const auto [entry, fresh] = known.try_emplace({member.query, member.node}, sorts.size());
      if (fresh) sorts.push_back({{.query = member.query, .count = 0, .node = member.node}});
      sorts[entry->second].member.count += member.least();
      for (const auto& [name, amount] : member.query->request().resources) {
        if (amount != Quantity()) names.push_back(name);
      }
    }
    sort_unique(names);
    for (const auto& name : names) resources.push_back(table::resource_index().find(view, name));
    for (Sort& sort : sorts) describe(evaluator, sort);
    std::ranges::stable_sort(sorts, std::greater(), [](const Sort& sort) {
      return std::pair(!sort.member.node.empty(), sort.needs);
    });
  }

  [[nodiscard]] Index domain_of(Slot slot) const {
    return within ? table::index_in(view, *within, slot) : 0;
  }

  // Returns whether adding up amounts proves that the job fits on these nodes.
  [[nodiscard]] bool is_proved_by(const Seats& seats) const {
    const auto is_simple = [&](const auto& entry) { return has_whole_devices(entry.first); };
    return !has_rules && (!table::has_devices(view) || std::ranges::all_of(seats, is_simple));
  }

  [[nodiscard]] Reservation reservation(const Seats& seats, std::optional<Instant> at) const {
    Reservation made{.at = at};
    for (const auto& [seat, count] : seats) {
      made.holds.push_back({table::name_at(view, table::node_scope, seat.slot),
                            sorts[seat.sort].member.query->request().resources, count});
    }
    std::ranges::stable_sort(made.holds, {}, &Hold::node);
    return made;
  }

  const Snapshot& view;
  std::optional<Scope> within;
  Earlier earlier;
  std::vector<std::string> names;
  std::vector<store::Ref<table::ResourceRecord>> resources;
  std::vector<Sort> sorts;  // The hardest to seat come first.
  bool has_rules = false;

 private:
  void describe(Evaluator& evaluator, Sort& sort) {
    const Resources& asked = sort.member.query->request().resources;
    for (const auto& name : names)
      sort.needs.push_back(value_or_default(asked, name).thousandths());
    Binding binding;
    evaluator.bind(binding, view, sort.member.query->plan());
    for (Operand& operand : binding.operands()) {
      if (operand.is_resource()) operand.set_bounds(Operand::no_minimum, 0);
      if (!counts_containers(operand.probe().term)) continue;
      operand.set_bounds(0, constraint::unbounded);
      has_rules = true;
    }
    has_rules = has_rules || !sort.member.query->merged().limits.empty();
    evaluator.scan(binding, sort.nodes);
    const Slot pinned = pinned_slot(view, sort.member);
    for_each_bit(Bitmap(sort.nodes), [&](Slot slot) {
      if (domain_of(slot) == table::nowhere || (pinned != table::nowhere && slot != pinned))
        assign_bit(sort.nodes.data(), slot, false);
    });
  }

  [[nodiscard]] bool has_whole_devices(Seat seat) const {
    bool are_whole = true;
    const auto test = [&](store::Ref<table::ResourceRecord> resource, std::int64_t amount) {
      are_whole = are_whole &&
                  (amount % table::whole_device == 0 ||
                   element(view, resource[&table::ResourceRecord::devices], seat.slot).count == 0);
    };
    for (std::size_t i = 0; i < resources.size(); ++i)
      test(resources[i], sorts[seat.sort].needs[i]);
    allocations_on(table::node_at(view, seat.slot)).for_each(view, [&](auto container) {
      for_each_resource(view, class_of(view, container),
                        [&](table::ResourceLink link) { test(link.resource, link.thousandths); });
    });
    return are_whole;
  }
};

// A sweep tracks the nodes' room for one job as running containers end, the soonest first.
class ReservationPlanner::Sweep {
 public:
  Sweep(ReservationPlanner& planner, const Demand& demand)
      : planner_(&planner), demand_(&demand), copies_(demand.sorts.size()), time_(planner.now_) {
    for (const auto& name : demand.names)
      room_.push_back(*free_now_.emplace_back(&planner.room(Horizon::now).of(name)));
    for (const Reservation& earlier : demand.earlier) {
      for (const Hold& hold : earlier.holds) leave_to(hold);
    }
    sorts_held_.resize(demand.within ? table::extent_of(demand.view, *demand.within) : 1);
    for (std::size_t sort = 0; sort < copies_.size(); ++sort) {
      copies_[sort].resize(sorts_held_.size());
      for_each_bit(demand.sorts[sort].nodes, [&](Slot slot) { count(sort, slot, 1); });
    }
  }

  [[nodiscard]] std::size_t ended() const { return ended_; }
  [[nodiscard]] Instant time() const { return time_; }
  // Returns whether some domain has the room for each sort, if the sort had it to itself.
  [[nodiscard]] bool may_fit() const { return domains_holding_ > 0; }

  // Ends at least so many more containers, and all that end with them. Returns whether any ended.
  bool advance(std::size_t containers) {
    const std::size_t before = ended_;
    for (; const Expiry* next = planner_->expiry(ended_); ++ended_) {
      const Instant ends{Instant::duration(next->ms)};
      if (ended_ - before >= containers && ends > time_) break;
      time_ = std::max(time_, ends);
      end(next->container);
    }
    return ended_ > before;
  }

  // Seats the job in the domain where that costs least. With `capacity`, a node may lack room.
  [[nodiscard]] std::optional<Seats> seat(Room* capacity, bool one_a_node) const {
    std::map<Index, std::vector<Seat>> offers;
    for (std::size_t sort = 0; sort < copies_.size(); ++sort) {
      for_each_bit(demand_->sorts[sort].nodes, [&](Slot slot) {
        const Index domain = demand_->domain_of(slot);
        if (capacity != nullptr ||
            (sorts_held_[domain] == copies_.size() && copies_on(sort, slot) > 0))
          offers[domain].push_back({slot, sort});
      });
    }
    std::optional<Seating> best;
    for (const auto& entry : offers) {
      auto seating = seat_among(entry.second, capacity, one_a_node);
      if (seating && (!best || seating->cost < best->cost)) best = std::move(seating);
    }
    return best ? std::optional(std::move(best->seats)) : std::nullopt;
  }

 private:
  // A seat costs what it would lack, and then the idle room it would hold, as shares of its needs.
  using SeatCost = std::pair<double, double>;

  struct Seating {
    Seats seats{};
    SeatCost cost{};
    std::map<Slot, std::vector<table::Wide>> taken{};
  };

  void end(store::Ref<table::AllocationRecord> container) {
    const Snapshot& view = demand_->view;
    const table::AllocationRecord record = view.get(container);
    const Slot slot = slot_of(view, record.node);
    count_all(slot, -1);
    for_each_resource(view, record.membership.of, [&](table::ResourceLink link) {
      const auto found = std::ranges::find(demand_->resources, link.resource);
      if (found != demand_->resources.end())
        room_[found - demand_->resources.begin()][slot] += link.thousandths;
    });
    count_all(slot, 1);
  }

  void leave_to(const Hold& hold) {
    const auto node = table::node_index().find(demand_->view, hold.node);
    for (std::size_t i = 0; node && i < room_.size(); ++i) {
      const table::Wide each = value_or_default(hold.resources, demand_->names[i]).thousandths();
      std::int64_t& room = room_[i][slot_of(demand_->view, node)];
      room = static_cast<std::int64_t>(
          std::max<table::Wide>(room - (each * hold.count), INT64_MIN / 2));
    }
  }

  [[nodiscard]] std::int64_t copies_on(std::size_t sort, Slot slot) const {
    const Demand::Sort& its = demand_->sorts[sort];
    auto copies = static_cast<std::int64_t>(its.member.count);
    for (std::size_t i = 0; i < room_.size() && copies > 0; ++i) {
      const std::int64_t need = its.needs[i];
      if (need > 0) copies = room_[i][slot] < need ? 0 : std::min(copies, room_[i][slot] / need);
    }
    return copies;
  }

  void count(std::size_t sort, Slot slot, int sign) {
    const std::int64_t change = sign * copies_on(sort, slot);
    if (change == 0) return;
    const Index domain = demand_->domain_of(slot);
    const auto wanted = static_cast<std::int64_t>(demand_->sorts[sort].member.count);
    std::int64_t& copies = copies_[sort][domain];
    const bool held_before = copies >= wanted;
    copies += change;
    if (held_before == (copies >= wanted)) return;
    domains_holding_ -= sorts_held_[domain] == copies_.size() ? 1 : 0;
    sorts_held_[domain] += sign;
    domains_holding_ += sorts_held_[domain] == copies_.size() ? 1 : 0;
  }

  void count_all(Slot slot, int sign) {
    for (std::size_t sort = 0; sort < copies_.size(); ++sort) {
      if (has_bit(demand_->sorts[sort].nodes, slot)) count(sort, slot, sign);
    }
  }

  [[nodiscard]] std::optional<SeatCost> cost_of(Seat seat, const Seating& so_far,
                                                Room* capacity) const {
    SeatCost cost;
    const auto taken = so_far.taken.find(seat.slot);
    for (std::size_t i = 0; i < room_.size(); ++i) {
      const std::int64_t need = demand_->sorts[seat.sort].needs[i];
      if (need == 0) continue;
      const table::Wide after = need + (taken == so_far.taken.end() ? 0 : taken->second[i]);
      const std::int64_t room = room_[i][seat.slot];
      if (after > (capacity != nullptr ? capacity->of(demand_->names[i])[seat.slot] : room))
        return std::nullopt;
      const auto part_beyond = [&](table::Wide amount) {
        return static_cast<double>(std::clamp<table::Wide>(after - amount, 0, need)) /
               static_cast<double>(need);
      };
      cost.first += part_beyond(room);
      cost.second +=
          part_beyond(table::Wide{room} - std::max<std::int64_t>((*free_now_[i])[seat.slot], 0));
    }
    return cost;
  }

  // The offers are in order of sort.
  [[nodiscard]] std::optional<Seating> seat_among(std::span<const Seat> offers, Room* capacity,
                                                  bool one_a_node) const {
    Seating seating;
    for (std::size_t sort = 0; sort < copies_.size(); ++sort) {
      using Offer = std::pair<SeatCost, Slot>;
      std::priority_queue<Offer, std::vector<Offer>, std::greater<>> cheapest;
      const auto offer = [&](Slot slot) {
        if (const auto cost = cost_of({slot, sort}, seating, capacity))
          cheapest.emplace(*cost, slot);
      };
      for (const Seat each : std::ranges::equal_range(offers, sort, {}, &Seat::sort))
        offer(each.slot);
      for (std::size_t left = demand_->sorts[sort].member.count; left > 0; --left) {
        if (cheapest.empty()) return std::nullopt;
        const auto [cost, slot] = cheapest.top();
        cheapest.pop();
        auto& taken = seating.taken.try_emplace(slot, room_.size()).first->second;
        for (std::size_t i = 0; i < taken.size(); ++i) taken[i] += demand_->sorts[sort].needs[i];
        ++seating.seats[{slot, sort}];
        seating.cost = {seating.cost.first + cost.first, seating.cost.second + cost.second};
        if (!one_a_node) offer(slot);
      }
    }
    return seating;
  }

  ReservationPlanner* planner_;
  const Demand* demand_;
  // Both are by resource, and then by slot.
  std::vector<const std::vector<std::int64_t>*> free_now_;
  std::vector<std::vector<std::int64_t>> room_;
  std::vector<std::vector<std::int64_t>> copies_;  // by sort, and then by domain
  std::vector<std::size_t> sorts_held_;            // by domain
  std::size_t domains_holding_ = 0;
  std::size_t ended_ = 0;
  Instant time_;
};

const Expiry* ReservationPlanner::expiry(std::size_t number) {
  if (!expiries_) {
    expiries_ = all_expiries(view_);
    std::ranges::make_heap(*expiries_, std::greater(), &Expiry::ms);
  }
  std::vector<Expiry>& all = *expiries_;
  if (number >= all.size()) return nullptr;
  for (; reached_ <= number; ++reached_)
    std::ranges::pop_heap(std::span(all).first(all.size() - reached_), std::greater(), &Expiry::ms);
  return &all[all.size() - 1 - number];
}

// A chooser of its own makes every scheduler find the same nodes.
std::optional<ReservationPlanner::Seats> ReservationPlanner::search(const Demand& demand,
                                                                    Trial& trial,
                                                                    const Seats* pinned) {
  std::deque<std::string> names;
  std::vector<Member> members;
  for (const auto& [seat, count] : pinned != nullptr ? *pinned : Seats()) {
    names.push_back(table::name_at(view_, table::node_scope, seat.slot));
    members.push_back(
        {.query = demand.sorts[seat.sort].member.query, .count = count, .node = names.back()});
  }
  for (const Demand::Sort& sort : demand.sorts) {
    sort.member.query->refresh(trial);
    if (pinned == nullptr) members.push_back(sort.member);
  }
  Chooser chooser(runner_, 0);
  const auto mark = trial.mark();
  const Finding finding =
      find_gang(runner_.evaluator(), chooser, trial, members, {.within = demand.within}, budget_);
  trial.undo_to(mark);
  for (const Demand::Sort& sort : demand.sorts) sort.member.query->refresh(view_);
  if (finding.failure) return std::nullopt;
  if (pinned != nullptr) return *pinned;
  Seats seats;
  for (const Assignment& each : finding.assignments) ++seats[{each.slot, each.member}];
  return seats;
}

// The seats that hold the least idle room are tried first, and then any that the search finds.
std::optional<ReservationPlanner::Seats> ReservationPlanner::seat(const Demand& demand,
                                                                  const Sweep& sweep,
                                                                  bool on_empty_cluster) {
  Room* capacity = on_empty_cluster ? &room(Horizon::empty_cluster) : nullptr;
  auto seats = sweep.seat(capacity, false);
  if (seats ? demand.is_proved_by(*seats) : demand.sorts.size() == 1) return seats;

  Trial trial(draft_, view_);
  if (on_empty_cluster) {
    for (const auto container : table::allocation_index().all(view_)) trial.take_off(container);
  } else {
    for (std::size_t i = 0; i < sweep.ended(); ++i) trial.take_off(expiry(i)->container);
    withhold(trial, demand.earlier, Endings::ignored);
  }
  if (seats && search(demand, trial, &*seats)) return seats;
  seats = sweep.seat(capacity, true);
  if (seats && search(demand, trial, &*seats)) return seats;
  return search(demand, trial, nullptr);
}

std::optional<Reservation> ReservationPlanner::plan(const CompiledJob& job, Earlier earlier) {
  if (expiry(0) == nullptr) return std::nullopt;
  const Demand demand(runner_.evaluator(), view_, job, earlier);
  Sweep sweep(*this, demand);
  sweep.advance(0);
  while (!sweep.may_fit()) {
    if (!sweep.advance(1)) return std::nullopt;
  }

  // If rules or devices refuse that time, the steps double until one fits, and then halve.
  auto seats = seat(demand, sweep, false);
  Instant at = sweep.time();
  std::size_t fits_after = seats ? sweep.ended() : SIZE_MAX;
  for (std::size_t step = 1; step > 0 && sweep.ended() < fits_after;
       step = seats ? step / 2 : step * 2) {
    Sweep later = sweep;
    if (!later.advance(step)) return std::nullopt;
    if (later.ended() >= fits_after) continue;
    if (auto found = seat(demand, later, false)) {
      seats = std::move(found);
      at = later.time();
      fits_after = later.ended();
    } else {
      sweep = std::move(later);
    }
  }
  return demand.reservation(*seats, at);
}

std::optional<Reservation> ReservationPlanner::plan_without_time(const CompiledJob& job,
                                                                 Earlier earlier) {
  const Demand demand(runner_.evaluator(), view_, job, earlier);
  Sweep sweep(*this, demand);
  sweep.advance(SIZE_MAX);
  const auto seats = seat(demand, sweep, true);
  return seats ? std::optional(demand.reservation(*seats, std::nullopt)) : std::nullopt;
}

}  // namespace berth::engine
