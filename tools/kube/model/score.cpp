// Weighs nodes as kube-scheduler's default plugins do, in one score. The score's text depends on
// no count of pods, so the replicas of a workload share one compiled request.
// A pod that asks for an extended resource is packed instead, and other pods keep out of its way.
//
// What the language of scores cannot read is lowered to what it can. A node's images and
// PreferNoSchedule taints are labels. A pod's controller is a label, its preferred terms are tags,
// and what it is assumed to request is a resource.

#include <fmt/ranges.h>
#include <berth/limits.hpp>

#include <cmath>

#include "taints.hpp"
#include "translation.hpp"

namespace berth::kube {
namespace {

// A plugin gives a node up to 100 points, times its weight.
constexpr int taint_points = 300;
constexpr int node_affinity_points = 200;
constexpr int spread_points = 200;
constexpr int pod_affinity_points = 200;
constexpr int least_allocated_points = 100;
constexpr int balance_points = 100;
constexpr int image_points = 100;
// A node loses more for each of its extended resources than all the plugins can give.
constexpr int extended_points = 1300;

// Other pods' terms must not make a pod's score too long to compile, or its tags too many.
constexpr std::size_t most_foreign_terms = 64;

constexpr const char* hostname_key = "kubernetes.io/hostname";
constexpr const char* zone_key = "topology.kubernetes.io/zone";
// An expression cannot test for an empty value. So a label that has one gets a companion, and the
// value of a taint opens with a letter.
constexpr const char* empty_label_prefix = "berth/empty.";
constexpr std::string_view soft_taint_prefix = "berth/taint.";
constexpr TaintEffect soft_effect = TaintEffect::prefer_no_schedule;

constexpr const char* extended_kinds = "berth/extended-kinds";

bool is_extended(const Resources::value_type& resource) {
  const auto& [name, amount] = resource;
  return amount > Quantity() && name.find('/') != std::string::npos &&
         name.find("kubernetes.io/") == std::string::npos && !name.starts_with("berth/");
}

void add_extended_resources(NodeUpdate& node) {
  node.devices.emplace();
  std::int64_t kinds = 0;
  for (const auto& each : Resources(*node.capacity)) {
    if (!is_extended(each)) continue;
    const std::string twin = std::string(packed_prefix) + each.first;
    (*node.capacity)[twin] = each.second;
    if (const auto count = each.second.thousandths() / 1000;
        std::cmp_less_equal(count, limits::devices))
      (*node.devices)[twin] = static_cast<std::uint32_t>(count);
    (*node.capacity)[extended_kinds] = Quantity::from_thousandths(++kinds * 1000);
  }
}

// An image's name may be any text. The label's value is the image's size in MiB.
std::string image_label(std::size_t hash_of_name) {
  return fmt::format("berth/image.{:x}", hash_of_name);
}

// It is counted in multiples of the assumed request, which keeps the sums exact in a float.
std::string assumed(std::string_view resource) {
  return fmt::format("berth/assumed-{}", resource);
}

double as_number(Quantity amount) {
  return static_cast<double>(amount.thousandths()) / 1000;
}

// Returns the value of the controller's label, or nothing for a kind whose pods are not spread.
std::string controller_of(const PodFacts& pod) {
  const auto& [kind, name] = pod.controller;
  const bool spreads =
      kind == "ReplicaSet" || kind == "StatefulSet" || kind == "ReplicationController";
  return spreads && is_object_name(name) ? (kind + '.' + name).substr(0, limits::tag_bytes) : "";
}

// Returns the labels of the cluster's PreferNoSchedule taints, with their values.
auto soft_taints(const ClusterFacts& cluster) {
  return with_prefix(cluster.node_labels, std::string(soft_taint_prefix));
}

// Calls `visit` with each term by which a pod draws or repels later ones, and with the term's tag.
void for_each_preference(const PodFacts& pod, const auto& visit) {
  std::size_t visited = 0;
  for (const auto* terms : {&pod.rules.preferred_affinity, &pod.rules.affinity}) {
    for (AffinityTerm term : *terms) {
      if (!term.pods || ++visited > most_foreign_terms) continue;
      if (terms == &pod.rules.affinity) term.weight = 1;
      if (term.namespaces.empty() && !term.namespace_selector) term.namespaces = {pod.space};
      const std::string text =
          fmt::format("{} {} {} {} {}", term.weight, term.key, bracketed(*term.pods),
                      fmt::join(term.namespaces, ","),
                      term.namespace_selector ? bracketed(*term.namespace_selector) : "");
      visit(term, fmt::format("prefers.{:x}", std::hash<std::string>()(text)));
    }
  }
}

// ---- Each plugin's part of the score. All but the first open with a sign.

std::string least_allocated_part() {
  std::string part;
  for (const auto& [name, unit] : assumed_requests()) {
    part += fmt::format(
        "{0}{1}*max(0,free({2})-need({2})-{3}*(capacity({4})-free({4})+need({4})))/capacity({2})",
        part.empty() ? "" : "+", least_allocated_points / 2, name, as_number(unit), assumed(name));
  }
  return part;
}

std::string balance_part(const PodFacts& pod) {
  if (!pod.requests.contains("cpu") && !pod.requests.contains("memory")) return "";
  return fmt::format(
      "-{}*abs((free(cpu)-need(cpu))/capacity(cpu)-(free(memory)-need(memory))/capacity(memory))",
      balance_points / 2);
}

// An image that few nodes hold counts for less, or all of its pods would go to those few.
std::string images_part(const PodFacts& pod, const ClusterFacts& cluster) {
  constexpr std::size_t least_mib = 23;
  constexpr std::size_t most_mib_a_container = 1000;
  std::string sum;
  for (const std::size_t image : pod.rules.images) {
    const auto sizes = cluster.node_labels.find(image_label(image));
    if (sizes == cluster.node_labels.end()) continue;
    double held_mib = 0;
    for (const auto& [size, nodes] : sizes->second)
      held_mib += std::strtod(size.c_str(), nullptr) * static_cast<double>(nodes);
    sum +=
        fmt::format("+{:.0f}*holds({}=[{}])", held_mib / static_cast<double>(cluster.nodes.size()),
                    sizes->first, fmt::join(std::views::keys(sizes->second), ":"));
  }
  if (sum.empty()) return "";
  const std::size_t range = (most_mib_a_container * pod.rules.images.size()) - least_mib;
  return fmt::format("+{}*min(1,max(0,-{}{})/{})", image_points, least_mib, sum, range);
}

// The node where the sum is highest gets all the points. Every term of the sum has a sign.
std::string share_of(int points, const std::string& sum) {
  return sum.empty() ? "" : fmt::format("{0:+}*(0{1})/highest(0{1})", points, sum);
}

std::string taints_part(const PodFacts& pod, const ClusterFacts& cluster) {
  std::string sum;
  for (const auto& [label, values] : soft_taints(cluster)) {
    const std::string key = label.substr(soft_taint_prefix.size());
    std::vector<std::string_view> untolerated;
    for (const auto& [value, nodes] : values) {
      if (!value.empty() && !tolerates(pod.rules.tolerations, key, value.substr(1), soft_effect))
        untolerated.push_back(value);
    }
    if (!untolerated.empty())
      sum += fmt::format("+holds({}=[{}])", label, fmt::join(untolerated, ":"));
  }
  return share_of(-taint_points, sum);
}

// An expression tests a label only against values, so it lists the ones that nodes have.
std::string test_of(const Requirement& requirement, const ClusterFacts& cluster) {
  const bool is_negative = requirement.admits(nullptr);
  std::vector<std::string> values;
  for (const auto& [value, nodes] : at_or_empty(cluster.node_labels, requirement.key)) {
    if (requirement.admits(&value) != is_negative) values.push_back(value);
  }
  if (requirement.is_field) values = requirement.values;
  std::string has_one = "0";
  if (std::erase(values, "") > 0)
    has_one += fmt::format("+holds({}{}=true)", empty_label_prefix, requirement.key);
  const std::string key = requirement.is_field ? node_name_label : requirement.key;
  if (!values.empty()) has_one += fmt::format("+holds({}=[{}])", key, fmt::join(values, ":"));
  return is_negative ? "(1-(" + has_one + "))" : '(' + has_one + ')';
}

// A pod that is not packed keeps off nodes with extended resources, unless it prefers them.
std::string node_affinity_part(const PodFacts& pod, const ClusterFacts& cluster, bool is_packed) {
  std::string sum;
  for (const auto& [term, weight] : pod.rules.preferred_nodes) {
    if (!term.empty()) sum += fmt::format("{:+}", weight);
    for (const Requirement& each : term) sum += '*' + test_of(each, cluster);
  }
  std::string part = share_of(node_affinity_points, sum);
  if (is_packed) return part;
  part += fmt::format("-{}*capacity({})", extended_points, extended_kinds);
  return sum.empty() ? part : part + fmt::format("*(1-min(1,0{}))", sum);
}

// A pod with no spread of its own keeps away from the pods that share its controller and all of
// its Services.
std::vector<TopologySpread> default_spread(const PodFacts& pod, const ClusterFacts& cluster) {
  Requirements pods;
  for (const auto& [key, service] :
       with_prefix(cluster.objects.all<ServiceObject>(), pod.space + '/')) {
    if (matches(service.pods, pod.labels))
      std::ranges::copy(service.pods, std::back_inserter(pods));
  }
  if (pods.empty() && controller_of(pod).empty()) return {};
  return {{pods, hostname_key, {.max_skew = 3, .soft = true}},
          {pods, zone_key, {.max_skew = 5, .soft = true}}};
}

bool is_on_every_node(const std::string& key, const ClusterFacts& cluster) {
  const ClusterFacts::NodeCounts& values = at_or_empty(cluster.node_labels, key);
  std::size_t nodes = values.size();
  for (auto each = values.begin(); each != values.end() && nodes < cluster.nodes.size(); ++each)
    nodes += each->second - 1;
  return !values.empty() && nodes == cluster.nodes.size();
}

// kube-scheduler counts the domains that pass. There are no more than the nodes of the pod's pool.
double domains_in_reach(const std::string& key, const PodFacts& pod, const ClusterFacts& cluster) {
  std::size_t domains = cluster.node_labels.at(key).size();
  for (const Requirement& each : pod.rules.node_selector) {
    if (const auto* nodes = find_in(at_or_empty(cluster.node_labels, each.key), each.values[0]))
      domains = std::min(domains, *nodes);
  }
  return static_cast<double>(domains);
}

// A node that lacks a key skips that default rule, but gets no points from a pod's own rules.
std::string spread_part(const PodFacts& pod, const ClusterFacts& cluster, Translation& made) {
  const bool is_default = pod.rules.spread.empty();
  Requirements marks{without(terminating_label)};
  if (const std::string controller = controller_of(pod); is_default && !controller.empty())
    marks.push_back({.key = controller_label, .values = {controller}});
  std::string sum;
  std::string has_keys;
  for (const auto& [pods, key, options] :
       is_default ? default_spread(pod, cluster) : pod.rules.spread) {
    if (!options.soft) continue;
    const bool is_everywhere = is_on_every_node(key, cluster);
    const auto scope =
        key == hostname_key && is_everywhere ? "node" : scope_for(key, cluster, made);
    if (!scope && !is_default) return "";
    if (!scope) continue;
    const double weight = std::log(domains_in_reach(key, pod, cluster) + 2);
    const std::string has_key =
        is_everywhere ? "" : fmt::format("*holds(notin,{},{})", *scope, no_pod);
    sum += fmt::format("+({:.3f}*count({},{})+{}){}", weight, *scope,
                       target_of(std::set{pod.space}, pods, marks), options.max_skew - 1, has_key);
    if (!is_default) has_keys += has_key;
  }
  if (sum.empty()) return "";
  const std::string crowding = fmt::format("floor(0.5{})", sum);
  if (has_keys.empty()) return share_of(-spread_points, '+' + crowding);
  return fmt::format("+{0}{1}*(1-({2}-lowest({2}+1e9*(1-1{1})))/highest({2}{1}))", spread_points,
                     has_keys, crowding);
}

std::string pod_affinity_part(const PodFacts& pod, const ClusterFacts& cluster, Translation& made) {
  std::string sum;
  const auto add = [&](const AffinityTerm& term, const std::string& target) {
    if (const auto scope = scope_for(term.key, cluster, made))
      sum += fmt::format("{:+}*count({},{})", term.weight, *scope, target);
  };
  for (const AffinityTerm& term : pod.rules.preferred_affinity)
    add(term, target_of(spaces_of(term, pod.space, cluster), term.pods));
  std::size_t foreign = 0;
  for (const std::string& space : {pod.space + '/', std::string("/")}) {
    for (const auto& [key, held] : with_prefix(cluster.preferences, space)) {
      if (selects(held.term, pod.space, pod, cluster) && ++foreign <= most_foreign_terms)
        add(held.term, "all/" + key.substr(space.size()));
    }
  }
  if (sum.empty()) return "";
  return fmt::format("+{0}*(0{1})/(highest(0{1})-lowest(0{1}))", pod_affinity_points, sum);
}

}  // namespace

// A kubelet lists its largest images first. With all of them a node could pass a table's limits.
void add_score_inputs(const JsonValue& object, NodeUpdate& node) {
  constexpr std::size_t most_image_names = 256;
  Labels& labels = *node.labels;
  for (const auto& [key, value] : Labels(labels)) {
    if (value.empty()) labels.emplace(empty_label_prefix + key, "true");
  }
  const std::size_t most_labels = labels.size() + most_image_names;
  for (const JsonValue& image : object["status"]["images"].items()) {
    for (const JsonValue& name : image["names"].items()) {
      const std::string label = image_label(std::hash<std::string_view>()(name.text()));
      if (labels.size() < most_labels && !labels.contains(label))
        labels.emplace(label, std::to_string(image["sizeBytes"].int64() >> 20));
    }
  }
  for (const auto& [key, value, effect] : node.taints.value_or(std::vector<Taint>())) {
    if (effect != soft_effect) continue;
    const JsonValue where = object["spec"]["taints"];
    labels.emplace(std::string(soft_taint_prefix) + label_text(where, key),
                   'v' + label_text(where, value));
  }
  if (!node.capacity) return;
  add_extended_resources(node);
  for (const auto& [name, unit] : assumed_requests())
    (*node.capacity)[assumed(name)] = Quantity("100k");  // No node runs out.
}

void add_score_inputs(const PodFacts& pod, const ClusterFacts& cluster, Request& request) {
  if (const std::string controller = controller_of(pod); !controller.empty())
    request.labels[controller_label] = controller;
  for (const auto& [name, amount] : pod.assumed) {
    const double multiple = as_number(amount) / as_number(assumed_requests().at(name));
    request.resources[assumed(name)] = Quantity::from_thousandths(std::llround(1000 * multiple));
  }
  // A node that serves a resource from a class's devices has no twin of it.
  for (const auto& each : pod.requests) {
    if (is_extended(each) && class_of(each.first, cluster.objects).empty())
      request.resources[std::string(packed_prefix) + each.first] = each.second;
  }
  for_each_preference(
      pod, [&](const AffinityTerm&, std::string tag) { request.tags.push_back(std::move(tag)); });
  // The engine would avoid such taints before it looked at the score.
  if (!soft_taints(cluster).empty())
    request.tolerations.push_back({.exists = true, .effect = soft_effect});
}

void count_preferences(const PodFacts& pod, int change, ClusterFacts& cluster) {
  for_each_preference(pod, [&](const AffinityTerm& term, const std::string& tag) {
    const bool has_one_space = term.namespaces.size() == 1 && !term.namespace_selector;
    const std::string key = (has_one_space ? term.namespaces[0] : "") + '/' + tag;
    const auto held = cluster.preferences.try_emplace(key, ClusterFacts::HeldTerm{term}).first;
    held->second.pods += change;
    if (held->second.pods == 0) cluster.preferences.erase(held);
  });
}

void add_score(const PodFacts& pod, const ClusterFacts& cluster, Translation& translation) {
  const bool is_packed = std::ranges::any_of(pod.requests, is_extended);
  std::string& score = translation.request.score;
  if (!is_packed) score = least_allocated_part() + balance_part(pod) + images_part(pod, cluster);
  score += taints_part(pod, cluster) + node_affinity_part(pod, cluster, is_packed);
  if (!is_packed || !pod.rules.spread.empty()) score += spread_part(pod, cluster, translation);
  score += pod_affinity_part(pod, cluster, translation);
  if (!is_packed) return;
  translation.request.strategy = Strategy::least_waste;
  if (!score.empty()) score.insert(0, "0");
}

}  // namespace berth::kube
