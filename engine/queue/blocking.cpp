#include "blocking.hpp"

#include <set>

#include "constraint/optimiser.hpp"

namespace berth::engine {
namespace {

using constraint::all_of;
using constraint::any_of;
using constraint::counts_containers;
using constraint::leaf;
using constraint::Namespace;
using constraint::Subject;

constexpr std::size_t most_watched_racks = 16;
constexpr std::ptrdiff_t most_trials = 16;  // Each trial is a search.

// The order is from what many requests have in common to what few do.
enum class Rarity : std::uint8_t { size, node_facts, shared_counts, own_counts, locality };

struct Condition {
  Rarity rarity;
  Tree tree;
};

bool is_by_rack(const Term& term) {
  return term.scope == constraint::rack_scope;
}

// A cap on all containers is a resource by another name: any release changes it.
bool tests_room(const Term& term) {
  const bool nearby = term.scope == constraint::node_scope || is_by_rack(term);
  return term.subject == Subject::resource ||
         (term.subject == Subject::tag && term.space == Namespace::all && term.name == any_tag &&
          nearby);
}

// Returns the racks of the slots, or just any_rack if they are too many to be worth telling apart.
std::vector<Index> racks_of(const Snapshot& view, const Bitmap& slots) {
  std::set<Index> racks;
  // The eight slots of a group are in one rack.
  for (Slot slot = next_bit(slots); slot != table::nowhere;
       slot = next_bit(slots, (slot | 7) + 1)) {
    racks.insert(table::index_in(view, table::rack_scope, slot));
    if (racks.size() > most_watched_racks) return {any_rack};
  }
  return {racks.begin(), racks.end()};
}

// Returns an amount that fits wherever either does. On devices 2 may fit, and 1.5 never does.
Quantity lower_bound_of(Quantity first, Quantity second) {
  const std::int64_t least = std::min(first, second).thousandths();
  const bool rounds = first != second && !table::suits_devices(least);
  return Quantity::from_thousandths(least - (rounds ? least % table::whole_device : 0));
}

// Returns what a container needs, whichever entry it is granted by.
std::vector<Condition> least_size(const RequestCopy& demand) {
  std::vector<Condition> needs;
  for (auto [name, least] : demand.anywhere.shape->query().request().resources) {
    for (Shape* shape : demand.shapes)
      least = lower_bound_of(least, value_or_default(shape->query().request().resources, name));
    if (least == Quantity()) continue;
    const Term term{.subject = Subject::resource, .name = name, .min = least.thousandths()};
    needs.push_back({Rarity::size, leaf(term)});
  }
  return needs;
}

// Expresses what is left of a request's hosts and racks as trees. The trees find out for themselves
// whether a name is a host's or a rack's, so that they stay true as nodes come and go.
class Reach {
 public:
  Reach(const Snapshot& view, const RequestCopy& demand, Locality worst)
      : demand_(demand), worst_(worst) {
    for (const RequestCopy::Place& place : demand.places) {
      if (demand.has_left(view, place.name)) left_.push_back(&place);
    }
  }

  [[nodiscard]] Tree nodes() const { return any_of({by_name(left_), off_switch()}); }

  // Returns whether a host or a rack that is left has a size or constraints of its own.
  [[nodiscard]] bool has_own_terms() const {
    const auto differs = [&](const auto* place) { return place->shape != demand_.anywhere.shape; };
    return std::ranges::any_of(left_, differs);
  }

  // Returns those of nodes() that pass all the terms of an entry that allows them.
  [[nodiscard]] Tree nodes_that_suit(const Snapshot& view) const {
    std::map<Shape*, Places> by_shape;
    for (const RequestCopy::Place* place : left_) by_shape[place->shape.get()].push_back(place);
    Tree either = any_of({all_of({off_switch(), demand_.anywhere.shape->query().tree()})});
    for (const auto& [shape, places] : by_shape) {
      if (!shape->refresh(view)) continue;
      either.children.push_back(all_of({by_name(places), shape->query().tree()}));
    }
    return either;
  }

 private:
  using Places = std::vector<const RequestCopy::Place*>;

  static Term named(Subject subject, const Places& places, std::optional<bool> relaxed = {}) {
    Term term{.subject = subject};
    for (const RequestCopy::Place* place : places) {
      if (!relaxed || place->relaxed == *relaxed) term.values.push_back(place->name);
    }
    return term;
  }

  [[nodiscard]] Tree by_name(const Places& places) const {
    Tree hosts =
        all_of({leaf(named(Subject::node_name, places)), leaf(named(Subject::rack_name, left_))});
    if (worst_ == Locality::node_local) return hosts;
    return any_of({std::move(hosts), leaf(named(Subject::rack_name, places, true))});
  }

  [[nodiscard]] Tree off_switch() const {
    if (worst_ != Locality::off_switch || !demand_.anywhere.relaxed) return any_of({});
    Term barred = named(Subject::rack_name, left_, false);
    barred.min = barred.max = 0;
    return barred.values.empty() ? Tree{} : leaf(std::move(barred));
  }

