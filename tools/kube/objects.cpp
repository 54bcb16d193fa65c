#include "objects.hpp"

#include <fmt/core.h>
#include <simdjson.h>
#include <berth/error.hpp>

#include <algorithm>
#include <limits>
#include <optional>

#include "document.hpp"
#include "inventory/readers.hpp"

namespace berth::kube {
namespace {

using document::shown;
using inventory::trimmed;
namespace dom = simdjson::dom;

// A value that may be absent. Go writes an empty map or list as null, or leaves it out, so both
// pass for an empty one of any type.
class Value {
 public:
  Value(dom::element element, std::string_view key) : key_(key) {
    if (!element.is_null()) element_ = element;
  }

  explicit operator bool() const { return element_.has_value(); }

  Value operator[](std::string_view key) const {
    dom::element child;
    if (!element_ || as<dom::object>("an object")[key].get(child) != simdjson::SUCCESS) {
      return Value(key);
    }
    return {child, key};
  }

  [[nodiscard]] std::string_view key() const { return key_; }
  [[nodiscard]] std::string json() const { return simdjson::minify(*element_); }
  [[nodiscard]] std::int64_t number() const { return element_ ? as<std::int64_t>("a number") : 0; }

  [[nodiscard]] std::string text() const {
    return std::string(element_ ? as<std::string_view>("a string") : "");
  }

  [[nodiscard]] std::string required_text() const {
    std::string found = text();
    if (found.empty()) refuse("is missing or empty");
    return found;
  }

  [[nodiscard]] std::vector<Value> items() const {
    std::vector<Value> all;
    if (!element_) return all;
    for (const dom::element item : as<dom::array>("a list")) all.emplace_back(item, key_);
    return all;
  }

  [[nodiscard]] std::vector<Value> entries() const {
    std::vector<Value> all;
    if (!element_) return all;
    for (const auto entry : as<dom::object>("an object")) all.emplace_back(entry.value, entry.key);
    return all;
  }

  [[noreturn]] void refuse(std::string_view why) const {
    throw Error(ErrorCode::syntax, fmt::format("{} {}", shown(key_), why));
  }

 private:
  explicit Value(std::string_view key) : key_(key) {}

  template <class Type>
  Type as(std::string_view what) const {
    Type value{};
    if (element_->get(value) != simdjson::SUCCESS) refuse(fmt::format("must be {}", what));
    return value;
  }

