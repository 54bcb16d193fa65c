#include "cluster.hpp"

#include <algorithm>
#include <optional>

namespace reference {
namespace {

using Kind = Expression::Kind;
using Space = Target::Space;
using Tally = std::map<std::string, std::int64_t>;  // by domain

const char* const partition_key = "yarn_node_partition/";

template <class Test>
Verdicts for_each_node(const Cluster& cluster, const Test& test) {
  Verdicts verdicts;
  for (const auto& [name, node] : cluster.nodes) verdicts.push_back(test(name, node));
  return verdicts;
}

Verdicts everywhere(const Cluster& cluster, bool verdict) {
  Verdicts verdicts(cluster.nodes.size(), verdict);
  return verdicts;
}

void intersect(Verdicts& verdicts, const Verdicts& other) {
  for (std::size_t i = 0; i < verdicts.size(); ++i) verdicts[i] = verdicts[i] && other[i];
}

void unite(Verdicts& verdicts, const Verdicts& other) {
  for (std::size_t i = 0; i < verdicts.size(); ++i) verdicts[i] = verdicts[i] || other[i];
}

// Empty if the node has none.
std::string domain_of(const Cluster& cluster, const std::string& scope, const std::string& name) {
  if (scope == "node" || scope.empty()) return name;
  const Node& node = cluster.nodes.at(name);
  if (scope == "rack") return node.rack.empty() ? "/default-rack" : node.rack;
  const auto label = node.labels.find(cluster.level_labels.at(scope));
  return label == node.labels.end() ? std::string() : *label->second.begin();
}

Verdicts within(const Cluster& cluster, const std::string& scope, Tally tally, std::int64_t min,
                std::int64_t max) {
  return for_each_node(cluster, [&](const std::string& name, const Node&) {
    const std::string domain = domain_of(cluster, scope, name);
    return !domain.empty() && min <= tally[domain] && tally[domain] <= max;
  });
}

// Puts the asker's name in the place of `self`.
Target resolved(Target target, const Request& asker) {
  if (target.space > Space::not_self) return target;
  if (target.space != Space::not_self) target.space = Space::app_id;
  if (asker.app.empty()) target.space = Space::all;
  target.owner = asker.app;
  return target;
}

bool overlap(const Names& left, const Names& right) {
  return std::ranges::any_of(left, [&](const std::string& name) { return right.contains(name); });
}

bool holds(const Requirement& requirement, const Names& values) {
  using Test = Requirement::Test;
  const Test test = requirement.test;
  const auto is_beyond = [&](const std::string& value) {
    if (value.find_first_not_of("0123456789") != std::string::npos) return false;
    const std::int64_t number = std::stoll(value);
    return test == Test::above ? number > requirement.number : number < requirement.number;
  };
  if (test == Test::above || test == Test::below) return std::ranges::any_of(values, is_beyond);
  if (test == Test::exists || test == Test::missing)
    return values.empty() == (test == Test::missing);
  return overlap(values, requirement.values) == (test == Test::in);
}

bool meets(const Container& container, const Requirement& requirement) {
  Names values;
  if (container.labels.contains(requirement.key)) values = {container.labels.at(requirement.key)};
  const bool is_bare_word = requirement.test <= Requirement::Test::missing;
  if (is_bare_word && container.tags.contains(requirement.key)) values = {"a tag"};
  return holds(requirement, values);
}

bool matches(const Cluster& cluster, const Target& target, const Container& container) {
  if (!target.tag.empty() && target.tag != "*" && !container.tags.contains(target.tag))
    return false;
  for (const Requirement& requirement : target.requirements) {
    if (!meets(container, requirement)) return false;
  }
  if (target.space == Space::app_id) return container.owner() == target.owner;
  if (target.space == Space::not_self) return container.owner() != target.owner;
  if (target.space == Space::all) return true;
  const auto tags = cluster.app_tags.find(container.owner());
  return tags != cluster.app_tags.end() && tags->second.contains(target.owner);
}

// Containers on nodes that have no domain are counted under the empty name.
Tally count(const Cluster& cluster, const std::string& scope, const Target& target) {
  Tally tally;
  for (const auto& [id, container] : cluster.containers) {
    if (matches(cluster, target, container)) ++tally[domain_of(cluster, scope, container.node)];
  }
  return tally;
}

Verdicts evaluate_count(const Cluster& cluster, const Request& asker, const Expression& term,
                        const Target& target) {
  const Tally tally = count(cluster, term.scope, target);
  const bool counts_asker = matches(cluster, target, asker);
  std::int64_t min = term.kind == Kind::cardinality ? term.min : 0;
  std::int64_t max = term.kind == Kind::notin ? 0 : term.max;
  if (term.kind == Kind::in) std::tie(min, max) = std::pair(1, no_bound);
  if (term.kind == Kind::at_most && counts_asker) --max;
  if (min == 1 && max == no_bound && asker.bootstrap && counts_asker && tally.empty()) min = 0;
  return within(cluster, term.scope, tally, min, max);
}

Names label_values(const Node& node, const std::string& key) {
  const auto label = node.labels.find(key);
  return label == node.labels.end() ? Names() : label->second;
}

Verdicts evaluate_attribute(const Cluster& cluster, const Expression& term) {
  Tally tally;
  for (const auto& [name, node] : cluster.nodes) {
    Names values = term.key == partition_key ? Names{node.partition} : label_values(node, term.key);
    if (term.key == "host" && values.empty()) values = {name};
    if (overlap(values, term.values)) ++tally[domain_of(cluster, term.scope, name)];
  }
  const bool wanted = term.kind == Kind::has;
  return within(cluster, term.scope, tally, wanted ? 1 : 0, wanted ? no_bound : 0);
}

Verdicts evaluate_requirement(const Cluster& cluster, const Requirement& requirement) {
  return for_each_node(cluster, [&](const std::string&, const Node& node) {
    return holds(requirement, label_values(node, requirement.key));
  });
}

// The top-level terms of the stored constraints that apply, and of the request's own expression.
std::vector<std::pair<Level, Expression>> terms_for(const Cluster& cluster, const Request& asker) {
  std::vector<std::pair<Level, Expression>> terms;
  const auto add = [&](Level level, const Expression& expression) {
    for (Expression& term : expression.conjuncts()) terms.emplace_back(level, std::move(term));
  };
  for (const auto& [key, expression] : cluster.constraints) {
    if (!key.app.empty() && key.app != asker.app) continue;
    if (!std::ranges::includes(asker.tags, key.source_tags)) continue;
    add(key.app.empty() ? Level::global : Level::app, expression);
  }
  add(Level::request, asker.expression);
  return terms;
}

// How many a `notin` or an `at-most` allows. Nothing for any other term.
std::optional<std::int64_t> limit_of(const Expression& term) {
  if (term.kind == Kind::at_most) return term.max;
  if (term.kind == Kind::notin || (term.kind == Kind::cardinality && term.max == 0)) return 0;
  return std::nullopt;
}

// One rule for each different limit that guarded containers set against the newcomer.
std::map<std::string, Verdicts> guards_against(const Cluster& cluster, const Request& newcomer) {
  std::map<std::string, Verdicts> guards;
  for (const auto& [id, holder] : cluster.containers) {
    if (!holder.guard) continue;
    for (const Expression& term : holder.expression.conjuncts()) {
      const auto limit = limit_of(term);
      if (!limit) continue;
      const Target target = resolved(term.targets[0], holder);
      const std::string home = domain_of(cluster, term.scope, holder.node);
      if (home.empty() || !matches(cluster, target, newcomer)) continue;
      if (count(cluster, term.scope, target)[home] + 1 <= *limit) continue;
      const std::string name =
          term.scope + " " + target.text() + " " + target.owner + " " + std::to_string(*limit);
      intersect(guards.try_emplace(name, everywhere(cluster, true)).first->second,
                for_each_node(cluster, [&](const std::string& node, const Node&) {
                  return domain_of(cluster, term.scope, node) != home;
                }));
    }
  }
  return guards;
}

bool asks_for_partition(const Expression& expression, const std::string& partition) {
  if (expression.kind == Kind::has && expression.key == partition_key) {
    return expression.values.contains(partition);
  }
  return std::ranges::any_of(expression.parts, [&](const Expression& part) {
    return asks_for_partition(part, partition);
  });
}

Rule partition_rule(const Cluster& cluster, const Request& request) {
  const bool named = !request.partition.empty();
  const auto is_open = [&](const std::string&, const Node& node) {
    if (named) return node.partition == request.partition;
    const auto declared = cluster.exclusive.find(node.partition);
    return declared == cluster.exclusive.end() || !declared->second ||
           asks_for_partition(request.expression, node.partition);
  };
  return {named ? Level::request : Level::global, for_each_node(cluster, is_open), named};
}

Verdicts evaluate_spread(const Cluster& cluster, const Request& asker, const Spread& spread,
                         const Verdicts& eligible) {
  const Target target = resolved(spread.target, asker);
  Tally tally = count(cluster, spread.scope, target);
  std::optional<std::int64_t> least;
  std::size_t place = 0;
  for (const auto& [name, node] : cluster.nodes) {
    const std::string domain = domain_of(cluster, spread.scope, name);
    if (!eligible[place++] || domain.empty()) continue;
    least = std::min(least.value_or(no_bound), tally[domain]);
  }
  const int newcomer = matches(cluster, target, asker) ? 1 : 0;
  return within(cluster, spread.scope, tally, 0, least.value_or(0) + spread.max_skew - newcomer);
}

Verdicts has_free(const Cluster& cluster, const std::string& resource, std::int64_t amount) {
  const auto amount_in = [&](const Amounts& amounts) {
    return amounts.contains(resource) ? amounts.at(resource) : 0;
  };
  Tally used;
  for (const auto& [id, container] : cluster.containers) {
    used[container.node] += amount_in(container.resources);
  }
  return for_each_node(cluster, [&](const std::string& name, const Node& node) {
    return used[name] + amount <= amount_in(node.capacity);
  });
}

}  // namespace

Verdicts evaluate(const Cluster& cluster, const Request& asker, const Expression& expression) {
  if (expression.kind == Kind::has || expression.kind == Kind::lacks) {
    return evaluate_attribute(cluster, expression);
  }
  const bool needs_all = expression.kind != Kind::any_of;
  Verdicts verdicts = everywhere(cluster, needs_all);
  for (const Target& target : expression.targets) {
    intersect(verdicts, evaluate_count(cluster, asker, expression, resolved(target, asker)));
  }
  for (const Expression& part : expression.parts) {
    (needs_all ? intersect : unite)(verdicts, evaluate(cluster, asker, part));
  }
  return verdicts;
}

std::vector<Rule> rules_for(const Cluster& cluster, const Request& request) {
  std::vector<Rule> rules;
  Verdicts eligible = everywhere(cluster, true);
  const auto add_node_test = [&](Rule rule) {
    intersect(eligible, rule.verdicts);
    rules.push_back(std::move(rule));
  };
  const auto is_schedulable = [](const std::string&, const Node& node) { return node.schedulable; };
  add_node_test({Level::global, for_each_node(cluster, is_schedulable), false});
  add_node_test(partition_rule(cluster, request));
  for (const Requirement& requirement : request.selector) {
    add_node_test({.verdicts = evaluate_requirement(cluster, requirement)});
  }
  for (const auto& [level, term] : terms_for(cluster, request)) {
    rules.push_back({level, evaluate(cluster, request, term)});
    if (level == Level::request && !term.counts_containers()) {
      intersect(eligible, rules.back().verdicts);
    }
  }
  for (const auto& [name, verdicts] : guards_against(cluster, request)) {
    rules.push_back({Level::global, verdicts, false});
  }
  for (const Spread& spread : request.spreads) {
    rules.push_back({.verdicts = evaluate_spread(cluster, request, spread, eligible)});
  }
  for (const auto& [name, amount] : request.resources) {
    if (amount > 0) rules.push_back({.verdicts = has_free(cluster, name, amount)});
  }
  return rules;
}

std::vector<std::string> answer(const Cluster& cluster, const Request& request) {
  Verdicts passing = everywhere(cluster, true);
  for (const Rule& rule : rules_for(cluster, request)) intersect(passing, rule.verdicts);
  std::vector<std::string> names;
  std::size_t place = 0;
  for (const auto& [name, node] : cluster.nodes) {
    if (passing[place++] && (request.node.empty() || request.node == name)) names.push_back(name);
  }
  return names;
}

bool is_violating(Cluster cluster, const std::string& id) {
  const Container container = cluster.containers.extract(id).mapped();
  Verdicts verdicts = everywhere(cluster, true);
  for (const auto& [level, term] : terms_for(cluster, container)) {
    intersect(verdicts, evaluate(cluster, container, term));
  }
  for (const Requirement& requirement : container.selector) {
    intersect(verdicts, evaluate_requirement(cluster, requirement));
  }
  return !verdicts[std::distance(cluster.nodes.begin(), cluster.nodes.find(container.node))];
}

bool keeps_its_limits(const Cluster& cluster, const Container& container) {
  for (const auto& [level, term] : terms_for(cluster, container)) {
    const auto limit = limit_of(term);
    if (!limit) continue;
    const Target target = resolved(term.targets[0], container);
    auto seen = count(cluster, term.scope, target)[domain_of(cluster, term.scope, container.node)];
    if (term.kind != Kind::at_most && matches(cluster, target, container)) --seen;
    if (seen > *limit) return false;
  }
  return true;
}

}  // namespace reference
