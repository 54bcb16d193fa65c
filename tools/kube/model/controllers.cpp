#include "controllers.hpp"

#include <fmt/core.h>
#include <berth/error.hpp>

#include "text.hpp"

namespace berth::kube {
namespace {

using Type = UpdateStrategy::Type;

constexpr std::int32_t most_new_pods = 150'000;

std::size_t read_count(const JsonValue& count, std::int32_t usual = 1) {
  const std::int32_t value = count.int32_or(usual);
  if (value < 0 || value > most_new_pods)
    count.refuse(fmt::format("must be from 0 to {}", most_new_pods));
  return value;
}

PodCount read_pod_count(const JsonValue& count, PodCount usual) {
  if (!count.is_text()) return count ? PodCount{read_count(count)} : usual;
  const std::string_view text = count.text();
  const auto percent = parse_number<std::uint16_t>(text.substr(0, text.size() - 1));
  if (!percent || !text.ends_with('%'))
    count.refuse("must be a number without quotes, or a percentage");
  return {.value = *percent, .is_percent = true};
}

UpdateStrategy read_strategy(std::string_view kind, const JsonValue& spec) {
  if (kind == "StatefulSet") return {.type = Type::by_ordinal, .unavailable = {1}};
  if (kind == "DaemonSet") {
    const PodCount surge = read_pod_count(spec["updateStrategy"]["rollingUpdate"]["maxSurge"], {});
    return {.type = surge.value > 0 ? Type::new_first : Type::old_first};
  }
  if (kind != "Deployment" || spec["strategy"]["type"].text() == "Recreate")
    return {.type = Type::old_first};
  const JsonValue rolling = spec["strategy"]["rollingUpdate"];
  return {.type = Type::rolling,
          .surge = read_pod_count(rolling["maxSurge"], {25, true}),
          .unavailable = read_pod_count(rolling["maxUnavailable"], {25, true})};
}

// An operator's object that has one of these fields is likely to make pods.
bool speaks_of_pods(const JsonValue& value) {
  if (value.is_list()) return std::ranges::any_of(value.items(), speaks_of_pods);
  return value.is_object() && std::ranges::any_of(value.members(), [](const JsonValue& each) {
           const std::string_view name = each.name();
           return name == "containers" || name == "replicas" || name == "instances" ||
                  name == "image" || name == "podTemplate" || speaks_of_pods(each);
         });
}

// A webhook turns such an annotation into affinities between the pods of a group.
std::string exclusive_placement(const JsonValue& object) {
  for (const JsonValue& each : object["metadata"]["annotations"].members()) {
    if (each.name().ends_with("exclusive-topology")) return "the annotation " + quote(each.name());
  }
  return {};
}

// A Deployment's pods belong to a ReplicaSet that has its name and a hash.
std::string key_of(const std::string& space, const Controller& controller, bool is_deployed) {
  const std::string& name = controller.name;
  return is_deployed ? fmt::format("{}/Deployment/{}", space, name.substr(0, name.rfind('-')))
                     : fmt::format("{}/{}/{}", space, controller.kind, name);
}

void order_old_pods(Workload& workload) {
  if (workload.strategy.type == Type::by_ordinal) {
    std::ranges::sort(workload.old_pods, {}, [](const Pod& pod) {
      const std::string name = PodName::of(pod.id).name;
      return std::pair(name.size(), name);
    });
  } else {
    std::ranges::stable_sort(workload.old_pods, {},
                             [](const Pod& pod) { return std::pair(pod.health, pod.created); });
  }
}

void find_old_pods(std::span<Workload> workloads, std::span<const Replica> saved) {
  std::map<std::string, Workload*> by_key;
  for (Workload& each : workloads) {
    if (each.strategy.type == Type::beside) continue;
    by_key.emplace(key_of(each.pod.space, each.pod.controller, each.kind == "Deployment"), &each);
  }
  for (const Replica& each : saved) {
    const Pod& pod = *each.shared;
    if (by_key.empty() || pod.controller.kind.empty() || pod.finished) continue;
    Workload* owner = at_or_empty(by_key, key_of(pod.space, pod.controller, false));
    if (owner == nullptr && pod.controller.kind == "ReplicaSet")
      owner = at_or_empty(by_key, key_of(pod.space, pod.controller, true));
    if (owner != nullptr && (!owner->selector || matches(*owner->selector, pod.labels)))
      owner->old_pods.push_back(each.whole());
  }
}

}  // namespace

Pod Workload::instance(const std::string& suffix) const {
  Pod made = pod;
  PodName name = PodName::of(pod.id);
  name.name += '-' + suffix;
  made.id = name.id();
  for (const std::string& key : ordinal_labels) made.labels[key] = suffix;
  if (pod.controller.kind == "StatefulSet")
    made.labels["statefulset.kubernetes.io/pod-name"] = name.name;
  return made;
}

// This is what a template's pods get from the objects around it.
struct Controllers::Origin {
  std::string kind{};
  PodName name{};
  Controller controller{};
  ContainerLabels labels{};
  std::string unchecked{};
};

Workload& Controllers::add(const Origin& origin, const JsonValue& body) {
  Workload& made = workloads_.emplace_back();
  made = {.kind = origin.kind, .body = body.json(), .is_template = origin.kind != "Pod"};
  made.pod.space = origin.name.space;
  made.pod.id = origin.name.id();
  made.pod.labels = origin.labels;
  read_pod_body(body, ReadMode::manifest, made.pod);
  if (made.is_template) made.pod.controller = origin.controller;
  if (!origin.unchecked.empty()) made.pod.rules.unchecked = origin.unchecked;
  if (made.pod.controller.kind == "StatefulSet")
    made.ordinal_labels = {"apps.kubernetes.io/pod-index"};
  return made;
}

void Controllers::count_pods(std::size_t more) {
  pods_ += more;
  if (pods_ <= most_new_pods) return;
  throw Error(ErrorCode::limit, fmt::format("the workloads have over {} pods", most_new_pods));
}

void Controllers::add_job(Origin origin, const JsonValue& spec) {
  origin.controller = {.kind = "Job", .name = origin.name.name};
  // The Job has no UID yet, so anything that no other Job has stands for it.
  for (const std::string prefix : {"", "batch.kubernetes.io/"}) {
    if (spec["manualSelector"].boolean()) break;
    origin.labels[prefix + "job-name"] = origin.name.name;
    origin.labels[prefix + "controller-uid"] = fmt::format("new-{}", workloads_.size());
  }
  Workload& job = add(origin, spec["template"]);
  job.replicas = std::min<std::size_t>(read_count(spec["parallelism"]),
                                       std::max(spec["completions"].int32_or(INT32_MAX), 0));
  count_pods(std::max<std::size_t>(*job.replicas, 1));
  if (spec["completionMode"].text() == "Indexed")
    job.ordinal_labels = {"batch.kubernetes.io/job-completion-index"};
  // A CronJob's runs have other names, and a Job that is applied again is the same Job.
  if (origin.kind != "CronJob") job.strategy.type = Type::old_first;
}

void Controllers::add_job_set(const Origin& origin, const JsonValue& spec) {
  for (const JsonValue& each : spec["replicatedJobs"].items()) {
    const std::string role = label_text(each["name"], each["name"].required_string());
    for (std::size_t index = 0; index < read_count(each["replicas"]); ++index) {
      Origin job = origin;
      job.name.name = fmt::format("{}-{}-{}", origin.name.name, role, index);
      job.labels = {{"jobset.sigs.k8s.io/jobset-name", origin.name.name},
                    {"jobset.sigs.k8s.io/replicatedjob-name", role},
                    {"jobset.sigs.k8s.io/job-index", std::to_string(index)},
                    {"jobset.sigs.k8s.io/job-key", fmt::format("new-{}", workloads_.size())}};
      if (job.unchecked.empty()) job.unchecked = exclusive_placement(each["template"]);
      add_job(job, each["template"]["spec"]);
    }
  }
}

// One StatefulSet has the leaders, and each leader has another of its workers.
void Controllers::add_leader_worker_set(const Origin& origin, const JsonValue& spec) {
  const std::string prefix = "leaderworkerset.sigs.k8s.io/";
  const JsonValue group = spec["leaderWorkerTemplate"];
  const std::size_t size = std::max<std::size_t>(read_count(group["size"]), 1);
  const JsonValue rolling = spec["rolloutStrategy"]["rollingUpdateConfiguration"];
  const bool spares_none = read_pod_count(rolling["maxUnavailable"], {1}).value == 0;
  count_pods(size * read_count(spec["replicas"]));
  for (std::size_t index = 0; index < read_count(spec["replicas"]); ++index) {
    Origin set = origin;
    set.labels = {{prefix + "name", origin.name.name},
                  {prefix + "group-index", std::to_string(index)},
                  {prefix + "group-key", fmt::format("new-{}", workloads_.size())}};
    const auto add_set = [&](const JsonValue& body, std::size_t first, std::size_t count) {
      set.controller = {.kind = "StatefulSet", .name = set.name.name};
      Workload& made = add(set, body);
      std::tie(made.first_ordinal, made.replicas) = std::pair(first, count);
      made.strategy.type = spares_none ? Type::new_first : Type::old_first;
      add_claim_templates(group["volumeClaimTemplates"], made.pod.volumes);
    };
    add_set(group[group["leaderTemplate"] ? "leaderTemplate" : "workerTemplate"], index, 1);
    workloads_.back().pod.labels[prefix + "worker-index"] = "0";
    set.name.name += fmt::format("-{}", index);
    add_set(group["workerTemplate"], 1, size - 1);
    workloads_.back().ordinal_labels.push_back(prefix + "worker-index");
  }
}

void Controllers::add_replicated(Origin origin, const JsonValue& spec) {
  const std::string& kind = origin.kind;
  if (kind == "Deployment") {
    origin.labels["pod-template-hash"] = "new";
    origin.controller = {.kind = "ReplicaSet", .name = origin.name.name + "-new"};
  } else if (kind == "StatefulSet" || kind == "DaemonSet") {
    origin.labels["controller-revision-hash"] = "new";
  }
  Workload& made = add(origin, spec["template"]);
  if (spec["replicas"]) made.replicas = read_count(spec["replicas"]);
  count_pods(made.replicas.value_or(0));
  made.first_ordinal = read_count(spec["ordinals"]["start"], 0);
  if (kind == "Deployment") made.selector = read_selector(spec["selector"]);
  made.strategy = read_strategy(kind, spec);
  add_claim_templates(spec["volumeClaimTemplates"], made.pod.volumes);
}

void Controllers::read(const std::string& kind, const JsonValue& object, bool is_new) {
  const JsonValue metadata = object["metadata"];
  const JsonValue spec = object["spec"];
  if (kind == "HorizontalPodAutoscaler") {
    const JsonValue target = spec["scaleTargetRef"];
    const Controller scaled{.kind = target["kind"].string(), .name = target["name"].string()};
    bounds_[key_of(namespace_of(metadata), scaled, false)] = {
        read_count(spec["minReplicas"]), spec["maxReplicas"].int32_or(most_new_pods)};
    return;
  }
  if (!is_new || kind == "CustomResourceDefinition") return;
  const auto is = [&](auto... kinds) { return ((kind == kinds) || ...); };
  if (!is("Pod", "PodTemplate") && !speaks_of_pods(spec)) return;
  const bool is_generated = !metadata["name"] && metadata["generateName"];
  const JsonValue name = metadata[is_generated ? "generateName" : "name"];
  // Objects of two kinds may share a name, and any two a generateName. The UID tells them apart.
  const Origin origin{.kind = kind,
                      .name = {label_text(metadata["namespace"], namespace_of(metadata)),
                               label_text(name, name.required_string()),
                               is_generated ? std::to_string(workloads_.size()) : kind},
                      .controller = {.kind = kind, .name = name.string()},
                      .unchecked = exclusive_placement(object)};
  const JsonValue own = is("CronJob") ? spec["jobTemplate"]["spec"] : spec;
  const bool has_template = own.is_object() && own["template"].is_object() &&
                            own["template"]["spec"].is_object() &&
                            own["template"]["spec"]["containers"];
  if (is("Pod", "PodTemplate")) {
    add(origin, is("Pod") ? object : object["template"]);
  } else if (is("JobSet")) {
    add_job_set(origin, spec);
  } else if (is("LeaderWorkerSet")) {
    add_leader_worker_set(origin, spec);
  } else if (has_template && is("Job", "CronJob")) {
    add_job(origin, own);
  } else if (has_template && (spec["selector"] || is("Deployment", "StatefulSet", "DaemonSet",
                                                     "ReplicaSet", "ReplicationController"))) {
    add_replicated(origin, spec);
  } else {
    Pod& unknown = workloads_.emplace_back(Workload{.kind = kind}).pod;
    unknown.id = origin.name.id();
    unknown.rules.unchecked = fmt::format("which pods this {} makes", kind);
    unknown.problem = "it is not tried";
  }
}

std::vector<Workload> Controllers::take_workloads(std::span<const Replica> saved) {
  find_old_pods(workloads_, saved);
  for (Workload& each : workloads_) {
    if (each.old_pods.empty()) each.strategy = {};
    order_old_pods(each);
    if (!each.is_template || each.kind == "DaemonSet") continue;
    // Where a manifest leaves the number out, `kubectl apply` keeps the one that is in force.
    const auto running = std::ranges::count(each.old_pods, false, &Pod::terminating);
    each.replicas = each.replicas.value_or(std::max<std::size_t>(running, 1));
    const Controller named{.kind = each.kind, .name = PodName::of(each.pod.id).name};
    const auto* bounds = find_in(bounds_, key_of(each.pod.space, named, false));
    // An autoscaler leaves alone a workload that has been scaled to nothing.
    if (bounds != nullptr && *each.replicas > 0 && each.kind != "LeaderWorkerSet")
      each.replicas = std::max(std::min(*each.replicas, bounds->second), bounds->first);
  }
  return std::move(workloads_);
}

}  // namespace berth::kube
