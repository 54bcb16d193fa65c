#include "devices.hpp"

#include <fmt/core.h>

#include "json_reader.hpp"
#include "pod.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

void note_unknown(const JsonValue& object, std::initializer_list<std::string_view> known,
                  std::string& unknown) {
  for (const JsonValue& field : object.members()) {
    const bool is_unset = !field || (field.is_list() && field.items().empty());
    if (std::ranges::count(known, field.name()) == 0 && !is_unset && field.json() != "false")
      unknown = "the field " + quote(field.name());
  }
}

Attribute read_attribute(const JsonValue& value, std::string& unknown) {
  note_unknown(value, {"bool", "int", "string", "version", "value"}, unknown);
  if (value["int"]) return value["int"].int64();
  if (value["string"]) return value["string"].string();
  if (value["version"]) return SemanticVersion{value["version"].string()};
  if (value["value"]) return Quantity::saturating(value["value"].scalar());
  return value["bool"].boolean();
}

Device read_device(const JsonValue& entry, Device device) {
  note_unknown(entry, {"name", "attributes", "capacity"}, device.unknown);
  std::string traits = device.driver;
  for (auto [field, values] :
       {std::pair("attributes", &device.attributes), std::pair("capacity", &device.capacity)}) {
    traits += entry[field] ? entry[field].json() : "{}";
    for (const JsonValue& each : entry[field].members()) {
      const bool has_domain = each.name().find('/') != std::string_view::npos;
      values->emplace((has_domain ? "" : device.driver + '/') + std::string(each.name()),
                      read_attribute(each, device.unknown));
    }
  }
  device.fingerprint = std::hash<std::string>()(traits);
  return device;
}

std::vector<std::string> read_device_selectors(const JsonValue& list, std::string& unknown) {
  return transformed(list.items(), [&](const JsonValue& each) {
    note_unknown(each, {"cel"}, unknown);
    return each["cel"]["expression"].string();
  });
}

std::vector<DeviceConfig> read_config(const JsonValue& list, std::string& unknown) {
  std::vector<DeviceConfig> config;
  for (const JsonValue& each : list.items()) {
    note_unknown(each, {"requests", "opaque"}, unknown);
    if (each["opaque"]) config.push_back({read_strings(each["requests"]), each["opaque"].json()});
  }
  return config;
}

DeviceRequest read_device_request(const JsonValue& entry, std::string name, std::string& unknown) {
  note_unknown(entry,
               {"name", "deviceClassName", "selectors", "allocationMode", "count", "adminAccess"},
               unknown);
  const std::string_view mode = entry["allocationMode"].text();
  if (!mode.empty() && mode != "ExactCount" && mode != "All")
    unknown = "the allocation mode " + quote(mode);
  const std::int64_t count = entry["count"] ? entry["count"].integer(0, INT64_MAX) : 0;
  return {.name = std::move(name),
          .device_class = entry["deviceClassName"].string(),
          .selectors = read_device_selectors(entry["selectors"], unknown),
          .count = std::max<std::size_t>(count, 1),
          .takes_all = mode == "All",
          .is_admin = entry["adminAccess"].boolean()};
}

DeviceSpec read_device_spec(const JsonValue& json) {
  DeviceSpec spec;
  const JsonValue devices = json["devices"];
  note_unknown(json, {"devices"}, spec.unknown);
  note_unknown(devices, {"requests", "constraints", "config"}, spec.unknown);
  for (const JsonValue& request : devices["requests"].items()) {
    note_unknown(request, {"name", "exactly", "firstAvailable"}, spec.unknown);
    const std::string name = request["name"].required_string();
    auto& alternatives = spec.requests.emplace_back();
    for (const JsonValue& each : request["firstAvailable"].items()) {
      alternatives.push_back(
          read_device_request(each, name + '/' + each["name"].string(), spec.unknown));
    }
    if (alternatives.empty())
      alternatives = {read_device_request(request["exactly"], name, spec.unknown)};
  }
  for (const JsonValue& each : devices["constraints"].items()) {
    note_unknown(each, {"requests", "matchAttribute"}, spec.unknown);
    spec.constraints.push_back({read_strings(each["requests"]), each["matchAttribute"].string()});
  }
  spec.config = read_config(devices["config"], spec.unknown);
  return spec;
}

// A container's limit on an extended resource is also its request, which a manifest may leave out.
void read_extended_requests(const JsonValue& container, std::size_t position, PodDevices& devices) {
  const JsonValue resources = container["resources"];
  std::size_t index = 0;
  for (const JsonValue& each : resources[resources["limits"] ? "limits" : "requests"].members()) {
    const std::size_t own_index = index++;
    if (each.name().find('/') == std::string_view::npos) continue;
    const auto count = Quantity::saturating(each.scalar()).thousandths() / 1000;
    if (count == 0) continue;
    devices.extended.push_back({.name = fmt::format("container-{}-request-{}", position, own_index),
                                .container = container["name"].string(),
                                .resource = std::string(each.name()),
                                .count = static_cast<std::size_t>(count)});
  }
}

}  // namespace

