#include "violation_checker.hpp"

#include "table/records/apps.hpp"

namespace berth::engine {

ViolationChecker::Traits::Traits(const Snapshot& view, Class of)
    : key(key_of(view, of)),
      facts(table::decode<part::facts>(Allocation(), table::ClassKey(key).facts)),
      app_tags(table::app_tags(view, view.get(of).app)) {}

void ViolationChecker::rebuild(const Snapshot& view) {
  watchers_.clear();
  counted_on_nodes_.clear();
  known_.clear();
  const bool has_stored_constraints = table::constraint_index().size(view) != 0;
  for (const Class of : table::class_index().all(view)) {
    if (has_stored_constraints || table::rules_of(view, of)) rules_for(view, of);
  }
  constraints_stamp_ = view.get(table::root[&table::Root::constraints_stamp]);
  has_no_execute_taint_ = has_no_execute_taint(view);
}

bool ViolationChecker::replay(const Snapshot& view, News& news) {
  if (view.get(table::root[&table::Root::constraints_stamp]) != constraints_stamp_ ||
      (view.is_commit() && has_no_execute_taint(view) != has_no_execute_taint_))
    return false;
  for (const Class of : news.founded) {
    by_class_.erase(of.word);
    rules_for(view, of);
  }
  return true;
}

const ViolationChecker::Rules& ViolationChecker::rules_for(const Snapshot& view, Class of) {
  if (const auto known = by_class_.find(of.word); known != by_class_.end()) return *known->second;
  const Traits traits(view, of);
  const table::ClassKey key(traits.key);
  std::list<Rules>& alike =
      known_[table::encode(traits.facts.app, traits.app_tags, traits.facts.tags,
                           key.rules ? key_of(view, key.rules) : std::string())];
  auto rules = std::ranges::find_if(alike, [&](const Rules& each) {
    return !each.obligations || each.obligations->also_bind(traits.newcomer());
  });
  if (rules == alike.end()) {
    rules = alike.insert(rules, {Obligations::of(view, of, true, cache_)});
    if (rules->obligations) watch(*rules);
  }
  if (rules->looks_afar && !rules->classes_looking_afar.contains(std::string(key.facts)))
    rules->classes_looking_afar.emplace(key.facts, table::description_of(view, of));
  return *(by_class_[of.word] = &*rules);
}

void ViolationChecker::watch(Rules& rules) {
  for (const Probe& probe : rules.obligations->plan.probes) {
    if (!counts_containers(probe.term)) continue;
    // A container that it counts has all its anchors, and the last is seldom one that all have.
    std::string anchor = anchors_of_target(probe.term.name, probe.term.requirements).back();
    if (probe.scope != table::node_scope || probe.term.bounds == constraint::Bounds::spread) {
      watchers_.emplace(std::move(anchor), Watcher{&rules, &probe});
      rules.looks_afar = true;
    } else {
      counted_on_nodes_.insert(std::move(anchor));
    }
  }
}

bool ViolationChecker::is_in_violation(const Snapshot& view, Container container) {
  catch_up(view);
  const table::AllocationRecord record = view.get(container);
  const auto& obligations = rules_for(view, record.membership.of).obligations;
  if (!obligations) return false;
  inspector_.bind(view, *obligations);
  return !inspector_.passes(slot_of(view, record.node));
}

Containers ViolationChecker::violating_neighbours(const Snapshot& view, Container mover,
                                                  std::span<const Slot> slots) {
  catch_up(view);
  Containers found;
  if (counted_on_nodes_.empty()) return found;
  const Traits traits(view, class_of(view, mover));
  bool is_counted = false;
  for_each_anchor(traits.facts.tags, traits.facts.labels, [&](std::string_view anchor) {
    is_counted = is_counted || counted_on_nodes_.contains(anchor);
  });
  const auto counts_it = [&](const Probe& probe) { return counts(probe.term, traits.newcomer()); };
  const Rules* bound = nullptr;
  for (const Slot slot : slots.first(is_counted ? slots.size() : 0)) {
    allocations_on(table::node_at(view, slot)).for_each(view, [&](Container neighbour) {
      const Rules& rules = rules_for(view, class_of(view, neighbour));
      if (neighbour == mover || !rules.obligations ||
          std::ranges::none_of(rules.obligations->plan.probes, counts_it))
        return;
      if (std::exchange(bound, &rules) != &rules) inspector_.bind(view, *rules.obligations);
      if (!inspector_.passes(slot)) found.push_back(neighbour);
    });
  }
  return found;
}

std::optional<Harm> new_violation(const Snapshot& view, const Containers& before,
                                  const Containers& after) {
  for (const Container each : after) {
    if (std::ranges::count(before, each) == 0)
      return Harm{slot_of(view, view.get(each).node), table::node_scope};
  }
  return std::nullopt;
}

std::vector<ViolationChecker::Verdicts> ViolationChecker::distant_verdicts(const Snapshot& view,
                                                                           Container mover) {
  catch_up(view);
  std::vector<Verdicts> found;
  if (watchers_.empty()) return found;
  const Traits traits(view, class_of(view, mover));
  for_each_anchor(traits.facts.tags, traits.facts.labels, [&](std::string_view anchor) {
    for (auto [next, end] = watchers_.equal_range(anchor); next != end; ++next) {
      const Watcher& watcher = next->second;
      if (!counts(watcher.probe->term, traits.newcomer())) continue;
      inspector_.bind(view, *watcher.rules->obligations);
      found.push_back({&watcher, inspector_.passing_nodes()});
    }
  });
  return found;
}

// Members are looked at only where a verdict has changed, which for most moves is nowhere.
std::optional<Harm> ViolationChecker::distant_harm(const Snapshot& view, Container mover,
                                                   std::span<const Verdicts> before) {
  std::optional<Harm> harm;
  for (const auto& [watcher, passed] : before) {
    inspector_.bind(view, *watcher->rules->obligations);
    Bitmap spoilt = passed;
    subtract(spoilt, inspector_.passing_nodes());
    if (!any_bit(spoilt)) continue;
    const Scope scope = watcher->probe->scope;
    for (const auto& entry : watcher->rules->classes_looking_afar) {
      const Class of = table::find_class(view, entry.second);
      if (!of) continue;
      for_each_member(view, of, [&](table::Member member) {
        if (member.container != mover && has_bit(spoilt, member.slot)) harm = {member.slot, scope};
      });
      if (harm) return harm;
    }
  }
  return harm;
}

}  // namespace berth::engine
