#include "pod.hpp"

#include <fmt/core.h>

#include <cctype>
#include <ctime>

#include "inventory/readers.hpp"
#include "json_reader.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

using inventory::trimmed;

constexpr std::string_view required_part = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view preferred_part = "preferredDuringSchedulingIgnoredDuringExecution";

constexpr std::size_t longest_address = 64;

// Other pods depend on what this reads. So if it fails, no other pod may join this one.
void read_or_close(ReadMode mode, Pod& pod, const std::function<void()>& read) {
  if (!try_reading(mode, pod.problem, read)) pod.closes_node = true;
}

// ---- Metadata and status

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
  read_or_close(mode, pod, [&] {
    for (const JsonValue& entry : metadata[map].members())
      read_or_close(mode, pod, [&] { read(entry); });
  });
}

// What can fail here matters only to a pod that is to be placed, which its `problem` then stops.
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

// ---- The fields of the spec that say where the pod may go

NodePolicy read_policy(const JsonValue& value, NodePolicy usual) {
  const std::string name = value.string();
  if (name.empty()) return usual;
  if (name != "Honor" && name != "Ignore") value.refuse("must be Honor or Ignore");
  return name == "Honor" ? NodePolicy::honor : NodePolicy::ignore;
}

std::string topology_key(const JsonValue& rule) {
  return label_text(rule["topologyKey"], rule["topologyKey"].required_string());
}

bool compares_numbers(const JsonValue& toleration) {
  return toleration["operator"].text() == "Gt" || toleration["operator"].text() == "Lt";
}

// Returns what kube-scheduler infers from a pod, by the names in nodes' `declaredFeatures`.
std::set<std::string> needed_features(const JsonValue& spec) {
  std::set<std::string> features;
  if (spec["hostNetwork"].boolean() && spec["hostUsers"] && !spec["hostUsers"].boolean())
    features.insert("UserNamespacesHostNetworkSupport");
  for (const JsonValue& container : containers_of(spec)) {
    for (const JsonValue& rule : container["restartPolicyRules"].items()) {
      if (rule["action"].text() == "RestartAllContainers")
        features.insert("RestartAllContainersOnContainerExits");
    }
    for (const JsonValue& mount : container["volumeMounts"].items()) {
      if (!mount["bindMountOptions"].items().empty()) features.insert("VolumeBindMountOptions");
    }
  }
  return features;
}

// A name with neither a tag nor a digest means the tag `latest`.
std::size_t image_hash(const JsonValue& container) {
  const std::string name = container["image"].scalar();
  const bool has_tag = name.find(':', name.rfind('/') + 1) != std::string::npos;
  return std::hash<std::string>()(has_tag ? name : name + ":latest");
}

void add_own_labels(const JsonValue& keys, Requirement::Test test, const Pod& pod,
                    Selector& selector) {
  for (const JsonValue& key : keys.items()) {
    const std::string* own = find_in(pod.labels, key.text());
    if (selector && own != nullptr) selector->push_back({key.string(), test, {*own}});
  }
}

AffinityTerm read_term(const JsonValue& value, bool is_stored, const Pod& pod) {
  AffinityTerm term{.pods = read_selector(value["labelSelector"], is_stored),
                    .namespace_selector = read_selector(value["namespaceSelector"], is_stored),
                    .key = topology_key(value)};
  for (const JsonValue& each : value["namespaces"].items())
    term.namespaces.push_back(label_text(each, each.string()));
  // A stored pod has these in its selector already, with the values that it had then.
  if (!is_stored) {
    add_own_labels(value["matchLabelKeys"], Requirement::Test::in, pod, term.pods);
    add_own_labels(value["mismatchLabelKeys"], Requirement::Test::not_in, pod, term.pods);
  }
  return term;
}

