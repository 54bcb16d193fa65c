#include "translation.hpp"

#include <fmt/core.h>

#include "taints.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

constexpr const char* unlabelled_label = "berth/unlabelled";
constexpr std::string_view cordon_key = "node.kubernetes.io/unschedulable";

// This label marks the pods that a budget lists as disrupted. A key has at most 63 characters.
std::string disrupted_label(const std::string& budget_key) {
  return fmt::format("berth/disrupted-{:x}", std::hash<std::string>()(budget_key));
}

std::string gang_hash(const PodFacts& pod) {
  return fmt::format("{:x}", std::hash<std::string>()(gang_key(pod)));
}

// A pod may have a label of the same name as one that Berth adds. The pod's is renamed, wherever it
// is had or selected.
std::string own_key(const std::string& key) {
  for (const char* added : {namespace_label, terminating_label, nominated_label, unlabelled_label,
                            controller_label, gang_label, "berth/no-pod", "berth/disrupted-"}) {
    if (key.find(added) != std::string::npos) return "own." + key;
  }
  return key;
}

// Does as scope_for, for a rule that must hold.
std::optional<std::string> required_scope(const std::string& key, const ClusterFacts& cluster,
                                          Translation& made) {
  auto scope = scope_for(key, cluster, made);
  if (!scope && !made.absent_keys.contains(key)) made.unchecked_keys.insert(key);
  return scope;
}

// Does the same for a rule that cannot hold without the key.
std::optional<std::string> needed_scope(const std::string& key, std::string_view rule,
                                        const ClusterFacts& cluster, Translation& made) {
  if (!cluster.node_labels.contains(key))
    made.obstacle = fmt::format("no node has the label {}, which its {} needs", quote(key), rule);
  return required_scope(key, cluster, made);
}

void require(Request& request, const std::string& constraint) {
  request.expression.append(request.expression.empty() ? "" : ":").append(constraint);
}

ContainerLabels labels_of(const PodFacts& pod, const ClusterFacts& cluster) {
  ContainerLabels all;
  for (const auto& [key, value] : pod.labels) all.emplace(own_key(key), value);
  if (pod.labels.empty()) all[unlabelled_label];
  if (pod.terminating) all[terminating_label];
  if (!pod.gang.name.empty()) all[gang_label] = gang_hash(pod);
  all[namespace_label] = pod.space;
  if (cluster.disrupted_pods.empty()) return all;
  const auto [first, end] = cluster.disrupted_pods.equal_range(PodName::of(pod.id).text());
  for (auto next = first; next != end; ++next) all[disrupted_label(next->second)];
  return all;
}

// Each use has the port's tag, and one of the address or of "any".
void add_port(const HostPort& port, bool is_newcomer, Request& request) {
  const std::string tag = fmt::format("{}{}.{}", host_port_prefix, port.protocol, port.number);
  const std::string own = tag + '.' + (port.address.empty() ? "any" : port.address);
  request.tags.insert(request.tags.end(), {tag, own});
  if (!is_newcomer) return;
  require(request, port.address.empty() ? "notin,node,all/" + tag
                                        : fmt::format("notin,node,all/{}.any,all/{}", tag, own));
}

// Each use has the disk's tag, and an exclusive use a second.
void add_mount(const InlineMount& mount, bool is_newcomer, Request& request) {
  const std::string tag = volume_tag(mount.disk);
  const std::string exclusive = tag + ".exclusive";
  request.tags.push_back(tag);
  if (mount.is_exclusive) request.tags.push_back(exclusive);
  if (is_newcomer) require(request, "notin,node,all/" + (mount.is_exclusive ? tag : exclusive));
}

bool reads_namespaces(const AffinityTerm& term) {
  return term.namespace_selector && !term.namespace_selector->empty();
}

