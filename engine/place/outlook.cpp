#include "outlook.hpp"

#include <algorithm>

#include "table/topology.hpp"

namespace berth::engine {
namespace {

using constraint::Bounds;
using constraint::unbounded;

// The terms of that sort which the kind must pass, and which each of its containers uses up.
template <class Visit>
void for_each_own_cap(const Kind& kind, Bounds sort, const Visit& visit) {
  for (const Probe& probe : kind.plan().probes) {
    if (probe.required && probe.term.bounds == sort && probe.term.max < unbounded &&
        counts(probe.term, kind.query->newcomer())) {
      visit(probe);
    }
  }
}

const SpreadPlan& spread_of(const Kind& kind, const Probe& probe) {
  return kind.plan().spreads->at(probe.term.number);
}

}  // namespace

Outlook::Outlook(Evaluator& evaluator, const Snapshot& view, const Gang& gang, const Region* region,
                 std::size_t& work)
    : evaluator_(evaluator),
      view_(view),
      gang_(gang),
      kinds_(gang.kinds()),
      region_(region),
      work_(work) {
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    if (kinds_[kind].left() == 0) continue;
    everyone_.push_back(kind);
    for_each_own_cap(kinds_[kind], Bounds::fixed,
                     [&](const Probe& probe) { capped_[probe.term].push_back(kind); });
  }
}

std::size_t Outlook::containers_left(const Pool& pool) const {
  std::size_t left = 0;
  for (const std::size_t kind : pool) left += kinds_[kind].left();
  return left;
}

// Counts only rise, so upper bounds stay, and only a lower bound that containers still to come
// could reach is dropped.
void Outlook::bind_at_loosest(std::size_t kind) {
  evaluator_.bind(binding_, view_, kinds_[kind].plan(), region_);
  for (Operand& operand : binding_.operands()) {
    const Probe& probe = operand.probe();
    const bool is_spread = probe.term.bounds == Bounds::spread;
    if (operand.min() == 0 && !is_spread) continue;
    bool may_rise = false;
    gang_.for_each_counted(probe.term, [&](std::size_t other) {
      // A kind cannot lift a domain over a bound that keeps it out of that domain.
      const bool helps = is_spread || other != kind || !probe.required;
      may_rise = may_rise || (helps && kinds_[other].left() + kinds_[other].spares.size() != 0);
    });
    if (!may_rise) continue;
    if (is_spread && region_ != nullptr) {
      evaluator_.bind_spread_at_loosest(operand, view_, probe, spread_of(kinds_[kind], probe),
                                        *region_);
    } else {
      operand.set_bounds(0, is_spread ? unbounded : operand.max());
    }
  }
}

Bitmap Outlook::possible_nodes(const Pool& pool) {
  const std::size_t tiles = table::tile_count(view_);
  const std::size_t scanned = region_ == nullptr ? tiles : std::min(tiles, region_->slots().size());
  Bitmap nodes(tiles * tile_words);
  for (const std::size_t kind : pool) {
    bind_at_loosest(kind);
    work_ += binding_.operands().size() * (scanned + 8) / 4;
    if (const Slot pinned = kinds_[kind].pinned; pinned == table::nowhere) {
      evaluator_.scan(binding_, passing_);
      combine(nodes, passing_, Combine::unite);
    } else if (evaluator_.holds(binding_, pinned)) {
      assign_bit(nodes.data(), pinned, true);
    }
  }
  return nodes;
}

std::vector<Operand> Outlook::shared_caps(const Pool& pool) const {
  std::vector<Operand> caps;
  const Kind& first = kinds_[pool[0]];
  for_each_own_cap(first, Bounds::fixed, [&](const Probe& probe) {
    if (std::ranges::includes(capped_.at(probe.term), pool)) {
      evaluator_.bind(caps.emplace_back(), view_, probe);
    }
  });
  // Two kinds' spreads may look alike, and compare different domains.
  if (region_ == nullptr || pool.size() > 1) return caps;
  for_each_own_cap(first, Bounds::spread, [&](const Probe& probe) {
    evaluator_.bind_spread_at_loosest(caps.emplace_back(), view_, probe, spread_of(first, probe),
                                      *region_);
  });
  return caps;
}

Needs Outlook::needs(const Pool& pool) const {
  Needs found;
  std::map<std::string_view, std::size_t> users;
  for (const std::size_t kind : pool) {
    for (const Probe& probe : kinds_[kind].plan().probes) {
      if (probe.term.subject != constraint::Subject::resource) continue;
      Need& need = found[probe.term.name];
      if (users[probe.term.name]++ == 0) {
        evaluator_.bind(need.free, view_, probe);
        need.smallest = probe.term.min;
      }
      need.smallest = std::min(need.smallest, probe.term.min);
      need.total += Wide{probe.term.min} * kinds_[kind].left();
    }
  }
  for (auto& [name, need] : found) {
    if (users[name] < pool.size()) need.smallest = 0;
  }
  return found;
}

}  // namespace berth::engine
