#pragma once

// A Replica is a pod as it is kept. The pods of a workload differ in little, so they share the
// rest, and a large cluster takes a fraction of the memory.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "pod.hpp"

namespace berth::kube {

struct Replica {
  // Shares with `neighbour` if it can. That may be null.
  Replica(Pod pod, const Replica* neighbour)
      : id(std::exchange(pod.id, {})),
        node(std::exchange(pod.node, {})),
        resource_version(std::exchange(pod.resource_version, {})),
        created(std::exchange(pod.created, {})),
        started(std::exchange(pod.started, {})),
        shared(neighbour != nullptr && *neighbour->shared == pod
                   ? neighbour->shared
                   : std::make_shared<const Pod>(std::move(pod))) {}

  [[nodiscard]] Pod whole() const {
    Pod pod = *shared;
    pod.id = id;
    pod.node = node;
    pod.resource_version = resource_version;
    pod.created = created;
    pod.started = started;
    return pod;
  }

  std::string id;
  std::string node;
  std::string resource_version;
  Instant created;
  std::optional<Instant> started;
  std::shared_ptr<const Pod> shared;  // The fields above are empty in it.
};

}  // namespace berth::kube
