#include "violation_checker.hpp"

#include <algorithm>

#include "resolver.hpp"
#include "table/codec.hpp"
#include "table/index/classes.hpp"
#include "table/index/topology.hpp"
#include "table/records/apps.hpp"

namespace berth::engine {
namespace {

bool looks_beyond_the_node(const Probe& probe) {
  return probe.scope != table::node_scope || probe.term.bounds == constraint::Bounds::spread;
}

std::uint32_t order_of(const ViolationChecker::Violator& violator) {
  return violator.container.word;
}

}  // namespace

void ViolationChecker::rebuild(const Snapshot& view) {
  watchers_.clear();
  counted_on_nodes_.clear();
  known_.clear();
  for (const Class of : table::class_index().all(view)) rules_for(view, of);
  constraints_stamp_ = view.get(table::root[&table::Root::constraints_stamp]);
}

bool ViolationChecker::replay(const Snapshot& view, News& news) {
  if (view.get(table::root[&table::Root::constraints_stamp]) != constraints_stamp_) return false;
  for (const Class of : news.founded) rules_for(view, of);
  return true;
}

const ViolationChecker::Rules& ViolationChecker::rules_for(const Snapshot& view, Class of) {
  const auto stored_rules = table::rules_of(view, of);
  std::string key = table::encode(table::ClassKey(key_of(view, of)).facts,
                                  stored_rules ? key_of(view, stored_rules) : std::string());
  if (const auto found = known_.find(key); found != known_.end()) return found->second;

  Rules read{table::description_of(view, of), Obligations::of(view, of, true, cache_)};
  const Rules& rules = known_.emplace(std::move(key), std::move(read)).first->second;
  if (!rules.obligations) return rules;
  for (const Probe& probe : rules.obligations->plan().probes) {
    if (!counts_containers(probe.term)) continue;
    // A container that it counts has all its anchors, and the last is seldom one that all have.
    std::string anchor = anchors_of_target(probe.term.name, probe.term.requirements).back();
    if (looks_beyond_the_node(probe)) {
      watchers_.emplace(std::move(anchor), Watcher{&rules, &probe});
    } else {
      counted_on_nodes_.insert(std::move(anchor));
    }
  }
  return rules;
}

bool ViolationChecker::is_in_violation(const Snapshot& view,
                                       store::Ref<table::AllocationRecord> container) {
  const table::AllocationRecord record = view.get(container);
  const auto& obligations = rules_for(view, record.membership.of).obligations;
  if (!obligations) return false;
  inspector_.bind(view, *obligations);
  return !inspector_.passes(slot_of(view, record.node));
}

ViolationChecker::Violators ViolationChecker::violators_around(const Snapshot& view,
                                                               const Move& move) {
  Violators found;
  if (watchers_.empty() && counted_on_nodes_.empty()) return found;
  const auto container = table::allocation_index().find(view, move.id);
  const auto from = table::node_index().find(view, move.from);
  const auto to = table::node_index().find(view, move.to);
  if (!container || !from || !to) return found;

  Allocation facts;
  read_class(view, class_of(view, container), facts);
  const auto app_tags = table::app_tags(view, view.get(class_of(view, container)).app);
  const Mover mover{container,
                    {facts.app, app_tags, facts.tags, facts.labels},
                    slot_of(view, from),
                    slot_of(view, to)};
  bool is_counted_on_nodes = false;
  for_each_anchor(facts.tags, facts.labels, [&](std::string_view anchor) {
    is_counted_on_nodes = is_counted_on_nodes || counted_on_nodes_.contains(anchor);
    for (auto [next, end] = watchers_.equal_range(anchor); next != end; ++next) {
      add_members(view, mover, next->second, found);
    }
  });
  if (is_counted_on_nodes) add_neighbours(view, mover, found);
  std::ranges::stable_sort(found, {}, order_of);
  return found;
}

void ViolationChecker::add_neighbours(const Snapshot& view, const Mover& mover, Violators& found) {
  const auto counts_it = [&](const Probe& probe) { return counts(probe.term, mover.traits); };
  for (const Slot slot : {mover.from, mover.to}) {
    allocations_on(table::node_at(view, slot)).for_each(view, [&](auto neighbour) {
      const auto& obligations = rules_for(view, class_of(view, neighbour)).obligations;
      if (neighbour == mover.container || !obligations ||
          std::ranges::none_of(obligations->plan().probes, counts_it))
        return;
      inspector_.bind(view, *obligations);
      if (!inspector_.passes(slot)) found.push_back({neighbour, table::node_scope});
    });
  }
}

// A spread compares every domain. Any other term sees a change only in the two that it is between.
void ViolationChecker::add_members(const Snapshot& view, const Mover& mover, Watcher watcher,
                                   Violators& found) {
  const Probe& probe = *watcher.probe;
  const bool is_spread = probe.term.bounds == constraint::Bounds::spread;
  const Index left = table::index_in(view, probe.scope, mover.from);
  const Index joined = table::index_in(view, probe.scope, mover.to);
  if ((left == joined && !is_spread) || !counts(probe.term, mover.traits)) return;
  const Class of = table::find_class(view, watcher.rules->description);
  if (!of) return;
  bool is_bound = false;
  for_each_member(view, of, [&](table::Member member) {
    const Index domain = table::index_in(view, probe.scope, member.slot);
    if (member.container == mover.container || (!is_spread && domain != left && domain != joined))
      return;
    if (!std::exchange(is_bound, true)) inspector_.bind(view, *watcher.rules->obligations);
    if (!inspector_.passes(member.slot)) found.push_back({member.container, probe.scope});
  });
}

std::optional<ViolationChecker::Violator> ViolationChecker::first_harmed(const Violators& before,
                                                                         const Violators& after) {
  const auto harmed = std::ranges::find_if(after, [&](const Violator& each) {
    return !std::ranges::binary_search(before, order_of(each), {}, order_of);
  });
  return harmed == after.end() ? std::nullopt : std::optional(*harmed);
}

}  // namespace berth::engine
