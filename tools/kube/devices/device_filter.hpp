#pragma once

// Says which nodes one pod's resource claims allow, and which devices they would get there, by
// kube-scheduler's rules. A filter is good only until the ledger changes.

#include <map>
#include <string>
#include <vector>

#include "device_ledger.hpp"

namespace berth::kube {

struct DeviceMatch {
  Verdict verdict{};
  DeviceChoice choice{};
};

class DeviceFilter {
 public:
  DeviceFilter(const DeviceLedger& ledger, const PodFacts& pod);

  // Says why no node could do, if that is plain. Its answer is `yes` if it is not.
  [[nodiscard]] const Verdict& obstacle() const { return obstacle_; }
  // Returns terms that the node must meet, for each claim that has its devices.
  [[nodiscard]] std::vector<NodeTerms> affinities() const;
  [[nodiscard]] DeviceMatch match(const std::string& node) const;

 private:
  Verdict add_claim(const std::string& key, bool must_own);
  Verdict add_wants(const ResourceClaim& claim, Demand& demand) const;
  void plan_extended(DeviceChoice& choice) const;
  Verdict allocate_on(const Demand& demand, DeviceChoice& choice) const;

  const DeviceLedger& ledger_;
  const ObjectStore& objects_;
  const PodFacts& pod_;
  std::string uid_;
  std::string extended_key_;
  Verdict obstacle_{Verdict::Answer::yes};
  std::map<std::string, SharedAllocation> allocated_;  // The key is each claim's.
  Demand demand_;
};

// A simulation has no controllers, so this makes the claims that they would make for a pod. What
// cannot be known of them goes into the pod's `unchecked`.
void provide_device_claims(ObjectStore& objects, Pod& pod, bool is_recreated);

}  // namespace berth::kube
