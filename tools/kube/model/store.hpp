#pragma once

// Holds the objects that bear on a pod's place and have no record in the table.

#include <concepts>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "devices.hpp"
#include "gangs.hpp"
#include "json_reader.hpp"
#include "storage.hpp"

namespace berth::kube {

// Reads the metadata, and calls `read_rest`. What that throws becomes the object's `problem`,
// unless it is a manifest: one odd object must not stop the watch of all the others.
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
    const auto found = all<Object>().find(key);
    return found == all<Object>().end() ? nullptr : &found->second;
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
using ObjectStore =
    Store<Claim, Volume, StorageClass, CsiNode, CsiDriver, StorageCapacity, VolumeAttachment,
          ServiceObject, DeviceClass, ResourceSlice, ResourceClaim, ResourceClaimTemplate,
          KubernetesGroup, KubernetesWorkload, CoschedulingGroup, VolcanoGroup>;

}  // namespace berth::kube
