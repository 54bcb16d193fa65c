#include "mirror.hpp"

#include <fmt/core.h>

namespace berth::test {
namespace {

std::vector<std::string> listed(const reference::Names& names) {
  return {names.begin(), names.end()};
}

Resources to_berth(const reference::Amounts& amounts) {
  Resources resources;
  for (const auto& [name, amount] : amounts) resources[name] = amount;
  return resources;
}

Constraint to_berth(const reference::ConstraintKey& key, std::string expression) {
  return {.app = key.app,
          .source_tags = listed(key.source_tags),
          .name = key.name,
          .expression = std::move(expression)};
}

std::optional<NodePolicy> to_policy(std::optional<bool> honors) {
  if (!honors) return std::nullopt;
  return *honors ? NodePolicy::honor : NodePolicy::ignore;
}

std::optional<TaintEffect> to_effect(const std::string& name) {
  if (name.empty()) return std::nullopt;
  if (name == "PreferNoSchedule") return TaintEffect::prefer_no_schedule;
  return name == "NoExecute" ? TaintEffect::no_execute : TaintEffect::no_schedule;
}

}  // namespace

Request to_berth(const reference::Request& request) {
  Request made{.app = request.app,
               .tags = listed(request.tags),
               .expression = request.expression.text(),
               .selector = request.selector_text(),
               .resources = to_berth(request.resources),
               .bootstrap = request.bootstrap,
               .guard = request.guard,
               .labels = {request.labels.begin(), request.labels.end()},
               .precedence = request.precedence};
  if (!request.partition.empty()) made.partition = request.partition;
  for (const reference::Spread& each : request.spreads) {
    made.spread.push_back({.scope = each.scope,
                           .tag = each.target.text(),
                           .max_skew = each.max_skew,
                           .soft = each.soft,
                           .min_domains = each.min_domains,
                           .node_affinity_policy = to_policy(each.honors_affinity),
                           .node_taints_policy = to_policy(each.honors_taints)});
  }
  for (const auto& [key, value, effect] : request.tolerations) {
    made.tolerations.push_back({key, value.empty(), value, to_effect(effect)});
  }
  return made;
}

void Mirror::put_node(const std::string& name, const reference::Node& node) {
  Labels labels;
  for (const auto& [key, values] : node.labels) {
    for (const auto& value : values) labels.emplace(key, value);
  }
  std::vector<Taint> taints;
  taints.reserve(node.taints.size());
  for (const auto& [key, value, effect] : node.taints)
    taints.push_back({key, value, *to_effect(effect)});
  producer_.put_node({.name = name,
                      .rack = node.rack,
                      .partition = node.partition,
                      .labels = labels,
                      .capacity = to_berth(node.capacity),
                      .schedulable = node.schedulable,
                      .taints = taints});
  model_.nodes[name] = node;
}

void Mirror::remove_node(const std::string& name) {
  producer_.remove_node(name);
  std::erase_if(model_.containers, [&](const auto& entry) { return entry.second.node == name; });
  model_.nodes.erase(name);
}

void Mirror::put_level(const std::string& name) {
  producer_.put_level({.name = name, .label = name});
  model_.level_labels[name] = name;
}

void Mirror::put_partition(const std::string& name, bool exclusive) {
  producer_.put_partition({.name = name, .exclusive = exclusive});
  model_.exclusive[name] = exclusive;
}

void Mirror::put_application(const std::string& id, const reference::Names& tags) {
  producer_.put_application({.id = id, .tags = listed(tags)});
  model_.app_tags[id] = tags;
}

void Mirror::remove_application(const std::string& id) {
  producer_.remove_application(id);
  std::erase_if(model_.containers, [&](const auto& entry) { return entry.second.owner() == id; });
  std::erase_if(model_.constraints, [&](const auto& entry) { return entry.first.app == id; });
  model_.app_tags.erase(id);
}

void Mirror::put_constraint(const reference::ConstraintKey& key,
                            const reference::Expression& expression) {
  producer_.put_constraint(to_berth(key, expression.text()));
  model_.constraints[key] = expression;
}

void Mirror::remove_constraint(const reference::ConstraintKey& key) {
  producer_.remove_constraint(to_berth(key, {}));
  model_.constraints.erase(key);
}

std::string Mirror::allocate(const reference::Container& container) {
  std::string id = fmt::format("made-{}", allocated_++);
  producer_.allocate({.id = id,
                      .app = container.app,
                      .node = container.node,
                      .tags = listed(container.tags),
                      .resources = to_berth(container.resources),
                      .expression = container.expression.text(),
                      .selector = container.selector_text(),
                      .bootstrap = container.bootstrap,
                      .guard = container.guard,
                      .labels = {container.labels.begin(), container.labels.end()},
                      .precedence = container.precedence});
  model_.containers[id] = container;
  return id;
}

void Mirror::update(const std::string& id, const reference::Container& like) {
  producer_.update({.id = id,
                    .tags = listed(like.tags),
                    .labels = ContainerLabels(like.labels.begin(), like.labels.end()),
                    .resources = to_berth(like.resources)});
  reference::Container& known = model_.containers.at(id);
  known.tags = like.tags;
  known.labels = like.labels;
  known.resources = like.resources;
}

void Mirror::release(const std::string& id) {
  producer_.release(id);
  model_.containers.erase(id);
}

void Mirror::adopt(const Allocation& allocation, reference::Request request) {
  request.node = allocation.node;
  model_.containers[allocation.id] = std::move(request);
}

void Mirror::adopt(const Move& move) {
  model_.containers.at(move.id).node = move.to;
}

void Mirror::forget(const std::string& id) {
  model_.containers.erase(id);
}

std::string Mirror::text() const {
  std::string lines;
  const auto add_names = [&](std::string_view what, const reference::Names& names) {
    for (const auto& name : names) lines += fmt::format(" {}={}", what, name);
  };
  for (const auto& [name, node] : model_.nodes) {
    lines += fmt::format("\nnode {} rack '{}' partition '{}' schedulable {}", name, node.rack,
                         node.partition, node.schedulable);
    for (const auto& [key, values] : node.labels) add_names(key, values);
    for (const auto& [key, value, effect] : node.taints)
      lines += fmt::format(" taint {}={}:{}", key, value, effect);
    for (const auto& [key, amount] : node.capacity) lines += fmt::format(" {}={}", key, amount);
  }
  for (const auto& [id, tags] : model_.app_tags) {
    lines += "\napplication " + id;
    add_names("tag", tags);
  }
  for (const auto& [name, exclusive] : model_.exclusive) {
    lines += fmt::format("\npartition {} exclusive {}", name, exclusive);
  }
  for (const auto& [key, expression] : model_.constraints) {
    lines += fmt::format("\nconstraint of '{}' {}", key.app, expression.text());
    add_names("source_tag", key.source_tags);
  }
  for (const auto& [id, held] : model_.containers) {
    lines += fmt::format("\n{} of precedence {}: {}", id, held.precedence, held.text());
  }
  return lines;
}

}  // namespace berth::test
