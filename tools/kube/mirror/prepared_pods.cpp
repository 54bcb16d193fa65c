#include "prepared_pods.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "text.hpp"

namespace berth::kube {

std::size_t placed_of_gang(const Table& table, const Pod& pod) {
  return std::ranges::count_if(
      table.allocations({.tag = gang_target(pod)}).items,
      [](const Allocation& each) { return each.id.starts_with(pod_id_prefix); });
}

PreparedPods prepare_pods(Mirror& mirror, Scheduler& scheduler, std::span<const Pod* const> pods,
                          bool gang_has_started) {
  PreparedPods made;
  std::vector<PreparedRequest> requests;
  for (const Pod* pod : pods) {
    try {
      if (!pod->problem.empty()) throw Error(ErrorCode::invalid_argument, pod->problem);
      Translation translation = mirror.translation_of(*pod, gang_has_started);
      if (!translation.obstacle.empty()) throw Error(ErrorCode::not_found, translation.obstacle);
      made.members.push_back({.request = scheduler.prepare_cached(translation.request),
                              .ids = {pod->id},
                              .node = pod->node});
      const PreparedRequest& request = made.members.back().request;
      if (requests.empty() || &requests.back().request() != &request.request())
        requests.push_back(request);
      if (pod == pods.back()) mirror.expose_to(requests);
      made.options.within = std::move(translation.within);
      made.options.job = "";  // Kubernetes evicts the pods of such a gang one by one.
      made.may_preempt = made.may_preempt && pod->may_preempt;
    } catch (const Error& error) {
      if (!blames_input(error)) throw;
      const std::string who =
          pods.size() == 1 ? "" : PodName::of(pod->id).text() + ", of its gang: ";
      return {.obstacle = who + error.what(), .lacks_nodes = error.code() == ErrorCode::not_found};
    }
  }
  return made;
}

// Pods get places only once their whole gang is there. So if some have, the rest wait for nobody.
GangQuorum check_quorum(const Table& table, std::span<const Pod* const> waiting) {
  const Pod& first = *waiting[0];
  if (first.gang.empty() || first.gang_size == 0) return {.count = 1};
  const auto disagrees = [&](const Pod* each) {
    return each->gang_size != first.gang_size || each->within != first.within;
  };
  const std::string gang = quote(first.gang);
  if (std::ranges::any_of(waiting, disagrees)) {
    return {.obstacle = fmt::format(
                "the pods of the gang {} differ in berth/gang-size or berth/within", gang)};
  }
  const std::size_t placed = placed_of_gang(table, first);
  if (placed == 0 && waiting.size() < first.gang_size) {
    return {.obstacle = fmt::format("the gang {} has {} of its {} pods", gang, waiting.size(),
                                    first.gang_size)};
  }
  const std::size_t lacking = placed < first.gang_size ? first.gang_size - placed : 1;
  return {.count = std::min(lacking, waiting.size()), .has_started = placed > 0};
}

std::string_view rule_of(const Reason& reason) {
  switch (reason.kind) {
    case ReasonKind::cordon:
      return "cordon";
    case ReasonKind::taint:
      return "taints";
    case ReasonKind::resource:
      return reason.subject.starts_with(feature_prefix) ? "declared features" : "resources";
    case ReasonKind::apart:
      return "pod anti-affinity";
    case ReasonKind::with:
      return "pod affinity";
    case ReasonKind::spread:
      return "topology spread";
    case ReasonKind::quota:
      return "quota";
    default:
      break;
  }
  const bool is_its_own = reason.level == ConstraintLevel::request;
  if (reason.kind == ReasonKind::guard && !is_its_own) return "a running pod's anti-affinity";
  if (reason.subject.find(host_port_prefix) != std::string::npos) return "host port";
  if (reason.subject.starts_with(device_subject)) return "devices";
  if (reason.subject == volume_prefix) return "volumes";
  if (reason.subject.starts_with(volume_prefix)) return "volume in use";
  if (!is_its_own) return "a stored constraint";
  return reason.subject.empty() ? "node selector" : "constraint";
}

std::string summary_of(const Explanation& explanation) {
  constexpr std::size_t most_reasons = 10;
  constexpr std::size_t longest_constraint = 200;
  std::string text = fmt::format("{}/{} nodes are available", explanation.count, explanation.total);
  std::size_t told = 0;
  for (const Reason& reason : explanation.reasons) {
    if (reason.rejected == 0 || ++told > most_reasons) continue;
    text += fmt::format("{} {} fail{} {} ({}{})", told == 1 ? ":" : ";", reason.rejected,
                        reason.rejected == 1 ? "s" : "", rule_of(reason),
                        reason.constraint.substr(0, longest_constraint),
                        reason.constraint.size() > longest_constraint ? "..." : "");
  }
  return text;
}

std::string summary_of(const Failure& failure) {
  std::string text = summary_of(failure.explanation);
  if (failure.wanted > 1) {
    text.insert(0, fmt::format("only {} of the gang's {} pods fit together, and for the next ",
                               failure.fitted, failure.wanted));
  }
  for (const auto& hint : failure.search_hints) text += ". " + hint;
  return text;
}

}  // namespace berth::kube