  std::optional<dom::element> element_;
  std::string_view key_;
};

// The result lives in `parser`.
Value parse(dom::parser& parser, std::string_view json) {
  dom::element root;
  if (const auto error = parser.parse(json.data(), json.size()).get(root)) {
    throw Error(ErrorCode::syntax,
                fmt::format("not valid JSON: {}", simdjson::error_message(error)));
  }
  return {root, "body"};
}

void add_to(Resources& sum, const Resources& more) {
  for (const auto& [name, amount] : more) {
    const std::int64_t held = sum[name].thousandths();
    const std::int64_t room = std::numeric_limits<std::int64_t>::max() - held;
    sum[name] = Quantity::from_thousandths(held + std::min(room, amount.thousandths()));
  }
}

void raise_to(Resources& peak, const Resources& other) {
  for (const auto& [name, amount] : other) peak[name] = std::max(peak[name], amount);
}

// Kubernetes admits amounts that a Quantity cannot hold. One such pod must not stop the mirror.
Resources read_amounts(const Value& amounts, std::string& problem) {
  Resources resources;
  for (const Value& amount : amounts.entries()) {
    const std::string text = amount.text();
    try {
      resources.emplace(amount.key(), text);
    } catch (const Error& error) {
      problem = fmt::format("the request for {}: {}", shown(amount.key()), error.what());
    }
  }
  return resources;
}

// Init containers run one at a time, each beside the sidecars that come before it. Sidecars stay.
Resources read_requests(const Value& spec, std::string& problem) {
  const auto requests_of = [&](const Value& owner) {
    return read_amounts(owner["resources"]["requests"], problem);
  };
  Resources total;
  Resources peak;
  for (const Value& container : spec["initContainers"].items()) {
    Resources meanwhile = total;
    add_to(meanwhile, requests_of(container));
    raise_to(peak, meanwhile);
    if (container["restartPolicy"].text() == "Always") total = std::move(meanwhile);
  }
  for (const Value& container : spec["containers"].items()) add_to(total, requests_of(container));
  raise_to(total, peak);
  for (const auto& [name, amount] : requests_of(spec)) total[name] = amount;
  add_to(total, read_amounts(spec["overhead"], problem));
  std::erase_if(total, [](const auto& entry) { return entry.second == Quantity(); });
  return total;
}

std::vector<std::string> split_tags(std::string_view text) {
  std::vector<std::string> tags;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(",\n\r"), text.size());
    if (const auto tag = trimmed(text.substr(0, end)); !tag.empty()) tags.emplace_back(tag);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return tags;
}

void read_annotations(const Value& annotations, Pod& pod) {
  for (const Value& annotation : annotations.entries()) {
    const std::string_view key = annotation.key();
    if (!key.starts_with("berth/")) continue;
    pod.annotated = true;
    if (key == "berth/tags") {
      pod.tags = split_tags(annotation.text());
    } else if (key == "berth/constraint") {
      pod.constraint = trimmed(annotation.text());
    } else if (key == "berth/prefer") {
      pod.prefer = trimmed(annotation.text());
    } else {
      // Were it passed over, a slip of the keyboard would turn a rule off.
      pod.problem = fmt::format(
          "unknown annotation {}: there are berth/tags, berth/constraint and berth/prefer",
          shown(key));
    }
  }
}

void read_object(const Value& object, Pod& pod) {
  const Value metadata = object["metadata"];
  pod.space = metadata["namespace"].text();
  if (pod.space.empty()) pod.space = "default";
  pod.id = pod_id(pod.space, metadata["name"].required_text(), metadata["uid"].text());
  pod.node = object["spec"]["nodeName"].text();
  const std::string phase = object["status"]["phase"].text();
  pod.finished = phase == "Succeeded" || phase == "Failed";
  pod.requests = read_requests(object["spec"], pod.problem);
  read_annotations(metadata["annotations"], pod);
}

void read_object(const Value& object, NodeObject& node) {
  node.name = object["metadata"]["name"].required_text();
  node.json = object.json();
}

std::string path_segment(const Value& value) {
  std::string name = value.required_text();
  if (name.size() > 253 || name.front() == '.' ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") != std::string::npos) {
    value.refuse("is not a Kubernetes name: " + shown(name));
  }
  return name;
}

}  // namespace

std::string pod_id(std::string_view space, std::string_view name, std::string_view uid) {
  return fmt::format("{}{}/{}/{}", pod_id_prefix, space, name, uid);
}

template <class Object>
Page<Object> read_page(std::string_view json) {
  dom::parser parser;
  const Value root = parse(parser, json);
  Page<Object> page{.resource_version = root["metadata"]["resourceVersion"].required_text(),
                    .next = root["metadata"]["continue"].text()};
  for (const Value& item : root["items"].items()) read_object(item, page.items.emplace_back());
  return page;
}

template <class Object>
Event<Object> read_event(std::string_view json) {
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
    root["type"].refuse("is not that of a watch event: " + shown(type));
  }
  event.change = type == "DELETED" ? Change::removed : Change::put;
  read_object(object, event.object);
  return event;
}

template Page<NodeObject> read_page(std::string_view);
template Page<Pod> read_page(std::string_view);
template Event<NodeObject> read_event(std::string_view);
template Event<Pod> read_event(std::string_view);

std::string refusal_message(std::string_view body) {
  try {
    dom::parser parser;
    return parse(parser, body)["message"].required_text();
  } catch (const Error&) {
    return shown(trimmed(body));
  }
}

Offer read_offer(std::string_view json) {
  dom::parser parser;
  const Value root = parse(parser, json);
  if (!root["Pod"]) root["Pod"].refuse("is missing");
  Offer offer;
  read_object(root["Pod"], offer.pod);
  if (const Value names = root["NodeNames"]) {
    for (const Value& name : names.items()) offer.nodes.push_back(name.required_text());
    return offer;
  }
  if (!root["Nodes"]) root.refuse("has neither NodeNames nor Nodes");
  offer.whole_nodes = true;
  for (const Value& item : root["Nodes"]["items"].items()) {
    NodeObject node;
    read_object(item, node);
    offer.nodes.push_back(std::move(node.name));
    offer.node_texts.push_back(std::move(node.json));
  }
  return offer;
}

Binding read_binding(std::string_view json) {
  dom::parser parser;
  const Value root = parse(parser, json);
  return {.space = path_segment(root["PodNamespace"]),
          .name = path_segment(root["PodName"]),
          .uid = root["PodUID"].required_text(),
          .node = root["Node"].required_text()};
}

}  // namespace berth::kube
