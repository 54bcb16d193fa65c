#include "gang_bounds.hpp"

#include <set>
#include <unordered_set>

namespace berth::engine {
namespace {

using constraint::Bounds;
using constraint::unbounded;

// Visits the terms of that sort which the kind must pass, and which each of its containers uses up.
template <class Visit>
void for_each_own_cap(const Kind& kind, Bounds sort, const Visit& visit) {
  for (const Probe& probe : kind.plan().probes) {
    if (probe.required && probe.term.bounds == sort && probe.term.max < unbounded &&
        counts(probe.term, kind.query->newcomer())) {
      visit(probe);
    }
  }
}

void bind_spread(const SearchState& state, Operand& operand, const Kind& kind, const Probe& probe) {
  const SpreadPlan& spread = kind.plan().spreads->at(probe.term.number);
  state.evaluator.bind_spread_at_loosest(operand, state.view, probe, spread, *state.region);
}

// Takes the node's free resources off the totals, and says how many containers they hold.
std::int64_t supply(const Snapshot& view, Slot slot, std::int64_t most, Needs& unmet) {
  for (auto& [name, need] : unmet) {
    const table::DeviceRoom devices = need.free.devices(view, slot);
    const bool is_plain = devices.free().empty();
    const std::int64_t free =
        is_plain ? std::max<std::int64_t>(*need.free.observe(view, slot), 0) : devices.usable();
    need.total -= free;
    if (need.smallest == 0) continue;
    most = std::min(most, is_plain ? free / need.smallest : devices.copies(need.smallest));
  }
  return most;
}

// A tally counts a pool's containers that have been fitted under a cap, by domain and in all.
struct Tally {
  std::unordered_map<Index, std::int64_t> by_domain;
  std::int64_t fitted = 0;

  void add(const Snapshot& view, const Operand& cap, Slot slot, std::int64_t containers) {
    std::int64_t& used = by_domain[table::index_in(view, cap.probe().scope, slot)];
    const std::int64_t added = std::min(containers, room_under(view, cap, slot) - used);
    used += added;
    fitted += added;
  }
};

}  // namespace

GangBounds::GangBounds(const SearchState& state) : state_(state) {
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    if (kinds_[kind].left() == 0) continue;
    everyone_.push_back(kind);
    for_each_own_cap(kinds_[kind], Bounds::fixed,
                     [&](const Probe& probe) { capped_[probe.term].push_back(kind); });
  }
}

std::size_t GangBounds::containers_left(const Pool& pool) const {
  std::size_t left = 0;
  for (const std::size_t kind : pool) left += kinds_[kind].left();
  return left;
}

// Counts only rise, so upper bounds stay, and only a lower bound that containers still to come
// could reach is dropped.
void GangBounds::bind_at_loosest(std::size_t kind) {
  state_.evaluator.bind(binding_, state_.view, kinds_[kind].plan(), state_.region);
  for (Operand& operand : binding_.operands()) {
    const Probe& probe = operand.probe();
    const bool is_spread = probe.term.bounds == Bounds::spread;
    if (operand.min() == 0 && !is_spread) continue;
    const auto may_raise = [&](std::size_t other) {
      // A kind cannot lift a domain over a bound that keeps it out of that domain.
      const bool helps = is_spread || other != kind || !probe.required;
      return helps && kinds_[other].left() + kinds_[other].spares.size() != 0;
    };
    if (std::ranges::none_of(state_.gang.counted_by(probe.term), may_raise)) continue;
    if (is_spread && state_.region != nullptr) {
      bind_spread(state_, operand, kinds_[kind], probe);
    } else {
      operand.set_bounds(0, is_spread ? unbounded : operand.max());
    }
  }
}

Bitmap GangBounds::possible_nodes(const Pool& pool) {
  const std::size_t tiles = table::tile_count(state_.view);
  const std::size_t scanned =
      state_.region == nullptr ? tiles : std::min(tiles, state_.region->slots().size());
  Bitmap nodes(tiles * tile_words);
  for (const std::size_t kind : pool) {
    bind_at_loosest(kind);
    state_.work += binding_.operands().size() * (scanned + 8) / 4;
    if (const Slot pinned = kinds_[kind].pinned; pinned == table::nowhere) {
      state_.evaluator.scan(binding_, passing_);
      combine(nodes, passing_, Combine::unite);
    } else if (state_.evaluator.holds(binding_, pinned)) {
      assign_bit(nodes.data(), pinned, true);
    }
  }
  return nodes;
}

