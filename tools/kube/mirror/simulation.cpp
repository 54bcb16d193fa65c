#include "simulation.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <random>

#include "document.hpp"

namespace berth::kube {
namespace {

constexpr std::size_t most_details = 3;
constexpr std::size_t most_blockers = 10;

// Nobody else can open or watch this table, and it goes with the process.
Table nameless_table(const std::vector<Level>& levels) {
  const std::string name = fmt::format("berth-kube-{}-{:x}", getpid(), std::random_device()());
  Table table = Table::create(name, {.journal_bytes = 4 << 20, .change_log_bytes = 1 << 20});
  Table::destroy(name);
  declare_levels(table, levels);
  return table;
}

void add_once(std::vector<std::string>& list, std::string item, std::size_t most) {
  if (list.size() < most && std::ranges::count(list, item) == 0) list.push_back(std::move(item));
}

void add_observation(const Observation& seen, Objection& objection) {
  if (!seen.detail.empty()) add_once(objection.details, seen.detail, most_details);
  // Pods that an affinity needs more of are not in the way.
  if (seen.observed < seen.min) return;
  for (const auto& id : seen.blockers)
    add_once(objection.blockers, PodName::of(id).text(), most_blockers);
}

}  // namespace

Simulation::Simulation(SavedCluster cluster, const std::string& rack_label,
                       const std::vector<Level>& levels)
    : table_(nameless_table(levels)),
      mirror_(table_, {.rack_label = rack_label,
                       .mode = ReadMode::manifest,
                       .log = [this](std::string_view text) { warnings_.emplace_back(text); }}),
      scheduler_(table_, {.threads = 1, .seed = 0}),
      admission_(std::move(cluster.admission)),
      budgets_(std::move(cluster.budgets)) {
  for (const NodeObject& node : cluster.nodes) {
    document::within([&] { return "node " + quote(node.name); }, [&] { mirror_.put(node); });
    node_names_.push_back(node.name);
  }
  std::ranges::sort(node_names_);
  // A cluster may have been saved without its namespaces.
  for (const Replica& pod : cluster.pods) {
    const std::string& name = pod.shared->space;
    if (cluster.objects.find<Namespace>(name) != nullptr) continue;
    cluster.objects.all<Namespace>()[name] = {{.key = name}, {{Namespace::name_label, name}}};
  }
  mirror_.replace(budgets_, 0);
  ObjectStore::for_each_kind([&]<class Object>(std::type_identity<Object>) {
    for (auto& [key, object] : std::exchange(cluster.objects.all<Object>(), {}))
      mirror_.put(std::move(object));
  });
  admission_.admit_saved(cluster.pods);
  mirror_.fill(std::move(cluster.pods));
}

// ---- Admitting

void Simulation::note_limits(const Pod& pod) {
  const auto warn = [&](std::string_view text) {
    add_once(warnings_, fmt::format("{}: {}", PodName::of(pod.id).text(), text), 100);
  };
  if (!pod.rules.unchecked.empty()) warn(std::string(unchecked_words) + pod.rules.unchecked);
  const bool speaks_of_racks =
      pod.gang.terms.within == "rack" || pod.constraint.find(",rack,") != std::string::npos;
  if (speaks_of_racks && !table_.nodes({.rack = "/default-rack"}).items.empty()) {
    warn("the nodes that have no rack label form one rack: see --rack-label");
  }
}

void Simulation::give_claims(Pod& pod, bool is_recreated) {
  const auto claims = mirror_.claims();
  provide_claims(claims->volumes.objects(), pod, is_recreated);
  provide_device_claims(claims->volumes.objects(), pod, is_recreated);
  if (pod.rules.unchecked.empty()) pod.rules.unchecked = claims->unchecked_in(pod);
}

// A DaemonSet's controller chooses nodes by the pod's selectors and tolerations alone.
std::vector<std::string> Simulation::nodes_for_daemon(const Pod& pod) {
  const Request request = mirror_.translation_of(pod).request;
  NodeSet nodes;
  const PreparedRequest prepared = scheduler_.prepare(
      {.selector = request.selector, .tolerations = request.tolerations, .ignore_cordon = true});
  mirror_.expose_to(std::array{prepared});
  scheduler_.query(prepared, nodes);
  auto names = nodes.names();
  std::ranges::sort(names);
  return names;
}

std::vector<Pod> Simulation::pods_of(const Workload& workload) {
  if (!workload.is_template) return {workload.pod};
  std::vector<Pod> pods;
  if (workload.kind == "DaemonSet") {
    for (const auto& node : nodes_for_daemon(workload.pod)) {
      if (workload.pod.node.empty() || workload.pod.node == node)
        pods.emplace_back(workload.instance(node)).node = node;
    }
  }
  for (std::size_t i = 0; workload.kind != "DaemonSet" && i < workload.replicas; ++i)
    pods.push_back(workload.instance(std::to_string(workload.first_ordinal + i)));
  return pods;
}

std::vector<Rollout> Simulation::admit(std::vector<Workload> workloads) {
  std::vector<Rollout> rollouts;
  std::set<std::string> ids;
  for (Workload& each : workloads) {
    admission_.admit(each, warnings_);
    // A pod that was saved from a cluster is judged as a new one like it.
    each.pod.terminating = each.pod.finished = false;
    if (each.pod.gated) each.pod.rules.unchecked = "when its scheduling gates will be lifted";
    std::vector<Pod> pods = pods_of(each);
    for (Pod& pod : pods) {
      give_claims(pod, false);
      if (ids.insert(pod.id).second) continue;
      refuse("two pods would be named " + quote(PodName::of(pod.id).text()));
    }
    if (!pods.empty()) each.pod.rules.unchecked = pods.back().rules.unchecked;
    note_limits(each.pod);
    rollouts.push_back({.pods = std::move(pods),
                        .old_pods = std::move(each.old_pods),
                        .strategy = each.strategy,
                        .exists = each.body.empty()});
  }
  return rollouts;
}

// ---- Asking

std::vector<PodResult> Simulation::judge_alone(const std::vector<Rollout>& rollouts,
                                               std::size_t most, const std::string* explained) {
  std::vector<PodResult> results;
  for (const Rollout& rollout : rollouts) {
    std::vector<Pod> lifted;
    for (const Pod& old : rollout.old_pods) {
      if (!rollout.may_delete_old()) break;
      if (auto pod = remove(old.id)) lifted.push_back(std::move(*pod));
    }
    for (const Pod& pod : rollout.pods) {
      const std::string refusal = rollout.exists ? "" : admission_.quotas.refusal(pod);
      results.push_back(refusal.empty() ? judge(pod, most, explained)
                                        : PodResult::of(pod, refusal));
    }
    for (const Pod& pod : lifted) {
      mirror_.put(pod);
      mirror_.claims()->devices.set_ended(pod, false);
      admission_.quotas.charge(pod);
    }
  }
  return results;
}

PodResult Simulation::judge(const Pod& pod, std::size_t most, const std::string* explained) {
  PreparedPods alone = prepare_pods(mirror_, scheduler_, {&pod});
  PodResult result = PodResult::of(pod, alone.obstacle);
  if (!alone.obstacle.empty()) return result;
  const NodesByRefusal refusals = alone.keep_to_claims(pod, alone.members[0]);
  const PreparedRequest& request = alone.members[0].request;
  NodeSet nodes;
  scheduler_.query(request, nodes);
  if (pod.node.empty()) {
    result.nodes = nodes.names(most);
    result.more_nodes = nodes.size() - result.nodes.size();
    std::ranges::sort(result.nodes);
  } else if (nodes.contains(pod.node)) {
    result.nodes = {pod.node};
  }
  if (nodes.empty()) {
    Explanation explanation = scheduler_.explain(request);
    explain_claims(refusals, explanation);
    result.why_not = summary_of(explanation);
    if (result.unchecked.empty()) result.unchecked = unchecked_in(explanation);
  } else if (result.nodes.empty()) {
    result.why_not = fmt::format("it names the node {}, which does not pass", quote(pod.node));
  }
  if (explained == nullptr) return result;
  const std::string& only = explained->empty() ? pod.node : *explained;
  const auto asked = only.empty() ? samples(request, refusals) : std::vector{only};
  result.objections = objections_on(asked, request, refusals);
  return result;
}

// Returns a few nodes for each rule that is the first to fail on some.
std::vector<std::string> Simulation::samples(const PreparedRequest& request,
                                             const NodesByRefusal& refusals) {
  const auto objections = scheduler_.objections(request, node_names_);
  std::map<std::string, std::size_t> taken;
  std::vector<std::string> nodes;
  for (std::size_t i = 0; i < objections.size(); ++i) {
    if (objections[i] && ++taken[objections[i]->constraint] <= most_blockers)
      nodes.push_back(node_names_[i]);
  }
  for (const auto& [refusal, refused] : refusals) nodes.push_back(refused[0]);
  return nodes;
}

std::vector<Objection> Simulation::objections_on(const std::vector<std::string>& nodes,
                                                 const PreparedRequest& request,
                                                 const NodesByRefusal& refusals) {
  std::map<std::size_t, Objection> objections;  // The key is the reason's position.
  for (const auto& name : nodes) {
    Explanation explanation = scheduler_.explain(request, name);
    explain_claims(refusals, explanation);
    const auto& reasons = explanation.reasons;
    for (std::size_t i = 0; i < reasons.size(); ++i) {
      const Reason& reason = reasons[i];
      if (reason.on_node->holds || reason.subject.starts_with(packed_prefix)) continue;
      const Objection fresh{.rule = std::string(rule_of(reason)),
                            .constraint = reason.constraint,
                            .rejected = reason.rejected};
      add_observation(*reason.on_node, objections.try_emplace(i, fresh).first->second);
    }
  }
  return transformed(objections, [](const auto& each) { return each.second; });
}

}  // namespace berth::kube
