#pragma once

// The ledger knows which volumes are free, which pods use which claims, and what is held for pods
// that are being bound. Threads may not share it.
//
// To hold a volume or a claim is to change the store's copy as the write to come will change the
// object. The next version that the watch brings ends the hold. That version is either the write,
// or another's change, on which the write fails.

#include "kube/model/translation.hpp"
#include "topology_index.hpp"

namespace berth::kube {

// Returns "the claim 'NAMESPACE/NAME'", and then `what`.
std::string about(const Kept& claim, std::string_view what);

// This is how one claim that waits is to get a volume.
struct ClaimChoice {
  Kept claim{};
  Kept volume{};            // Its key is empty if a volume is to be provisioned.
  bool is_written = false;  // The objects said so already, so nothing is held.
};

// A user is a pod that has volumes, and is bound or holds a place.
struct VolumeUser {
  std::string node{};
  std::vector<std::string> claims{};
  std::vector<Disk> disks{};
  bool is_bound = false;
  std::vector<ClaimChoice> choices{};
};

struct VolumeProgress {
  bool is_ready = false;  // Every claim is bound to a volume that the node reaches.
  std::string failure{};  // This says why it never will be.
  std::optional<ClaimChoice> unwritten{};  // This is the first write that the watch has not shown.
};

class VolumeLedger {
 public:
  explicit VolumeLedger(ClusterFacts& cluster) : cluster_(cluster) {}

  // Each is told of an object once it is in the store, and again before it changes or leaves.
  void set_listed(const Volume& volume, bool is_listed);
  void set_listed(const StorageCapacity& capacity, bool is_listed) {
    capacities_.set_listed(capacity, is_listed);
  }
  void set_listed(const VolumeAttachment& attachment, bool is_listed) {
    attached_volumes_by_node_.set_listed(attachment.node, attachment.volume, is_listed);
  }
  void set_listed(const Kept& /*other*/, bool /*is_listed*/) {}

  void add_bound(const PodFacts& pod);
  // The ledger must not know the pod yet.
  void hold(const PodFacts& pod, const std::string& node, std::vector<ClaimChoice> choices);
  // Ends the pod's hold, and says whether it had one. What has been written stays.
  bool release(const std::string& id);
  void remove(const std::string& id);

  [[nodiscard]] bool knows(const std::string& id) const { return users_.contains(id); }
  [[nodiscard]] VolumeProgress progress_of(const std::string& id) const;
  // Returns the ids of the pods that use a claim.
  [[nodiscard]] const auto& users_of(const std::string& key) const { return users_by_claim_[key]; }
  [[nodiscard]] ObjectStore& objects() { return cluster_.objects; }

 private:
  friend class VolumeFilter;

  VolumeUser& add(const PodFacts& pod, const std::string& node);
  void set_listed(const std::string& id, const VolumeUser& user, bool is_listed);
  void set_held(const ClaimChoice& choice, const std::string& node, bool is_held);

  ClusterFacts& cluster_;
  std::unordered_map<std::string, VolumeUser> users_;  // The key is the pod's id.
  Index<std::string> users_by_claim_;
  Index<std::string> volumes_by_claim_;
  // Each member of these may take one of a node's slots for disks.
  Index<std::string> claims_by_node_;
  Index<std::string> attached_volumes_by_node_;
  Index<Disk> inline_disks_by_node_;
  TopologyIndex<Volume> free_volumes_;
  TopologyIndex<StorageCapacity> capacities_;
};

struct VolumeMatch {
  std::string refusal{};  // It is empty if the node will do.
  std::vector<ClaimChoice> choices{};
};

// Says which nodes one pod's volumes allow, and which volume each of its claims would get there, by
// kube-scheduler's rules. A filter is good only until the ledger changes.
class VolumeFilter {
 public:
  VolumeFilter(const VolumeLedger& ledger, const PodFacts& pod);

  // Says why no node could do, if that is plain.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }
  // Returns terms that the node should meet, for each claim that ties it down.
  [[nodiscard]] std::vector<NodeTerms> affinities() const;
  [[nodiscard]] VolumeMatch match(const std::string& node) const;

 private:
  struct BoundClaim {
    const Volume* volume;
    bool heeds_zone_labels;
  };
  struct WaitingClaim {
    const Claim* claim;
    const StorageClass* storage_class;  // Only a new claim may have none.
    const Volume* reserved;             // This volume names the claim, so it can have no other.
  };

  std::string add_claim(const Claim& claim, const ClaimUse& use);
  [[nodiscard]] const Volume* reserved_volume(const Claim& claim) const;
  std::string choose(const WaitingClaim& waiting, const std::string& name,
                     const ContainerLabels& node, std::vector<ClaimChoice>& choices) const;
  [[nodiscard]] std::string refusal_to_provision(const WaitingClaim& waiting,
                                                 const ContainerLabels& node) const;
  [[nodiscard]] std::string refusal_by_limits(const std::string& node) const;

  const VolumeLedger& ledger_;
  const ObjectStore& objects_;
  const PodFacts& pod_;
  std::string obstacle_;
  std::vector<BoundClaim> bound_;
  std::vector<WaitingClaim> waiting_;  // The smallest comes first.
  std::vector<Disk> disks_;
  // Another pod on this node has this ReadWriteOncePod claim, and only its eviction can help.
  std::vector<std::pair<std::string, std::string>> rivals_;
};

// A simulation has no controllers, so this makes the claims that they would make for a pod. What
// cannot be known of them goes into the pod's `unchecked`. A pod that `is_recreated` leaves its
// ephemeral claims behind.
void provide_claims(ObjectStore& objects, Pod& pod, bool is_recreated);

}  // namespace berth::kube