  const RequestCopy& demand_;
  Locality worst_;
  Places left_;
};

Rarity rarity_of(const Tree& tree) {
  const auto is_own = [](const Term& term) {
    return term.space == Namespace::app_id || term.space == Namespace::not_self;
  };
  if (has_term(tree, is_own)) return Rarity::own_counts;
  return has_term(tree, counts_containers) ? Rarity::shared_counts : Rarity::node_facts;
}

// Returns whether a clause of the `*` entry is known to bind the hosts and racks too. An entry that
// has its own expression may name a partition, and so be let into it.
bool binds_every_entry(const Clause& clause, const Reach& reach) {
  if (clause.kind == Clause::Kind::partition || clause.kind == Clause::Kind::exclusive)
    return !reach.has_own_terms();
  return clause.kind != Clause::Kind::resource;
}

// Returns all that a node must pass, except being schedulable, with the commonest first.
std::vector<Condition> conditions_of(const Snapshot& view, const RequestCopy& demand,
                                     Locality worst) {
  Shape& shape = *demand.anywhere.shape;
  if (!shape.refresh(view)) return {{Rarity::node_facts, any_of({})}};
  const Reach reach(view, demand, worst);
  std::vector<Condition> conditions = least_size(demand);
  for (const Clause& clause : shape.query().merged().clauses) {
    if (clause.kind == Clause::Kind::cordon || !binds_every_entry(clause, reach)) continue;
    conditions.push_back({rarity_of(clause.tree), clause.tree});
  }
  std::ranges::sort(conditions, [](const Condition& left, const Condition& right) {
    if (left.rarity != right.rarity) return left.rarity < right.rarity;
    return std::is_lt(compare(left.tree, right.tree));
  });
  const Tree suitable = reach.has_own_terms() ? reach.nodes_that_suit(view) : Tree{};
  for (const Tree& tree : {optimise(reach.nodes()), optimise(suitable)}) {
    for (Tree& part : conjuncts(tree)) conditions.push_back({Rarity::locality, std::move(part)});
  }
  return conditions;
}

// Only a schedulable node passes the result.
Tree conjunction(std::span<const Condition> conditions) {
  std::vector<Tree> parts = transformed(conditions, &Condition::tree);
  parts.push_back(leaf({.subject = Subject::schedulable}));
  return optimise(all_of(std::move(parts)));
}

}  // namespace

// A not-self count changes only with the `all` count, which is its first selection.
std::vector<Signal> rises_for(const Plan& plan) {
  std::vector<Signal> signals;
  for (const Probe& probe : plan.probes) {
    if (!counts_containers(probe.term) || probe.term.min <= 0) continue;
    std::ranges::transform(probe.selections[0].signal_subjects(), std::back_inserter(signals),
                           table::rise_of);
  }
  return signals;
}

BlockingCondition::BlockingCondition(const Tree& tree, std::span<const std::string> levels)
    : plan_(tree, levels) {
  std::vector<Tree> parts = conjuncts(tree);
  const auto is_about_room = [](const Tree& part) { return has_term(part, tests_room); };
  for (const Tree& part : parts)
    room_is_by_rack_ |= is_about_room(part) && has_term(part, is_by_rack);
  tests_room_ = std::erase_if(parts, is_about_room) > 0;
  where_ = Plan(all_of(std::move(parts)), levels);
}

Watch BlockingCondition::watch(Evaluator& evaluator, const Snapshot& view) const {
  Watch watch{.signals = rises_for(plan_)};
  watch.signals.push_back(table::node_changed);
  const auto watch_fall = [&](const Probe& probe) {
    if (!counts_containers(probe.term) || probe.term.max >= constraint::unbounded) return;
    std::ranges::transform(probe.selections[0].signal_subjects(), std::back_inserter(watch.signals),
                           table::fall_of);
  };
  for (const Probe& probe : where_.probes) watch_fall(probe);
  for (const Probe& probe : plan_.probes) {
    if (probe.scope > table::rack_scope) watch_fall(probe);
  }
  if (tests_room_) watch.racks = racks_of(view, evaluator.nodes_where(view, where_));
  return watch;
}

bool BlockingCondition::may_have_room(Evaluator& evaluator, const Snapshot& view,
                                      std::span<const Slot> released) const {
  if (room_is_by_rack_) return true;
  Binding binding;
  evaluator.bind(binding, view, plan_);
  return std::ranges::any_of(released, [&](Slot slot) { return evaluator.holds(binding, slot); });
}

Tree first_condition(const RequestCopy& demand) {
  std::vector<Condition> conditions = least_size(demand);
  const std::string name = demand.anywhere.shape->query().request().partition.value_or("");
  const Term partition{.subject = Subject::partition, .values = {name}};
  if (!name.empty()) conditions.push_back({Rarity::node_facts, leaf(partition)});
  return conjunction(conditions);
}

std::optional<Diagnosis> diagnose(Evaluator& evaluator, const Locator& locator,
                                  const Snapshot& view, const RequestCopy& demand) {
  const Confinement confinement{.end_of_wait = locator.end_of_wait(view, demand),
                                .holds_out_for = locator.worst_locality(view, demand)};
  Diagnosis found{.levels = level_names(view)};
  const auto blocks = [&](const Tree& tree) {
    return !evaluator.holds_anywhere(view, Plan(tree, found.levels));
  };
  auto conditions = conditions_of(view, demand, confinement.holds_out_for);
  // The rarest conditions are dropped first, for as long as the rest still let no node pass.
  const std::ptrdiff_t stride = (std::ssize(conditions) + most_trials - 1) / most_trials;
  for (std::ptrdiff_t end = std::ssize(conditions); end > 0; end -= stride) {
    std::vector<Condition> rest = conditions;
    rest.erase(rest.begin() + (end - std::min(end, stride)), rest.begin() + end);
    if (blocks(conjunction(rest))) conditions = std::move(rest);
  }
  found.condition = conjunction(conditions);
  // A node that has its own rack's name passes the trees, and is no host to the locator.
  if (!blocks(found.condition)) return std::nullopt;
  found.watch = BlockingCondition(found.condition, found.levels).watch(evaluator, view);
  const bool reach_may_widen = confinement.end_of_wait || demand.anywhere.relaxed;
  if (reach_may_widen && !conditions.empty() && conditions.back().rarity == Rarity::locality) {
    found.confinement = confinement;
  }
  return found;
}

}  // namespace berth::engine
