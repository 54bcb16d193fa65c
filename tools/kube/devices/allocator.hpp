#pragma once

// Chooses devices on one node for all the unallocated claims of one pod. It finds the same first
// choice as kube-scheduler's search would among devices in the same order.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "selector_cache.hpp"

namespace berth::kube {

inline constexpr std::size_t most_claims = 64;  // Of one pod, so many can be allocated together.

// A want is one alternative of one request.
struct Want {
  std::size_t claim = 0;
  std::size_t next = 0;  // The next request starts at this want.
  const DeviceRequest* request = nullptr;
  const DeviceClass* device_class = nullptr;
  std::vector<std::shared_ptr<DeviceSelector>> selectors{};  // The class's come first.
  std::vector<std::size_t> constraints{};
};

struct Demand {
  std::vector<const ResourceClaim*> claims{};
  std::vector<Want> wants{};
  std::vector<std::string> attributes{};  // Each constraint is on one of these.
};

struct Supply {
  std::vector<const ResourceSlice*> slices{};
  bool is_complete = true;  // Every pool has all its slices.
  std::function<bool(const Device&, const ResourceClaim& by_other_than)> is_taken{};
};

struct Allocated {
  // The answer is `error` if a selector fails on a device that the search came to.
  Verdict verdict{};
  std::vector<SharedAllocation> allocations{};  // There is one for each claim.
};

Allocated allocate(const Demand& demand, const Supply& supply);

}  // namespace berth::kube
