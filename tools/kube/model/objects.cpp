#include "objects.hpp"

#include <berth/error.hpp>

#include <algorithm>

#include "inventory/readers.hpp"
#include "json_reader.hpp"
#include "text.hpp"

namespace berth::kube {

namespace dom = simdjson::dom;

bool is_object_name(std::string_view name) {
  return !name.empty() && name.size() <= 253 && name.front() != '.' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string_view::npos;
}

std::string namespace_of(const JsonValue& metadata) {
  const std::string space = metadata["namespace"].string();
  return space.empty() ? "default" : space;
}

void read_object(const JsonValue& object, ReadMode mode, Pod& pod) {
  const JsonValue metadata = object["metadata"];
  pod.space = namespace_of(metadata);
  pod.id = PodName{pod.space, metadata["name"].required_string(), metadata["uid"].string()}.id();
  read_pod_body(object, mode, pod);
}

void read_object(const JsonValue& object, ReadMode /*mode*/, NodeObject& node) {
  node.name = object["metadata"]["name"].required_string();
  node.json = object.json();
  node.is_stored = static_cast<bool>(object["metadata"]["uid"]);
}

void read_object(const JsonValue& object, ReadMode /*mode*/, Namespace& space) {
  space.name = object["metadata"]["name"].required_string();
  space.labels = read_labels(object["metadata"]["labels"]);
}

void read_object(const JsonValue& object, ReadMode mode, DisruptionBudget& budget) {
  budget.space = namespace_of(object["metadata"]);
  budget.name = object["metadata"]["name"].required_string();
  budget.allowed = std::max(object["status"]["disruptionsAllowed"].int32_or(0), 0);
  for (const JsonValue& pod : object["status"]["disruptedPods"].members())
    budget.disrupted.emplace_back(pod.name());
  try {
    budget.pods = read_selector(object["spec"]["selector"]);
  } catch (const Error&) {
    if (mode == ReadMode::manifest)
      throw;  // kube-scheduler too passes over one that it cannot read
  }
}

template <class Object>
Page<Object> read_page(std::string_view json, ReadMode mode) {
  dom::parser parser;
  const JsonValue root = JsonValue::parse(parser, json);
  Page<Object> page{.resource_version = root["metadata"]["resourceVersion"].required_string(),
                    .next = root["metadata"]["continue"].string()};
  for (const JsonValue& item : root["items"].items())
    read_object(item, mode, page.items.emplace_back());
  return page;
}

template <class Object>
Event<Object> read_event(std::string_view json, ReadMode mode) {
  dom::parser parser;
  const JsonValue root = JsonValue::parse(parser, json);
  const JsonValue object = root["object"];
  const std::string type = root["type"].string();
  if (type == "ERROR") {
    return {.change = Change::error,
            .status = static_cast<int>(object["code"].int64()),
            .message = object["message"].string()};
  }
  Event<Object> event{.resource_version = object["metadata"]["resourceVersion"].required_string()};
  if (type == "BOOKMARK") return event;
  if (type != "ADDED" && type != "MODIFIED" && type != "DELETED") {
    root["type"].refuse("is not that of a watch event: " + quote(type));
  }
  event.change = type == "DELETED" ? Change::removed : Change::put;
  read_object(object, mode, event.object);
  return event;
}

template Page<NodeObject> read_page(std::string_view, ReadMode);
template Page<Pod> read_page(std::string_view, ReadMode);
template Page<Namespace> read_page(std::string_view, ReadMode);
template Page<DisruptionBudget> read_page(std::string_view, ReadMode);
template Event<NodeObject> read_event(std::string_view, ReadMode);
template Event<Pod> read_event(std::string_view, ReadMode);
template Event<Namespace> read_event(std::string_view, ReadMode);
template Event<DisruptionBudget> read_event(std::string_view, ReadMode);

std::string refusal_message(std::string_view body) {
  try {
    dom::parser parser;
    return JsonValue::parse(parser, body)["message"].required_string();
  } catch (const Error&) {
    return quote(inventory::trimmed(body));
  }
}

}  // namespace berth::kube
