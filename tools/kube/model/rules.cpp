// Reads the fields of a pod's spec that say where it may go.

#include <algorithm>
#include <cctype>
#include <functional>

#include "inventory/readers.hpp"
#include "json_reader.hpp"
#include "pod.hpp"

namespace berth::kube {
namespace {

constexpr std::string_view required_part = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view preferred_part = "preferredDuringSchedulingIgnoredDuringExecution";

constexpr std::size_t longest_address = 64;

std::optional<NodePolicy> read_policy(const JsonValue& value, NodePolicy usual) {
  const std::string name = value.string();
  if (name != "Honor" && name != "Ignore" && !name.empty()) value.refuse("must be Honor or Ignore");
  if (name.empty()) return usual;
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
  for (const auto* list : {"initContainers", "containers"}) {
    for (const JsonValue& container : spec[list].items()) {
      for (const JsonValue& rule : container["restartPolicyRules"].items()) {
        if (rule["action"].text() == "RestartAllContainers")
          features.insert("RestartAllContainersOnContainerExits");
      }
      for (const JsonValue& mount : container["volumeMounts"].items()) {
        if (!mount["bindMountOptions"].items().empty()) features.insert("VolumeBindMountOptions");
      }
    }
  }
  return features;
}

// A name with neither a tag nor a digest means the tag `latest`.
std::vector<std::size_t> read_images(const JsonValue& spec) {
  std::vector<std::size_t> images;
  for (const auto* list : {"initContainers", "containers"}) {
    for (const JsonValue& container : spec[list].items()) {
      const std::string name = container["image"].scalar();
      const bool has_tag = name.find(':', name.rfind('/') + 1) != std::string::npos;
      images.push_back(std::hash<std::string>()(has_tag ? name : name + ":latest"));
    }
  }
  return images;
}

class RulesReader {
 public:
  RulesReader(const JsonValue& spec, ReadMode mode, Pod& pod)
      : spec_(spec), mode_(mode), pod_(pod), rules_(pod.rules) {}

  // Anti-affinity and host ports bind other pods, so each is read by itself.
  void run() {
    try_reading(mode_, pod_, [&] { read_own_rules(); });
    read_or_close([&] {
      for (const JsonValue& term : spec_["affinity"]["podAntiAffinity"][required_part].items())
        read_or_close([&] { read_anti_affinity(term); });
    });
    read_or_close([&] {
      for (const JsonValue& container : spec_["initContainers"].items()) {
        if (container["restartPolicy"].text() == "Always") read_ports(container);
      }
      for (const JsonValue& container : spec_["containers"].items()) read_ports(container);
    });
  }

 private:
  [[nodiscard]] bool is_stored() const { return mode_ != ReadMode::manifest; }

  void read_or_close(const std::function<void()>& read) {
    pod_.closes_node |= !try_reading(mode_, pod_, read);
  }

  // These say only where the pod itself may go.
  void read_own_rules() {
    const JsonValue affinity = spec_["affinity"];
    rules_.node_selector = equalities(read_labels(spec_["nodeSelector"]));
    rules_.tolerations = read_tolerations(spec_["tolerations"]);
    read_node_affinity(affinity["nodeAffinity"]);
    for (const JsonValue& each : affinity["podAffinity"][required_part].items())
      rules_.affinity.push_back(read_term(each));
    read_preferred_affinity(affinity["podAffinity"], 1);
    read_preferred_affinity(affinity["podAntiAffinity"], -1);
    for (const JsonValue& each : spec_["topologySpreadConstraints"].items()) read_spread(each);
    rules_.images = read_images(spec_);
    rules_.features = needed_features(spec_);
    if (std::ranges::any_of(spec_["tolerations"].items(), compares_numbers))
      rules_.unchecked = "tolerations with Gt or Lt";
  }

  // A term that cannot be read keeps every pod out of its domain.
  void read_anti_affinity(const JsonValue& value) {
    AffinityTerm term = against_all(topology_key(value));
    try_reading(mode_, pod_, [&] { term = read_term(value); });
    rules_.anti_affinity.push_back(std::move(term));
  }

