#include "generator.hpp"

#include <algorithm>

namespace berth::test {
namespace {

using reference::Expression;
using Kind = Expression::Kind;
using Space = reference::Target::Space;

const std::vector<std::string> systems = {"linux", "bsd", "plan9"};
const std::vector<std::string> app_tags = {"prod", "batch"};
const std::vector<std::string> taint_keys = {"gpu", "spot"};
const std::vector<std::string> effects = {"NoSchedule", "PreferNoSchedule", "NoExecute"};
// One key is also a tag.
const std::map<std::string, std::vector<std::string>> container_labels = {
    {"a", {"x"}}, {"role", {"web", "db", "cache"}}, {"v", {"1", "2", "new"}}};

}  // namespace

// At least one.
reference::Names Generator::some_of(const std::vector<std::string>& names) {
  reference::Names some = {pick(names)};
  while (one_in(4)) some.insert(pick(names));
  return some;
}

reference::Node Generator::node() {
  reference::Node made{.schedulable = !one_in(2 * words_.rarity)};
  if (!one_in(12)) made.rack = numbered("/r", words_.racks);
  if (one_in(words_.rarity)) made.partition = numbered("p", 2);
  if (!one_in(6)) made.labels["zone"] = some_of({"z0", "z1", "z2"});
  if (!one_in(6)) made.labels["shelf"] = {numbered("s", words_.shelves)};
  if (!one_in(4)) made.labels["os"] = some_of(systems);
  if (one_in(2)) made.labels["cores"] = some_of({"2", "8", "16", "64", "many"});
  if (one_in(10)) made.labels["host"] = {numbered("n", words_.nodes)};
  if (!one_in(10)) made.capacity["cpu"] = 2 + below(7);
  if (!one_in(4)) made.capacity["memory"] = below(8);
  for (const auto& key : taint_keys) {
    if (words_.has_taints && one_in(4))
      made.taints.push_back({key, one_in(3) ? "" : numbered("v", 2), pick(effects)});
  }
  return made;
}

std::string Generator::scope() {
  const auto& levels = mirror_.model().level_labels;
  if (!levels.empty() && one_in(4)) return pick(levels).first;
  return one_in(2) ? "node" : "rack";
}

reference::Target Generator::target() {
  reference::Target made{.space = one_in(4) ? Space::all : static_cast<Space>(below(6)),
                         .tag = one_in(8) ? "*" : pick(words_.tags)};
  if (made.space == Space::app_id) made.owner = numbered("app", 3);
  if (made.space == Space::app_tag) made.owner = pick(app_tags);
  if (words_.has_labels && !one_in(4)) {
    made.tag.clear();
    do made.requirements.push_back(container_requirement());
    while (one_in(2));
  }
  return made;
}

reference::Requirement Generator::container_requirement() {
  using Test = reference::Requirement::Test;
  const auto test = one_in(2) ? Test::in : static_cast<Test>(below(6));
  if (test >= Test::above) return {.test = test, .key = "v", .number = 1 + below(2)};
  const auto [key, values] = pick(container_labels);
  if (test >= Test::in) return {.test = test, .key = key, .values = some_of(values)};
  return {.test = test, .key = one_in(2) ? key : pick(words_.tags)};
}

Expression Generator::count_term() {
  Expression term{.kind = static_cast<Kind>(below(4)), .scope = scope(), .targets = {target()}};
  if (one_in(8)) term.targets.push_back(target());
  term.max = one_in(8) ? reference::no_bound : pick(words_.bounds);
  term.min = one_in(2) ? 0 : std::min<std::int64_t>(pick(words_.bounds), term.max);
  return term;
}

Expression Generator::attribute_term() {
  Expression term{.kind = one_in(2) ? Kind::has : Kind::lacks};
  if (one_in(6)) {
    term.key = "yarn_node_partition/";
    term.values = some_of({"p0", "p1"});
    return term;
  }
  if (!one_in(3)) term.scope = scope();
  term.key = one_in(3) ? "host" : "os";
  term.values = term.key == "os"
                    ? some_of(systems)
                    : reference::Names{numbered("n", words_.nodes), numbered("n", words_.nodes)};
  return term;
}

Expression Generator::expression(int depth) {
  if (depth == 0 || !one_in(2)) return one_in(5) ? attribute_term() : count_term();
  Expression group{.kind = one_in(2) ? Kind::all_of : Kind::any_of};
  while (group.parts.size() < 2 || one_in(4)) group.parts.push_back(expression(depth - 1));
  // Two ranges on one column are what the optimiser rewrites.
  if (!group.parts[0].targets.empty() && one_in(3)) {
    Expression twin = count_term();
    twin.scope = group.parts[0].scope;
    twin.targets = group.parts[0].targets;
    group.parts.back() = twin;
  }
  return group;
}

reference::Requirement Generator::requirement() {
  using Test = reference::Requirement::Test;
  const auto test = static_cast<Test>(below(6));
  if (test < Test::above) return {.test = test, .key = "os", .values = some_of(systems)};
  return {.test = test, .key = "cores", .number = pick(std::vector{2, 8, 20})};
}

reference::Container Generator::container(const std::string& node) {
  reference::Container made{.app = numbered("app", 3), .node = node};
  if (!one_in(10)) made.tags = some_of(words_.tags);
  if (one_in(2)) made.resources["cpu"] = below(5);
  if (one_in(5)) made.resources["memory"] = below(4);
  for (const auto& [key, values] : container_labels) {
    if (words_.has_labels && !one_in(4)) made.labels[key] = pick(values);
  }
  return made;
}

reference::Request Generator::request() {
  const auto rarely = [&] { return one_in(words_.rarity); };
  reference::Request made = container({});
  if (rarely()) made.app.clear();
  if (!one_in(8)) made.expression = expression();
  while (rarely()) made.selector.push_back(requirement());
  if (rarely() && one_in(2)) made.partition = numbered("p", 2);
  while (one_in(5)) made.spreads.push_back({scope(), target(), 1 + below(2)});
  made.bootstrap = one_in(3);
  made.guard = one_in(4);
  if (words_.has_taints) add_taint_options(made);
  return made;
}

void Generator::add_taint_options(reference::Request& request) {
  while (one_in(2)) {
    reference::Taint& toleration = request.tolerations.emplace_back();
    if (!one_in(6)) toleration.key = pick(taint_keys);
    if (!toleration.key.empty() && one_in(2)) toleration.value = numbered("v", 2);
    if (one_in(2)) toleration.effect = pick(effects);
  }
  if (one_in(2)) request.spreads.push_back({scope(), target(), 1 + below(2)});
  for (reference::Spread& spread : request.spreads) {
    spread.soft = one_in(3);
    if (one_in(3)) spread.min_domains = 1 + below(5);
    if (one_in(2)) spread.honors_affinity = one_in(2);
    if (one_in(2)) spread.honors_taints = one_in(2);
  }
}

reference::Score Generator::score_input(bool whole) {
  const auto function =
      pick(std::vector<std::string>{"", "free", "capacity", "need", "count", "count", "holds"});
  if (function.empty()) return {.number = below(13) / (whole ? 1.0 : 10.0)};
  if (function == "count") return {.function = function, .name = scope(), .target = target()};
  if (function == "holds") return {.function = function, .expression = expression(1)};
  return {.function = function,
          .name = pick(std::vector<std::string>{"cpu", "cpu", "memory", "absent"})};
}

// A divisor is whole, or rounding could decide whether it is zero.
reference::Score Generator::score(bool whole, int depth) {
  if (depth == 0 || one_in(5)) return score_input(whole);
  reference::Score made{.function =
                            pick(std::vector<std::string>{"+", "-", "-", "*", "min", "max", "abs",
                                                          "highest", "lowest", whole ? "+" : "/"})};
  made.parts.push_back(score(whole, depth - 1));
  if (made.function == "abs" || made.function.ends_with("est") ||
      (made.function == "-" && one_in(3)))
    return made;
  const bool divides = made.function == "/";
  do made.parts.push_back(score(whole || divides, divides ? 1 : depth - 1));
  while (made.function != "*" && one_in(4));
  return made;
}

void Generator::add_nodes() {
  for (int i = 0; i < words_.nodes; ++i) mirror_.put_node("n" + std::to_string(i), node());
}

void Generator::change_policy() {
  const auto& constraints = mirror_.model().constraints;
  switch (below(8)) {
    case 0:
      return mirror_.put_level(one_in(2) ? "zone" : "shelf");
    case 1: {
      const std::string partition = numbered("p", 2);
      return mirror_.put_partition(partition, one_in(2));
    }
    case 2: {
      const reference::ConstraintKey key{
          .app = one_in(2) ? "" : numbered("app", 3),
          .source_tags = one_in(4) ? reference::Names() : some_of(words_.tags),
          .name = one_in(2) ? "" : "named"};
      return mirror_.put_constraint(key, expression(1));
    }
    case 3:
    case 4:
      if (!constraints.empty()) mirror_.remove_constraint(pick(constraints).first);
      return;
    default: {
      const std::string app = numbered("app", 3);
      if (one_in(6)) return mirror_.remove_application(app);
      mirror_.put_application(app, one_in(4) ? reference::Names() : some_of(app_tags));
    }
  }
}

void Generator::change() {
  const reference::Cluster& model = mirror_.model();
  const int roll = below(20);
  if (roll < 3 || model.nodes.empty()) {
    const std::string name = numbered("n", words_.nodes);
    mirror_.put_node(name, node());
  } else if (roll < 4) {
    if (model.nodes.size() > 1) mirror_.remove_node(some_node());
  } else if (roll < 8) {
    change_policy();
  } else if (roll < 11) {
    if (!model.containers.empty()) mirror_.release(pick(model.containers).first);
  } else if (roll < 13 && words_.has_labels && !model.containers.empty()) {
    const std::string id = pick(model.containers).first;
    mirror_.update(id, container({}));
  } else {
    reference::Container made = container(some_node());
    if (roll >= 17) {
      made.expression = expression(1);
      if (one_in(4)) made.selector = {requirement()};
      made.guard = one_in(2);
      made.bootstrap = one_in(3);
    }
    mirror_.allocate(made);
  }
}

}  // namespace berth::test
