#pragma once

// This is what all the kinds of object that Berth reads have in common.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace berth::kube {

enum class ReadMode : std::uint8_t {
  whole,     // The object has been through the API server.
  manifest,  // The object gets the defaults that the API server would give it.
};

// Calls `read`, and returns whether it worked. A later Kubernetes may store what Berth cannot read,
// and that must not stop a watch, or cost an object its other fields. So an error becomes the
// `problem`. It is thrown only for a manifest.
bool try_reading(ReadMode mode, std::string& problem, const std::function<void()>& read);

inline constexpr std::string_view core_group = "/api/v1";
inline constexpr std::string_view storage_group = "/apis/storage.k8s.io/v1";

enum class Need : std::uint8_t {
  required,
  optional,    // A cluster that does not serve the kind has no such objects.
  simulation,  // It is never watched.
};

struct Kind {
  std::string_view name{};
  std::string_view group{};  // It is spelled as in the API's paths.
  // As for kubectl, a dot and the group's name follow a resource that several groups have.
  std::string_view resource{};
  bool is_namespaced = false;
  Need need = Need::required;
  std::span<const std::string_view> older_groups{};  // Each is tried if the last is not served.

  // The items of a list need not have an apiVersion.
  [[nodiscard]] bool is_of(std::string_view api_version) const {
    const std::size_t dot = resource.find('.');
    return dot == std::string_view::npos || api_version.empty() ||
           api_version.substr(0, api_version.find('/')) == resource.substr(dot + 1);
  }
};

// An object that the table has no record for is kept as it was read, in an ObjectStore.
struct Kept {
  std::string key{};  // It is NAMESPACE/NAME, or NAME for a kind that has no namespaces.
  std::string uid{};
  std::string resource_version{};
  std::string owner_uid{};  // This is the UID of its controller.
  std::string problem{};    // This names a field that cannot be read.
  bool terminating = false;
  bool is_new = false;  // A simulation is to add the object, so no controller has seen it.
};

}  // namespace berth::kube
