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
  if (target.space > Space::not_self || !target.owner.empty()) return target;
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

bool needs_own_company(const Expression& term) {
  const bool has_a_least =
      term.kind == Kind::in || (term.kind == Kind::cardinality && term.min > 0);
  const auto is_own = [](const Target& target) { return target.space <= Space::not_self; };
  return (has_a_least && std::ranges::any_of(term.targets, is_own)) ||
         std::ranges::any_of(term.parts, needs_own_company);
}

Expression as_read_by_default(Expression expression) {
  for (Target& target : expression.targets) target = resolved(target, {.app = "default"});
  for (Expression& part : expression.parts) part = as_read_by_default(part);
  return expression;
}

// The top-level terms of the stored constraints that apply, and of the request's own expression.
std::vector<std::pair<Level, Expression>> terms_for(const Cluster& cluster, const Request& asker) {
  std::vector<std::pair<Level, Expression>> terms;
  const auto add = [&](Level level, const Expression& expression) {
    for (Expression& term : expression.conjuncts()) terms.emplace_back(level, std::move(term));
  };
  for (const auto& [key, expression] : cluster.constraints) {
    const std::string owner = asker.app.empty() ? "default" : asker.app;
    if (!key.app.empty() && key.app != owner) continue;
    if (!std::ranges::includes(asker.tags, key.source_tags)) continue;
    if (!key.app.empty()) {
      add(Level::app, asker.app.empty() ? as_read_by_default(expression) : expression);
      continue;
    }
    for (const Expression& term : expression.conjuncts()) {
      if (asker.app.empty() && needs_own_company(term))
        add(Level::global, as_read_by_default(term));
      add(Level::global, term);
    }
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

// The request's tests of a node's labels and partition.
Verdicts selected_nodes(const Cluster& cluster, const Request& request) {
  Verdicts selected = partition_rule(cluster, request).verdicts;
  for (const Requirement& requirement : request.selector) {
    intersect(selected, evaluate_requirement(cluster, requirement));
  }
  for (const Expression& term : request.expression.conjuncts()) {
    if (!term.counts_containers()) intersect(selected, evaluate(cluster, request, term));
  }
  return selected;
}

bool tolerates_all(const Request& request, const Node& node) {
  return untolerated_taints(node, request, {"NoSchedule", "NoExecute"}) == 0;
}

bool has_policy(const Spread& spread) {
  return spread.honors_affinity || spread.honors_taints;
}

Names eligible_nodes(const Cluster& cluster, const Request& asker, const Spread& spread) {
  const Verdicts selected = selected_nodes(cluster, asker);
  Names eligible;
  std::size_t place = 0;
  for (const auto& [name, node] : cluster.nodes) {
    const bool is_selected = selected[place++];
    bool counts = is_selected && node.schedulable && tolerates_all(asker, node);
    if (has_policy(spread)) {
      counts = (is_selected || !spread.honors_affinity.value_or(true)) &&
               (tolerates_all(asker, node) || !spread.honors_taints.value_or(false));
      for (const Spread& other : asker.spreads) {
        if (other.soft == spread.soft && domain_of(cluster, other.scope, name).empty())
          counts = false;
      }
    }
    if (counts && !domain_of(cluster, spread.scope, name).empty()) eligible.insert(name);
  }
  return eligible;
}

Tally count(Cluster cluster, const Request& asker, const Spread& spread) {
  const Names eligible = eligible_nodes(cluster, asker, spread);
  std::erase_if(cluster.containers, [&](const auto& entry) {
    return has_policy(spread) && !eligible.contains(entry.second.node);
  });
  return count(cluster, spread.scope, resolved(spread.target, asker));
}

Numbers by_node(const Cluster& cluster, const std::string& scope, Tally tally) {
  Numbers counts;
  for (const auto& [name, node] : cluster.nodes) {
    const std::string domain = domain_of(cluster, scope, name);
    if (!domain.empty()) counts[name] = static_cast<double>(tally[domain]);
  }
  return counts;
}

Verdicts evaluate_spread(const Cluster& cluster, const Request& asker, const Spread& spread) {
  Tally tally = count(cluster, asker, spread);
  Names domains;
  std::int64_t least = no_bound;
  for (const std::string& name : eligible_nodes(cluster, asker, spread)) {
    least = std::min(least, tally[*domains.insert(domain_of(cluster, spread.scope, name)).first]);
  }
  if (std::ssize(domains) < spread.min_domains) least = 0;
  const int newcomer = matches(cluster, resolved(spread.target, asker), asker) ? 1 : 0;
  return within(cluster, spread.scope, tally, 0, least + spread.max_skew - newcomer);
}

Verdicts has_free(const Cluster& cluster, const std::string& resource, std::int64_t amount) {
  const Numbers free = free_amounts(cluster, resource);
  return for_each_node(cluster, [&](const std::string& name, const Node&) {
    return free.at(name) >= static_cast<double>(amount);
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
  const auto is_schedulable = [](const std::string&, const Node& node) { return node.schedulable; };
  const auto is_tolerable = [&](const std::string&, const Node& node) {
    return tolerates_all(request, node);
  };
  rules.push_back({Level::global, for_each_node(cluster, is_schedulable), false});
  rules.push_back({Level::global, for_each_node(cluster, is_tolerable), false});
  rules.push_back(partition_rule(cluster, request));
  for (const Requirement& requirement : request.selector) {
    rules.push_back({.verdicts = evaluate_requirement(cluster, requirement)});
  }
  for (const auto& [level, term] : terms_for(cluster, request)) {
    rules.push_back({level, evaluate(cluster, request, term)});
  }
  for (const auto& [name, verdicts] : guards_against(cluster, request)) {
    rules.push_back({Level::global, verdicts, false});
  }
  for (const Spread& spread : request.spreads) {
    if (!spread.soft) rules.push_back({.verdicts = evaluate_spread(cluster, request, spread)});
  }
  for (const auto& [name, amount] : request.resources) {
    if (amount > 0) rules.push_back({.verdicts = has_free(cluster, name, amount)});
  }
  return rules;
}

std::map<std::string, Names> domains_of(const Cluster& cluster, const std::string& scope) {
  std::map<std::string, Names> domains;
  for (const auto& [name, node] : cluster.nodes)
    domains[domain_of(cluster, scope, name)].insert(name);
  domains.erase("");
  return domains;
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

Numbers counts_for(const Cluster& cluster, const Request& asker, const std::string& scope,
                   const Target& target) {
  return by_node(cluster, scope, count(cluster, scope, resolved(target, asker)));
}

Numbers counts_for(const Cluster& cluster, const Request& asker, const Spread& spread) {
  return by_node(cluster, spread.scope, count(cluster, asker, spread));
}

Numbers free_amounts(const Cluster& cluster, const std::string& resource) {
  const auto amount_in = [&](const Amounts& amounts) {
    return amounts.contains(resource) ? static_cast<double>(amounts.at(resource)) : 0;
  };
  Numbers free;
  for (const auto& [name, node] : cluster.nodes) free[name] = amount_in(node.capacity);
  for (const auto& [id, container] : cluster.containers) {
    free[container.node] = std::max(free[container.node] - amount_in(container.resources), 0.0);
  }
  return free;
}

int untolerated_taints(const Node& node, const Request& request, const Names& effects) {
  const auto covers = [](const std::string& told, const std::string& had) {
    return told.empty() || told == had;
  };
  int found = 0;
  for (const Taint& taint : node.taints) {
    const bool tolerated = std::ranges::any_of(request.tolerations, [&](const Taint& each) {
      return covers(each.key, taint.key) && covers(each.value, taint.value) &&
             covers(each.effect, taint.effect);
    });
    found += effects.contains(taint.effect) && !tolerated ? 1 : 0;
  }
  return found;
}

bool is_violating(Cluster cluster, const std::string& id) {
  const Container container = cluster.containers.extract(id).mapped();
  if (untolerated_taints(cluster.nodes.at(container.node), container, {"NoExecute"}) > 0)
    return true;
  Verdicts verdicts = everywhere(cluster, true);
  for (const auto& [level, term] : terms_for(cluster, container)) {
    intersect(verdicts, evaluate(cluster, container, term));
  }
  for (const Requirement& requirement : container.selector) {
    intersect(verdicts, evaluate_requirement(cluster, requirement));
  }
  return !verdicts[std::distance(cluster.nodes.begin(), cluster.nodes.find(container.node))];
}

bool keeps_its_spreads(const Cluster& others, const Container& container) {
  const auto place = std::distance(others.nodes.begin(), others.nodes.find(container.node));
  return std::ranges::all_of(container.spreads, [&](const Spread& spread) -> bool {
    return spread.soft || evaluate_spread(others, container, spread)[place];
  });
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
