#include "simulation.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <type_traits>
#include <utility>

#include "document.hpp"
#include "kube/volumes/new_claims.hpp"
#include "volume_placement.hpp"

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

Pod renamed(Pod pod, const std::string& suffix) {
  PodName name = PodName::of(pod.id);
  name.name += '-' + suffix;
  pod.id = name.id();
  return pod;
}

// Adds every namespace that has a pod, since a cluster may have been saved without them.
std::vector<Namespace> all_namespaces(SavedCluster& cluster) {
  std::set<std::string> unlisted;
  for (const Pod& pod : cluster.pods) unlisted.insert(pod.space);
  for (const Namespace& each : cluster.namespaces) unlisted.erase(each.name);
  for (const auto& name : unlisted) cluster.namespaces.push_back({.name = name});
  return std::move(cluster.namespaces);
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
  mirror_.replace(all_namespaces(cluster), 0);
  mirror_.replace(budgets_, 0);
  ObjectStore::for_each_kind([&]<class Object>(std::type_identity<Object>) {
    for (auto& [key, object] : std::exchange(cluster.objects.all<Object>(), {}))
      mirror_.put(std::move(object));
  });
  std::vector<std::string> ignored;
  for (Pod& pod : cluster.pods) {
    admission_.admit(pod, ignored);
    mirror_.put(std::exchange(pod, {}));
  }
}

// ---- Admitting

void Simulation::note_limits(const Pod& pod) {
  const auto warn = [&](std::string_view text) {
    add_once(warnings_, fmt::format("{}: {}", PodName::of(pod.id).text(), text), 100);
  };
  if (!pod.rules.unchecked.empty())
    warn(fmt::format("Berth does not check {}", pod.rules.unchecked));
  if (pod.gated) warn("it will wait for its scheduling gates, which are ignored here");
  const bool speaks_of_racks =
      pod.within == "rack" || pod.constraint.find(",rack,") != std::string::npos;
  if (speaks_of_racks && !table_.nodes({.rack = "/default-rack"}).items.empty()) {
    warn("the nodes that have no rack label form one rack: see --rack-label");
  }
}