TopologySpread read_spread(const JsonValue& value, bool is_stored, const Pod& pod) {
  const JsonValue when = value["whenUnsatisfiable"];
  const bool is_soft = when.text() == "ScheduleAnyway";
  if (!is_soft && when.text() != "DoNotSchedule")
    when.refuse("must be DoNotSchedule or ScheduleAnyway");
  TopologySpread spread{
      .pods = read_selector(value["labelSelector"], is_stored),
      .key = topology_key(value),
      .options = {
          .max_skew = value["maxSkew"].int32_or(0),
          .soft = is_soft,
          .min_domains = value["minDomains"].int32_or(1),
          .node_affinity_policy = read_policy(value["nodeAffinityPolicy"], NodePolicy::honor),
          .node_taints_policy = read_policy(value["nodeTaintsPolicy"], NodePolicy::ignore)}};
  if (spread.options.max_skew < 1) value["maxSkew"].refuse("must be at least 1");
  add_own_labels(value["matchLabelKeys"], Requirement::Test::in, pod, spread.pods);
  if (spread.pods && spread.pods->empty()) spread.pods.reset();  // Here, {} counts no pod.
  return spread;
}

void read_node_affinity(const JsonValue& affinity, bool is_stored, PodRules& rules) {
  const JsonValue terms = affinity[required_part]["nodeSelectorTerms"];
  for (const JsonValue& term : terms.items())
    rules.node_terms.push_back(read_node_term(term, is_stored));
  if (affinity[required_part] && rules.node_terms.empty())
    terms.refuse("must have at least one term");
  for (const JsonValue& each : affinity[preferred_part].items()) {
    rules.preferred_nodes.push_back(
        {read_node_term(each["preference"], is_stored), each["weight"].int32_or(0)});
  }
}

// These say only where the pod itself may go.
void read_own_rules(const JsonValue& spec, bool is_stored, Pod& pod) {
  const JsonValue affinity = spec["affinity"];
  PodRules& rules = pod.rules;
  rules.node_selector = equalities(read_labels(spec["nodeSelector"]));
  rules.tolerations = read_tolerations(spec["tolerations"]);
  read_node_affinity(affinity["nodeAffinity"], is_stored, rules);
  for (const JsonValue& each : affinity["podAffinity"][required_part].items())
    rules.affinity.push_back(read_term(each, is_stored, pod));
  for (const auto& [field, sign] : {std::pair("podAffinity", 1), {"podAntiAffinity", -1}}) {
    for (const JsonValue& each : affinity[field][preferred_part].items()) {
      const int weight = sign * std::clamp(each["weight"].int32_or(0), 0, 100);
      rules.preferred_affinity.push_back(read_term(each["podAffinityTerm"], is_stored, pod));
      rules.preferred_affinity.back().weight = weight;
    }
  }
  for (const JsonValue& each : spec["topologySpreadConstraints"].items())
    rules.spread.push_back(read_spread(each, is_stored, pod));
  rules.images = transformed(containers_of(spec), image_hash);
  rules.features = needed_features(spec);
  if (std::ranges::any_of(spec["tolerations"].items(), compares_numbers))
    rules.unchecked = "tolerations with Gt or Lt";
}

void read_ports(const JsonValue& container, bool is_hosts_own, std::vector<HostPort>& ports) {
  for (const JsonValue& each : container["ports"].items()) {
    HostPort port{.protocol = each["protocol"].string(),
                  .number = each["hostPort"].int32_or(0),
                  .address = each["hostIP"].string()};
    if (port.number == 0 && is_hosts_own) port.number = each["containerPort"].int32_or(0);
    port.protocol = port.protocol.empty() ? "TCP" : label_text(each, port.protocol);
    if (port.address == "0.0.0.0") port.address.clear();
    // The API server takes any text as an address, and this one will be part of a tag.
    const auto is_unsafe = [](unsigned char byte) {
      return std::isalnum(byte) == 0 && byte != '.';
    };
    std::ranges::replace_if(port.address, is_unsafe, '_');
    port.address = port.address.substr(0, longest_address);
    if (port.number > 0) ports.push_back(std::move(port));
  }
}

