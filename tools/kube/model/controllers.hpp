#pragma once

// Says which pods a workload's controller would make, and how it would replace those that run.

#include "objects.hpp"

namespace berth::kube {

// This is a number of pods, or a percentage of the replicas.
struct PodCount {
  std::size_t value = 0;
  bool is_percent = false;

  [[nodiscard]] std::size_t of(std::size_t replicas, bool rounds_up) const {
    return is_percent ? ((value * replicas) + (rounds_up ? 99 : 0)) / 100 : value;
  }
};

struct UpdateStrategy {
  enum class Type : std::uint8_t {
    beside,     // The new pods replace none.
    old_first,  // All the old pods go before any new one is made.
    new_first,  // No old pod goes until every new one has a node.
    rolling,
    by_ordinal,  // The pods are replaced one at a time, from the last.
  };

  Type type = Type::beside;
  PodCount surge{};
  PodCount unavailable{};
};

// A workload is one pod, or a template and the pods that one controller makes of it.
struct Workload {
  std::string kind{};
  Pod pod{};           // It has the workload's name.
  std::string body{};  // This is the JSON that `pod` was read from, unless it needs no admission.
  bool is_template = false;
  std::optional<std::size_t> replicas{};
  std::size_t first_ordinal = 0;
  std::vector<std::string> ordinal_labels{};  // Each pod has its number in these.
  Selector selector{};
  UpdateStrategy strategy{};
  std::vector<Pod> old_pods{};  // The last is the first to go.

  // Returns the pod NAME-SUFFIX, where the suffix is an ordinal or a DaemonSet's node.
  [[nodiscard]] Pod instance(const std::string& suffix) const;
};

// A Rollout is a workload's new pods, the old ones that they replace, and how far that has got. It
// says what the controller would do next, taking a pod to be ready once it has a node.
struct Rollout {
  using Type = UpdateStrategy::Type;

  std::vector<Pod> pods{};
  std::vector<Pod> old_pods{};  // The last is the first to go.
  UpdateStrategy strategy{};
  bool exists = false;  // The pod is a saved one, which the API server has admitted.
  std::size_t created = 0;
  std::size_t placed = 0;
  std::string refusal{};  // The API server says this of the next pod.

  [[nodiscard]] bool may_delete_old() const {
    if (old_pods.empty()) return false;
    if (!is_gradual()) return strategy.type != Type::new_first || placed == pods.size();
    // An update that could neither add nor remove a pod may remove one.
    const std::size_t unavailable = strategy.unavailable.of(pods.size(), /*rounds_up=*/false);
    const std::size_t spare = unavailable == 0 && surge() == 0 ? 1 : unavailable;
    return old_pods.size() + placed + spare > pods.size();
  }

  [[nodiscard]] bool may_create() const {
    return created < pods.size() &&
           (!is_gradual() || old_pods.size() + created < pods.size() + surge());
  }

  // Returns the position of the pod that is to be created next.
  [[nodiscard]] std::size_t next() const {
    return strategy.type == Type::by_ordinal ? pods.size() - 1 - created : created;
  }

 private:
  [[nodiscard]] bool is_gradual() const {
    return strategy.type == Type::rolling || strategy.type == Type::by_ordinal;
  }
  [[nodiscard]] std::size_t surge() const {
    return strategy.surge.of(pods.size(), /*rounds_up=*/true);
  }
};

class Controllers {
 public:
  // Passes over an object that makes no pods. One that `is_new` comes from the user's manifests.
  void read(const std::string& kind, const JsonValue& object, bool is_new);
  // Returns the new workloads, each with its count of replicas and the saved pods it replaces.
  std::vector<Workload> take_workloads(std::span<const Replica> saved);

 private:
  struct Origin;

  Workload& add(const Origin& origin, const JsonValue& body);
  void add_job(Origin origin, const JsonValue& spec);
  void add_job_set(const Origin& origin, const JsonValue& spec);
  void add_leader_worker_set(const Origin& origin, const JsonValue& spec);
  void add_replicated(Origin origin, const JsonValue& spec);
  void count_pods(std::size_t more);

  std::vector<Workload> workloads_;
  std::size_t pods_ = 0;
  // An autoscaler keeps the replicas of NAMESPACE/KIND/NAME between these.
  std::map<std::string, std::pair<std::size_t, std::size_t>> bounds_;
};

}  // namespace berth::kube
