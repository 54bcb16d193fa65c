#include "objects.hpp"

#include <berth/error.hpp>

namespace berth::kube {

bool is_object_name(std::string_view name) {
  return !name.empty() && name.size() <= 253 && name.front() != '.' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string_view::npos;
}

std::string namespace_of(const JsonValue& metadata) {
  const std::string space = metadata["namespace"].string();
  return space.empty() ? "default" : space;
}

bool try_reading(ReadMode mode, std::string& problem, const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    if (mode == ReadMode::manifest) throw;
    problem = error.what();
    return false;
  }
}

void read_kept(const JsonValue& object, ReadMode mode, const Kind& kind, Kept& kept,
               const std::function<void()>& read_rest) {
  const JsonValue metadata = object["metadata"];
  kept.key =
      (kind.is_namespaced ? namespace_of(metadata) + '/' : "") + metadata["name"].required_string();
  kept.uid = metadata["uid"].string();
  kept.resource_version = metadata["resourceVersion"].scalar();
  kept.terminating = static_cast<bool>(metadata["deletionTimestamp"]);
  try_reading(mode, kept.problem, [&] {
    read_rest();
    for (const JsonValue& owner : metadata["ownerReferences"].items()) {
      if (owner["controller"].boolean()) kept.owner_uid = owner["uid"].string();
    }
  });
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

void read_fields(const JsonValue& object, ReadMode /*mode*/, Namespace& space) {
  space.labels = read_labels(object["metadata"]["labels"]);
  space.labels.emplace(Namespace::name_label, space.key);
}

void read_fields(const JsonValue& object, ReadMode /*mode*/, ServiceObject& service) {
  service.pods = equalities(read_labels(object["spec"]["selector"]));
}

void read_object(const JsonValue& object, ReadMode mode, DisruptionBudget& budget) {
  budget.space = namespace_of(object["metadata"]);
  budget.name = object["metadata"]["name"].required_string();
  budget.allowed = std::max(object["status"]["disruptionsAllowed"].int32_or(0), 0);
  budget.has_status = static_cast<bool>(object["status"]["disruptionsAllowed"]);
  const std::int32_t desired = object["status"]["desiredHealthy"].int32_or(0);
  budget.lets_unready_go =
      object["spec"]["unhealthyPodEvictionPolicy"].text() == "AlwaysAllow" ||
      (desired > 0 && object["status"]["currentHealthy"].int32_or(0) >= desired);
  for (const JsonValue& pod : object["status"]["disruptedPods"].members())
    budget.disrupted.emplace_back(pod.name());
  std::string ignored;  // kube-scheduler too passes over a budget that it cannot read.
  try_reading(mode, ignored, [&] { budget.pods = read_selector(object["spec"]["selector"]); });
}

std::string class_of(const std::string& resource, const ObjectStore& objects) {
  if (resource.starts_with(class_resource_prefix))
    return resource.substr(class_resource_prefix.size());
  const DeviceClass* newest = nullptr;
  for (const auto& [name, each] : objects.all<DeviceClass>()) {
    if (each.extended_resource == resource && (newest == nullptr || each.created > newest->created))
      newest = &each;
  }
  return newest == nullptr ? "" : newest->key;
}

}  // namespace berth::kube
