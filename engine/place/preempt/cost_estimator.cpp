#include "cost_estimator.hpp"

namespace berth::engine {

using constraint::Bounds;
using constraint::Opcode;
using constraint::unbounded;

constexpr CountCost prohibitive{.price = Price::prohibitive(), .distant = INT64_MAX};

CostEstimator::CostEstimator(Evaluator& evaluator, const VictimFilter& filter, const Query& query)
    : evaluator_(evaluator), filter_(filter), plan_(query.plan()), obstacles_(plan_.probes.size()) {
  evaluator.bind(binding_, view_, plan_);
  for (Operand& operand : binding_.operands()) {
    if (!operand.is_resource()) continue;
    const auto resource = table::resource_index().find(view_, operand.probe().resource());
    needs_.push_back({.operand = &operand, .resource = resource, .thousandths = operand.min()});
    operand.set_bounds(Operand::no_minimum, 0);
  }
}

Bitmap CostEstimator::clear_nodes() {
  Bitmap nodes(binding_.tiles() * tile_words);
  const bool needs_the_unknown = std::ranges::count(needs_, ResourceRef(), &Need::resource) > 0;
  if (!needs_the_unknown) evaluator_.scan(binding_, nodes);
  return nodes;
}

Bitmap CostEstimator::possible_nodes(bool any_count) {
  std::vector<std::tuple<Operand*, std::int64_t, std::int64_t>> loosened;
  for (Operand& operand : binding_.operands()) {
    const Term& term = operand.probe().term;
    if (!counts_containers(term)) continue;
    loosened.emplace_back(&operand, operand.min(), operand.max());
    operand.set_bounds(any_count || term.bounds == Bounds::bootstrap ? 0 : term.min, unbounded);
  }
  Bitmap nodes = clear_nodes();
  for (const auto& [operand, min, max] : loosened) operand->set_bounds(min, max);
  return nodes;
}

// ---- Room

// A node that is short of something needs victims of its own, from its lowest precedence up.
void CostEstimator::keep_promising(std::size_t tile, Price limit, Word* bits) {
  const std::size_t first = tile * tile_slots;
  const auto lowest = occupancy_.lowest().subspan(first, tile_slots);
  const Wide fewer = limit.victims - 1;
  std::array<std::int64_t, tile_slots> free;
  for (const Need& need : needs_) {
    if (need.operand->has_devices() || !any_bit({bits, tile_words})) continue;
    view_.get(need.resource[&table::ResourceRecord::free])
        .read(view_, first, tile_slots, free.data());
    const auto fronts = occupancy_.fronts(need.resource).subspan(first, tile_slots);
    for_each_bit({bits, tile_words}, [&](Index place) {
      const Wide missing = Wide{need.thousandths} - free[place];
      const auto [total, largest] = fronts[place];
      const bool front_suffices = total >= missing && fewer * largest >= missing;
      const bool may_go = lowest[place] < filter_.below();
      if (missing <= 0 || (may_go && lowest[place] < limit.top + std::int64_t{front_suffices}))
        return;
      if (!filter_.lists_some_on(first + place)) assign_bit(bits, place, false);
    });
  }
}

// Works out what the node lacks of each resource. Returns whether it lacks any.
bool CostEstimator::measure_needs(Slot slot) {
  bool is_short = false;
  for (Need& need : needs_) {
    const Wide missing = Wide{need.thousandths} - *need.operand->observe(view_, slot);
    need.missing = static_cast<std::int64_t>(std::clamp<Wide>(missing, 0, INT64_MAX));
    need.is_of_devices = false;
    if (need.operand->has_devices()) {
      const table::DeviceRoom room = need.operand->devices(view_, slot);
      need.is_of_devices = !room.free().empty();
      if (need.is_of_devices && missing > 0) {
        need.missing = std::max<std::int64_t>(need.thousandths - room.usable(), 1);
      }
    }
    is_short = is_short || need.missing > 0;
  }
  return is_short;
}

std::int64_t CostEstimator::yield(const Candidate& candidate, const Need& need) const {
  const std::int64_t amount = occupancy_.amount(candidate, need.resource);
  const bool holds_more = need.is_of_devices && !table::suits_devices(amount);
  return holds_more ? saturating_sum(amount, table::whole_device) : amount;
}

std::int64_t CostEstimator::fewest_victims(Slot slot, const Need& need, std::int32_t top) {
  if (need.missing == 0) return 0;
  amounts_.clear();
  for (const Candidate& candidate : occupancy_.on(slot)) {
    if (candidate.precedence > top) break;
    if (filter_.covers(candidate)) amounts_.push_back(yield(candidate, need));
  }
  std::int64_t victims = 0;
  for (std::int64_t missing = need.missing; missing > 0; ++victims) {
    // This is one pass of a bubble sort, which has no branch to mispredict.
    std::int64_t largest = amounts_.back();
    amounts_.pop_back();
    for (std::int64_t& each : amounts_) {
      const std::int64_t more = std::max<std::int64_t>(each - largest, 0);
      largest += more;
      each -= more;
    }
    missing -= largest;
  }
  return victims;
}

// The price's top is the lowest precedence up to which the candidates hold all that is missing.
Price CostEstimator::price_of_room(Slot slot, std::int32_t floor) {
  Price price{.top = floor};
  if (!measure_needs(slot)) return price;
  for (const Need& need : needs_) {
    std::int64_t missing = need.missing;
    for (const Candidate& candidate : occupancy_.on(slot)) {
      if (missing <= 0) break;
      if (!filter_.covers(candidate)) continue;
      missing -= yield(candidate, need);
      price.top = std::max(price.top, candidate.precedence);
    }
    if (missing > 0) return Price::prohibitive();
  }
  for (const Need& need : needs_) {
    price.victims = std::max(price.victims, fewest_victims(slot, need, price.top));
  }
  return price;
}

std::int64_t CostEstimator::copies(Slot slot, std::int32_t top) {
  measure_needs(slot);
  Wide copies = unbounded;
  for (const Need& need : needs_) {
    Wide room = need.is_of_devices ? need.operand->devices(view_, slot).usable()
                                   : *need.operand->observe(view_, slot);
    for (const Candidate& candidate : occupancy_.on(slot)) {
      if (candidate.precedence <= top && filter_.covers(candidate)) room += yield(candidate, need);
    }
    copies = std::clamp<Wide>(room / need.thousandths, 0, copies);
  }
  return static_cast<std::int64_t>(copies);
}

// ---- Counts

std::span<const CostEstimator::Obstacle> CostEstimator::obstacles(std::size_t probe) {
  auto& list = obstacles_[probe];
  if (list) return *list;
  list.emplace();
  const Scope scope = plan_.probes[probe].get().scope;
  for (const auto of : Counted(view_, plan_.probes[probe]).classes()) {
    const Candidate common = occupancy_.candidate_of(view_, of);
    if (common.precedence >= filter_.below() && !filter_.has_list()) continue;
    for_each_candidate(view_, common, [&](const Candidate& each) {
      if (filter_.covers(each)) list->push_back({table::index_in(view_, scope, each.slot), each});
    });
  }
  std::ranges::sort(*list, {}, [](const Obstacle& each) {
    return std::pair(each.domain, each.candidate.precedence);
  });
  return *list;
}

// Returns the obstacles in the node's domain, the lowest precedence first.
std::span<const CostEstimator::Obstacle> CostEstimator::obstacles(std::size_t probe, Slot slot) {
  const Index domain = table::index_in(view_, plan_.probes[probe].get().scope, slot);
  return std::ranges::equal_range(obstacles(probe), domain, {}, &Obstacle::domain);
}

CountCost CostEstimator::cost_of_term(std::size_t probe, Slot slot) {
  const Operand& operand = binding_.operands()[probe];
  if (operand.holds(view_, slot)) return {};
  const Term& term = operand.probe().term;
  const auto seen = operand.observe(view_, slot);
  if (!seen || !counts_containers(term)) return prohibitive;
  if (*seen < operand.min()) {
    // With the rest of its group gone, the container would be the first, and so would pass.
    const bool may_be_first = term.bounds == Bounds::bootstrap && !obstacles(probe).empty();
    return may_be_first ? CountCost{} : prohibitive;
  }
  const auto in_domain = obstacles(probe, slot);
  const std::int64_t excess = *seen - operand.max();
  if (excess > std::ssize(in_domain)) return prohibitive;
  const std::int64_t near = std::ranges::count_if(
      in_domain, [&](const Obstacle& each) { return each.candidate.slot == slot; });
  return {.price = {.top = in_domain[excess - 1].candidate.precedence, .victims = excess},
          .distant = std::max<std::int64_t>(excess - near, 0)};
}

// Runs the plan's program on costs: an AND costs what its dearest part does, an OR its cheapest.
CountCost CostEstimator::cost_of_plan(Slot slot) {
  const auto each = [](CountCost left, CountCost right, const auto& pick) -> CountCost {
    return {.price = {.top = pick(left.price.top, right.price.top),
                      .victims = pick(left.price.victims, right.price.victims)},
            .distant = pick(left.distant, right.distant)};
  };
  registers_.resize(plan_.registers);
  for (const constraint::Instruction& instruction : plan_.code) {
    CountCost& cost = registers_[instruction.reg];
    const std::uint32_t operand = instruction.operand;
    switch (instruction.opcode) {
      case Opcode::fill:
        cost = operand != 0 ? CountCost{} : prohibitive;
        break;
      case Opcode::load:
        cost = cost_of_term(operand, slot);
        break;
      case Opcode::and_term:
      case Opcode::fit:
        cost = each(cost, cost_of_term(operand, slot), std::ranges::max);
        break;
      case Opcode::or_term:
        cost = each(cost, cost_of_term(operand, slot), std::ranges::min);
        break;
      case Opcode::and_register:
        cost = each(cost, registers_[operand], std::ranges::max);
        break;
      case Opcode::or_register:
        cost = each(cost, registers_[operand], std::ranges::min);
        break;
      case Opcode::invert:  // Only what no eviction changes is ever inverted.
        cost = cost.price == Price() ? prohibitive : CountCost{};
        break;
      case Opcode::skip_if_empty:
        break;
    }
  }
  return registers_[0];
}

Price CostEstimator::price_of_all(Slot slot, std::int32_t floor) {
  const auto [counts, distant] = cost_of_plan(slot);
  if (counts == Price::prohibitive()) return counts;
  const Price room = price_of_room(slot, std::max(counts.top, floor));
  if (room == Price::prohibitive()) return room;
  return {.top = room.top, .victims = std::max(counts.victims, room.victims + distant)};
}

void CostEstimator::add_neighbours(Slot slot, std::vector<Candidate>& candidates) const {
  std::ranges::copy_if(occupancy_.on(slot), std::back_inserter(candidates),
                       [&](const Candidate& candidate) { return filter_.covers(candidate); });
}

void CostEstimator::add_distant(Slot slot, std::vector<Candidate>& candidates) {
  const auto first = std::ssize(candidates);
  for (std::size_t i = 0; i < plan_.probes.size(); ++i) {
    const Probe& probe = plan_.probes[i];
    if (!counts_containers(probe.term)) continue;
    std::span<const Obstacle> counted;
    if (probe.term.bounds == Bounds::bootstrap) {
      // Only evicting them all is any use, except for `with`, which does not see every node.
      if (probe.term.number != 0 || obstacles(i).size() == Counted(view_, probe).size())
        counted = obstacles(i);
    } else if (probe.scope != table::node_scope && probe.term.max < unbounded) {
      counted = obstacles(i, slot);
    }
    for (const Obstacle& each : counted) {
      if (each.candidate.slot != slot) candidates.push_back(each.candidate);
    }
  }
  const auto word = [](const Candidate& each) { return each.container.word; };
  const auto added = std::ranges::subrange(candidates.begin() + first, candidates.end());
  std::ranges::sort(added, {}, word);
  candidates.erase(std::ranges::unique(added, {}, word).begin(), candidates.end());
}

}  // namespace berth::engine
