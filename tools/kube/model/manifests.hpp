#pragma once

// Reads Kubernetes objects from files: a saved cluster, and the pods that somebody wants to add.

#include "admission.hpp"

namespace berth::kube {

struct SavedCluster {
  std::vector<NodeObject> nodes{};
  std::vector<Replica> pods{};
  std::vector<DisruptionBudget> budgets{};
  ObjectStore objects{};
  Admission admission{};
  Controllers controllers{};
  std::vector<std::string> warnings{};  // These say how the files were read.
};

// `path` is a file of JSON or YAML, "-" for standard input, or a folder of such files at any depth.
SavedCluster read_cluster(const std::string& path);

// Objects that bear on the workloads, such as classes and quotas, are added to the cluster. As with
// `kubectl apply -f`, the folders inside a folder are not read. NAMESPACE/NAME is a saved pod,
// unless a file has that name.
std::vector<Workload> read_workloads(const std::string& path, SavedCluster& cluster);

}  // namespace berth::kube
