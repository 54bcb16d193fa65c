#pragma once

// Reads Kubernetes objects from files: a saved cluster, and the pods that somebody wants to add.

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "objects.hpp"

namespace berth::kube {

// Gives a new pod what the API server would, from other objects.
class Admission {
 public:
  // Passes over any object that is neither a PriorityClass nor a RuntimeClass.
  void read(std::string_view kind, const JsonValue& object);
  // A saved cluster seldom has the classes, but its pods show what they gave.
  void learn_from(const Pod& stored);
  // Adds a warning for a class that it does not know.
  void admit(Pod& pod, std::vector<std::string>& warnings) const;

 private:
  struct Priority {
    std::int32_t value = 0;
    bool may_preempt = true;
  };

  struct Runtime {
    Resources overhead;
    Requirements node_selector;
    std::vector<Toleration> tolerations;
  };

  std::map<std::string, Priority> priorities_{{"system-cluster-critical", {2'000'000'000}},
                                              {"system-node-critical", {2'000'001'000}}};
  std::map<std::string, Runtime> runtimes_;
};

struct SavedCluster {
  std::vector<NodeObject> nodes{};
  std::vector<Pod> pods{};
  std::vector<Namespace> namespaces{};
  std::vector<DisruptionBudget> budgets{};
  ObjectStore objects{};
  Admission admission{};
  std::vector<std::string> warnings{};  // These say how the files were read.
};

// `path` is a file of JSON or YAML, "-" for standard input, or a folder of such files at any depth.
SavedCluster read_cluster(const std::string& path);

// A workload is a pod, or the template of several.
struct Workload {
  Pod pod{};
  std::optional<std::size_t> replicas{};  // A template's pods are NAME-0, NAME-1 and so on.
  bool is_per_node = false;
};

// Objects of other kinds are passed over. Classes, namespaces and storage are added to the cluster.
// As with `kubectl apply -f`, the folders inside a folder are not read.
std::vector<Workload> read_workloads(const std::string& path, SavedCluster& cluster);

}  // namespace berth::kube