// Only a pod that matches all the terms counts, for any of them. One that is only nominated may
// never come.
void add_affinity(const PodFacts& pod, const ClusterFacts& cluster, Translation& made) {
  if (pod.rules.affinity.empty()) return;
  Spaces spaces;
  Selector pods = Requirements();
  for (const AffinityTerm& term : pod.rules.affinity) {
    made.reads_namespaces |= reads_namespaces(term);
    const Spaces own = spaces_of(term, pod.space, cluster);
    if (own && spaces)
      std::erase_if(*spaces, [&](const auto& name) { return !own->contains(name); });
    if (!spaces) spaces = own;
    if (!term.pods) pods.reset();
    if (pods) pods->insert(pods->end(), term.pods->begin(), term.pods->end());
  }
  const std::string target = target_of(spaces, pods, {without(nominated_label)});
  for (const AffinityTerm& term : pod.rules.affinity) {
    const auto scope = needed_scope(term.key, "pod affinity", cluster, made);
    if (scope) require(made.request, fmt::format("with,{},{}", *scope, target));
  }
}

void add_anti_affinity(const PodFacts& pod, const ClusterFacts& cluster, Translation& made) {
  for (const AffinityTerm& term : pod.rules.anti_affinity) {
    made.reads_namespaces |= reads_namespaces(term);
    const std::string target = target_of(spaces_of(term, pod.space, cluster), term.pods);
    if (target == no_pod) continue;
    const auto scope = required_scope(term.key, cluster, made);
    if (scope) require(made.request, fmt::format("apart,{},{}", *scope, target));
  }
}

void add_spread(const PodFacts& pod, const ClusterFacts& cluster, Translation& made) {
  for (const auto& [pods, key, options] : pod.rules.spread) {
    if (options.soft) continue;
    const auto scope = needed_scope(key, "topology spread", cluster, made);
    if (!scope) continue;
    Spread& added = made.request.spread.emplace_back(options);
    added.scope = *scope;
    added.tag = target_of(std::set{pod.space}, pods, {without(terminating_label)});
  }
}

}  // namespace

Spaces spaces_of(const AffinityTerm& term, const std::string& space, const ClusterFacts& cluster) {
  std::set<std::string> names(term.namespaces.begin(), term.namespaces.end());
  if (!term.namespace_selector) return names.empty() ? std::set{space} : names;
  if (term.namespace_selector->empty()) return std::nullopt;
  for (const auto& [name, each] : cluster.objects.all<Namespace>()) {
    if (matches(*term.namespace_selector, each.labels)) names.insert(name);
  }
  return names;
}

bool selects(const AffinityTerm& term, const std::string& space, const PodFacts& pod,
             const ClusterFacts& cluster) {
  if (!term.pods || !matches(*term.pods, pod.labels)) return false;
  const Spaces spaces = spaces_of(term, space, cluster);
  return !spaces || spaces->contains(pod.space);
}

std::string target_of(const Spaces& spaces, Selector pods, const Requirements& marks) {
  if (!pods || (spaces && spaces->empty())) return no_pod;
  for (Requirement& each : *pods) each.key = own_key(each.key);
  pods->insert(pods->end(), marks.begin(), marks.end());
  if (spaces && spaces->size() == 1)
    return fmt::format("app-id/{}/{}", *spaces->begin(), bracketed(*pods));
  if (spaces) pods->push_back({.key = namespace_label, .values = {spaces->begin(), spaces->end()}});
  return "all/" + bracketed(*pods);
}

// A disk's name may be any text.
std::string volume_tag(const std::string& disk) {
  return fmt::format("{}{:x}", volume_prefix, std::hash<std::string>()(disk));
}

Requirement without(std::string key) {
  return {.key = std::move(key), .test = Requirement::Test::missing};
}

std::optional<std::string> scope_for(const std::string& key, const ClusterFacts& cluster,
                                     Translation& made) {
  if (!cluster.node_labels.contains(key)) {
    made.absent_keys.insert(key);
    return std::nullopt;
  }
  if (std::ranges::count(made.keys, key) == 0) made.keys.push_back(key);
  const auto known = cluster.scopes.find(key);
  return known == cluster.scopes.end() ? std::nullopt : std::optional(known->second);
}

