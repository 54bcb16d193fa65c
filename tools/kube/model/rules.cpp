// Reads the fields of a pod's spec that say where it may go.

#include <algorithm>
#include <array>
#include <cctype>

#include "pod.hpp"
#include "value.hpp"

namespace berth::kube {
namespace {

constexpr std::string_view required_part = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view preferred_part = "preferredDuringSchedulingIgnoredDuringExecution";

constexpr std::size_t longest_address = 64;

// kube-scheduler ties each to some nodes, or limits how many a node or a disk may have.
constexpr auto restricting_volumes = std::to_array<std::string_view>(
    {"persistentVolumeClaim", "ephemeral", "awsElasticBlockStore", "azureDisk", "cinder",
     "gcePersistentDisk", "iscsi", "portworxVolume", "rbd", "vsphereVolume"});

std::optional<NodePolicy> read_policy(const Value& value, NodePolicy usual) {
  const std::string name = value.text();
  if (name != "Honor" && name != "Ignore" && !name.empty()) value.refuse("must be Honor or Ignore");
  if (name.empty()) return usual;
  return name == "Honor" ? NodePolicy::honor : NodePolicy::ignore;
}

std::string topology_key(const Value& rule) {
  return label_text(rule["topologyKey"], rule["topologyKey"].required_text());
}

bool compares_numbers(const Value& toleration) {
  return toleration["operator"].text() == "Gt" || toleration["operator"].text() == "Lt";
}

std::string unchecked_feature(const Value& spec) {
  if (std::ranges::any_of(spec["tolerations"].items(), compares_numbers))
    return "tolerations with Gt or Lt";
  for (const Value& volume : spec["volumes"].items()) {
    for (const std::string_view kind : restricting_volumes) {
      if (volume[kind]) return fmt::format("the {} volume {}", kind, quote(volume["name"].text()));
    }
  }
  return spec["resourceClaims"].items().empty() ? "" : "resource claims";
}

// What kube-scheduler infers from a pod, by the names that nodes have in `declaredFeatures`.
std::set<std::string> needed_features(const Value& spec) {
  std::set<std::string> features;
  if (spec["hostNetwork"].flag() && spec["hostUsers"] && !spec["hostUsers"].flag())
    features.insert("UserNamespacesHostNetworkSupport");
  for (const auto* list : {"initContainers", "containers"}) {
    for (const Value& container : spec[list].items()) {
      for (const Value& rule : container["restartPolicyRules"].items()) {
        if (rule["action"].text() == "RestartAllContainers")
          features.insert("RestartAllContainersOnContainerExits");
      }
      for (const Value& mount : container["volumeMounts"].items()) {
        if (!mount["bindMountOptions"].items().empty()) features.insert("VolumeBindMountOptions");
      }
    }
  }
  return features;
}

class RulesReader {
 public:
  RulesReader(const Value& spec, Depth depth, Pod& pod)
      : spec_(spec), depth_(depth), pod_(pod), rules_(pod.rules) {}

  // Anti-affinity and host ports bind other pods, so each is read by itself.
  void run() {
    try_reading(depth_, pod_, [&] { read_own_rules(); });
    read_or_close([&] {
      for (const Value& term : spec_["affinity"]["podAntiAffinity"][required_part].items())
        read_or_close([&] { read_anti_affinity(term); });
    });
    read_or_close([&] {
      for (const Value& container : spec_["initContainers"].items()) {
        if (container["restartPolicy"].text() == "Always") read_ports(container);
      }
      for (const Value& container : spec_["containers"].items()) read_ports(container);
    });
  }

 private:
  [[nodiscard]] bool is_stored() const { return depth_ != Depth::manifest; }

  void read_or_close(const std::function<void()>& read) {
    pod_.closes_node |= !try_reading(depth_, pod_, read);
  }

  // These say only where the pod itself may go.
  void read_own_rules() {
    const Value affinity = spec_["affinity"];
    rules_.node_selector = equalities(read_labels(spec_["nodeSelector"]));
    rules_.tolerations = read_tolerations(spec_["tolerations"]);
    read_node_affinity(affinity["nodeAffinity"]);
    for (const Value& each : affinity["podAffinity"][required_part].items())
      rules_.affinity.push_back(read_term(each));
    read_preferred_company(affinity["podAffinity"], 1);
    read_preferred_company(affinity["podAntiAffinity"], -1);
    for (const Value& each : spec_["topologySpreadConstraints"].items()) read_spread(each);
    rules_.features = needed_features(spec_);
    rules_.unchecked = unchecked_feature(spec_);
  }

