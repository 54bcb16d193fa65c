#pragma once

// The ledger knows which volumes are free, which pods use which claims, and what is held for pods
// that are being bound. Threads may not share it.
//
// To hold a volume or a claim is to change the store's copy as the write to come will change the
// object. The next version that the watch brings ends the hold. That version is either the write,
// or another's change, on which the write fails.

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "kube/model/translation.hpp"
#include "topology_index.hpp"

namespace berth::kube {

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
  void set_listed(const StorageCapacity& capacity, bool is_listed);
  void set_listed(const VolumeAttachment& attachment, bool is_listed);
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
  [[nodiscard]] std::vector<std::string> users_of(const std::string& claim) const;
  [[nodiscard]] ObjectStore& objects() { return cluster_.objects; }

 private:
  friend class VolumeFilter;
  using Pairs = std::set<std::pair<std::string, std::string>>;

  // Returns the second of each pair that has this first.
  static std::vector<std::string> paired_with(const Pairs& pairs, const std::string& first);
  VolumeUser& add(const PodFacts& pod, const std::string& node);
  void set_listed(const std::string& id, const VolumeUser& user, bool is_listed);
  void count_disks(const std::string& node, std::size_t disks, bool is_listed);
  void set_held(const ClaimChoice& choice, const std::string& node, bool is_held);
  [[nodiscard]] bool is_unwritten(const ClaimChoice& choice) const;
  [[nodiscard]] bool is_abandoned(const ClaimChoice& choice, const std::string& node) const;

  ClusterFacts& cluster_;
  std::unordered_map<std::string, VolumeUser> users_;  // The key is the pod's id.
  Pairs users_by_node_;
  Pairs users_by_claim_;
  Pairs volumes_by_claim_;
  Pairs attachments_by_node_;
  // A node has no more disks than this, so most nodes need no closer look.
  std::unordered_map<std::string, std::size_t> most_disks_;
  TopologyIndex<Volume> free_volumes_;
  TopologyIndex<StorageCapacity> capacities_;
};

}  // namespace berth::kube
