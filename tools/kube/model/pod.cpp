#include "pod.hpp"

#include <fmt/core.h>
#include <berth/error.hpp>

#include <algorithm>
#include <ctime>

#include "inventory/readers.hpp"
#include "json_reader.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

using inventory::trimmed;

std::vector<std::string> split_tags(std::string_view text) {
  std::vector<std::string> tags;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(",\n\r"), text.size());
    if (const auto tag = trimmed(text.substr(0, end)); !tag.empty()) tags.emplace_back(tag);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return tags;
}

void read_annotation(const JsonValue& annotation, Pod& pod) {
  const std::string_view key = annotation.name();
  if (!key.starts_with("berth/")) return;
  if (key == "berth/tags") {
    pod.tags = split_tags(annotation.text());
  } else if (key == "berth/constraint") {
    pod.constraint = trimmed(annotation.text());
  } else if (key == "berth/prefer") {
    pod.prefer = trimmed(annotation.text());
  } else if (key != "berth/gang-size" && key != "berth/within") {
    // Were it passed over, a slip of the keyboard would turn a rule off.
    pod.problem = fmt::format(
        "unknown annotation {}: there are berth/tags, berth/constraint and berth/prefer, and for a "
        "gang berth/gang-size and berth/within",
        quote(key));
  }
}

// Other pods' rules may depend on any entry of this map of the metadata.
void read_entries(const JsonValue& metadata, std::string_view map, ReadMode mode, Pod& pod,
                  const std::function<void(const JsonValue&)>& read) {
  std::vector<JsonValue> entries;
  pod.closes_node |= !try_reading(mode, pod, [&] { entries = metadata[map].members(); });
  for (const JsonValue& entry : entries)
    pod.closes_node |= !try_reading(mode, pod, [&] { read(entry); });
}

void read_requests(const JsonValue& object, ReadMode mode, Pod& pod) {
  std::string problem;
  const auto read = [&] {
    pod.requests = effective_requests(object, mode, problem);
    pod.assumed = assumed_beyond(pod.requests, object, mode);
  };
  pod.closes_node |= !try_reading(mode, pod, read) || !problem.empty();
  if (!problem.empty()) pod.problem = problem;
}

// What can fail here matters only to a pod that is to be placed, and its `problem` keeps it
// waiting.
void read_scheduling_fields(const JsonValue& object, Pod& pod) {
  const JsonValue metadata = object["metadata"];
  const JsonValue spec = object["spec"];
  pod.terminating = static_cast<bool>(metadata["deletionTimestamp"]);
  pod.scheduler = spec["schedulerName"].string();
  pod.resource_version = metadata["resourceVersion"].scalar();
  const JsonValue status = object["status"];
  pod.started = read_time(status["startTime"]);
  pod.created = read_time(metadata["creationTimestamp"]).value_or(Instant());
  if (const JsonValue seconds = spec["activeDeadlineSeconds"])
    pod.deadline = std::chrono::seconds(seconds.integer(0, UINT32_MAX));
  pod.gated = !spec["schedulingGates"].items().empty();
  pod.may_preempt = spec["preemptionPolicy"].text() != "Never";
  pod.stays_with_node = static_cast<bool>(metadata["annotations"]["kubernetes.io/config.mirror"]);
  for (const JsonValue& owner : metadata["ownerReferences"].items()) {
    pod.stays_with_node |= owner["kind"].text() == "DaemonSet";
    if (owner["controller"].boolean())
      pod.controller = {.kind = owner["kind"].string(), .name = owner["name"].string()};
  }
  pod.priority_class = spec["priorityClassName"].string();
  pod.runtime_class = spec["runtimeClassName"].string();
  pod.has_overhead = static_cast<bool>(spec["overhead"]);
  pod.nominated_node = status["nominatedNodeName"].string();
  for (const JsonValue& condition : status["conditions"].items()) {
    if (condition["type"].text() == "PodScheduled")
      pod.condition_message = condition["message"].string();
  }
}

}  // namespace

std::optional<Instant> read_time(const JsonValue& value) {
  if (!value) return std::nullopt;
  std::tm parts{};
  if (strptime(value.string().c_str(), "%Y-%m-%dT%H:%M:%S", &parts) == nullptr)
    value.refuse("is not a time");
  return Instant(std::chrono::seconds(timegm(&parts)));
}

PodName PodName::of(std::string_view id) {
  id.remove_prefix(id.find(pod_id_prefix) + pod_id_prefix.size());
  const auto take = [&] {
    const std::string_view part = id.substr(0, id.find('/'));
    id.remove_prefix(std::min(part.size() + 1, id.size()));
    return std::string(part);
  };
  return {.space = take(), .name = take(), .uid = std::string(id)};
}

std::string PodName::id() const {
  return fmt::format("{}{}/{}/{}", pod_id_prefix, space, name, uid);
}

bool try_reading(ReadMode mode, Pod& pod, const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    if (mode == ReadMode::manifest) throw;
    pod.problem = error.what();
    return false;
  }
}

void read_pod_body(const JsonValue& object, ReadMode mode, Pod& pod) {
  const JsonValue metadata = object["metadata"];
  const JsonValue spec = object["spec"];
  pod.node = spec["nodeName"].string();
  try_reading(mode, pod, [&] {
    const std::string_view phase = object["status"]["phase"].text();
    pod.finished = phase == "Succeeded" || phase == "Failed";
  });
  read_requests(object, mode, pod);
  read_entries(metadata, "annotations", mode, pod,
               [&](const JsonValue& each) { read_annotation(each, pod); });
  read_entries(metadata, "labels", mode, pod,
               [&](const JsonValue& each) { pod.labels.insert(read_label(each)); });
  // A pod whose priority is not known must be nobody's victim.
  if (spec["priority"]) pod.priority = INT32_MAX;
  try_reading(mode, pod, [&] {
    if (spec["priority"]) pod.priority = spec["priority"].int32_or(0);
  });
  try_reading(mode, pod, [&] { read_scheduling_fields(object, pod); });
  read_rules(spec, mode, pod);
  // A gang that cannot be read stops its own pods, and no others of a manifest.
  try_reading(ReadMode::whole, pod, [&] { pod.gang = read_membership(object, pod); });
  pod.closes_node |= !try_reading(mode, pod, [&] { pod.volumes = read_pod_volumes(object); });
  try_reading(mode, pod, [&] { pod.devices = read_pod_devices(object); });
}

}  // namespace berth::kube
