#pragma once

// Reads what the API server sends into plain values. JSON that is malformed or of the wrong shape
// throws ErrorCode::syntax.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "pod.hpp"
#include "store.hpp"

namespace berth::kube {

struct NodeObject {
  static constexpr Kind kind{"Node", core_group, "nodes"};

  std::string name{};
  std::string json{};
  bool is_stored = false;  // It has a UID, so it has been through the API server.
};

struct Namespace {
  static constexpr Kind kind{"Namespace", core_group, "namespaces"};

  std::string name{};
  ContainerLabels labels{};
};

struct DisruptionBudget {
  static constexpr Kind kind{"PodDisruptionBudget", "/apis/policy/v1", "poddisruptionbudgets",
                             true};

  std::string space{};
  std::string name{};
  Selector pods{};
  std::uint32_t allowed = 0;
  std::vector<std::string> disrupted{};  // The budget has counted these pods' evictions already.
  bool has_status = false;
  bool lets_unready_go = false;  // A pod that is not ready may be evicted, whatever is allowed.

  [[nodiscard]] std::string key() const { return space + '/' + name; }
  [[nodiscard]] bool selects(const Pod& pod) const {
    return pod.space == space && pods && matches(*pods, pod.labels);
  }
};

// Such a name needs no escaping in a path.
bool is_object_name(std::string_view name);
// The namespace is "default" if the metadata names none.
std::string namespace_of(const JsonValue& metadata);

void read_object(const JsonValue& object, ReadMode mode, Pod& pod);
void read_object(const JsonValue& object, ReadMode mode, NodeObject& node);
void read_object(const JsonValue& object, ReadMode mode, Namespace& space);
void read_object(const JsonValue& object, ReadMode mode, DisruptionBudget& budget);

}  // namespace berth::kube
