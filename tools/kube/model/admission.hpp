#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "controllers.hpp"
#include "limit_ranges.hpp"
#include "resource_quotas.hpp"

namespace berth::kube {

// Gives a new pod what the API server would, from other objects.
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

  // A saved cluster seldom has the classes, but its pods show what they gave.
  void learn_from(const Pod& stored);
  // Each returns false if it does not know the pod's class.
  bool give_priority(Pod& pod) const;
  bool give_runtime(Pod& pod) const;

  LimitRanges limit_ranges_;
  std::map<std::string, Priority> priorities_{{"system-cluster-critical", {2'000'000'000}},
                                              {"system-node-critical", {2'000'001'000}}};
  std::map<std::string, Runtime> runtimes_;
};

}  // namespace berth::kube
