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
#include "list_items.hpp"
#include "saved_pods.hpp"

namespace berth::kube {
namespace {

using ObjectVisitor = std::function<void(const std::string& kind, const JsonValue& object)>;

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

// A cluster is large, and the order of its objects does not matter.
void read_file(const std::string& path, bool is_cluster, std::vector<std::string>& warnings,
               const ObjectVisitor& visit) {
  const std::string name = tools::input_name(path);
  std::string text = tools::read_input(path, inventory::cut_logs);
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
    warnings.push_back(fmt::format("{}: {}", name, warning));
  }
}

void read_path(const std::string& path, bool is_cluster, std::vector<std::string>& warnings,
               const ObjectVisitor& visit) {
  namespace fs = std::filesystem;
  std::error_code unreachable;
  if (path == "-" || !fs::is_directory(path, unreachable))
    return read_file(path, is_cluster, warnings, visit);
  for (const fs::path& entry : std::set<fs::path>(fs::directory_iterator(path), {})) {
    const std::string extension = lower_case(entry.extension().string());
    const bool is_manifest = extension == ".json" || extension == ".yaml" || extension == ".yml";
    if (!fs::is_directory(fs::symlink_status(entry))) {
      if (is_manifest && lower_case(entry.stem().string()) == "kustomization") {
        throw Error(ErrorCode::invalid_argument,
                    entry.string() + " changes what is beside it: pipe in 'kubectl kustomize'");
      }
      if (is_manifest) read_file(entry, is_cluster, warnings, visit);
    } else if (is_cluster) {
      read_path(entry, true, warnings, visit);
    } else {
      warnings.push_back(entry.string() + ": as in kubectl, a folder inside a folder is not read");
    }
  }
}

// Reads the kinds that either file may have.
void read_shared(const std::string& kind, const JsonValue& object, bool is_new,
                 SavedCluster& cluster) {
  if (kind == "Namespace")
    read_object(object, ReadMode::manifest, cluster.namespaces.emplace_back());
  cluster.objects.read(kind, object, is_new);
  cluster.admission.read(kind, object);
  cluster.controllers.read(kind, object, is_new);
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
  SavedPodReader pods;
  read_path(path, true, cluster.warnings, [&](const std::string& kind, const JsonValue& object) {
    if (kind == "Pod") return pods.read(object, cluster.pods);
    if (kind == "Node") read_object(object, ReadMode::manifest, cluster.nodes.emplace_back());
    if (kind == "PodDisruptionBudget")
      read_object(object, ReadMode::manifest, cluster.budgets.emplace_back());
    read_shared(kind, object, /*is_new=*/false, cluster);
  });
  if (!cluster.nodes.empty()) return cluster;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("{}: it has no Node. Save a cluster with 'kubectl get {} -A -o json'",
                          tools::input_name(path), saved_kinds));
}

std::vector<Workload> read_workloads(const std::string& path, SavedCluster& cluster) {
  std::error_code unreachable;
  const std::size_t slash = path.find('/');
  if (slash != std::string::npos && is_object_name(path.substr(0, slash)) &&
      is_object_name(path.substr(slash + 1)) && !std::filesystem::exists(path, unreachable)) {
    return {saved_workload(path, cluster)};
  }
  read_path(path, false, cluster.warnings, [&](const std::string& kind, const JsonValue& object) {
    read_shared(kind, object, /*is_new=*/true, cluster);
  });
  std::vector<Workload> workloads = cluster.controllers.take_workloads(cluster.pods);
  if (!workloads.empty()) return workloads;
  throw Error(ErrorCode::invalid_argument,
              tools::input_name(path) + ": it has no Pod, and no pod template");
}

}  // namespace berth::kube