  // A term that cannot be read keeps every pod out of its domain.
  void read_anti_affinity(const Value& value) {
    AffinityTerm term = against_all(topology_key(value));
    try_reading(depth_, pod_, [&] { term = read_term(value); });
    rules_.anti_affinity.push_back(std::move(term));
  }

  void read_node_affinity(const Value& affinity) {
    const Value terms = affinity[required_part]["nodeSelectorTerms"];
    for (const Value& term : terms.items())
      rules_.node_terms.push_back(read_node_term(term, is_stored()));
    if (affinity[required_part] && rules_.node_terms.empty())
      terms.refuse("must have at least one term");
    for (const Value& each : affinity[preferred_part].items()) {
      rules_.preferred_nodes.push_back(
          {read_node_term(each["preference"], is_stored()), each["weight"].number_or(0)});
    }
  }

  void add_own_labels(const Value& keys, Requirement::Test test, Selector& selector) const {
    for (const Value& key : keys.items()) {
      const auto own = pod_.labels.find(key.text());
      if (!selector || own == pod_.labels.end()) continue;
      selector->push_back({.key = own->first, .test = test, .values = {own->second}});
    }
  }

  [[nodiscard]] AffinityTerm read_term(const Value& value) const {
    AffinityTerm term{.pods = read_selector(value["labelSelector"], is_stored()),
                      .namespace_selector = read_selector(value["namespaceSelector"], is_stored()),
                      .key = topology_key(value)};
    for (const Value& each : value["namespaces"].items()) {
      term.namespaces.push_back(label_text(each, each.text()));
    }
    // A stored pod has these in its selector already, with the values that it had then.
    if (!is_stored()) {
      add_own_labels(value["matchLabelKeys"], Requirement::Test::in, term.pods);
      add_own_labels(value["mismatchLabelKeys"], Requirement::Test::not_in, term.pods);
    }
    return term;
  }

  void read_preferred_company(const Value& affinity, int sign) {
    for (const Value& each : affinity[preferred_part].items()) {
      rules_.preferred_company.emplace_back(read_term(each["podAffinityTerm"])).weight =
          sign * std::clamp(each["weight"].number_or(0), 0, 100);
    }
  }

  void read_spread(const Value& value) {
    const Value when = value["whenUnsatisfiable"];
    const bool is_soft = when.text() == "ScheduleAnyway";
    if (!is_soft && when.text() != "DoNotSchedule")
      when.refuse("must be DoNotSchedule or ScheduleAnyway");
    TopologySpread spread{
        .pods = read_selector(value["labelSelector"], is_stored()),
        .key = topology_key(value),
        .options = {
            .max_skew = value["maxSkew"].number_or(0),
            .soft = is_soft,
            .min_domains = value["minDomains"].number_or(1),
            .node_affinity_policy = read_policy(value["nodeAffinityPolicy"], NodePolicy::honor),
            .node_taints_policy = read_policy(value["nodeTaintsPolicy"], NodePolicy::ignore)}};
    if (spread.options.max_skew < 1) value["maxSkew"].refuse("must be at least 1");
    add_own_labels(value["matchLabelKeys"], Requirement::Test::in, spread.pods);
    if (spread.pods && spread.pods->empty()) spread.pods.reset();  // here, {} counts no pod
    rules_.spread.push_back(std::move(spread));
  }

  void read_ports(const Value& container) {
    const bool is_hosts_own = !is_stored() && spec_["hostNetwork"].flag();
    for (const Value& each : container["ports"].items()) {
      HostPort port{.protocol = each["protocol"].text(),
                    .number = each["hostPort"].number_or(0),
                    .address = each["hostIP"].text()};
      if (port.number == 0 && is_hosts_own) port.number = each["containerPort"].number_or(0);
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

  Value spec_;
  Depth depth_;
  Pod& pod_;
  PodRules& rules_;
};

}  // namespace

std::vector<Toleration> read_tolerations(const Value& list) {
  std::vector<Toleration> tolerations;
  for (const Value& each : list.items()) {
    if (compares_numbers(each)) continue;
    const std::string test = each["operator"].text();
    if (!test.empty() && test != "Equal" && test != "Exists")
      each["operator"].refuse("must be Equal or Exists");
    const std::string effect = each["effect"].text();
    tolerations.push_back({.key = each["key"].text(),
                           .exists = test == "Exists",
                           .value = each["value"].text(),
                           .effect = inventory::effect_named(effect)});
    if (!effect.empty() && !tolerations.back().effect)
      each["effect"].refuse("is not that of a taint");
  }
  return tolerations;
}

void read_rules(const Value& spec, Depth depth, Pod& pod) {
  RulesReader(spec, depth, pod).run();
}

}  // namespace berth::kube
