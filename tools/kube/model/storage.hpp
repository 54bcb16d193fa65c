#pragma once

// These plain values are what Kubernetes says of storage: a pod's volumes, and the objects that
// they lead to.

#include <berth/quantity.hpp>

#include "kind.hpp"
#include "selector.hpp"

namespace berth::kube {

inline constexpr const char* selected_node_annotation = "volume.kubernetes.io/selected-node";

// A disk takes one of the slots that a node has for its driver, however many pods use it there.
struct Disk {
  std::string driver{};  // It is empty for a volume that takes no slot.
  std::string handle{};

  friend auto operator<=>(const Disk&, const Disk&) = default;
};

// A claim asks for these, and a volume offers them.
struct VolumeTraits {
  std::optional<std::string> storage_class{};
  std::string attributes_class{};
  bool is_block = false;
  std::set<std::string> access_modes{};
  Quantity size{};
  Requirements selector{};  // Only a claim has one.

  friend bool operator==(const VolumeTraits&, const VolumeTraits&) = default;
};

// ---- Of a pod

struct ClaimUse {
  enum class Source : std::uint8_t { named, ephemeral, stateful_set };

  std::string volume{};  // This is the name of the entry in the pod's spec.
  Source source = Source::named;
  std::string claim_name{};  // Only a named claim has this, and only the others a template.
  VolumeTraits claim_template{};

  friend bool operator==(const ClaimUse&, const ClaimUse&) = default;
};

// Two pods of a node may both mount an inline disk only if neither is exclusive.
struct InlineMount {
  std::string disk{};
  bool is_exclusive = false;

  friend bool operator==(const InlineMount&, const InlineMount&) = default;
};

struct PodVolumes {
  std::vector<ClaimUse> claims{};
  std::vector<Disk> disks{};
  std::vector<InlineMount> mounts{};
  std::string owner_uid{};  // Its ephemeral claims must name this owner.

  // Says whether anything but the table has a say in where the pod goes.
  [[nodiscard]] bool need_matching() const { return !claims.empty() || !disks.empty(); }

  friend bool operator==(const PodVolumes&, const PodVolumes&) = default;
};

PodVolumes read_pod_volumes(const JsonValue& pod);
// Adds a StatefulSet's `volumeClaimTemplates`.
void add_claim_templates(const JsonValue& templates, PodVolumes& volumes);
// Returns the key of the claim that the pod with this id uses.
std::string claim_key(const std::string& pod_id, const ClaimUse& use);

// ---- Of the cluster

struct Claim : Kept {
  static constexpr Kind kind{"PersistentVolumeClaim", core_group, "persistentvolumeclaims", true};

  VolumeTraits wants{};
  std::string volume{};
  std::string selected_node{};
  bool is_bound = false;
  bool is_lost = false;

  [[nodiscard]] bool is_for_one_pod() const {
    return wants.access_modes.contains("ReadWriteOncePod");
  }
};

struct Volume : Kept {
  static constexpr Kind kind{"PersistentVolume", core_group, "persistentvolumes"};

  VolumeTraits offers{};
  ContainerLabels labels{};
  NodeTerms nodes{};
  Disk disk{};
  std::string claim{};  // This is the key in its claimRef.
  std::string claim_uid{};
  bool is_available = false;

  [[nodiscard]] bool is_reserved_for(const Claim& other) const {
    return claim == other.key && (claim_uid.empty() || claim_uid == other.uid);
  }
};

struct StorageClass : Kept {
  static constexpr Kind kind{"StorageClass", storage_group, "storageclasses"};

  std::string provisioner{};  // It is empty if the class makes no volumes.
  NodeTerms nodes{};
  bool waits_for_pod = false;
  std::optional<std::string> default_since{};  // Of several defaults, the newest counts.
};

struct CsiNode : Kept {
  static constexpr Kind kind{"CSINode", storage_group, "csinodes"};

  std::map<std::string, std::size_t> limits{};  // The key is a driver.
};

struct CsiDriver : Kept {
  static constexpr Kind kind{"CSIDriver", storage_group, "csidrivers"};

  bool reports_capacity = false;
};

struct StorageCapacity : Kept {
  static constexpr Kind kind{"CSIStorageCapacity", storage_group, "csistoragecapacities", true};

  VolumeTraits offers{};  // It has a class, and the size of the largest volume that can be made.
  NodeTerms nodes{};
};

struct VolumeAttachment : Kept {
  static constexpr Kind kind{"VolumeAttachment", storage_group, "volumeattachments"};

  std::string node{};
  std::string volume{};
};

void read_fields(const JsonValue& object, ReadMode mode, Claim& claim);
void read_fields(const JsonValue& object, ReadMode mode, Volume& volume);
void read_fields(const JsonValue& object, ReadMode mode, StorageClass& storage_class);
void read_fields(const JsonValue& object, ReadMode mode, CsiNode& node);
void read_fields(const JsonValue& object, ReadMode mode, CsiDriver& driver);
void read_fields(const JsonValue& object, ReadMode mode, StorageCapacity& capacity);
void read_fields(const JsonValue& object, ReadMode mode, VolumeAttachment& attachment);

}  // namespace berth::kube
