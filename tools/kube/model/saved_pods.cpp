#include "saved_pods.hpp"

#include <berth/error.hpp>

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "json_reader.hpp"
#include "objects.hpp"

namespace berth::kube {
namespace {

// Replicas differ in these fields. Each is either read by replica_of(), or not read at all.
bool is_replicas_own(std::string_view parent, std::string_view key) {
  const auto is = [&](auto... keys) { return ((key == std::string_view(keys)) || ...); };
  if (parent == "metadata")
    return is("name", "uid", "resourceVersion", "creationTimestamp", "managedFields");
  if (parent == "spec") return is("nodeName");
  if (parent == "status") return is("startTime", "hostIP", "hostIPs", "podIP", "podIPs");
  if (parent == "conditions") return is("lastTransitionTime");
  return (parent == "containerStatuses" || parent == "initContainerStatuses") &&
         is("containerID", "state", "lastState", "restartCount");
}

// Each text follows its size, so values that differ have outlines that differ.
void add_text(std::string_view text, std::string& outline) {
  const std::size_t size = text.size();
  outline.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
}

void add_outline(simdjson::dom::element value, std::string_view name, std::string& outline) {
  using simdjson::dom::element_type;
  outline += static_cast<char>(value.type());
  if (value.type() == element_type::OBJECT) {
    for (const auto [key, member] : simdjson::dom::object(value)) {
      if (is_replicas_own(name, key)) continue;
      add_outline(member, key, outline);
      add_text(key, outline);
    }
    outline += '}';
  } else if (value.type() == element_type::ARRAY) {
    for (const simdjson::dom::element item : simdjson::dom::array(value))
      add_outline(item, name, outline);
    outline += ']';
  } else if (value.type() == element_type::STRING) {
    // The API server gives each pod's token a volume with a random name.
    const auto text = std::string_view(value);
    add_text(name == "name" && text.starts_with("kube-api-access-") ? "" : text, outline);
  } else {
    add_text(simdjson::minify(value), outline);
  }
}

// Returns nothing if what the pod has of its own would change how the rest is read.
std::optional<Replica> replica_of(const Replica& last, const JsonValue& object) try {
  const JsonValue metadata = object["metadata"];
  const PodName name{last.shared->space, metadata["name"].required_string(),
                     metadata["uid"].string()};
  Replica pod = last;
  pod.id = name.id();
  pod.node = object["spec"]["nodeName"].string();
  pod.resource_version = metadata["resourceVersion"].scalar();
  pod.created = read_time(metadata["creationTimestamp"]).value_or(Instant());
  pod.started = read_time(object["status"]["startTime"]);
  const bool are_alike = !name.uid.empty() && !last.id.ends_with('/') &&
                         pod.node.empty() == last.node.empty() && last.shared->problem.empty();
  return are_alike ? std::optional(std::move(pod)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

bool has_limits(const JsonValue& spec) {
  const auto is_limited = [](const JsonValue& each) {
    return !each["resources"]["limits"].is_null();
  };
  return is_limited(spec) || std::ranges::any_of(spec["containers"].items(), is_limited) ||
         std::ranges::any_of(spec["initContainers"].items(), is_limited);
}

Health health_of(const JsonValue& status) {
  if (status["phase"].text() == "Pending") return Health::pending;
  const auto says_unready = [](const JsonValue& each) {
    return each["type"].text() == "Ready" && each["status"].text() != "True";
  };
  return std::ranges::any_of(status["conditions"].items(), says_unready) ? Health::unready
                                                                         : Health::ready;
}

Pod read_whole(const JsonValue& object) {
  // A pod that a person wrote has not been through the API server.
  const ReadMode mode = object["metadata"]["uid"] ? ReadMode::whole : ReadMode::manifest;
  Pod pod;
  read_object(object, mode, pod);
  try_reading(mode, pod, [&] {
    pod.health = pod.node.empty() ? Health::pending : health_of(object["status"]);
    if (std::string ignored; has_limits(object["spec"]))
      pod.limits = effective_requests(object, mode, ignored, {.field = "limits"});
  });
  return pod;
}

}  // namespace

void SavedPodReader::read(const JsonValue& object, std::vector<Replica>& pods) {
  next_outline_.clear();
  add_outline(object.element(), {}, next_outline_);
  // A pod with claims keeps its UID in the part that would be shared, so two must share it first.
  const bool continues_run = pods.size() >= 2 && pods.back().shared == pods.end()[-2].shared;
  std::optional<Replica> pod;
  if (continues_run && next_outline_ == outline_) pod = replica_of(pods.back(), object);
  if (!pod) pod.emplace(read_whole(object), pods.empty() ? nullptr : &pods.back());
  pods.push_back(std::move(*pod));
  std::swap(outline_, next_outline_);
}

}  // namespace berth::kube
