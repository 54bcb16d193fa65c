#include "admission.hpp"

#include <fmt/core.h>
#include <berth/error.hpp>

#include <algorithm>
#include <iterator>
#include <memory>
#include <set>
#include <utility>

#include "json_reader.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

void tolerate(Pod& pod, std::string_view condition, TaintEffect effect) {
  pod.rules.tolerations.push_back(
      {.key = fmt::format("node.kubernetes.io/{}", condition), .exists = true, .effect = effect});
}

// Adds what the API server does for every pod, and the controller for a DaemonSet's.
void add_usual_tolerations(Pod& pod, bool is_daemon, bool uses_host_network) {
  for (const std::string_view condition : {"not-ready", "unreachable"}) {
    const auto speaks_of_it = [&](const Toleration& each) {
      return (each.key.empty() || each.key == fmt::format("node.kubernetes.io/{}", condition)) &&
             each.effect.value_or(TaintEffect::no_execute) == TaintEffect::no_execute;
    };
    if (std::ranges::none_of(pod.rules.tolerations, speaks_of_it))
      tolerate(pod, condition, TaintEffect::no_execute);
  }
  if (!is_daemon) return;
  if (uses_host_network) tolerate(pod, "network-unavailable", TaintEffect::no_schedule);
  for (const auto* condition :
       {"disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"}) {
    tolerate(pod, condition, TaintEffect::no_schedule);
  }
}

}  // namespace

void Admission::read(std::string_view kind, const JsonValue& object) {
  if (kind == "LimitRange") limit_ranges_.read(object);
  if (kind == "ResourceQuota") quotas.read(object);
  if (kind == "PriorityClass") {
    const Priority priority{object["value"].int32_or(0),
                            object["preemptionPolicy"].text() != "Never"};
    priorities_[object["metadata"]["name"].required_string()] = priority;
    if (object["globalDefault"].boolean()) priorities_[""] = priority;
  } else if (kind == "RuntimeClass") {
    std::string problem;
    runtimes_[object["metadata"]["name"].required_string()] = {
        .overhead = read_amounts(object["overhead"]["podFixed"], problem),
        .node_selector = equalities(read_labels(object["scheduling"]["nodeSelector"])),
        .tolerations = read_tolerations(object["scheduling"]["tolerations"])};
    if (!problem.empty()) throw Error(ErrorCode::invalid_argument, problem);
  }
}

void Admission::learn_from(const Pod& stored) {
  if (stored.priority_class.empty() || !stored.priority) return;
  priorities_.try_emplace(stored.priority_class, Priority{*stored.priority, stored.may_preempt});
}

bool Admission::give_priority(Pod& pod) const {
  if (pod.priority) return true;
  const auto known = priorities_.find(pod.priority_class);
  if (known == priorities_.end()) return pod.priority_class.empty();
  pod.priority = known->second.value;
  pod.may_preempt = pod.may_preempt && known->second.may_preempt;
  return true;
}

bool Admission::give_runtime(Pod& pod) const {
  if (pod.runtime_class.empty() || pod.has_overhead) return true;
  const auto runtime = runtimes_.find(pod.runtime_class);
  if (runtime == runtimes_.end()) return false;
  const auto& [overhead, node_selector, tolerations] = runtime->second;
  add_to(pod.requests, overhead);
  round_up(pod.requests);
  std::ranges::copy(node_selector, std::back_inserter(pod.rules.node_selector));
  std::ranges::copy(tolerations, std::back_inserter(pod.rules.tolerations));
  return true;
}

void Admission::admit_saved(std::vector<Replica>& pods) {
  for (const Replica& each : pods) learn_from(*each.shared);
  std::shared_ptr<const Pod> before;
  std::shared_ptr<const Pod> after;
  for (Replica& each : pods) {
    if (each.shared != before) {
      Pod pod = *(before = each.shared);
      give_priority(pod);
      give_runtime(pod);
      after = std::make_shared<const Pod>(std::move(pod));
    }
    each.shared = after;
  }
  quotas.count_unreported(pods);
}

void Admission::admit(Workload& workload, std::vector<std::string>& warnings) const {
  Pod& pod = workload.pod;
  if (!give_priority(pod)) {
    warnings.push_back(
        fmt::format("{}: neither file has the PriorityClass {}, so its priority is taken as 0",
                    PodName::of(pod.id).text(), quote(pod.priority_class)));
  }
  if (workload.body.empty()) return;
  simdjson::dom::parser parser;
  const JsonValue body = JsonValue::parse(parser, workload.body);
  const std::set<std::string> unset = limit_ranges_.apply(body, pod);
  if (pod.problem.empty()) pod.problem = quotas.refusal_of_unset(pod, unset);
  add_usual_tolerations(pod, workload.kind == "DaemonSet", body["spec"]["hostNetwork"].boolean());
  if (!give_runtime(pod))
    pod.rules.unchecked =
        "the RuntimeClass " + quote(pod.runtime_class) + ", which neither file has";
  const auto is_made = [](const ClaimUse& use) { return use.source != ClaimUse::Source::named; };
  if (workload.old_pods.size() >= workload.replicas.value_or(1)) return;
  if (std::ranges::any_of(pod.volumes.claims, is_made) &&
      quotas.limit_any(pod.space, {"requests.storage", "persistentvolumeclaims"}))
    pod.rules.unchecked = "its new claims against the resource quota on storage";
  if (std::ranges::count(pod.devices.claims, "", &DeviceClaimUse::claim) > 0 &&
      quotas.limit_any(pod.space, {"resource.k8s.io/devices", "resourceclaims.resource.k8s.io"}))
    pod.rules.unchecked = "its new claims against the resource quota on devices";
}

}  // namespace berth::kube
