#pragma once

// The ledger knows which devices each node reaches, which are taken, and what is held for pods that
// are being bound. Threads may not share it.
//
// The API server would let two claims have one device, so the ledger must not. A device is taken:
// - while a claim's allocation lists it;
// - while it is chosen for a claim that some pod holds;
// - from when that choice is sent until it is refused or the claim changes, as the write names the
//   claim's version and may take effect until then, even if the pod has gone.

#include "allocator.hpp"
#include "kube/model/translation.hpp"

namespace berth::kube {

// This is what one pod gets on one node.
struct DeviceChoice {
  std::string node{};
  std::map<std::string, SharedAllocation> allocations{};  // The key is each claim's.
  // If devices are to serve its extended resources there, the pod needs this claim for them.
  std::vector<ExtendedRequest> extended{};
  ResourceClaim extended_claim{};
};

struct DeviceWrite {
  // A claim goes through the first five in this order, but for those that it has no need of.
  enum class Step { create, protect, allocate, reserve, announce, leave, deallocate };

  Step step = Step::create;
  PodName pod{};
  ResourceClaim claim{};  // It is as it was read, but with the allocation that is chosen for it.
  std::vector<ExtendedRequest> extended{};
};

// With neither member, the pod may be bound.
struct DeviceProgress {
  std::string failure{};
  std::optional<DeviceWrite> unwritten{};
};

// Returns the keys of the claims that exist for the pod, or that would for its extended resources.
std::vector<std::string> device_claim_keys(const PodFacts& pod);

class DeviceLedger {
 public:
  explicit DeviceLedger(ClusterFacts& cluster) : cluster_(cluster) {}

  // Each is told of an object once it is in the store, and again before it changes or leaves.
  void set_listed(const ResourceSlice& slice, bool is_listed);
  void set_listed(const ResourceClaim& claim, bool is_listed);
  void set_listed(const Kept& /*other*/, bool /*is_listed*/) {}

  [[nodiscard]] bool need_matching(const PodFacts& pod) const;
  // Where no device plugin offers a resource that a class backs, the table must not limit it. So
  // this makes a node's capacity boundless for such resources, and returns their names.
  [[nodiscard]] std::set<std::string> lend(Resources& capacity) const;
  void set_loans(const std::string& node, std::set<std::string> lent);
  [[nodiscard]] const std::set<std::string>& loans_of(const std::string& node) const {
    return at_or_empty(loans_, node);
  }

  // The ledger must not know the pod yet.
  void hold(const std::string& id, DeviceChoice choice);
  // Ends the pod's hold, and says whether it had one. What has been written stays.
  bool release(const std::string& id);

  // The pod is as the watch last showed it. Its node must exist.
  [[nodiscard]] DeviceProgress progress_of(const std::string& id, const PodDevices& pod) const;
  // This is told before a write is sent, and again if it is refused for sure.
  void set_sent(const DeviceWrite& write, bool is_sent);
  // Returns the writes that let a pod with no place start afresh. Its claims cannot be used until
  // they change. One that is not reserved for it is deallocated only if the pod `lacks_room`.
  std::vector<DeviceWrite> withdraw(const PodFacts& pod, bool lacks_room);
  // For a simulation, this does what a controller would to an ended pod's claims, or undoes it.
  void set_ended(const PodFacts& pod, bool has_ended);

 private:
  friend class DeviceFilter;

  // What is known of a claim beyond the store's copy.
  struct Dealings {
    std::set<std::string> holders{};
    SharedAllocation chosen{};
    std::string uid{};  // The choice is for this claim, and for no later one of its name.
    std::multiset<SharedAllocation> sent{};
    std::optional<DeviceWrite> withdrawal{};
    SharedAllocation lapsed{};  // The claim had this until set_ended took it.
  };

  [[nodiscard]] SharedAllocation allocation_of(const ResourceClaim& claim) const;
  [[nodiscard]] bool is_taken(const std::string& device, const std::string& by_other_than) const;
  [[nodiscard]] bool is_contested(const ResourceClaim& claim) const;
  [[nodiscard]] Supply supply_of(const std::string& node) const;
  [[nodiscard]] DeviceProgress progress_of(const PodName& pod, const DeviceChoice& choice,
                                           const ResourceClaim& claim) const;
  void set_taken(const std::string& claim, const SharedAllocation& allocation, bool is_taken);
  void tidy(const std::string& claim);

  ClusterFacts& cluster_;
  // A slice is paired with its key. The empty name has those that nodes share.
  Index<std::pair<std::string_view, const ResourceSlice*>> slices_by_node_;
  Index<std::int64_t> generations_by_pool_;  // There is one for each slice.
  Index<std::string> claims_by_device_;      // These have taken it.
  std::unordered_map<std::string, Dealings> dealings_;
  std::unordered_map<std::string, DeviceChoice> holds_;  // The key is the pod's id.
  std::unordered_map<std::string, std::set<std::string>> loans_;
  mutable SelectorCache selectors_;
};

struct DeviceMatch {
  Verdict verdict{};
  DeviceChoice choice{};
};

// Says which nodes one pod's resource claims allow, and which devices they would get there, by
// kube-scheduler's rules. A filter is good only until the ledger changes.
class DeviceFilter {
 public:
  DeviceFilter(const DeviceLedger& ledger, const PodFacts& pod);

  // Says why no node could do, if that is plain. Its answer is `yes` if it is not.
  [[nodiscard]] const Verdict& obstacle() const { return obstacle_; }
  // Returns terms that the node must meet, for each claim that has its devices.
  [[nodiscard]] std::vector<NodeTerms> affinities() const;
  [[nodiscard]] DeviceMatch match(const std::string& node) const;  // The node must exist.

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
