#include "writes.hpp"

#include <fmt/chrono.h>

#include "json_writer.hpp"

namespace berth::kube {
namespace {

std::string path_of(const PodName& pod) {
  return fmt::format("/api/v1/namespaces/{}/pods/{}", pod.space, pod.name);
}

JsonWriter identity_of(const PodName& pod) {
  return json_object("namespace", pod.space, "name", pod.name, "uid", pod.uid);
}

constexpr const char* merge_patch = "application/merge-patch+json";
constexpr const char* strategic_patch = "application/strategic-merge-patch+json";

Call patch_call(const char* type, std::string path, const JsonWriter& body) {
  return {.method = "PATCH", .path = std::move(path), .body = body.line(), .type = type};
}

Call status_call(const PodName& pod, JsonWriter metadata, const JsonWriter& status) {
  return patch_call(strategic_patch, path_of(pod) + "/status",
                    json_object("metadata", metadata.field("uid", pod.uid), "status", status));
}

std::pair<std::string, std::string> namespace_and_name(const Kept& object) {
  const std::size_t slash = object.key.find('/');
  return {object.key.substr(0, slash), object.key.substr(slash + 1)};
}

JsonWriter allocation_json(const DeviceAllocation& allocation) {
  JsonWriter devices;
  devices.objects("results", allocation.devices, [](JsonWriter& out, const AllocatedDevice& each) {
    const std::size_t pool = each.id.find('/') + 1;
    const std::size_t name = each.id.rfind('/') + 1;
    out.append(json_object("request", each.request, "driver", each.id.substr(0, pool - 1), "pool",
                           each.id.substr(pool, name - pool - 1), "device", each.id.substr(name)))
        .field_if_set("adminAccess", each.is_admin);
  });
  devices.objects("config", allocation.config, [](JsonWriter& out, const DeviceConfig& each) {
    out.field("source", each.is_from_class ? "FromClass" : "FromClaim")
        .field("requests", each.requests)
        .embedded("opaque", each.opaque);
  });
  JsonWriter json = json_object("devices", devices);
  Requirements term = allocation.nodes.at(0);
  for (Requirement& each : term) {
    if (each.is_field) each.key = "metadata.name";
  }
  return term.empty() ? json : json.embedded("nodeSelector", node_selector_text(term, {}));
}

// The pod owns the claim, so the claim goes when the pod does.
JsonWriter new_claim_json(const DeviceWrite& write) {
  const JsonWriter owner = json_object("apiVersion", "v1", "kind", "Pod", "name", write.pod.name,
                                       "uid", write.pod.uid, "controller", true);
  JsonWriter metadata = json_object("name", namespace_and_name(write.claim).second, "finalizers",
                                    std::vector{claim_finalizer});
  metadata.field("ownerReferences", std::vector{owner})
      .field("annotations", json_object("resource.kubernetes.io/extended-resource-claim", "true"));
  JsonWriter devices;
  devices.objects("requests", write.claim.spec.requests, [](JsonWriter& out, const auto& each) {
    const auto exactly =
        json_object("deviceClassName", each[0].device_class, "count", each[0].count);
    out.fields("name", each[0].name, "exactly", exactly);
  });
  return json_object("apiVersion", "resource.k8s.io/v1", "kind", ResourceClaim::kind.name,
                     "metadata", metadata, "spec", json_object("devices", devices));
}

// The kubelet learns from this which container gets which devices.
Call announcement_call(const DeviceWrite& write) {
  JsonWriter status = json_object("resourceClaimName", namespace_and_name(write.claim).second);
  status.objects("requestMappings", write.extended, [](JsonWriter& out, const auto& each) {
    out.fields("containerName", each.container, "resourceName", each.resource, "requestName",
               each.name);
  });
  return status_call(write.pod, {}, json_object("extendedResourceClaimStatus", status));
}

}  // namespace

std::string timestamp() {
  using namespace std::chrono;
  const auto time = system_clock::now();
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:06}Z", fmt::gmtime(system_clock::to_time_t(time)),
                     duration_cast<microseconds>(time.time_since_epoch() % 1s).count());
}

Call binding_call(const Binding& binding) {
  const JsonWriter target = json_object("apiVersion", "v1", "kind", "Node", "name", binding.node);
  JsonWriter body = json_object("apiVersion", "v1", "kind", "Binding");
  body.fields("metadata", identity_of(binding.pod), "target", target);
  return {.path = path_of(binding.pod) + "/binding", .body = body.line()};
}

Call condition_call(const Pod& pod, const PodCondition& condition) {
  JsonWriter scheduled =
      json_object("type", "PodScheduled", "status", "False", "message", condition.message);
  scheduled.field("reason", condition.is_unschedulable ? "Unschedulable" : "SchedulerError");
  if (pod.condition_message.empty()) scheduled.field("lastTransitionTime", timestamp());
  JsonWriter status = json_object("conditions", std::vector{scheduled});
  if (!condition.keeps_nomination) status.field("nominatedNodeName", nullptr);
  return status_call(PodName::of(pod.id), json_object("resourceVersion", pod.resource_version),
                     status);
}

