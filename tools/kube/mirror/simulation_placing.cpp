// This is the part of the simulation that moves pods: it places, updates and drains.

#include <fmt/core.h>

#include "simulation.hpp"

namespace berth::kube {

// Returns the pod, unless it has gone already.
std::optional<Pod> Simulation::remove(const std::string& id) {
  std::optional<Pod> pod = mirror_.pod(id);
  if (!pod) return pod;
  mirror_.remove(*pod);
  mirror_.claims()->devices.set_ended(*pod, true);
  admission_.quotas.refund(*pod);
  return pod;
}

// The victim's budgets then allow one fewer, as their controller would soon say.
void Simulation::evict(const std::string& id) {
  const Pod victim = remove(id).value();
  if (results_.contains(id)) results_[id] = PodResult::of(victim, "a later pod preempts it");
  for (DisruptionBudget& budget : budgets_) {
    if (budget.allowed == 0 || !budget.selects(victim)) continue;
    --budget.allowed;
    mirror_.put(budget);
  }
}

void Simulation::place_together(PreparedPods prepared, bool preempt) {
  if (preempt && prepared.may_preempt) prepared.options = preempting(prepared.options);
  const Outcome outcome = prepared.obstacle.empty() ? prepared.place() : Outcome();
  const std::string why_not = outcome.failure ? summary_of(*outcome.failure) : prepared.obstacle;
  const std::string unchecked = outcome.failure ? unchecked_in(outcome.failure->explanation) : "";
  for (const Pod* pod : prepared.pods) {
    results_.at(pod->id).why_not = why_not;
    results_.at(pod->id).unchecked = unchecked.empty() ? pod->rules.unchecked : unchecked;
  }
  for (const auto& id : outcome.evicted) {
    results_.at(prepared.pods[0]->id).victims.push_back(PodName::of(id).text());
    evict(id);
  }
  for (std::size_t i = 0; i < outcome.allocations.size(); ++i) {
    Pod bound = *prepared.pods[i];
    bound.node = outcome.allocations[i].node;
    results_.at(bound.id).nodes = {bound.node};
    mirror_.put(bound);
  }
}

// The pods that get no node stay in the queue.
void Simulation::schedule(std::vector<const Pod*>& queue, bool preempt) {
  const auto result_of = [&](const Pod* pod) { return &results_.at(pod->id); };
  const auto key_of = [&](const Pod& pod) {
    return mirror_.gang_of(pod).is_loose() ? pod.id : gang_key(pod);
  };
  std::ranges::stable_sort(queue, std::greater(),
                           [](const Pod* each) { return each->priority.value_or(0); });
  // A pod may need one that comes after it, so those that are refused get another turn.
  for (std::size_t before = 0; before != queue.size();) {
    before = queue.size();
    std::map<std::string, std::vector<const Pod*>> gangs;
    for (const Pod* pod : queue) gangs[key_of(*pod)].push_back(pod);
    for (const Pod* pod : queue) {
      auto& waiting = gangs[key_of(*pod)];
      if (waiting.empty() || waiting[0] != pod) continue;
      const auto [count, has_started, obstacle, unchecked] = check_quorum(mirror_, waiting);
      for (const Pod* each : waiting) {
        result_of(each)->why_not = obstacle;
        if (!unchecked.empty()) result_of(each)->unchecked = unchecked;
      }
      if (count == 0) continue;
      const auto rest = waiting.begin() + static_cast<std::ptrdiff_t>(count);
      place_together(prepare_pods(mirror_, scheduler_, {waiting.begin(), rest}, has_started),
                     preempt);
      const PodResult& first = *result_of(waiting[0]);
      for (const Pod* later : std::span(rest, waiting.end()))
        result_of(later)->why_not = first.why_not;
      waiting.erase(waiting.begin(), first.nodes.empty() ? waiting.end() : rest);
    }
    std::erase_if(queue, [&](const Pod* pod) { return !result_of(pod)->nodes.empty(); });
  }
}

// Deletes and creates the pods that the controller now would, and returns whether there were any.
bool Simulation::advance(Rollout& rollout, std::vector<const Pod*>& queue) {
  const std::pair before(rollout.old_pods.size(), rollout.created);
  if (!rollout.old_pods.empty()) {
    const auto is_its = [&](const Pod* pod) {
      return !std::less()(pod, rollout.pods.data()) &&
             std::less<const Pod*>()(pod, rollout.pods.data() + rollout.pods.size());
    };
    rollout.placed = rollout.created - std::ranges::count_if(queue, is_its);
  }
  for (; rollout.may_delete_old(); rollout.old_pods.pop_back()) remove(rollout.old_pods.back().id);
  for (rollout.refusal.clear(); rollout.may_create(); ++rollout.created) {
    const Pod& pod = rollout.pods[rollout.next()];
    if (!rollout.exists) rollout.refusal = admission_.quotas.refusal(pod);
    if (!rollout.refusal.empty()) break;
    if (pod.problem.empty()) admission_.quotas.charge(pod);
    results_[pod.id] = PodResult::of(pod);
    queue.push_back(&pod);
  }
  return before != std::pair(rollout.old_pods.size(), rollout.created);
}

std::vector<PodResult> Simulation::place(std::vector<Rollout> rollouts, bool preempt) {
  // Old pods that are ending already do so whatever the strategy.
  for (Rollout& each : rollouts)
    std::erase_if(each.old_pods, [&](const Pod& pod) { return pod.terminating && remove(pod.id); });
  std::vector<const Pod*> queue;
  for (;;) {
    bool has_moved = false;
    for (Rollout& each : rollouts) has_moved |= advance(each, queue);
    if (!has_moved) break;
    schedule(queue, preempt);
  }
  std::vector<PodResult> results;
  for (const Rollout& rollout : rollouts) {
    const std::string unmade = rollout.refusal.empty() ? "it is not created" : rollout.refusal;
    for (const Pod& pod : rollout.pods) {
      auto made = results_.extract(pod.id);
      PodResult& result =
          results.emplace_back(made ? std::move(made.mapped()) : PodResult::of(pod, unmade));
      if (result.nodes.empty() && !rollout.old_pods.empty())
        result.why_not += ". The update is stuck, as no more old pods may go";
    }
  }
  return results;
}

// ---- Draining

// Returns why `kubectl drain` would leave the pod where it is. A budget that allows one eviction
// allows the next once the first pod has a node again.
std::string Simulation::refusal_to_evict(Pod& pod) const {
  if (pod.controller.kind.empty() && !PodName::of(pod.id).uid.empty())
    return "it has no controller, so it would not come back, and kubectl drain refuses it";
  if (pod.health == Health::pending) return {};
  const DisruptionBudget* own = nullptr;
  for (const DisruptionBudget& budget : budgets_) {
    if (!budget.selects(pod)) continue;
    if (own != nullptr) {
      return fmt::format("the disruption budgets {} and {} both cover it, so it cannot be evicted",
                         own->key(), budget.key());
    }
    own = &budget;
  }
  if (own == nullptr || own->allowed > 0 || (pod.health == Health::unready && own->lets_unready_go))
    return {};
  if (own->has_status)
    return fmt::format("the disruption budget {} allows no eviction", own->key());
  pod.rules.unchecked = fmt::format("the disruption budget {}, which has no status", own->key());
  return {};
}

// The pods do not come back to the node, whatever they tolerate.
void Simulation::close(const std::string& node) {
  auto taints = table_.node(node)->node.taints;
  const Taint cordon{.key = "node.kubernetes.io/unschedulable"};
  if (std::ranges::count(taints, cordon) == 0) taints.push_back(cordon);
  Producer(table_).update_node(
      {.name = node, .capacity = Resources(), .schedulable = false, .taints = taints});
}

std::vector<PodResult> Simulation::drain(const std::vector<std::string>& nodes) {
  std::vector<Rollout> replacements;
  std::vector<std::string> origins;
  for (const auto& node : std::set(nodes.begin(), nodes.end())) {
    for (const Allocation& each : table_.allocations({.node = node}).items) {
      Pod pod = mirror_.pod(each.id).value();
      if (pod.stays_with_node || pod.terminating) continue;
      Rollout& made = replacements.emplace_back();
      if (const std::string refusal = refusal_to_evict(pod); refusal.empty()) {
        made = {.old_pods = {pod}, .strategy = {.type = Rollout::Type::old_first}};
        give_claims(pod, true);
        note_limits(pod);
      } else {
        made.exists = true;
        pod.problem = refusal;
        pod.rules.unchecked.clear();
      }
      origins.push_back(std::exchange(pod.node, {}));
      made.pods = {std::move(pod)};
    }
    close(node);
  }
  std::vector<PodResult> results = place(std::move(replacements), false);
  for (std::size_t i = 0; i < results.size(); ++i) results[i].from = origins[i];
  return results;
}

}  // namespace berth::kube