Translation translate(const PodFacts& pod, const ClusterFacts& cluster, bool is_newcomer) {
  const PodRules& rules = pod.rules;
  Translation made;
  Request& request = made.request;
  request = {
      .app = pod.space,
      .tags = pod.tags,
      .expression = pod.constraint,
      .selector = node_selector_text(rules.node_selector, rules.node_terms),
      .resources = pod.requests,
      .labels = labels_of(pod, cluster),
      .tolerations = rules.tolerations,
      .precedence = pod.priority.value_or(0),
      .ignore_cordon = tolerates(rules.tolerations, cordon_key, "", TaintEffect::no_schedule)};
  request.resources["pods"] = 1;
  std::erase_if(request.resources,
                [](const auto& each) { return each.first.starts_with(class_resource_prefix); });
  for (const HostPort& port : rules.ports) add_port(port, is_newcomer, request);
  for (const InlineMount& mount : pod.volumes.mounts) add_mount(mount, is_newcomer, request);
  for (const ClaimUse& use : pod.volumes.claims) {
    const Claim* claim = cluster.objects.find<Claim>(claim_key(pod.id, use));
    if (claim != nullptr && claim->is_for_one_pod())
      add_mount({claim->key, true}, is_newcomer, request);
  }
  add_affinity(pod, cluster, made);
  add_anti_affinity(pod, cluster, made);
  add_spread(pod, cluster, made);
  if (is_newcomer) {
    for (const auto& feature : rules.features) request.resources[feature_prefix + feature] = 1;
    if (!pod.prefer.empty()) request.prefer = {{.expression = pod.prefer}};
  }
  add_score_inputs(pod, cluster, request);
  return made;
}

Allocation as_allocation(Request request, std::string id, std::string node) {
  return {.id = std::move(id),
          .app = std::move(request.app),
          .node = std::move(node),
          .tags = std::move(request.tags),
          .resources = std::move(request.resources),
          .expression = std::move(request.expression),
          .selector = std::move(request.selector),
          .labels = std::move(request.labels),
          .precedence = request.precedence,
          .spread = std::move(request.spread),
          .tolerations = std::move(request.tolerations),
          .clears_precedence = true};
}

std::string gang_target(const Pod& pod) {
  return target_of(std::set{pod.space}, Requirements(),
                   {{.key = gang_label, .values = {gang_hash(pod)}}, without(terminating_label)});
}

void keep_within(const Pod& pod, const ClusterFacts& cluster, bool has_started,
                 Translation& translation) {
  if (!pod.gang.compact.empty()) {
    if (const auto scope = scope_for(pod.gang.compact, cluster, translation))
      translation.compact = {*scope};
  }
  const std::string within = gang_of(pod, cluster).within;
  if (within.empty()) return;
  const auto is_its_name = [&](const auto& entry) { return entry.second == within; };
  const bool is_scope =
      within == "node" || within == "rack" || std::ranges::any_of(cluster.scopes, is_its_name);
  const auto scope = is_scope ? within : needed_scope(within, "gang", cluster, translation);
  if (!scope) return;
  if (has_started)
    return require(translation.request, fmt::format("in,{},{}", *scope, gang_target(pod)));
  translation.within = *scope;
}

// To kube-scheduler, a budget that selects all covers nothing, and none covers a pod with no label.
std::optional<Budget> translate(const DisruptionBudget& budget) {
  if (!budget.pods || budget.pods->empty()) return std::nullopt;
  Requirements marks;
  if (matches(*budget.pods, {})) marks.push_back(without(unlabelled_label));
  if (!budget.disrupted.empty()) marks.push_back(without(disrupted_label(budget.key())));
  return Budget{.name = budget_prefix + budget.key(),
                .target = target_of(std::set{budget.space}, budget.pods, marks),
                .disruptions_allowed = budget.allowed};
}

PlaceOptions preempting(PlaceOptions options) {
  options.preempt = true;
  options.evict_on_node_only = true;
  options.victim_order = VictimOrder::kubernetes;
  return options;
}

}  // namespace berth::kube
