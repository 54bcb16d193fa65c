// Finds the objects in what kubectl prints as JSON or YAML, and reads the Nodes among them.

#include <berth/limits.hpp>

#include <algorithm>
#include <cctype>
#include <set>

#include "readers.hpp"
#include "taints.hpp"

namespace berth::inventory {
namespace {

using document::Field;
using document::Value;
using document::within;

// Returns "Pod" for a PodList, and nothing for a List.
std::string kind_of_items(const std::string& list_kind) {
  return list_kind.ends_with("List") ? list_kind.substr(0, list_kind.size() - 4) : "";
}

// Objects of unknown kinds are passed over, so a slip in a kind would lose a node or a pod.
std::string checked_kind(const Field& field) {
  const std::string& kind = field.text();
  const auto is_odd = [](unsigned char each) { return std::isalnum(each) == 0 && each != '-'; };
  const auto is_misspelt = [&](std::string_view known) {
    return kind != known && lower_case(kind) == lower_case(known);
  };
  if (std::ranges::any_of(kind, is_odd) ||
      std::ranges::any_of(std::array{"Node", "Pod", "Job", "CronJob", "DaemonSet"}, is_misspelt)) {
    field.refuse("Kubernetes has no kind " + quote(kind) + ": check its spelling and its capitals");
  }
  return kind;
}

void visit_objects(const Field& field, const std::string& usual_kind, const ObjectVisitor& visit) {
  if (field.is_null()) return;
  if (!field.is_map() && !field.is_list()) {
    field.refuse(
        "expected a Kubernetes object, or a list of them, as kubectl prints with -o json or "
        "-o yaml. If this is one, check its --encoding, and that its spaces are plain ones");
  }
  document::refuse_yarn_service(field);
  const std::string kind = field.is_list() ? "" : checked_kind(field["kind"]);
  if (field.is_map() && field.value().find("items") == nullptr) {
    return visit(kind.empty() ? usual_kind : kind, field);
  }
  for (const Field& item : (field.is_list() ? field : field["items"]).items()) {
    visit_objects(item, kind_of_items(kind), visit);
  }
}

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
                        clamp ? Quantity::saturating(amount) : Quantity(amount));
    });
  }
  return resources;
}

TaintEffect read_effect(const Field& field) {
  if (const auto effect = effect_named(field.text())) return *effect;
  field.refuse("expected NoSchedule, NoExecute or PreferNoSchedule, not " + quote(field.text()));
}

std::vector<Taint> read_taints(const Field& list, std::span<const Toleration> tolerate) {
  std::vector<Taint> taints;
  for (const Field& taint : list.items()) {
    const TaintEffect effect = read_effect(taint["effect"]);
    if (tolerates(tolerate, taint["key"].text(), taint["value"].text(), effect)) continue;
    if (taints.size() == limits::taints)
      list.refuse(fmt::format("a node may have {} taints", limits::taints), ErrorCode::limit);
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

std::vector<std::string> for_each_object(std::string_view text, bool is_json,
                                         const ObjectVisitor& visit) {
  refuse_other_formats(text);
  // In YAML a list's kind comes after its items, so an item without one has to wait for it.
  const auto take_item = [&](const Value& item, std::span<const Value> earlier) {
    const auto kind = std::ranges::find(earlier, "kind", &Value::key);
    if (kind == earlier.end() && item.find("kind") == nullptr) return false;
    visit_objects(Field(item), kind == earlier.end() ? "" : kind_of_items(kind->text), visit);
    return true;
  };
  std::vector<std::string> warnings;
  (is_json ? document::read_json : document::read_yaml)(
      text, {.document = [&](const Value& root) { visit_objects(Field(root), "", visit); },
             .item = take_item,
             .kubectl_warnings = &warnings});
  return warnings;
}

bool looks_like_json(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\n{[");
  if (text.find_first_of("{[") >= first || text.find("\n---") != std::string_view::npos) {
    return false;
  }
  const unsigned char opening = first == std::string_view::npos ? '"' : text[first];
  return std::isalpha(opening) == 0 && opening != '#' && opening != '\'';
}

void cut_logs(std::string& text) {
  constexpr std::string_view log_start = "\n==== START logs for ";
  std::string kept;
  std::string_view rest = text;
  for (std::size_t start = 0; (start = rest.find(log_start)) != std::string_view::npos;) {
    std::string_view log = rest.substr(start + log_start.size());
    // A log need not end with a line break, so its end may be in the middle of a line.
    const std::string closing = "==== END logs for " + std::string(trimmed(take_line(log)));
    const std::size_t end = rest.find(closing, start);
    if (end == std::string_view::npos) break;
    kept += rest.substr(0, start);
    kept.append(std::ranges::count(rest.substr(start, end - start), '\n'), '\n');
    rest.remove_prefix(end + closing.size());
  }
  if (rest.size() < text.size()) text = std::move(kept.append(rest));
}

std::optional<TaintEffect> effect_named(std::string_view name) {
  const auto* found = std::ranges::find(effect_names, name);
  if (found == effect_names.end()) return std::nullopt;
  return static_cast<TaintEffect>(found - effect_names.begin());
}

Inventory read_kubernetes(std::string_view text, bool is_json, const KubernetesOptions& options) {
  Inventory inventory;
  std::set<std::string> other_kinds;
  const auto add = [&](const std::string& kind, const Field& object) {
    if (kind.empty() || kind == "Node") {
      inventory.nodes.push_back({read_node(object, options), object["metadata"]["name"].line()});
    } else {
      other_kinds.insert(quote(kind));
    }
  };
  inventory.warnings = for_each_object(text, is_json, add);
  if (other_kinds.empty()) return inventory;
  std::string others;
  for (const std::string& kind : other_kinds) others += (others.empty() ? "" : ", ") + kind;
  if (inventory.nodes.empty()) refuse("expected a Node, not " + others);
  inventory.warnings.push_back("only nodes are loaded, not " + others);
  return inventory;
}

NodeUpdate read_kubernetes_node(std::string_view json, const KubernetesOptions& options) {
  Inventory inventory = read_kubernetes(json, true, options);
  if (inventory.nodes.size() != 1) refuse("expected one Node");
  return std::move(inventory.nodes.front().update);
}

}  // namespace berth::inventory
