#include "objects.hpp"

#include <algorithm>

#include "value.hpp"

namespace berth::kube {

namespace dom = simdjson::dom;

bool is_object_name(std::string_view name) {
  return !name.empty() && name.size() <= 253 && name.front() != '.' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string_view::npos;
}

std::string namespace_of(const Value& metadata) {
  const std::string space = metadata["namespace"].text();
  return space.empty() ? "default" : space;
}

void read_object(const Value& object, Depth depth, Pod& pod) {
  const Value metadata = object["metadata"];
  pod.space = namespace_of(metadata);
  pod.id = PodName{pod.space, metadata["name"].required_text(), metadata["uid"].text()}.id();
  read_pod_body(object, depth, pod);
}

void read_object(const Value& object, Depth /*depth*/, NodeObject& node) {
  node.name = object["metadata"]["name"].required_text();
  node.json = object.json();
  node.is_stored = static_cast<bool>(object["metadata"]["uid"]);
}

void read_object(const Value& object, Depth /*depth*/, Namespace& space) {
  space.name = object["metadata"]["name"].required_text();
  space.labels = read_labels(object["metadata"]["labels"]);
}

void read_object(const Value& object, Depth depth, DisruptionBudget& budget) {
  budget.space = namespace_of(object["metadata"]);
  budget.name = object["metadata"]["name"].required_text();
  budget.allowed = std::max(object["status"]["disruptionsAllowed"].number_or(0), 0);
  for (const Value& pod : object["status"]["disruptedPods"].entries())
    budget.disrupted.emplace_back(pod.key());
  try {
    budget.pods = read_selector(object["spec"]["selector"]);
  } catch (const Error&) {
    if (depth == Depth::manifest) throw;  // kube-scheduler too passes over one that it cannot read
  }
}

template <class Object>
Page<Object> read_page(std::string_view json, Depth depth) {
  dom::parser parser;
  const Value root = parse(parser, json);
  Page<Object> page{.resource_version = root["metadata"]["resourceVersion"].required_text(),
                    .next = root["metadata"]["continue"].text()};
  for (const Value& item : root["items"].items())
    read_object(item, depth, page.items.emplace_back());
  return page;
}

template <class Object>
Event<Object> read_event(std::string_view json, Depth depth) {
  dom::parser parser;
  const Value root = parse(parser, json);
  const Value object = root["object"];
  const std::string type = root["type"].text();
  if (type == "ERROR") {
    return {.change = Change::error,
            .status = static_cast<int>(object["code"].number()),
            .message = object["message"].text()};
  }
  Event<Object> event{.resource_version = object["metadata"]["resourceVersion"].required_text()};
  if (type == "BOOKMARK") return event;
  if (type != "ADDED" && type != "MODIFIED" && type != "DELETED") {
    root["type"].refuse("is not that of a watch event: " + quote(type));
  }
  event.change = type == "DELETED" ? Change::removed : Change::put;
  read_object(object, depth, event.object);
  return event;
}

template Page<NodeObject> read_page(std::string_view, Depth);
template Page<Pod> read_page(std::string_view, Depth);
template Page<Namespace> read_page(std::string_view, Depth);
template Page<DisruptionBudget> read_page(std::string_view, Depth);
template Event<NodeObject> read_event(std::string_view, Depth);
template Event<Pod> read_event(std::string_view, Depth);
template Event<Namespace> read_event(std::string_view, Depth);
template Event<DisruptionBudget> read_event(std::string_view, Depth);

std::string refusal_message(std::string_view body) {
  try {
    dom::parser parser;
    return parse(parser, body)["message"].required_text();
  } catch (const Error&) {
    return quote(inventory::trimmed(body));
  }
}

}  // namespace berth::kube
