#pragma once

// The ledger knows which devices each node reaches, which are taken, and what is held for pods that
// are being bound. Threads may not share it.
//
// The API server would let two claims have one device, so the ledger must not. A device is taken:
// - while a claim's allocation lists it;
// - while it is chosen for a claim that some pod holds;
// - from when that choice is sent until it is refused or the claim changes, as the write names the
//   claim's version and may take effect until then, even if the pod has gone.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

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
  enum class Step : std::uint8_t {
    create,
    protect,
    allocate,
    reserve,
    announce,
    leave,
    deallocate
  };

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

  // Returns the class that backs an extended resource, or nothing.
  [[nodiscard]] std::string class_of(const std::string& resource) const;
  [[nodiscard]] bool need_matching(const PodFacts& pod) const;
  // Where no device plugin offers a resource that a class backs, the table must not limit it. So
  // this makes a node's capacity for it boundless, and takes back what it has lent before.
  void lend(const std::string& node, Resources& capacity);
  void forget_loans(const std::string& node) { loans_.erase(node); }

  // The ledger must not know the pod yet.
  void hold(const std::string& id, DeviceChoice choice);
  // Ends the pod's hold, and says whether it had one. What has been written stays.
  bool release(const std::string& id);

  // The pod is as the watch last showed it.
  [[nodiscard]] DeviceProgress progress_of(const std::string& id, const PodDevices& pod) const;
  // This is told before a write is sent, and again if it is refused for sure.
  void set_sent(const DeviceWrite& write, bool is_sent);
  // Returns the writes that let a pod with no place start afresh. Its claims cannot be used until
  // they change. One that is not reserved for it is deallocated only if the pod `lacks_room`.
  std::vector<DeviceWrite> withdraw(const PodFacts& pod, bool lacks_room);
  // For a simulation, this does to a pod's claims what a controller would when it ends, or undoes
  // it.
  void set_ended(const PodFacts& pod, bool has_ended);

 private:
  friend class DeviceFilter;
  using Slices = std::map<std::string, const ResourceSlice*>;

  // What is known of a claim beyond the store's copy.
  struct Dealings {
    std::set<std::string> holders{};
    SharedAllocation chosen{};
    std::string uid{};  // The choice is for this claim, and for no later one of its name.
    std::multiset<SharedAllocation> sent{};
    std::optional<DeviceWrite> withdrawal{};
    SharedAllocation lapsed{};  // The claim had this until set_ended took it.
  };

  [[nodiscard]] const Dealings& dealings_of(const std::string& claim) const;
  [[nodiscard]] SharedAllocation allocation_of(const ResourceClaim& claim) const;
  [[nodiscard]] bool is_taken(const std::string& device, const std::string& by_other_than) const;
  [[nodiscard]] bool is_contested(const ResourceClaim& claim) const;
  [[nodiscard]] Supply supply_of(const std::string& node) const;
  [[nodiscard]] DeviceProgress progress_of(const PodName& pod, const DeviceChoice& choice,
                                           const ResourceClaim& claim) const;
  void set_taken(const std::string& claim, const SharedAllocation& allocation, bool is_taken);
  void tidy(const std::string& claim);

  ClusterFacts& cluster_;
  std::unordered_map<std::string, Slices> slices_by_node_;  // The empty name has the shared ones.
  std::unordered_map<std::string, Slices> slices_by_pool_;
  std::unordered_multimap<std::string, std::string> takers_;  // It maps devices to claims.
  std::unordered_map<std::string, Dealings> dealings_;
  std::unordered_map<std::string, DeviceChoice> holds_;  // The key is the pod's id.
  std::unordered_map<std::string, std::set<std::string>> loans_;
  mutable SelectorCache selectors_;
};

}  // namespace berth::kube
