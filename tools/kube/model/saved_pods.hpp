#pragma once

// Reads the pods of a saved cluster. kubectl lists a workload's replicas in a row, so a pod that
// differs from the last only as replicas do is not read again.

#include <string>
#include <vector>

#include "replica.hpp"

namespace berth::kube {

class SavedPodReader {
 public:
  // Adds the pod to `pods`, which must be the same in every call.
  void read(const JsonValue& object, std::vector<Replica>& pods);

 private:
  std::string outline_;  // It has all of the last pod that its replicas would have too.
  std::string next_outline_;
};

}  // namespace berth::kube