void Simulation::give_claims(Pod& pod, bool is_recreated) {
  mirror_.with_volumes(
      [&](VolumeLedger& ledger) { provide_claims(ledger.objects(), pod, is_recreated); });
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

std::vector<Pod> Simulation::admit(std::vector<Workload> workloads) {
  std::vector<Pod> pods;
  for (auto& [pod, replicas, is_per_node] : workloads) {
    admission_.admit(pod, warnings_);
    const std::size_t first = pods.size();
    // A pod that was saved from a cluster is judged as a new one like it.
    pod.terminating = pod.finished = false;
    if (is_per_node) {
      for (const auto& node : nodes_for_daemon(pod))
        pods.emplace_back(renamed(pod, node)).node = node;
    } else if (replicas) {
      for (std::size_t i = 0; i < *replicas; ++i) pods.push_back(renamed(pod, std::to_string(i)));
    } else {
      pods.push_back(pod);
    }
    for (Pod& each : std::span(pods).subspan(first)) give_claims(each, false);
    if (pods.size() > first) pod.rules.unchecked = pods.back().rules.unchecked;
    note_limits(pod);
  }
  std::set<std::string_view> ids;
  for (const Pod& pod : pods) {
    if (ids.insert(pod.id).second) continue;
    throw Error(ErrorCode::invalid_argument,
                "two pods would be named " + quote(PodName::of(pod.id).text()));
  }
  return pods;
}

// ---- Asking

PodResult Simulation::query(const Pod& pod) {
  PodResult result{.pod = PodName::of(pod.id).text()};
  PreparedPods alone = prepare_pods(mirror_, scheduler_, std::array{&pod});
  result.why_not = alone.obstacle;
  if (alone.members.empty()) return result;
  const NodesByRefusal refusals = keep_to_volumes(mirror_, scheduler_, pod, alone.members[0]);
  NodeSet nodes;
  scheduler_.query(alone.members[0].request, nodes);
  result.nodes = nodes.names();
  std::erase_if(result.nodes,
                [&](const auto& name) { return !pod.node.empty() && name != pod.node; });
  std::ranges::sort(result.nodes);
  if (result.nodes.empty()) {
    Explanation explanation = scheduler_.explain(alone.members[0].request);
    explain_volumes(refusals, explanation);
    result.why_not =
        nodes.empty() ? summary_of(explanation)
                      : fmt::format("it names the node {}, which does not pass", quote(pod.node));
  }
  return result;
}

// Returns a few nodes for each rule that is the first to fail on some.
std::vector<std::string> Simulation::samples(const PreparedRequest& request) {
  const auto objections = scheduler_.objections(request, node_names_);
  std::map<std::string, std::size_t> taken;
  std::vector<std::string> nodes;
  for (std::size_t i = 0; i < objections.size(); ++i) {
    if (objections[i] && ++taken[objections[i]->constraint] <= most_blockers)
      nodes.push_back(node_names_[i]);
  }
  return nodes;
}

PodResult Simulation::explain(const Pod& pod, const std::string& node) {
  PodResult result = query(pod);
  PreparedPods alone = prepare_pods(mirror_, scheduler_, std::array{&pod});
  if (alone.members.empty()) return result;
  const NodesByRefusal refusals = keep_to_volumes(mirror_, scheduler_, pod, alone.members[0]);
  const PreparedRequest& request = alone.members[0].request;
  const std::string& only = node.empty() ? pod.node : node;
  std::map<std::size_t, Objection> objections;  // The key is the reason's position.
  std::vector<std::string> asked = samples(request);
  for (const auto& [refusal, nodes] : refusals) asked.push_back(nodes[0]);
  for (const auto& name : only.empty() ? asked : std::vector{only}) {
    Explanation explanation = scheduler_.explain(request, name);
    explain_volumes(refusals, explanation);
    const auto& reasons = explanation.reasons;
    for (std::size_t i = 0; i < reasons.size(); ++i) {
      const Reason& reason = reasons[i];
      if (reason.on_node->holds) continue;
      const Objection fresh{.rule = std::string(rule_of(reason)),
                            .constraint = reason.constraint,
                            .rejected = reason.rejected};
      add_observation(*reason.on_node, objections.try_emplace(i, fresh).first->second);
    }
  }
  for (auto& entry : objections) result.objections.push_back(std::move(entry.second));
  return result;
}

// ---- Placing

// The victim's budgets then allow one fewer, as their controller would soon say.
void Simulation::evict(const std::string& id) {
  const Pod victim = *mirror_.pod(id);
  mirror_.remove(victim);
  for (DisruptionBudget& budget : budgets_) {
    if (budget.allowed == 0 || !budget.selects(victim)) continue;
    --budget.allowed;
    mirror_.put(budget);
  }
}

void Simulation::place_together(std::span<const Pod* const> pods, bool has_started, bool preempt,
                                std::span<PodResult* const> results) {
  PreparedPods prepared = prepare_pods(mirror_, scheduler_, pods, has_started);
  Outcome outcome;
  if (prepared.obstacle.empty()) {
    const PlaceOptions& options = prepared.options;
    outcome = place_pods(mirror_, scheduler_, pods, prepared.members,
                         preempt && prepared.may_preempt ? preempting(options) : options);
    if (!outcome.placed()) prepared.obstacle = summary_of(*outcome.failure);
  }
  for (PodResult* result : results) result->why_not = prepared.obstacle;
  for (const auto& id : outcome.evicted) {
    results[0]->victims.push_back(PodName::of(id).text());
    evict(id);
  }
  for (std::size_t i = 0; i < outcome.allocations.size(); ++i) {
    Pod bound = *pods[i];
    results[i]->nodes = {bound.node = outcome.allocations[i].node};
    mirror_.put(bound);
  }
}

std::vector<PodResult> Simulation::place(std::vector<Pod> pods, bool preempt) {
  std::vector<PodResult> results(pods.size());
  std::vector<const Pod*> queue;
  for (const Pod& pod : pods) {
    results[queue.size()].pod = PodName::of(pod.id).text();
    queue.push_back(&pod);
  }
  const auto result_of = [&](const Pod* pod) { return &results[pod - pods.data()]; };
  std::ranges::stable_sort(queue, std::greater(),
                           [](const Pod* each) { return each->priority.value_or(0); });
  // A pod may need one that comes after it, so those that are refused get another turn.
  for (std::size_t before = 0; before != queue.size();) {
    before = queue.size();
    std::map<std::pair<std::string, std::string>, std::vector<const Pod*>> gangs;
    for (const Pod* pod : queue)
      gangs[{pod->space, pod->gang.empty() ? pod->id : pod->gang}].push_back(pod);
    for (const Pod* pod : queue) {
      auto& waiting = gangs[{pod->space, pod->gang.empty() ? pod->id : pod->gang}];
      if (waiting.empty() || waiting[0] != pod) continue;
      const auto [count, has_started, obstacle] = check_quorum(table_, waiting);
      std::vector<PodResult*> theirs;
      for (const Pod* each : waiting) theirs.emplace_back(result_of(each))->why_not = obstacle;
      if (count == 0) continue;
      place_together(std::span(waiting).first(count), has_started, preempt,
                     std::span(theirs).first(count));
      for (PodResult* beyond : std::span(theirs).subspan(count))
        beyond->why_not = theirs[0]->why_not;
      if (!theirs[0]->nodes.empty())
        waiting.erase(waiting.begin(), waiting.begin() + static_cast<std::ptrdiff_t>(count));
    }
    std::erase_if(queue, [&](const Pod* pod) { return !result_of(pod)->nodes.empty(); });
  }
  return results;
}

// ---- Draining

void Simulation::warn_of_budgets(const std::vector<Pod>& leaving) {
  for (const DisruptionBudget& budget : budgets_) {
    const auto covered =
        std::ranges::find_if(leaving, [&](const Pod& pod) { return budget.selects(pod); });
    if (budget.allowed > 0 || covered == leaving.end()) continue;
    warnings_.push_back(fmt::format(
        "the disruption budget {} allows no disruption just now, so it will not let {} be evicted",
        budget.key(), PodName::of(covered->id).text()));
  }
}

std::vector<PodResult> Simulation::drain(const std::vector<std::string>& nodes) {
  std::vector<Pod> leaving;
  std::vector<std::string> origins;
  for (const auto& node : std::set(nodes.begin(), nodes.end())) {
    for (const Allocation& each : table_.allocations({.node = node}).items) {
      Pod pod = *mirror_.pod(each.id);
      if (pod.stays_with_node || pod.terminating) continue;
      give_claims(pod, true);
      note_limits(pod);
      origins.push_back(std::exchange(pod.node, {}));
      leaving.push_back(std::move(pod));
    }
    // The pods do not come back here, whatever they tolerate.
    auto taints = table_.node(node)->node.taints;
    const Taint cordon{.key = "node.kubernetes.io/unschedulable"};
    if (std::ranges::count(taints, cordon) == 0) taints.push_back(cordon);
    Producer(table_).update_node(
        {.name = node, .capacity = Resources(), .schedulable = false, .taints = taints});
  }
  warn_of_budgets(leaving);
  for (const Pod& pod : leaving) mirror_.remove(pod);
  std::vector<PodResult> results = place(std::move(leaving), false);
  for (std::size_t i = 0; i < results.size(); ++i) results[i].from = origins[i];
  return results;
}

}  // namespace berth::kube