// Anti-affinity and host ports bind other pods, so each is read by itself. The pod's labels must
// have been read.
void read_rules(const JsonValue& spec, ReadMode mode, Pod& pod) {
  const bool is_stored = mode != ReadMode::manifest;
  try_reading(mode, pod.problem, [&] { read_own_rules(spec, is_stored, pod); });
  read_or_close(mode, pod, [&] {
    for (const JsonValue& each : spec["affinity"]["podAntiAffinity"][required_part].items()) {
      read_or_close(mode, pod, [&] {
        // A term that cannot be read keeps every pod out of its domain.
        AffinityTerm& term = pod.rules.anti_affinity.emplace_back(against_all(topology_key(each)));
        try_reading(mode, pod.problem, [&] { term = read_term(each, is_stored, pod); });
      });
    }
  });
  read_or_close(mode, pod, [&] {
    const bool is_hosts_own = !is_stored && spec["hostNetwork"].boolean();
    for (const JsonValue& each : spec["initContainers"].items()) {
      if (each["restartPolicy"].text() == "Always") read_ports(each, is_hosts_own, pod.rules.ports);
    }
    for (const JsonValue& each : spec["containers"].items())
      read_ports(each, is_hosts_own, pod.rules.ports);
  });
}

}  // namespace

std::vector<Toleration> read_tolerations(const JsonValue& list) {
  std::vector<Toleration> tolerations;
  for (const JsonValue& each : list.items()) {
    if (compares_numbers(each)) continue;
    const std::string test = each["operator"].string();
    if (!test.empty() && test != "Equal" && test != "Exists")
      each["operator"].refuse("must be Equal or Exists");
    const std::string effect = each["effect"].string();
    tolerations.push_back({.key = each["key"].string(),
                           .exists = test == "Exists",
                           .value = each["value"].string(),
                           .effect = inventory::effect_named(effect)});
    if (!effect.empty() && !tolerations.back().effect)
      each["effect"].refuse("is not that of a taint");
  }
  return tolerations;
}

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

std::vector<JsonValue> containers_of(const JsonValue& spec) {
  std::vector<JsonValue> all = spec["initContainers"].items();
  std::ranges::copy(spec["containers"].items(), std::back_inserter(all));
  return all;
}

void read_pod_body(const JsonValue& object, ReadMode mode, Pod& pod) {
  const JsonValue metadata = object["metadata"];
  const JsonValue spec = object["spec"];
  pod.node = spec["nodeName"].string();
  try_reading(mode, pod.problem, [&] {
    const std::string_view phase = object["status"]["phase"].text();
    pod.finished = phase == "Succeeded" || phase == "Failed";
  });
  read_or_close(mode, pod, [&] {
    if (const std::string problem = sum_requests(object, mode, {}, pod); !problem.empty()) {
      pod.problem = problem;
      pod.closes_node = true;
    }
  });
  read_entries(metadata, "annotations", mode, pod,
               [&](const JsonValue& each) { read_annotation(each, pod); });
  read_entries(metadata, "labels", mode, pod,
               [&](const JsonValue& each) { pod.labels.insert(read_label(each)); });
  // A pod whose priority is not known must be nobody's victim.
  if (spec["priority"]) {
    pod.priority = INT32_MAX;
    try_reading(mode, pod.problem, [&] { pod.priority = spec["priority"].int32_or(0); });
  }
  try_reading(mode, pod.problem, [&] { read_scheduling_fields(object, pod); });
  read_rules(spec, mode, pod);
  // A gang that cannot be read stops its own pods, and no others of a manifest.
  try_reading(ReadMode::whole, pod.problem, [&] { pod.gang = read_membership(object, pod); });
  read_or_close(mode, pod, [&] { pod.volumes = read_pod_volumes(object); });
  try_reading(mode, pod.problem, [&] { pod.devices = read_pod_devices(object); });
}

}  // namespace berth::kube
