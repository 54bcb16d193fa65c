#include "storage.hpp"

#include <fmt/core.h>

#include "json_reader.hpp"
#include "pod.hpp"

namespace berth::kube {
namespace {

// Each of these plugins was once part of Kubernetes, and a CSI driver now serves its volumes.
struct InTreePlugin {
  std::string_view source;  // This is the field of a volume that uses the plugin.
  std::string_view id;      // This field of the source names the disk.
  const char* name;
  const char* driver;
};

constexpr auto in_tree_plugins = std::to_array<InTreePlugin>({
    {"awsElasticBlockStore", "volumeID", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"},
    {"azureDisk", "diskURI", "kubernetes.io/azure-disk", "disk.csi.azure.com"},
    {"cinder", "volumeID", "kubernetes.io/cinder", "cinder.csi.openstack.org"},
    {"gcePersistentDisk", "pdName", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"},
    {"portworxVolume", "volumeID", "kubernetes.io/portworx-volume", "pxd.portworx.com"},
});

Disk read_in_tree_disk(const JsonValue& volume) {
  for (const auto& [source, id, name, driver] : in_tree_plugins) {
    if (volume[source]) return {driver, volume[source][id].string()};
  }
  return {};
}

void read_mounts(const JsonValue& volume, std::vector<InlineMount>& mounts) {
  const auto add = [&](std::string_view source, std::string_view id, bool may_share) {
    mounts.push_back({.disk = fmt::format("{} {}", source, id),
                      .is_exclusive = !may_share || !volume[source]["readOnly"].boolean()});
  };
  if (const JsonValue ebs = volume["awsElasticBlockStore"])
    add(ebs.name(), ebs["volumeID"].text(), false);
  if (const JsonValue gce = volume["gcePersistentDisk"])
    add(gce.name(), gce["pdName"].text(), true);
  if (const JsonValue iscsi = volume["iscsi"]) add(iscsi.name(), iscsi["iqn"].text(), true);
  const JsonValue rbd = volume["rbd"];
  for (const JsonValue& monitor : rbd["monitors"].items()) {
    const std::string_view pool = rbd["pool"] ? rbd["pool"].text() : "rbd";
    add("rbd", fmt::format("{} {} {}", monitor.text(), pool, rbd["image"].text()), true);
  }
}

Quantity read_size(const JsonValue& size) {
  return size ? Quantity::saturating(size.scalar()) : Quantity();
}

// The object is a claim, a claim's template, or a volume.
VolumeTraits read_traits(const JsonValue& object) {
  const JsonValue spec = object["spec"];
  const JsonValue sizes = spec["capacity"] ? spec["capacity"] : spec["resources"]["requests"];
  VolumeTraits traits{.attributes_class = spec["volumeAttributesClassName"].string(),
                      .is_block = spec["volumeMode"].text() == "Block",
                      .size = read_size(sizes["storage"]),
                      .selector = read_selector(spec["selector"], true).value_or(Requirements())};
  const JsonValue older =
      object["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"];
  if (const JsonValue name = older ? older : spec["storageClassName"])
    traits.storage_class = name.string();
  for (const JsonValue& mode : spec["accessModes"].items())
    traits.access_modes.insert(mode.string());
  return traits;
}

NodeTerms read_topologies(const JsonValue& topologies) {
  if (topologies.items().empty()) return {Requirements()};
  NodeTerms terms;
  for (const JsonValue& each : topologies.items()) {
    Requirements term;
    for (const JsonValue& entry : each["matchLabelExpressions"].items()) {
      std::set<std::string> values;
      for (const JsonValue& value : entry["values"].items())
        values.insert(label_text(value, value.string()));
      term.push_back({.key = label_text(entry, entry["key"].required_string()),
                      .values = {values.begin(), values.end()}});
    }
    if (!term.empty()) terms.push_back(std::move(term));
  }
  return terms;
}

}  // namespace

PodVolumes read_pod_volumes(const JsonValue& pod) {
  PodVolumes volumes;
  for (const JsonValue& each : pod["spec"]["volumes"].items()) {
    if (const JsonValue named = each["persistentVolumeClaim"]) {
      volumes.claims.push_back(
          {.volume = each["name"].string(), .claim_name = named["claimName"].required_string()});
    } else if (const JsonValue ephemeral = each["ephemeral"]) {
      volumes.claims.push_back({.volume = each["name"].required_string(),
                                .source = ClaimUse::Source::ephemeral,
                                .claim_template = read_traits(ephemeral["volumeClaimTemplate"])});
      volumes.owner_uid = pod["metadata"]["uid"].string();
    } else {
      if (Disk disk = read_in_tree_disk(each); !disk.driver.empty())
        volumes.disks.push_back(std::move(disk));
      read_mounts(each, volumes.mounts);
    }
  }
  return volumes;
}

void add_claim_templates(const JsonValue& templates, PodVolumes& volumes) {
  for (const JsonValue& each : templates.items()) {
    const std::string name = each["metadata"]["name"].required_string();
    std::erase_if(volumes.claims, [&](const ClaimUse& use) { return use.volume == name; });
    volumes.claims.push_back({.volume = name,
                              .source = ClaimUse::Source::stateful_set,
                              .claim_template = read_traits(each)});
  }
}

std::string claim_key(const std::string& pod_id, const ClaimUse& use) {
  const PodName pod = PodName::of(pod_id);
  if (use.source == ClaimUse::Source::named) return pod.space + '/' + use.claim_name;
  return use.source == ClaimUse::Source::ephemeral
             ? fmt::format("{}/{}-{}", pod.space, pod.name, use.volume)
             : fmt::format("{}/{}-{}", pod.space, use.volume, pod.name);
}

void read_fields(const JsonValue& object, ReadMode mode, Claim& claim) {
  const JsonValue annotations = object["metadata"]["annotations"];
  const std::string_view phase = object["status"]["phase"].text();
  claim.volume = object["spec"]["volumeName"].string();
  claim.selected_node = annotations[selected_node_annotation].string();
  // A person who writes a cluster by hand gives the phase, and not the controller's annotation.
  claim.is_bound = !claim.volume.empty() && (annotations["pv.kubernetes.io/bind-completed"] ||
                                             (mode == ReadMode::manifest && phase == "Bound"));
  claim.is_lost = phase == "Lost";
  claim.wants = read_traits(object);
}

void read_fields(const JsonValue& object, ReadMode mode, Volume& volume) {
  const JsonValue spec = object["spec"];
  const std::string_view phase = object["status"]["phase"].text();
  volume.disk = spec["csi"]
                    ? Disk{spec["csi"]["driver"].string(), spec["csi"]["volumeHandle"].string()}
                    : read_in_tree_disk(spec);
  if (const JsonValue claim = spec["claimRef"]) {
    volume.claim = claim["namespace"].string() + '/' + claim["name"].string();
    volume.claim_uid = claim["uid"].string();
  }
  volume.is_available = phase == "Available" || (mode == ReadMode::manifest && phase.empty());
  volume.offers = read_traits(object);
  volume.labels = read_labels(object["metadata"]["labels"]);
  volume.nodes = read_node_terms(spec["nodeAffinity"]["required"]);
  // Kubernetes tests this on a node's labels alone, so `matchFields` rules out nothing.
  for (Requirements& term : volume.nodes) std::erase_if(term, std::mem_fn(&Requirement::is_field));
}

void read_fields(const JsonValue& object, ReadMode /*mode*/, StorageClass& storage_class) {
  const JsonValue metadata = object["metadata"];
  const std::string provisioner = object["provisioner"].string();
  if (provisioner != "kubernetes.io/no-provisioner") storage_class.provisioner = provisioner;
  for (const InTreePlugin& plugin : in_tree_plugins) {
    if (provisioner == plugin.name) storage_class.provisioner = plugin.driver;
  }
  storage_class.waits_for_pod = object["volumeBindingMode"].text() == "WaitForFirstConsumer";
  for (const auto* key : {"storageclass.kubernetes.io/is-default-class",
                          "storageclass.beta.kubernetes.io/is-default-class"}) {
    if (metadata["annotations"][key].text() == "true")
      storage_class.default_since = metadata["creationTimestamp"].string();
  }
  storage_class.nodes = read_topologies(object["allowedTopologies"]);
}

void read_fields(const JsonValue& object, ReadMode /*mode*/, CsiNode& node) {
  for (const JsonValue& driver : object["spec"]["drivers"].items()) {
    if (const JsonValue count = driver["allocatable"]["count"])
      node.limits[driver["name"].string()] = count.integer(0, INT32_MAX);
  }
}

void read_fields(const JsonValue& object, ReadMode /*mode*/, CsiDriver& driver) {
  driver.reports_capacity = object["spec"]["storageCapacity"].boolean();
}

void read_fields(const JsonValue& object, ReadMode /*mode*/, StorageCapacity& capacity) {
  const JsonValue size = object[object["maximumVolumeSize"] ? "maximumVolumeSize" : "capacity"];
  capacity.offers = {.storage_class = object["storageClassName"].string(), .size = read_size(size)};
  if (const Selector nodes = read_selector(object["nodeTopology"], true)) capacity.nodes = {*nodes};
}

void read_fields(const JsonValue& object, ReadMode /*mode*/, VolumeAttachment& attachment) {
  attachment.node = object["spec"]["nodeName"].string();
  attachment.volume = object["spec"]["source"]["persistentVolumeName"].string();
}

}  // namespace berth::kube
