#pragma once

// These plain values are what resource.k8s.io/v1 says of devices. Wherever there is an `unknown`,
// it names a field that Berth does not know, and that might change who gets which device.

#include <berth/quantity.hpp>

#include <memory>
#include <variant>

#include "kind.hpp"
#include "selector.hpp"

namespace berth::kube {

inline constexpr std::string_view device_group = "/apis/resource.k8s.io/v1";
inline constexpr const char* claim_finalizer = "resource.kubernetes.io/delete-protection";
// With a class's name after it, this is an extended resource that every class backs.
inline constexpr std::string_view class_resource_prefix = "deviceclass.resource.kubernetes.io/";

// ---- Of a pod

struct DeviceClaimUse {
  std::string name{};   // This is the name of the entry in the pod's spec.
  std::string claim{};  // It is empty until the claim has been made from the template.
  std::string claim_template{};

  friend bool operator==(const DeviceClaimUse&, const DeviceClaimUse&) = default;
};

// One container asks for so much of one extended resource.
struct ExtendedRequest {
  std::string name{};  // The request would have this name in a claim.
  std::string container{};
  std::string resource{};
  std::size_t count = 0;

  friend bool operator==(const ExtendedRequest&, const ExtendedRequest&) = default;
};

struct PodDevices {
  std::vector<DeviceClaimUse> claims{};
  std::vector<ExtendedRequest> extended{};
  std::string extended_claim{};  // The pod's status says that this claim serves them.
  std::string uid{};  // Only a pod with claims has it here. A simulation's pod has none in its id.

  friend bool operator==(const PodDevices&, const PodDevices&) = default;
};

PodDevices read_pod_devices(const JsonValue& pod);

// ---- What drivers offer

struct SemanticVersion {
  std::string text{};

  friend bool operator==(const SemanticVersion&, const SemanticVersion&) = default;
};

using Attribute = std::variant<bool, std::int64_t, std::string, SemanticVersion, Quantity>;
using Attributes = std::map<std::string, Attribute, std::less<>>;  // The key is DOMAIN/NAME.

struct Device {
  std::string id{};  // It is DRIVER/POOL/NAME. Only a pool's name may have slashes of its own.
  std::string driver{};
  Attributes attributes{};
  Attributes capacity{};
  std::size_t fingerprint = 0;  // Devices that no selector can tell apart have the same.
  std::string unknown{};
};

struct ResourceSlice : Kept {
  static constexpr Kind kind{"ResourceSlice", device_group, "resourceslices", false,
                             Need::optional};

  std::string pool{};  // It is DRIVER/POOL.
  std::int64_t generation = 0;
  std::size_t slices_in_pool = 0;
  std::string node{};  // A slice that has none is for the nodes that meet `nodes`.
  NodeTerms nodes{};
  std::vector<Device> devices{};
};

// A rule keeps new claims off the devices that it selects, as an administrator does with a broken
// one.
struct DeviceTaintRule : Kept {
  static constexpr std::array<std::string_view, 2> older{"/apis/resource.k8s.io/v1beta2",
                                                         "/apis/resource.k8s.io/v1alpha3"};
  static constexpr Kind kind{"DeviceTaintRule", device_group, "devicetaintrules", false,
                             Need::optional,    older};

  [[nodiscard]] bool bars(const Device& device) const;

  bool has_effect = true;  // A rule that cannot be read bars every device.
  // Each of these three is empty if any will do.
  std::string driver{};
  std::string pool{};
  std::string name{};
};

// ---- What users ask for

// The driver gets these parameters for the devices of some requests, or of all if none is named.
struct DeviceConfig {
  std::vector<std::string> requests{};
  std::string opaque{};  // This is JSON.
  bool is_from_class = false;
};

struct DeviceClass : Kept {
  static constexpr Kind kind{"DeviceClass", device_group, "deviceclasses", false, Need::optional};

  std::vector<std::string> selectors{};
  std::vector<DeviceConfig> config{};
  std::string extended_resource{};
  std::string created{};  // Of several classes that back one resource, the newest counts.
  std::string unknown{};
};

struct DeviceRequest {
  std::string name{};  // An alternative's is REQUEST/ALTERNATIVE.
  std::string device_class{};
  std::vector<std::string> selectors{};
  std::size_t count = 1;
  bool takes_all = false;
  bool is_admin = false;  // It may have devices that are taken, and takes none.

  // A request's name stands for its alternatives too, and an empty list for everything.
  [[nodiscard]] bool is_among(const std::vector<std::string>& names) const;

  friend bool operator==(const DeviceRequest&, const DeviceRequest&) = default;
};

struct MatchAttribute {
  std::vector<std::string> requests{};
  std::string attribute{};
};

struct DeviceSpec {
  std::vector<std::vector<DeviceRequest>> requests{};  // Each lists its alternatives, best first.
  std::vector<MatchAttribute> constraints{};
  std::vector<DeviceConfig> config{};
  std::string unknown{};
};

struct AllocatedDevice {
  std::string request{};
  std::string id{};
  bool is_admin = false;
  bool is_share = false;  // Other claims may have shares of the same device.
};

struct DeviceAllocation {
  std::vector<AllocatedDevice> devices{};
  NodeTerms nodes{};
  std::vector<DeviceConfig> config{};  // It is not read back.
  std::string unknown{};
};
using SharedAllocation = std::shared_ptr<const DeviceAllocation>;

struct ResourceClaim : Kept {
  static constexpr Kind kind{"ResourceClaim", device_group, "resourceclaims", true, Need::optional};

  DeviceSpec spec{};
  SharedAllocation allocation{};
  std::set<std::string> consumers{};  // The claim is reserved for these UIDs.
  bool is_protected = false;          // It has the finalizer.
};

struct ResourceClaimTemplate : Kept {
  static constexpr Kind kind{"ResourceClaimTemplate", device_group, "resourceclaimtemplates", true,
                             Need::simulation};

  DeviceSpec spec{};
};

void read_fields(const JsonValue& object, ReadMode mode, ResourceSlice& slice);
void read_fields(const JsonValue& object, ReadMode mode, DeviceTaintRule& rule);
void read_fields(const JsonValue& object, ReadMode mode, DeviceClass& device_class);
void read_fields(const JsonValue& object, ReadMode mode, ResourceClaim& claim);
void read_fields(const JsonValue& object, ReadMode mode, ResourceClaimTemplate& pattern);

}  // namespace berth::kube