// A status that names no claim says that the pod needs none for that entry.
PodDevices read_pod_devices(const JsonValue& pod) {
  PodDevices devices;
  const std::vector<JsonValue> statuses = pod["status"]["resourceClaimStatuses"].items();
  for (const JsonValue& each : pod["spec"]["resourceClaims"].items()) {
    DeviceClaimUse use{each["name"].string(), each["resourceClaimName"].string(),
                       each["resourceClaimTemplateName"].string()};
    const auto status = std::ranges::find(statuses, std::string_view(use.name),
                                          [](const JsonValue& one) { return one["name"].text(); });
    if (status != statuses.end() && use.claim.empty()) {
      use.claim = (*status)["resourceClaimName"].string();
      if (use.claim.empty()) continue;
    }
    devices.claims.push_back(std::move(use));
  }
  std::size_t position = 0;
  for (const JsonValue& each : containers_of(pod["spec"]))
    read_extended_requests(each, position++, devices);
  devices.extended_claim =
      pod["status"]["extendedResourceClaimStatus"]["resourceClaimName"].string();
  if (!devices.claims.empty() || !devices.extended_claim.empty())
    devices.uid = pod["metadata"]["uid"].string();
  return devices;
}

bool DeviceRequest::is_among(const std::vector<std::string>& names) const {
  return names.empty() || std::ranges::any_of(names, [this](const std::string& each) {
           return each == name || name.starts_with(each + '/');
         });
}

bool DeviceTaintRule::bars(const Device& device) const {
  const auto selects = [](std::string_view wanted, std::string_view own) {
    return wanted.empty() || wanted == own;
  };
  const std::string_view rest = std::string_view(device.id).substr(device.driver.size() + 1);
  const std::size_t slash = rest.rfind('/');
  return has_effect && selects(driver, device.driver) && selects(pool, rest.substr(0, slash)) &&
         selects(name, rest.substr(slash + 1));
}

// Kubernetes takes an effect that it does not know for `None`. With no selector, a rule selects
// nothing.
void read_fields(const JsonValue& object, ReadMode /*mode*/, DeviceTaintRule& rule) {
  const JsonValue selector = object["spec"]["deviceSelector"];
  const std::string effect = object["spec"]["taint"]["effect"].string();
  rule.has_effect = selector && (effect == "NoSchedule" || effect == "NoExecute");
  rule.driver = selector["driver"].string();
  rule.pool = selector["pool"].string();
  rule.name = selector["device"].string();
}

void read_fields(const JsonValue& object, ReadMode /*mode*/, ResourceSlice& slice) {
  const JsonValue spec = object["spec"];
  const std::string driver = spec["driver"].required_string();
  slice.pool = driver + '/' + spec["pool"]["name"].required_string();
  slice.generation = spec["pool"]["generation"].int64();
  slice.slices_in_pool = std::max(spec["pool"]["resourceSliceCount"].int32_or(1), 1);
  slice.node = spec["nodeName"].string();
  slice.nodes = slice.node.empty() ? read_node_terms(spec["nodeSelector"])
                                   : NodeTerms{{only_node(slice.node)}};
  // Counters matter only to the devices that consume them, and those have a field that says so.
  std::string unknown;
  note_unknown(
      spec, {"driver", "pool", "nodeName", "nodeSelector", "allNodes", "devices", "sharedCounters"},
      unknown);
  for (const JsonValue& entry : spec["devices"].items()) {
    const std::string id = slice.pool + '/' + entry["name"].required_string();
    slice.devices.push_back(read_device(entry, {.id = id, .driver = driver, .unknown = unknown}));
  }
}

void read_fields(const JsonValue& object, ReadMode /*mode*/, DeviceClass& device_class) {
  const JsonValue spec = object["spec"];
  note_unknown(spec, {"selectors", "config", "extendedResourceName"}, device_class.unknown);
  device_class.extended_resource = spec["extendedResourceName"].string();
  device_class.created = object["metadata"]["creationTimestamp"].string();
  device_class.selectors = read_device_selectors(spec["selectors"], device_class.unknown);
  device_class.config = read_config(spec["config"], device_class.unknown);
}

// The devices are read first, so that they count as taken whatever else is wrong with the claim.
void read_fields(const JsonValue& object, ReadMode /*mode*/, ResourceClaim& claim) {
  if (const JsonValue json = object["status"]["allocation"]) {
    const auto allocation = std::make_shared<DeviceAllocation>();
    claim.allocation = allocation;
    for (const JsonValue& each : json["devices"]["results"].items()) {
      allocation->devices.push_back({.id = fmt::format("{}/{}/{}", each["driver"].text(),
                                                       each["pool"].text(), each["device"].text()),
                                     .is_admin = each["adminAccess"].boolean(),
                                     .is_share = static_cast<bool>(each["shareID"])});
      if (!each["bindingConditions"].items().empty())
        allocation->unknown = "the field 'bindingConditions'";
    }
    allocation->nodes = read_node_terms(json["nodeSelector"]);
  }
  for (const JsonValue& each : object["status"]["reservedFor"].items())
    claim.consumers.insert(each["uid"].string());
  claim.is_protected =
      std::ranges::count(read_strings(object["metadata"]["finalizers"]), claim_finalizer) > 0;
  claim.spec = read_device_spec(object["spec"]);
}

void read_fields(const JsonValue& object, ReadMode /*mode*/, ResourceClaimTemplate& pattern) {
  pattern.spec = read_device_spec(object["spec"]["spec"]);
}

}  // namespace berth::kube
