#pragma once

// Does to a new pod what the API server would, going by the cluster's other objects.

#include "controllers.hpp"

namespace berth::kube {

// A LimitRange gives a namespace's containers their default amounts, and bounds those of a new pod.
struct LimitRange {
  struct Bounds {
    Resources min;
    Resources max;
    Resources max_ratio;
  };

  Resources requests;
  Resources limits;
  Bounds of_container;
  Bounds of_pod;
};

// Keeps count of what each namespace's pods use of its ResourceQuotas.
class ResourceQuotas {
 public:
  // A quota that is read again takes the new limits, and keeps what is used.
  void read(const JsonValue& object);
  // Adds up the saved pods, for each amount that no status has given.
  void count_unreported(std::span<const Replica> saved);

  // Each returns why the API server would not create the pod, or nothing if it would. Some
  // container lacks each of `unset`, such as "limits.cpu".
  [[nodiscard]] std::string refusal_of_unset(const Pod& pod,
                                             const std::set<std::string>& unset) const;
  [[nodiscard]] std::string refusal(const Pod& pod) const;
  // Says whether a quota of the namespace limits something whose name has one of these endings.
  [[nodiscard]] bool limit_any(const std::string& space, const std::set<std::string>& ends) const;

  void charge(const Pod& pod) { change_usage(pod, add_to); }
  void refund(const Pod& pod) { change_usage(pod, take_from); }

 private:
  struct Quota {
    Requirements scopes;
    Resources hard;
    Resources used;
  };

  void change_usage(const Pod& pod, void (&change)(Resources&, const Resources&));

  std::map<std::string, std::map<std::string, Quota>> by_namespace_;
};

class Admission {
 public:
  // Passes over any object but a PriorityClass, a RuntimeClass, a LimitRange or a ResourceQuota.
  void read(std::string_view kind, const JsonValue& object);
  // Gives the pods that a person wrote into the cluster their classes' part, and counts all.
  void admit_saved(std::vector<Replica>& pods);
  // What the API server would refuse becomes the pod's `problem`.
  void admit(Workload& workload, std::vector<std::string>& warnings) const;

  ResourceQuotas quotas;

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

  // Each returns false if it does not know the pod's class.
  bool give_priority(Pod& pod) const;
  bool give_runtime(Pod& pod) const;

  std::map<std::string, std::map<std::string, LimitRange>> limit_ranges_;
  std::map<std::string, Priority> priorities_{{"system-cluster-critical", {2'000'000'000}},
                                              {"system-node-critical", {2'000'001'000}}};
  std::map<std::string, Runtime> runtimes_;
};

}  // namespace berth::kube
