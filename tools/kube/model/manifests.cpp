#include "manifests.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>

#include "document.hpp"
#include "input.hpp"
#include "inventory/readers.hpp"
#include "json_reader.hpp"

namespace berth::kube {
namespace {

constexpr std::int32_t most_replicas = 150'000;

using ObjectVisitor = std::function<void(const std::string& kind, const JsonValue& object)>;

// A person may leave out the kind of a Pod or a Node.
std::string guess_kind(const document::Field& object) {
  if (!object["spec"]["containers"].is_null()) return "Pod";
  const document::Field status = object["status"];
  if (!status["allocatable"].is_null() || !status["capacity"].is_null()) return "Node";
  throw Error(ErrorCode::syntax, "'kind' is missing");
}

// A Node's labels and taints stay as they were written, as they do in `berth load`.
std::string json_of(std::string_view kind, const document::Field& object) {
  if (kind != "Node") return document::to_kubectl_json(object.value());
  return fmt::format(R"({{"metadata":{},"spec":{},"status":{}}})",
                     document::to_json(object["metadata"].value(), true),
                     document::to_json(object["spec"].value(), true),
                     document::to_kubectl_json(object["status"].value()));
}

void read_file(const std::string& path, std::vector<std::string>& warnings,
               const ObjectVisitor& visit) {
  simdjson::dom::parser parser;
  const auto convert = [&](const std::string& given_kind, const document::Field& object) {
    const auto place = [&] {
      const std::string name = object["metadata"]["name"].text();
      return fmt::format("line {}{}", object.line(), name.empty() ? "" : ", " + quote(name));
    };
    document::within(place, [&] {
      const std::string kind = given_kind.empty() ? guess_kind(object) : given_kind;
      visit(kind, JsonValue::parse(parser, json_of(kind, object)));
    });
  };
  const std::string name = tools::input_name(path);
  const std::string text = tools::read_input(path, inventory::cut_logs);
  const auto read = [&] {
    return inventory::for_each_object(text, inventory::looks_like_json(text), convert);
  };
  for (const std::string& warning : document::within(name, read)) {
    warnings.push_back(fmt::format("{}: {}", name, warning));
  }
}

void read_path(const std::string& path, bool is_recursive, std::vector<std::string>& warnings,
               const ObjectVisitor& visit) {
  namespace fs = std::filesystem;
  std::error_code unreachable;
  if (path == "-" || !fs::is_directory(path, unreachable)) return read_file(path, warnings, visit);
  for (const fs::path& entry : std::set<fs::path>(fs::directory_iterator(path), {})) {
    const std::string extension = lower_case(entry.extension().string());
    const bool is_manifest = extension == ".json" || extension == ".yaml" || extension == ".yml";
    if (!fs::is_directory(fs::symlink_status(entry))) {
      if (is_manifest && lower_case(entry.stem().string()) == "kustomization") {
        throw Error(ErrorCode::invalid_argument,
                    entry.string() + " changes what is beside it: pipe in 'kubectl kustomize'");
      }
      if (is_manifest) read_file(entry, warnings, visit);
    } else if (is_recursive) {
      read_path(entry, true, warnings, visit);
    } else {
      warnings.push_back(entry.string() + ": as in kubectl, a folder inside a folder is not read");
    }
  }
}

// Returns the label by which a controller tells this revision's pods from the last one's.
const char* revision_label(std::string_view kind) {
  if (kind == "Deployment") return "pod-template-hash";
  return kind == "StatefulSet" || kind == "DaemonSet" ? "controller-revision-hash" : nullptr;
}

std::size_t replicas_of(std::string_view kind, const JsonValue& spec) {
  const bool is_job = kind.ends_with("Job");
  const JsonValue count = spec[is_job ? "parallelism" : "replicas"];
  const std::int32_t replicas =
      std::min(count.int32_or(1), spec["completions"].int32_or(INT32_MAX));
  if (replicas < 0 || replicas > most_replicas)
    count.refuse(fmt::format("must be from 0 to {}", most_replicas));
  return replicas;
}

std::optional<Workload> read_workload(const std::string& kind, const JsonValue& object) {
  const JsonValue spec = kind == "CronJob" ? object["spec"]["jobTemplate"]["spec"] : object["spec"];
  const JsonValue body =
      kind == "Pod" ? object : (kind == "PodTemplate" ? object : spec)["template"];
  if (kind != "Pod" && !(body && body["spec"]["containers"])) return std::nullopt;

  Workload workload{.is_per_node = kind == "DaemonSet"};
  Pod& pod = workload.pod;
  const JsonValue metadata = object["metadata"];
  const JsonValue name =
      metadata[!metadata["name"] && metadata["generateName"] ? "generateName" : "name"];
  pod.space = label_text(metadata["namespace"], namespace_of(metadata));
  pod.id = PodName{pod.space, label_text(name, name.required_string()), "new"}.id();
  if (const char* label = revision_label(kind)) pod.labels[label] = "new";
  read_pod_body(body, ReadMode::manifest, pod);
  if (kind != "Pod") workload.replicas = replicas_of(kind, spec);
  add_claim_templates(spec["volumeClaimTemplates"], pod.volumes);
  return workload;
}

void tolerate(Pod& pod, std::string_view condition, TaintEffect effect) {
  pod.rules.tolerations.push_back(
      {.key = fmt::format("node.kubernetes.io/{}", condition), .exists = true, .effect = effect});
}

// Adds what the API server does for every pod, and the controller for a DaemonSet's.
void add_usual_tolerations(Workload& workload) {
  Pod& pod = workload.pod;
  for (const std::string_view condition : {"not-ready", "unreachable"}) {
    const auto speaks_of_it = [&](const Toleration& each) {
      return (each.key.empty() || each.key == fmt::format("node.kubernetes.io/{}", condition)) &&
             each.effect.value_or(TaintEffect::no_execute) == TaintEffect::no_execute;
    };
    if (std::ranges::none_of(pod.rules.tolerations, speaks_of_it))
      tolerate(pod, condition, TaintEffect::no_execute);
  }
  if (!workload.is_per_node) return;
  for (const auto* condition :
       {"disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"}) {
    tolerate(pod, condition, TaintEffect::no_schedule);
  }
}

}  // namespace

void Admission::read(std::string_view kind, const JsonValue& object) {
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

void Admission::admit(Pod& pod, std::vector<std::string>& warnings) const {
  const auto warn = [&](std::string_view kind, const std::string& name, std::string_view so) {
    warnings.push_back(fmt::format("{}: neither file has the {} {}, so {}",
                                   PodName::of(pod.id).text(), kind, quote(name), so));
  };
  if (!pod.priority) {
    const auto known = priorities_.find(pod.priority_class);
    if (known != priorities_.end()) {
      pod.priority = known->second.value;
      pod.may_preempt = pod.may_preempt && known->second.may_preempt;
    } else if (!pod.priority_class.empty()) {
      warn("PriorityClass", pod.priority_class, "its priority is taken as 0");
    }
  }
  if (pod.runtime_class.empty() || pod.has_overhead) return;
  const auto runtime = runtimes_.find(pod.runtime_class);
  if (runtime == runtimes_.end()) return warn("RuntimeClass", pod.runtime_class, "it adds nothing");
  const auto& [overhead, node_selector, tolerations] = runtime->second;
  add_to(pod.requests, overhead);
  round_up(pod.requests);
  std::ranges::copy(node_selector, std::back_inserter(pod.rules.node_selector));
  std::ranges::copy(tolerations, std::back_inserter(pod.rules.tolerations));
}

SavedCluster read_cluster(const std::string& path) {
  SavedCluster cluster;
  read_path(path, true, cluster.warnings, [&](const std::string& kind, const JsonValue& object) {
    if (kind == "Node") read_object(object, ReadMode::manifest, cluster.nodes.emplace_back());
    if (kind == "Namespace")
      read_object(object, ReadMode::manifest, cluster.namespaces.emplace_back());
    if (kind == "PodDisruptionBudget")
      read_object(object, ReadMode::manifest, cluster.budgets.emplace_back());
    cluster.objects.read(kind, object, /*is_new=*/false);
    cluster.admission.read(kind, object);
    if (kind != "Pod") return;
    // A pod that a person wrote has not been through the API server.
    read_object(object, object["metadata"]["uid"] ? ReadMode::whole : ReadMode::manifest,
                cluster.pods.emplace_back());
    cluster.admission.learn_from(cluster.pods.back());
  });
  if (cluster.nodes.empty()) {
    throw Error(ErrorCode::invalid_argument, tools::input_name(path) +
                                                 ": it has no Node. Save a cluster with 'kubectl "
                                                 "get nodes,pods,namespaces,pdb -A -o json'");
  }
  return cluster;
}

std::vector<Workload> read_workloads(const std::string& path, SavedCluster& cluster) {
  std::vector<Workload> workloads;
  read_path(path, false, cluster.warnings, [&](const std::string& kind, const JsonValue& object) {
    if (kind == "Namespace")
      read_object(object, ReadMode::manifest, cluster.namespaces.emplace_back());
    cluster.objects.read(kind, object, /*is_new=*/true);
    cluster.admission.read(kind, object);
    auto workload = read_workload(kind, object);
    if (workload) add_usual_tolerations(workloads.emplace_back(std::move(*workload)));
  });
  if (!workloads.empty()) return workloads;
  throw Error(ErrorCode::invalid_argument,
              tools::input_name(path) + ": it has no Pod, and no pod template");
}

}  // namespace berth::kube
