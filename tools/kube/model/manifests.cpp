#include "manifests.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "fast_reading.hpp"
#include "inventory/readers.hpp"

namespace berth::kube {
namespace {

// These are all that bear on an answer, as `kubectl get` takes them.
constexpr std::string_view saved_kinds =
    "nodes,pods,namespaces,svc,pdb,hpa,quota,limits,pc,runtimeclasses,pvc,pv,sc,csinodes,"
    "csidrivers,csistoragecapacities,volumeattachments";

// A person may leave out the kind of a Pod or a Node.
std::string guess_kind(const auto& object) {
  if (!object["spec"]["containers"].is_null()) return "Pod";
  const auto status = object["status"];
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

std::string place_of(std::size_t line, std::string_view name) {
  return fmt::format("line {}{}", line, name.empty() ? "" : ", " + quote(name));
}

void add_object(const std::string& kind, const JsonValue& object, bool is_cluster,
                SavedCluster& cluster) {
  constexpr ReadMode mode = ReadMode::manifest;
  if (is_cluster && kind == "Node") read_object(object, mode, cluster.nodes.emplace_back());
  if (is_cluster && kind == "PodDisruptionBudget")
    read_object(object, mode, cluster.budgets.emplace_back());
  cluster.objects.read(kind, object, /*is_new=*/!is_cluster);
  cluster.admission.read(kind, object);
  cluster.controllers.read(kind, object, /*is_new=*/!is_cluster);
}

// A cluster is large, and the order of its objects does not matter.
void read_file(const std::string& path, bool is_cluster, SavedCluster& cluster) {
  const std::string name = tools::input_name(path);
  std::string text = tools::read_input(path, inventory::cut_logs);
  SavedPodReader pods;
  const auto visit = [&](const std::string& kind, const JsonValue& object) {
    if (is_cluster && kind == "Pod") return pods.read(object, cluster.pods);
    add_object(kind, object, is_cluster, cluster);
  };
  const auto take = [&](const std::string& kind, const JsonValue& item, std::size_t offset) {
    const auto place = [&] {
      const JsonValue its = item["metadata"].is_object() ? item["metadata"]["name"] : item;
      return place_of(1 + std::ranges::count(text.substr(0, offset), '\n'),
                      its.is_text() ? its.text() : "");
    };
    document::within(place, [&] { visit(kind.empty() ? guess_kind(item) : kind, item); });
  };
  simdjson::dom::parser parser;
  const auto convert = [&](const std::string& given_kind, const document::Field& object) {
    const auto place = [&] { return place_of(object.line(), object["metadata"]["name"].text()); };
    document::within(place, [&] {
      const std::string kind = given_kind.empty() ? guess_kind(object) : given_kind;
      visit(kind, JsonValue::parse(parser, json_of(kind, object)));
    });
  };
  const auto read = [&] {
    const bool is_json = inventory::looks_like_json(text);
    if (is_json && is_cluster) text = take_list_items(text, take);
    return inventory::for_each_object(text, is_json, convert);
  };
  for (const std::string& warning : document::within(name, read)) {
    cluster.warnings.push_back(fmt::format("{}: {}", name, warning));
  }
}

void read_path(const std::string& path, bool is_cluster, SavedCluster& cluster) {
  namespace fs = std::filesystem;
  std::error_code unreachable;
  if (path == "-" || !fs::is_directory(path, unreachable))
    return read_file(path, is_cluster, cluster);
  for (const fs::path& entry : std::set<fs::path>(fs::directory_iterator(path), {})) {
    const std::string extension = lower_case(entry.extension().string());
    const bool is_manifest = extension == ".json" || extension == ".yaml" || extension == ".yml";
    if (!fs::is_directory(fs::symlink_status(entry))) {
      if (is_manifest && lower_case(entry.stem().string()) == "kustomization")
        refuse(entry.string() + " changes what is beside it: pipe in 'kubectl kustomize'");
      if (is_manifest) read_file(entry, is_cluster, cluster);
    } else if (is_cluster) {
      read_path(entry, true, cluster);
    } else {
      cluster.warnings.push_back(entry.string() +
                                 ": as in kubectl, a folder inside a folder is not read");
    }
  }
}

// The pod is judged as if it had no node yet.
Workload saved_workload(const std::string& name, const SavedCluster& cluster) {
  const std::string start = fmt::format("{}{}/", pod_id_prefix, name);
  const auto is_it = [&](const Replica& each) { return each.id.starts_with(start); };
  const auto found = std::ranges::find_if(cluster.pods, is_it);
  if (found == cluster.pods.end())
    throw Error(ErrorCode::not_found, quote(name) + " is neither a file nor a pod of the cluster");
  Workload made{.kind = "Pod", .pod = found->whole(), .old_pods = {found->whole()}};
  made.strategy.type = UpdateStrategy::Type::old_first;
  if (!made.pod.stays_with_node) made.pod.node.clear();
  return made;
}

}  // namespace

SavedCluster read_cluster(const std::string& path) {
  SavedCluster cluster;
  read_path(path, /*is_cluster=*/true, cluster);
  if (!cluster.nodes.empty()) return cluster;
  refuse(fmt::format("{}: it has no Node. Save a cluster with 'kubectl get {} -A -o json'",
                     tools::input_name(path), saved_kinds));
}

std::vector<Workload> read_workloads(const std::string& path, SavedCluster& cluster) {
  std::error_code unreachable;
  const std::size_t slash = path.find('/');
  if (slash != std::string::npos && is_object_name(path.substr(0, slash)) &&
      is_object_name(path.substr(slash + 1)) && !std::filesystem::exists(path, unreachable)) {
    return {saved_workload(path, cluster)};
  }
  read_path(path, /*is_cluster=*/false, cluster);
  std::vector<Workload> workloads = cluster.controllers.take_workloads(cluster.pods);
  if (!workloads.empty()) return workloads;
  refuse(tools::input_name(path) + ": it has no Pod, and no pod template");
}

}  // namespace berth::kube