  void read_node_affinity(const JsonValue& affinity) {
    const JsonValue terms = affinity[required_part]["nodeSelectorTerms"];
    for (const JsonValue& term : terms.items())
      rules_.node_terms.push_back(read_node_term(term, is_stored()));
    if (affinity[required_part] && rules_.node_terms.empty())
      terms.refuse("must have at least one term");
    for (const JsonValue& each : affinity[preferred_part].items()) {
      rules_.preferred_nodes.push_back(
          {read_node_term(each["preference"], is_stored()), each["weight"].int32_or(0)});
    }
  }

  void add_own_labels(const JsonValue& keys, Requirement::Test test, Selector& selector) const {
    for (const JsonValue& key : keys.items()) {
      const auto own = pod_.labels.find(key.string());
      if (!selector || own == pod_.labels.end()) continue;
      selector->push_back({.key = own->first, .test = test, .values = {own->second}});
    }
  }

  [[nodiscard]] AffinityTerm read_term(const JsonValue& value) const {
    AffinityTerm term{.pods = read_selector(value["labelSelector"], is_stored()),
                      .namespace_selector = read_selector(value["namespaceSelector"], is_stored()),
                      .key = topology_key(value)};
    for (const JsonValue& each : value["namespaces"].items()) {
      term.namespaces.push_back(label_text(each, each.string()));
    }
    // A stored pod has these in its selector already, with the values that it had then.
    if (!is_stored()) {
      add_own_labels(value["matchLabelKeys"], Requirement::Test::in, term.pods);
      add_own_labels(value["mismatchLabelKeys"], Requirement::Test::not_in, term.pods);
    }
    return term;
  }

  void read_preferred_affinity(const JsonValue& affinity, int sign) {
    for (const JsonValue& each : affinity[preferred_part].items()) {
      rules_.preferred_affinity.emplace_back(read_term(each["podAffinityTerm"])).weight =
          sign * std::clamp(each["weight"].int32_or(0), 0, 100);
    }
  }

  void read_spread(const JsonValue& value) {
    const JsonValue when = value["whenUnsatisfiable"];
    const bool is_soft = when.text() == "ScheduleAnyway";
    if (!is_soft && when.text() != "DoNotSchedule")
      when.refuse("must be DoNotSchedule or ScheduleAnyway");
    TopologySpread spread{
        .pods = read_selector(value["labelSelector"], is_stored()),
        .key = topology_key(value),
        .options = {
            .max_skew = value["maxSkew"].int32_or(0),
            .soft = is_soft,
            .min_domains = value["minDomains"].int32_or(1),
            .node_affinity_policy = read_policy(value["nodeAffinityPolicy"], NodePolicy::honor),
            .node_taints_policy = read_policy(value["nodeTaintsPolicy"], NodePolicy::ignore)}};
    if (spread.options.max_skew < 1) value["maxSkew"].refuse("must be at least 1");
    add_own_labels(value["matchLabelKeys"], Requirement::Test::in, spread.pods);
    if (spread.pods && spread.pods->empty()) spread.pods.reset();  // Here, {} counts no pod.
    rules_.spread.push_back(std::move(spread));
  }

  void read_ports(const JsonValue& container) {
    const bool is_hosts_own = !is_stored() && spec_["hostNetwork"].boolean();
    for (const JsonValue& each : container["ports"].items()) {
      HostPort port{.protocol = each["protocol"].string(),
                    .number = each["hostPort"].int32_or(0),
                    .address = each["hostIP"].string()};
      if (port.number == 0 && is_hosts_own) port.number = each["containerPort"].int32_or(0);
      if (port.protocol.empty()) port.protocol = "TCP";
      if (port.address == "0.0.0.0") port.address.clear();
      // The API server takes any text as an address, and this one will be part of a tag.
      std::ranges::replace_if(
          port.address, [](unsigned char byte) { return std::isalnum(byte) == 0 && byte != '.'; },
          '_');
      port.address = port.address.substr(0, longest_address);
      label_text(each, port.protocol);
      if (port.number > 0) rules_.ports.push_back(std::move(port));
    }
  }

  JsonValue spec_;
  ReadMode mode_;
  Pod& pod_;
  PodRules& rules_;
};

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

void read_rules(const JsonValue& spec, ReadMode mode, Pod& pod) {
  RulesReader(spec, mode, pod).run();
}

}  // namespace berth::kube
