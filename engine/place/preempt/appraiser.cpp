#include "appraiser.hpp"

#include <algorithm>
#include <tuple>

#include "query/counted.hpp"
#include "table/classes.hpp"
#include "table/topology.hpp"

namespace berth::engine {

using constraint::Bounds;
using constraint::Opcode;
using constraint::unbounded;

const Appraiser::Toll Appraiser::prohibitive{.price = Price::prohibitive(), .distant = INT64_MAX};

Appraiser::Appraiser(Evaluator& evaluator, const Snapshot& view, Tenancy& tenancy,
                     const Licence& licence, const Query& query)
    : evaluator_(evaluator),
      view_(view),
      tenancy_(tenancy),
      licence_(licence),
      plan_(query.plan()),
      obstacles_(plan_.probes.size()) {
  evaluator.bind(binding_, view, plan_);
  for (Operand& operand : binding_.operands()) {
    if (!operand.is_resource()) continue;
    const auto resource = table::resource_index().find(view, operand.probe().resource());
    needs_the_unknown_ = needs_the_unknown_ || !resource;
    needs_.push_back({.operand = &operand, .resource = resource, .thousandths = operand.min()});
    operand.set_bounds(Operand::no_minimum, 0);
  }
}

Bitmap Appraiser::clear_nodes() {
  Bitmap nodes(binding_.tiles() * tile_words);
  if (!needs_the_unknown_) evaluator_.scan(binding_, nodes);
  return nodes;
}

Bitmap Appraiser::possible_nodes(bool any_count) {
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
void Appraiser::keep_promising(std::size_t tile, Price limit, Word* bits) {
  const std::size_t first = tile * tile_slots;
  const auto lowest = tenancy_.lowest().subspan(first, tile_slots);
  const Wide fewer = limit.victims - 1;
  std::array<std::int64_t, tile_slots> free;
  for (const Need& need : needs_) {
    if (need.operand->has_devices() || !any_bit({bits, tile_words})) continue;
    view_.get(need.resource[&table::ResourceRecord::free])
        .read(view_, first, tile_slots, free.data());
    const auto fronts = tenancy_.fronts(need.resource).subspan(first, tile_slots);
    for_each_bit({bits, tile_words}, [&](Index place) {
      const Wide missing = Wide{need.thousandths} - free[place];
      const auto [total, largest] = fronts[place];
      const bool front_suffices = total >= missing && fewer * largest >= missing;
      const bool may_go = lowest[place] < licence_.below();
      if (missing <= 0 || (may_go && lowest[place] < limit.top + std::int64_t{front_suffices}))
        return;
      if (!licence_.lists_some_on(first + place)) assign_bit(bits, place, false);
    });
  }
}

// Returns whether any is missing.
bool Appraiser::measure_needs(Slot slot) {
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

std::int64_t Appraiser::yield(const Tenant& tenant, const Need& need) const {
  const std::int64_t amount = tenancy_.amount(tenant, need.resource);
  const bool holds_more = need.is_of_devices && !table::suits_devices(amount);
  return holds_more ? saturating_sum(amount, table::whole_device) : amount;
}

// The lowest precedence up to which the tenants hold all that is missing.
std::optional<std::int32_t> Appraiser::least_top(Slot slot) {
  std::int32_t top = Price().top;
  for (const Need& need : needs_) {
    std::int64_t missing = need.missing;
    for (const Tenant& tenant : tenancy_.on(slot)) {
      if (missing <= 0) break;
      if (!licence_.covers(tenant)) continue;
      missing -= yield(tenant, need);
      top = std::max(top, tenant.precedence);
    }
    if (missing > 0) return std::nullopt;
  }
  return top;
}

std::int64_t Appraiser::fewest_victims(Slot slot, const Need& need, std::int32_t top) {
  if (need.missing == 0) return 0;
  amounts_.clear();
  for (const Tenant& tenant : tenancy_.on(slot)) {
    if (tenant.precedence > top) break;
    if (licence_.covers(tenant)) amounts_.push_back(yield(tenant, need));
  }
  std::int64_t victims = 0;
  for (std::int64_t missing = need.missing; missing > 0; ++victims) {
    // One pass of a bubble sort, which has no branch to mispredict.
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

Price Appraiser::price_of_room(Slot slot, std::int32_t floor) {
  if (!measure_needs(slot)) return {.top = floor};
  const auto top = least_top(slot);
  if (!top) return Price::prohibitive();
  Price price{.top = std::max(*top, floor)};
  for (const Need& need : needs_) {
    price.victims = std::max(price.victims, fewest_victims(slot, need, price.top));
  }
  return price;
}

std::int64_t Appraiser::copies(Slot slot, std::int32_t top) {
  measure_needs(slot);
  Wide copies = unbounded;
  for (const Need& need : needs_) {
    Wide room = need.is_of_devices ? need.operand->devices(view_, slot).usable()
                                   : *need.operand->observe(view_, slot);
    for (const Tenant& tenant : tenancy_.on(slot)) {
      if (tenant.precedence <= top && licence_.covers(tenant)) room += yield(tenant, need);
    }
    copies = std::clamp<Wide>(room / need.thousandths, 0, copies);
  }
  return static_cast<std::int64_t>(copies);
}

// ---- Counts

std::span<const Appraiser::Obstacle> Appraiser::obstacles(std::size_t probe) {
  auto& list = obstacles_[probe];
  if (list) return *list;
  list.emplace();
  const Scope scope = plan_.probes[probe].get().scope;
  for (const auto of : Counted(view_, plan_.probes[probe]).classes()) {
    Tenant tenant = tenancy_.tenant_of(view_, of);
    if (tenant.precedence >= licence_.below() && !licence_.has_list()) continue;
    for_each_member(view_, of, [&](table::Member member) {
      tenant.slot = member.slot;
      tenant.container = member.container;
      if (licence_.covers(tenant)) {
        list->push_back({.domain = table::index_in(view_, scope, member.slot), .tenant = tenant});
      }
    });
  }
  std::ranges::sort(*list, {}, [](const Obstacle& each) {
    return std::pair(each.domain, each.tenant.precedence);
  });
  return *list;
}

// Those in the node's domain, the lowest precedence first.
std::span<const Appraiser::Obstacle> Appraiser::obstacles(std::size_t probe, Slot slot) {
  const Index domain = table::index_in(view_, plan_.probes[probe].get().scope, slot);
  const auto [first, end] =
      std::ranges::equal_range(obstacles(probe), domain, {}, &Obstacle::domain);
  return {first, end};
}

Appraiser::Toll Appraiser::toll_of_term(std::size_t probe, Slot slot) {
  const Operand& operand = binding_.operands()[probe];
  if (operand.holds(view_, slot)) return {};
  const Term& term = operand.probe().term;
  const auto seen = operand.observe(view_, slot);
  if (!seen || !counts_containers(term)) return prohibitive;
  if (*seen < operand.min()) {
    // With the rest of its group gone, it would be the first.
    return term.bounds == Bounds::bootstrap && !obstacles(probe).empty() ? Toll{} : prohibitive;
  }
  const auto in_domain = obstacles(probe, slot);
  const std::int64_t excess = *seen - operand.max();
  if (excess > std::ssize(in_domain)) return prohibitive;
  const std::int64_t near = std::ranges::count_if(
      in_domain, [&](const Obstacle& each) { return each.tenant.slot == slot; });
  return {.price = {.top = in_domain[excess - 1].tenant.precedence, .victims = excess},
          .distant = std::max<std::int64_t>(excess - near, 0)};
}

// Runs the plan's program on tolls: an AND costs what its dearest part does, an OR its cheapest.
Appraiser::Toll Appraiser::toll_of_plan(Slot slot) {
  const auto each = [](Toll left, Toll right, const auto& pick) -> Toll {
    return {.price = {.top = pick(left.price.top, right.price.top),
                      .victims = pick(left.price.victims, right.price.victims)},
            .distant = pick(left.distant, right.distant)};
  };
  registers_.resize(plan_.registers);
  for (const constraint::Instruction& instruction : plan_.code) {
    Toll& toll = registers_[instruction.reg];
    const std::uint32_t operand = instruction.operand;
    switch (instruction.opcode) {
      case Opcode::fill:
        toll = operand != 0 ? Toll{} : prohibitive;
        break;
      case Opcode::load:
        toll = toll_of_term(operand, slot);
        break;
      case Opcode::and_term:
      case Opcode::fit:
        toll = each(toll, toll_of_term(operand, slot), std::ranges::max);
        break;
      case Opcode::or_term:
        toll = each(toll, toll_of_term(operand, slot), std::ranges::min);
        break;
      case Opcode::and_register:
        toll = each(toll, registers_[operand], std::ranges::max);
        break;
      case Opcode::or_register:
        toll = each(toll, registers_[operand], std::ranges::min);
        break;
      case Opcode::invert:  // of what no eviction changes
        toll = toll.price == Price() ? prohibitive : Toll{};
        break;
      case Opcode::skip_if_empty:
        break;
    }
  }
  return registers_[0];
}

Price Appraiser::price_of_all(Slot slot) {
  const auto [counts, distant] = toll_of_plan(slot);
  if (counts == Price::prohibitive()) return counts;
  const Price room = price_of_room(slot, counts.top);
  if (room == Price::prohibitive()) return room;
  return {.top = room.top, .victims = std::max(counts.victims, room.victims + distant)};
}

void Appraiser::add_neighbours(Slot slot, std::vector<Tenant>& tenants) const {
  std::ranges::copy_if(tenancy_.on(slot), std::back_inserter(tenants),
                       [&](const Tenant& tenant) { return licence_.covers(tenant); });
}

void Appraiser::add_distant(Slot slot, std::vector<Tenant>& tenants) {
  const auto first = std::ssize(tenants);
  for (std::size_t i = 0; i < plan_.probes.size(); ++i) {
    const Probe& probe = plan_.probes[i];
    if (!counts_containers(probe.term)) continue;
    std::span<const Obstacle> counted;
    if (probe.term.bounds == Bounds::bootstrap) {
      // Only all of them together are any use, but for `with`, which does not see every node.
      if (probe.term.number != 0 || obstacles(i).size() == Counted(view_, probe).size())
        counted = obstacles(i);
    } else if (probe.scope != table::node_scope && probe.term.max < unbounded) {
      counted = obstacles(i, slot);
    }
    for (const Obstacle& each : counted) {
      if (each.tenant.slot != slot) tenants.push_back(each.tenant);
    }
  }
  const auto word = [](const Tenant& tenant) { return tenant.container.word; };
  std::ranges::sort(tenants.begin() + first, tenants.end(), {}, word);
  tenants.erase(std::ranges::unique(tenants.begin() + first, tenants.end(), {}, word).begin(),
                tenants.end());
}

}  // namespace berth::engine
