#pragma once

// Says which nodes one pod's volumes allow, and which volume each of its claims would get there, by
// kube-scheduler's rules. A filter is good only until the ledger changes.

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "volume_ledger.hpp"

namespace berth::kube {

struct VolumeMatch {
  std::string refusal{};  // It is empty if the node will do.
  std::vector<ClaimChoice> choices{};
};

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
  using HandlesByDriver = std::map<std::string, std::set<std::string>>;

  std::string add_claim(const Claim& claim, const ClaimUse& use);
  [[nodiscard]] const Volume* reserved_volume(const Claim& claim) const;
  [[nodiscard]] Disk disk_of(const std::string& claim_key) const;

  [[nodiscard]] std::string refusal_by_bound(const ContainerLabels& node) const;
  std::string choose(const WaitingClaim& waiting, const std::string& name,
                     const ContainerLabels& node, std::vector<ClaimChoice>& choices) const;
  [[nodiscard]] std::string refusal_to_provision(const WaitingClaim& waiting,
                                                 const ContainerLabels& node) const;
  [[nodiscard]] HandlesByDriver disks_on(const std::string& node) const;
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

}  // namespace berth::kube
