#include "prepared_pods.hpp"

#include <fmt/core.h>

#include "text.hpp"

namespace berth::kube {
namespace {

// A gang runs for as long as its longest pod may.
std::optional<std::chrono::milliseconds> limit_of(std::span<const Pod* const> pods) {
  std::optional<std::chrono::milliseconds> longest;
  for (const Pod* pod : pods) {
    if (!pod->deadline) return std::nullopt;
    longest = std::max(longest, pod->deadline);
  }
  return longest;
}

// Puts first the pods that the gang's tasks need, and says which task lacks some.
std::string gather_tasks(Gang gang, std::span<const Pod*> waiting) {
  std::set<const Pod*> needed;
  for (const Pod* pod : waiting) {
    if (std::size_t& lacking = gang.task_sizes[pod->gang.task]; lacking > 0) {
      --lacking;
      needed.insert(pod);
    }
  }
  std::ranges::stable_partition(waiting, [&](const Pod* pod) { return needed.contains(pod); });
  for (const auto& [task, lacking] : gang.task_sizes) {
    if (lacking > 0) return fmt::format("lacks {} of the task {}", lacking, quote(task));
  }
  return "";
}

}  // namespace

std::size_t placed_of_gang(const Table& table, const Pod& pod) {
  return std::ranges::count_if(
      table.allocations({.tag = gang_target(pod)}).items,
      [](const Allocation& each) { return each.id.starts_with(pod_id_prefix); });
}

PreparedPods prepare_pods(Mirror& mirror, Scheduler& scheduler, std::vector<const Pod*> pods,
                          bool gang_has_started) {
  PreparedPods made{.mirror = mirror, .scheduler = scheduler, .pods = std::move(pods)};
  std::vector<PreparedRequest> requests;
  for (const Pod* pod : made.pods) {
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
      if (pod == made.pods.back()) mirror.expose_to(requests);
      if (!translation.within.empty()) made.options.within = std::move(translation.within);
      if (!translation.compact.empty()) made.options.compact = std::move(translation.compact);
      made.priority = std::min(made.priority, pod->priority.value_or(0));
      made.may_preempt = made.may_preempt && pod->may_preempt;
    } catch (const Error& error) {
      if (!blames_input(error)) throw;
      if (made.pods.size() > 1) made.obstacle = PodName::of(pod->id).text() + ", of its gang: ";
      made.obstacle += error.what();
      made.lacks_nodes = error.code() == ErrorCode::not_found;
      return made;
    }
  }
  // The mirror adds to a running job the pods that come later, once they are bound.
  const bool starts_job = !gang_has_started && mirror.gang_of(*made.pods[0]).is_job();
  made.options.job = starts_job ? gang_key(*made.pods[0]) : "";
  made.options.limit = limit_of(made.pods);
  return made;
}

// Pods get places only once their whole gang is there. So if some have, the rest wait for nobody.
GangQuorum check_quorum(const Mirror& mirror, std::span<const Pod*> waiting) {
  const Pod& first = *waiting[0];
  const Gang gang = mirror.gang_of(first);
  if (!gang.obstacle.empty()) return {.obstacle = gang.obstacle};
  if (!gang.unchecked.empty()) {
    const std::string what = fmt::format("the {} of its group", gang.unchecked);
    return {.obstacle = std::string(unchecked_words) + what, .unchecked = what};
  }
  if (gang.is_loose()) return {.count = 1};
  const auto waits = [&](const std::string& why) -> GangQuorum {
    return {.obstacle = fmt::format("the gang {} {}", quote(first.gang.name), why)};
  };
  std::set<std::string> keys{""};
  for (const Pod* each : waiting) {
    keys.insert(each->gang.terms.within);
    if (keys.size() > 2 || each->gang.terms.size != first.gang.terms.size)
      return waits("has pods that differ in its size or its topology key");
  }
  if (const std::size_t placed = placed_of_gang(mirror.table(), first); placed > 0) {
    const std::size_t lacking = placed < gang.size ? gang.size - placed : 1;
    return {.count = std::min(lacking, waiting.size()), .has_started = true};
  }
  if (waiting.size() < gang.size)
    return waits(fmt::format("has {} of its {} pods", waiting.size(), gang.size));
  if (const std::string lack = gather_tasks(gang, waiting); !lack.empty()) return waits(lack);
  return {.count = std::max<std::size_t>(gang.size, 1)};
}

std::string_view rule_of(const Reason& reason) {
  static const std::map<ReasonKind, std::string_view> by_kind{
      {ReasonKind::cordon, "cordon"},      {ReasonKind::taint, "taints"},
      {ReasonKind::resource, "resources"}, {ReasonKind::apart, "pod anti-affinity"},
      {ReasonKind::with, "pod affinity"},  {ReasonKind::spread, "topology spread"},
      {ReasonKind::quota, "quota"}};
  if (reason.kind == ReasonKind::resource && reason.subject.starts_with(feature_prefix))
    return "declared features";
  if (const auto found = by_kind.find(reason.kind); found != by_kind.end()) return found->second;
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
    if (reason.rejected == 0 || reason.subject.starts_with(packed_prefix) || ++told > most_reasons)
      continue;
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