Call nomination_call(const PodName& pod, const std::string& node) {
  return status_call(pod, {}, json_object("nominatedNodeName", node));
}

Call disruption_call(const PodName& victim, const std::string& scheduler) {
  JsonWriter condition =
      json_object("type", "DisruptionTarget", "status", "True", "reason", "PreemptionByScheduler");
  condition.field("message", scheduler + ": making room for a pod of higher priority")
      .field("lastTransitionTime", timestamp());
  return status_call(victim, {}, json_object("conditions", std::vector{condition}));
}

Call deletion_call(const PodName& victim) {
  return {.method = "DELETE",
          .path = path_of(victim),
          .body = json_object("preconditions", json_object("uid", victim.uid)).line()};
}

// The annotation is added to those that the object has.
Call volume_call(const ClaimChoice& choice, const std::string& node) {
  const auto annotated = [](const Kept& object, const char* key, const std::string& value) {
    return json_object("metadata",
                       json_object("uid", object.uid, "resourceVersion", object.resource_version,
                                   "annotations", json_object(key, value)));
  };
  const auto [space, name] = namespace_and_name(choice.claim);
  if (choice.volume.key.empty()) {
    return patch_call(merge_patch,
                      "/api/v1/namespaces/" + space + "/persistentvolumeclaims/" + name,
                      annotated(choice.claim, selected_node_annotation, node));
  }
  JsonWriter reference = json_object("apiVersion", "v1", "kind", Claim::kind.name);
  reference.append(identity_of({space, name, choice.claim.uid}))
      .field("resourceVersion", choice.claim.resource_version);
  JsonWriter body = annotated(choice.volume, "pv.kubernetes.io/bound-by-controller", "yes");
  body.field("spec", json_object("claimRef", reference));
  return patch_call(merge_patch, "/api/v1/persistentvolumes/" + choice.volume.key, body);
}

// A strategic patch adds to a list, so the pods that share a claim do not conflict.
Call device_call(const DeviceWrite& write) {
  using enum DeviceWrite::Step;
  const auto [space, name] = namespace_and_name(write.claim);
  const std::string claims = fmt::format("{}/namespaces/{}/resourceclaims", device_group, space);
  if (write.step == create) return {.path = claims, .body = new_claim_json(write).line()};
  if (write.step == announce) return announcement_call(write);
  JsonWriter metadata = json_object("uid", write.claim.uid);
  JsonWriter consumer =
      json_object("resource", "pods", "name", write.pod.name, "uid", write.pod.uid);
  JsonWriter status;
  if (write.step == protect) {
    metadata.field("finalizers", std::vector{claim_finalizer});
  } else if (write.step == deallocate) {
    status = json_object("allocation", nullptr, "reservedFor", nullptr, "devices", nullptr);
  } else {
    if (write.step == allocate)
      status.field("allocation", allocation_json(*write.claim.allocation));
    if (write.step == leave) consumer.field("$patch", "delete");
    status.field("reservedFor", std::vector{consumer});
  }
  if (write.step != protect && write.step != reserve)
    metadata.field("resourceVersion", write.claim.resource_version);
  const bool is_whole = write.step == allocate || write.step == deallocate;
  return patch_call(is_whole ? merge_patch : strategic_patch,
                    claims + '/' + name + (write.step == protect ? "" : "/status"),
                    json_object("metadata", metadata, "status", status));
}

Call event_call(const PodName& pod, EventReason what, std::string_view note,
                const std::string& scheduler) {
  constexpr std::size_t note_bytes = 1000;  // The API server takes 1,024.
  constexpr std::array reasons{"Scheduled", "FailedScheduling", "Preempted"};
  constexpr std::array actions{"Binding", "Scheduling", "Preempting"};
  JsonWriter event = json_object("metadata", json_object("generateName", pod.name + '-'));
  event.field("eventTime", timestamp())
      .field("type", what == EventReason::failed_scheduling ? "Warning" : "Normal")
      .field("reason", reasons.at(static_cast<std::size_t>(what)))
      .field("action", actions.at(static_cast<std::size_t>(what)))
      .field("note", note.substr(0, note_bytes))
      .field("regarding", json_object("apiVersion", "v1", "kind", "Pod").append(identity_of(pod)))
      .field("reportingController", scheduler)
      .field("reportingInstance", scheduler);
  return {.path = fmt::format("/apis/events.k8s.io/v1/namespaces/{}/events", pod.space),
          .body = event.line()};
}

}  // namespace berth::kube
