#include "writes.hpp"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include "json_text.hpp"

namespace berth::kube {
namespace {

// Some fields must have microseconds, and the others drop them.
std::string timestamp() {
  using namespace std::chrono;
  const auto time = system_clock::now();
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:06}Z", fmt::gmtime(system_clock::to_time_t(time)),
                     duration_cast<microseconds>(time.time_since_epoch() % 1s).count());
}

std::string path_of(const PodName& pod) {
  return fmt::format("/api/v1/namespaces/{}/pods/{}", pod.space, pod.name);
}

Call status_call(const PodName& pod, Json metadata, Json status) {
  metadata["uid"] = pod.uid;
  return {.method = "PATCH",
          .path = path_of(pod) + "/status",
          .body = text_of({{"metadata", std::move(metadata)}, {"status", std::move(status)}}),
          .type = "application/strategic-merge-patch+json"};
}

}  // namespace

Call binding_call(const Binding& binding) {
  const auto& [space, name, uid] = binding.pod;
  return {.path = path_of(binding.pod) + "/binding",
          .body = text_of({
              {"apiVersion", "v1"},
              {"kind", "Binding"},
              {"metadata", {{"namespace", space}, {"name", name}, {"uid", uid}}},
              {"target", {{"apiVersion", "v1"}, {"kind", "Node"}, {"name", binding.node}}},
          })};
}

Call complaint_call(const Pod& pod, const Complaint& complaint) {
  Json condition{{"type", "PodScheduled"},
                 {"status", "False"},
                 {"reason", complaint.is_about_room ? "Unschedulable" : "SchedulerError"},
                 {"message", complaint.message}};
  if (pod.complaint.empty()) condition["lastTransitionTime"] = timestamp();
  Json status{{"conditions", Json::array({std::move(condition)})}};
  if (!complaint.keeps_nomination) status["nominatedNodeName"] = nullptr;
  return status_call(PodName::of(pod.id), {{"resourceVersion", pod.resource_version}},
                     std::move(status));
}

Call nomination_call(const PodName& pod, const std::string& node) {
  return status_call(pod, {}, {{"nominatedNodeName", node}});
}

Call disruption_call(const PodName& victim, const std::string& scheduler) {
  Json condition{{"type", "DisruptionTarget"},
                 {"status", "True"},
                 {"reason", "PreemptionByScheduler"},
                 {"message", scheduler + ": making room for a pod of higher priority"},
                 {"lastTransitionTime", timestamp()}};
  return status_call(victim, {}, {{"conditions", Json::array({std::move(condition)})}});
}

Call deletion_call(const PodName& victim) {
  return {.method = "DELETE",
          .path = path_of(victim),
          .body = text_of({{"preconditions", {{"uid", victim.uid}}}})};
}

Call event_call(const PodName& pod, Happening what, std::string_view note,
                const std::string& scheduler) {
  constexpr std::size_t note_bytes = 1000;  // the API server takes 1,024
  constexpr std::array reasons{"Scheduled", "FailedScheduling", "Preempted"};
  constexpr std::array actions{"Binding", "Scheduling", "Preempting"};
  const auto which = static_cast<std::size_t>(what);
  const Json regarding{{"apiVersion", "v1"},
                       {"kind", "Pod"},
                       {"namespace", pod.space},
                       {"name", pod.name},
                       {"uid", pod.uid}};
  return {.path = fmt::format("/apis/events.k8s.io/v1/namespaces/{}/events", pod.space),
          .body = text_of({{"metadata", {{"generateName", pod.name + '-'}}},
                           {"eventTime", timestamp()},
                           {"type", what == Happening::failed_scheduling ? "Warning" : "Normal"},
                           {"reason", reasons.at(which)},
                           {"action", actions.at(which)},
                           {"note", note.substr(0, note_bytes)},
                           {"regarding", regarding},
                           {"reportingController", scheduler},
                           {"reportingInstance", scheduler}})};
}

std::string leases_path(const std::string& space) {
  return fmt::format("/apis/coordination.k8s.io/v1/namespaces/{}/leases", space);
}

Call mandate_call(const std::string& space, const std::string& name, const Mandate& mandate) {
  const bool is_new = mandate.resource_version.empty();
  return {.method = is_new ? "POST" : "PUT",
          .path = leases_path(space) + (is_new ? "" : '/' + name),
          .body = text_of(
              {{"metadata", {{"name", name}, {"resourceVersion", mandate.resource_version}}},
               {"spec",
                {{"holderIdentity", mandate.holder},
                 {"leaseDurationSeconds", mandate.duration.count()},
                 {"leaseTransitions", mandate.transitions},
                 {"renewTime", timestamp()}}}})};
}

}  // namespace berth::kube
