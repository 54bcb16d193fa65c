#pragma once

// Reads what the API server sends into plain values, and holds those that have no record in the
// table. JSON that is malformed or of the wrong shape throws ErrorCode::syntax.

#include <tuple>
#include <type_traits>

#include "json_reader.hpp"
#include "pod.hpp"

namespace berth::kube {

struct NodeObject {
  static constexpr Kind kind{"Node", core_group, "nodes"};

  std::string name{};
  std::string json{};
  bool is_stored = false;  // It has a UID, so it has been through the API server.
};

struct Namespace : Kept {
  static constexpr Kind kind{"Namespace", core_group, "namespaces"};
  static constexpr const char* name_label = "kubernetes.io/metadata.name";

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
void read_object(const JsonValue& object, ReadMode mode, DisruptionBudget& budget);

// Reads the metadata, and tries `read_rest`.
void read_kept(const JsonValue& object, ReadMode mode, const Kind& kind, Kept& kept,
               const std::function<void()>& read_rest);

template <std::derived_from<Kept> Object>
void read_object(const JsonValue& json, ReadMode mode, Object& object) {
  read_kept(json, mode, Object::kind, object, [&] { read_fields(json, mode, object); });
}

// A Service matters only because the pods that it selects are spread.
struct ServiceObject : Kept {
  static constexpr Kind kind{"Service", core_group, "services", true};

  Requirements pods{};
};

void read_fields(const JsonValue& object, ReadMode mode, Namespace& space);
void read_fields(const JsonValue& object, ReadMode mode, ServiceObject& service);

template <class... Objects>
class Store {
 public:
  template <class Object>
  using ByKey = std::map<std::string, Object, std::less<>>;

  // Calls `visit` with a std::type_identity of each kind.
  static void for_each_kind(const auto& visit) { (visit(std::type_identity<Objects>()), ...); }

  template <class Object>
  [[nodiscard]] ByKey<Object>& all() {
    return std::get<ByKey<Object>>(maps_);
  }
  template <class Object>
  [[nodiscard]] const ByKey<Object>& all() const {
    return std::get<ByKey<Object>>(maps_);
  }
  // Returns null if there is no such object.
  template <class Object>
  [[nodiscard]] const Object* find(std::string_view key) const {
    return find_in(all<Object>(), key);
  }

  // Adds an object from a file, unless it is of another kind or the store has it already.
  void read(std::string_view kind, const JsonValue& json, bool is_new) {
    for_each_kind([&]<class Object>(std::type_identity<Object>) {
      if (kind != Object::kind.name || !Object::kind.is_of(json["apiVersion"].text())) return;
      Object object;
      read_object(json, ReadMode::manifest, object);
      object.is_new = is_new;
      all<Object>().try_emplace(std::string(object.key), std::move(object));
    });
  }

 private:
  std::tuple<ByKey<Objects>...> maps_;
};

// Each kind that is named here is watched, read from saved clusters, and kept by the mirror. It
// derives from Kept, and has a `kind` and a `read_fields`.
using ObjectStore = Store<Namespace, Claim, Volume, StorageClass, CsiNode, CsiDriver,
                          StorageCapacity, VolumeAttachment, ServiceObject, DeviceClass,
                          ResourceSlice, DeviceTaintRule, ResourceClaim, ResourceClaimTemplate,
                          KubernetesGroup, KubernetesWorkload, CoschedulingGroup, VolcanoGroup>;

// Returns the name of the DeviceClass that backs an extended resource, or nothing.
std::string class_of(const std::string& resource, const ObjectStore& objects);

}  // namespace berth::kube
