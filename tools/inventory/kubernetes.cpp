// The Nodes among what kubectl prints as JSON or YAML.

#include <fmt/ranges.h>
#include <berth/error.hpp>
#include <berth/limits.hpp>

#include <algorithm>
#include <set>

#include "document.hpp"
#include "objects.hpp"
#include "readers.hpp"

namespace berth::inventory {
namespace {

using document::Field;
using document::within;

std::string read_name(const Field& field) {
  const std::string& text = field.text();
  return within(field, [&] { return checked_name(text); });
}

Labels read_labels(const Field& field) {
  Labels labels;
  for (const Field& label : field.entries()) {
    const std::string& value = label.text();
    within(label, [&] { labels.emplace(checked_name(label.key()), checked_value(value)); });
  }
  return labels;
}

// As in the API server, `allocatable` defaults to `capacity`.
std::optional<Resources> read_resources(const Field& status, bool clamp) {
  const Field field = status[status["allocatable"].is_null() ? "capacity" : "allocatable"];
  if (field.is_null()) return std::nullopt;
  Resources resources;
  for (const Field& resource : field.entries()) {
    const std::string amount =
        document::kubectl_literal(resource.value()).value_or(resource.text());
    within(resource, [&] {
      resources.emplace(checked_name(resource.key()),
                        clamp ? clamped_quantity(amount) : Quantity(amount));
    });
  }
  return resources;
}

TaintEffect read_effect(const Field& field) {
  if (const auto effect = effect_named(field.text())) return *effect;
  field.refuse("expected NoSchedule, NoExecute or PreferNoSchedule, not " + quote(field.text()));
}

bool is_tolerated(const Field& taint, const std::vector<std::string>& tolerate) {
  const std::string_view key = taint["key"].text();
  const std::string pair = std::string(key) + "=" + taint["value"].text();
  const std::string suffix = ":" + taint["effect"].text();
  return std::ranges::any_of(tolerate, [&](std::string_view toleration) {
    if (toleration.ends_with(suffix)) toleration.remove_suffix(suffix.size());
    return toleration == "*" || toleration == key || toleration == pair;
  });
}

std::vector<Taint> read_taints(const Field& list, const std::vector<std::string>& tolerate) {
  std::vector<Taint> taints;
  for (const Field& taint : list.items()) {
    const TaintEffect effect = read_effect(taint["effect"]);
    if (is_tolerated(taint, tolerate)) continue;
    if (taints.size() == limits::taints) {
      list.refuse("a node may have " + std::to_string(limits::taints) + " taints",
                  ErrorCode::limit);
    }
    const Field value = taint["value"];
    taints.push_back({.key = read_name(taint["key"]),
                      .value = within(taint, [&] { return checked_value(value.text()); }),
                      .effect = effect});
  }
  return taints;
}

NodeUpdate read_node(const Field& node, const KubernetesOptions& options) {
  const Field labels = node["metadata"]["labels"];
  NodeUpdate update{.name = read_name(node["metadata"]["name"]),
                    .labels = read_labels(labels),
                    .capacity = read_resources(node["status"], options.clamp),
                    .schedulable = !kubectl_boolean(node["spec"]["unschedulable"])};
  update.taints = read_taints(node["spec"]["taints"], options.tolerate);
  if (const std::string rack = labels[options.rack_label].text(); !rack.empty()) update.rack = rack;
  return update;
}

}  // namespace

std::optional<TaintEffect> effect_named(std::string_view name) {
  if (name == "NoSchedule") return TaintEffect::no_schedule;
  if (name == "PreferNoSchedule") return TaintEffect::prefer_no_schedule;
  if (name == "NoExecute") return TaintEffect::no_execute;
  return std::nullopt;
}

Quantity clamped_quantity(std::string_view text) {
  try {
    return {text};
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("is too large") == std::string_view::npos) throw;
    return Quantity::from_thousandths(INT64_MAX);
  }
}

Inventory read_kubernetes(std::string_view text, bool is_json, const KubernetesOptions& options) {
  Inventory inventory;
  std::set<std::string> other_kinds;
  inventory.warnings =
      for_each_object(text, is_json, [&](const std::string& kind, const Field& object) {
        if (kind.empty() || kind == "Node") {
          inventory.nodes.push_back(
              {read_node(object, options), object["metadata"]["name"].line()});
        } else {
          other_kinds.insert(quote(kind));
        }
      });
  if (other_kinds.empty()) return inventory;
  const std::string others = fmt::format("{}", fmt::join(other_kinds, ", "));
  if (inventory.nodes.empty()) {
    throw Error(ErrorCode::invalid_argument, "expected a Node, not " + others);
  }
  inventory.warnings.push_back("only nodes are loaded, not " + others);
  return inventory;
}

NodeUpdate read_kubernetes_node(std::string_view json, const KubernetesOptions& options) {
  Inventory inventory = read_kubernetes(json, true, options);
  if (inventory.nodes.size() != 1) throw Error(ErrorCode::invalid_argument, "expected one Node");
  return std::move(inventory.nodes.front().update);
}

}  // namespace berth::inventory
