// What `kubectl get nodes` prints as JSON or YAML: a list, one node, or several documents.

#include <berth/error.hpp>
#include <berth/limits.hpp>

#include <algorithm>

#include "document.hpp"
#include "readers.hpp"

namespace berth::inventory {
namespace {

using document::Field;
using document::Value;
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
    const std::string& amount = resource.text();
    within(resource, [&] {
      resources.emplace(checked_name(resource.key()),
                        clamp ? clamped_quantity(amount) : Quantity(amount));
    });
  }
  return resources;
}

// Kubernetes reads YAML 1.1, whose booleans have several spellings.
bool read_boolean(const Field& field) {
  const std::string text = lower_case(field.text());
  if (text == "true" || text == "yes" || text == "on") return true;
  if (field.is_null() || text == "false" || text == "no" || text == "off") return false;
  field.refuse("expected true or false, not " + quote(field.text()));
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

bool keeps_pods_out(const Field& taint, const std::vector<std::string>& tolerate) {
  return read_effect(taint["effect"]) != TaintEffect::prefer_no_schedule &&
         !is_tolerated(taint, tolerate);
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

class NodeReader {
 public:
  explicit NodeReader(const KubernetesOptions& options) : options_(options) {}

  Inventory read(std::string_view text, Format format) && {
    const document::Receiver receiver{
        .document = [this](const Value& value) { add_document(Field(value)); },
        .item = [this](const Value& value) { add_node(Field(value)); },
    };
    (format == Format::json ? document::read_json : document::read_yaml)(text, receiver);
    return std::move(inventory_);
  }

 private:
  void add_document(const Field& root) {
    if (root.is_null()) return;
    if (root.is_list()) return add_nodes(root);
    if (!root.is_map()) root.refuse("expected a Kubernetes Node, or a list of them");
    document::refuse_yarn_service(root);
    if (root.value().find("items") == nullptr) return add_node(root);
    // The items of a typed list carry no kind of their own.
    const std::string_view kind = root["kind"].text();
    if (!kind.empty() && kind != "List" && kind != "NodeList") {
      root["kind"].refuse("expected a list of nodes, not " + quote(kind));
    }
    add_nodes(root["items"]);
  }

  void add_nodes(const Field& list) {
    for (const Field& node : list.items()) add_node(node);
  }

  void add_node(const Field& node) {
    if (const std::string_view kind = node["kind"].text(); !kind.empty() && kind != "Node") {
      node["kind"].refuse("expected a Node, not " + quote(kind));
    }
    const Field name = node["metadata"]["name"];
    const Field labels = node["metadata"]["labels"];
    NodeUpdate update{.name = read_name(name),
                      .labels = read_labels(labels),
                      .capacity = read_resources(node["status"], options_.clamp),
                      .schedulable = tally_schedulable(node["spec"])};
    if (options_.keep_taints)
      update.taints = read_taints(node["spec"]["taints"], options_.tolerate);
    if (const std::string_view rack = labels[options_.rack_label].text(); !rack.empty())
      update.rack = rack;
    inventory_.nodes.push_back({std::move(update), name.line()});
  }

  bool tally_schedulable(const Field& spec) {
    bool tainted = false;
    for (const Field& taint : spec["taints"].items()) {
      tainted |= keeps_pods_out(taint, options_.tolerate) && !options_.keep_taints;
    }
    const bool cordoned = read_boolean(spec["unschedulable"]);
    if (cordoned || tainted) ++(cordoned ? inventory_.cordoned : inventory_.tainted);
    return !cordoned && !tainted;
  }

  const KubernetesOptions& options_;
  Inventory inventory_;
};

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

Inventory read_kubernetes(std::string_view text, Format format, const KubernetesOptions& options) {
  return NodeReader(options).read(text, format);
}

NodeUpdate read_kubernetes_node(std::string_view json, const KubernetesOptions& options) {
  Inventory inventory = read_kubernetes(json, Format::json, options);
  if (inventory.nodes.size() != 1) throw Error(ErrorCode::invalid_argument, "expected one Node");
  return std::move(inventory.nodes.front().update);
}

}  // namespace berth::inventory