std::vector<Operand> GangBounds::shared_caps(const Pool& pool) const {
  std::vector<Operand> caps;
  const Kind& first = kinds_[pool[0]];
  for_each_own_cap(first, Bounds::fixed, [&](const Probe& probe) {
    if (std::ranges::includes(capped_.at(probe.term), pool)) {
      state_.evaluator.bind(caps.emplace_back(), state_.view, probe);
    }
  });
  // Two kinds' spreads may look alike, and compare different domains.
  if (state_.region == nullptr || pool.size() > 1) return caps;
  for_each_own_cap(first, Bounds::spread, [&](const Probe& probe) {
    bind_spread(state_, caps.emplace_back(), first, probe);
  });
  return caps;
}

Needs GangBounds::needs(const Pool& pool) const {
  Needs found;
  for (const std::size_t kind : pool) {
    for (const Probe& probe : kinds_[kind].plan().probes) {
      if (probe.term.subject != constraint::Subject::resource) continue;
      Need& need = found[probe.term.name];
      if (need.kinds++ == 0) state_.evaluator.bind(need.free, state_.view, probe);
      need.smallest = std::min(need.smallest, probe.term.min);
      need.total += Wide{probe.term.min} * kinds_[kind].left();
    }
  }
  for (auto& [name, need] : found) {
    if (need.kinds < pool.size()) need.smallest = 0;
  }
  return found;
}

bool GangBounds::is_hopeless() {
  std::set<Pool> pools = {everyone_};
  for (const std::size_t kind : everyone_) pools.insert({kind});
  for (const auto& [term, pool] : capped_) pools.insert(pool);
  return std::ranges::any_of(pools, [&](const Pool& pool) { return !could_fit(pool); }) ||
         (everyone_.size() > 1 && has_too_many_rivals());
}

// Stops as soon as every count is met, so a pool that fits costs about its own size.
bool GangBounds::could_fit(const Pool& pool) {
  const Bitmap nodes = possible_nodes(pool);
  const auto needed = static_cast<std::int64_t>(containers_left(pool));
  const std::vector<Operand> caps = shared_caps(pool);
  std::vector<Tally> tallies(caps.size());
  Needs unmet = needs(pool);

  std::int64_t fitted = 0;
  for (Slot slot = next_bit(nodes); slot != table::nowhere; slot = next_bit(nodes, slot + 1)) {
    state_.work += 1 + caps.size() + unmet.size();
    std::int64_t here = supply(state_.view, slot, needed, unmet);
    for (const Operand& cap : caps) here = std::min(here, room_under(state_.view, cap, slot));
    fitted += here;
    bool enough = fitted >= needed;
    for (std::size_t i = 0; i < caps.size(); ++i) {
      if (caps[i].probe().scope == table::node_scope) continue;
      tallies[i].add(state_.view, caps[i], slot, here);
      enough = enough && tallies[i].fitted >= needed;
    }
    for (const auto& [name, need] : unmet) enough = enough && need.total <= 0;
    if (enough) return true;
  }
  return false;
}

// Kinds that have the same `notin` terms at one scope, and that those terms count, cannot share a
// domain, whatever their tags.
bool GangBounds::has_too_many_rivals() {
  std::map<std::vector<table::Guard>, Pool> rivals;
  for (const std::size_t kind : everyone_) {
    const Query& query = *kinds_[kind].query;
    std::map<std::string_view, std::vector<table::Guard>> by_scope;
    for (const table::Guard& limit : query.merged().limits) {
      if (limit.most == 0) by_scope[limit.scope].push_back(limit);
    }
    const auto counts_it = [&](const table::Guard& ban) { return binds(ban, query.newcomer()); };
    for (const auto& [scope, bans] : by_scope) {
      if (std::ranges::any_of(bans, counts_it)) rivals[bans].push_back(kind);
    }
  }
  return std::ranges::any_of(rivals, [&](const auto& entry) {
    const auto& [bans, pool] = entry;
    return pool.size() > 1 && !has_a_domain_each(pool, bans[0]);
  });
}

bool GangBounds::has_a_domain_each(const Pool& pool, const table::Guard& ban) {
  const Scope scope = scope_named(ban.scope, kinds_[pool[0]].query->policies().levels);
  const Bitmap nodes = possible_nodes(pool);
  const std::size_t needed = containers_left(pool);
  std::unordered_set<Index> domains;
  for (Slot slot = next_bit(nodes); slot != table::nowhere; slot = next_bit(nodes, slot + 1)) {
    ++state_.work;
    const Index domain = table::index_in(state_.view, scope, slot);
    domains.insert(domain);
    // Only `apart` passes a node that has no domain, and any number may go there.
    if (domains.size() >= needed || domain == table::nowhere) return true;
  }
  return false;
}

}  // namespace berth::engine
