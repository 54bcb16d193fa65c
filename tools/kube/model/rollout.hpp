#pragma once

// A Rollout is a workload's new pods, the old ones that they replace, and how far that has got. It
// says what the controller would do next, taking a pod to be ready once it has a node.

#include <cstddef>
#include <string>
#include <vector>

#include "controllers.hpp"

namespace berth::kube {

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

}  // namespace berth::kube
