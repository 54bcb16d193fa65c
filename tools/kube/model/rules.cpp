// Reads the fields of a pod's spec that say where it may go.

#include <algorithm>
#include <array>

#include "pod.hpp"
#include "value.hpp"

namespace berth::kube {
namespace {

constexpr std::string_view required_part = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view preferred_part = "preferredDuringSchedulingIgnoredDuringExecution";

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

std::string unchecked_feature(const Value& spec) {
  for (const Value& volume : spec["volumes"].items()) {
    for (const std::string_view kind : restricting_volumes) {
      if (volume[kind]) return fmt::format("the {} volume {}", kind, quote(volume["name"].text()));
    }
  }
  return spec["resourceClaims"].items().empty() ? "" : "resource claims";
}

class RulesReader {
 public:
  RulesReader(const Value& spec, Depth depth, const ContainerLabels& labels)
      : spec_(spec), is_manifest_(depth == Depth::manifest), labels_(labels) {}

  PodRules run() && {
    rules_.node_selector = equalities(read_labels(spec_["nodeSelector"]));
    rules_.tolerations = read_tolerations(spec_["tolerations"]);
    read_node_affinity(spec_["affinity"]["nodeAffinity"]);
    read_pod_affinity(spec_["affinity"]["podAffinity"], rules_.affinity, 1);
    read_pod_affinity(spec_["affinity"]["podAntiAffinity"], rules_.anti_affinity, -1);
    for (const Value& each : spec_["topologySpreadConstraints"].items()) read_spread(each);
    for (const Value& container : spec_["initContainers"].items()) {
      if (container["restartPolicy"].text() == "Always") read_ports(container);
    }
    for (const Value& container : spec_["containers"].items()) read_ports(container);
    rules_.unchecked = unchecked_feature(spec_);
    return std::move(rules_);
  }

 private:
  void read_node_affinity(const Value& affinity) {
    const Value terms = affinity[required_part]["nodeSelectorTerms"];
    for (const Value& term : terms.items()) rules_.node_terms.push_back(read_node_term(term));
    if (affinity[required_part] && rules_.node_terms.empty())
      terms.refuse("must have at least one term");
    for (const Value& each : affinity[preferred_part].items()) {
      rules_.preferred_nodes.push_back(
          {read_node_term(each["preference"]), each["weight"].number_or(0)});
    }
  }

  void add_own_labels(const Value& keys, Requirement::Test test, Selector& selector) const {
    for (const Value& key : keys.items()) {
      const auto own = labels_.find(key.text());
      if (!selector || own == labels_.end()) continue;
      selector->push_back({.key = own->first, .test = test, .values = {own->second}});
    }
  }

  [[nodiscard]] AffinityTerm read_term(const Value& value) const {
    AffinityTerm term{
        .pods = read_selector(value["labelSelector"]),
        .namespace_selector = read_selector(value["namespaceSelector"]),
        .key = label_text(value["topologyKey"], value["topologyKey"].required_text())};
    for (const Value& each : value["namespaces"].items()) {
      term.namespaces.push_back(label_text(each, each.text()));
    }
    // A stored pod has these in its selector already, with the values that it had then.
    if (is_manifest_) {
      add_own_labels(value["matchLabelKeys"], Requirement::Test::in, term.pods);
      add_own_labels(value["mismatchLabelKeys"], Requirement::Test::not_in, term.pods);
    }
    return term;
  }

  void read_pod_affinity(const Value& affinity, std::vector<AffinityTerm>& terms, int sign) {
    for (const Value& each : affinity[required_part].items()) terms.push_back(read_term(each));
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
        .pods = read_selector(value["labelSelector"]),
        .key = label_text(value["topologyKey"], value["topologyKey"].required_text()),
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
    const bool is_hosts_own = is_manifest_ && spec_["hostNetwork"].flag();
    for (const Value& each : container["ports"].items()) {
      HostPort port{.protocol = each["protocol"].text(),
                    .number = each["hostPort"].number_or(0),
                    .address = each["hostIP"].text()};
      if (port.number == 0 && is_hosts_own) port.number = each["containerPort"].number_or(0);
      if (port.protocol.empty()) port.protocol = "TCP";
      if (port.address == "0.0.0.0") port.address.clear();
      std::ranges::replace(port.address, ':', '_');  // so that it can be part of a tag
      label_text(each, port.protocol + port.address);
      if (port.number > 0) rules_.ports.push_back(std::move(port));
    }
  }

  Value spec_;
  bool is_manifest_;
  const ContainerLabels& labels_;
  PodRules rules_;
};

}  // namespace

std::vector<Toleration> read_tolerations(const Value& list) {
  std::vector<Toleration> tolerations;
  for (const Value& each : list.items()) {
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

PodRules read_rules(const Value& spec, Depth depth, const ContainerLabels& labels) {
  return RulesReader(spec, depth, labels).run();
}

}  // namespace berth::kube
