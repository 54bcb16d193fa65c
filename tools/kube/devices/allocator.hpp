#pragma once

// Chooses devices on one node for all the unallocated claims of one pod. It finds the same first
// choice as kube-scheduler's search would among devices in the same order.

#include "cel.hpp"

namespace berth::kube {

struct Verdict {
  enum class Answer : std::uint8_t { no, yes, error, unknown };

  Answer answer = Answer::no;
  std::string cause{};  // An error and an unknown answer have one.

  friend bool operator==(const Verdict&, const Verdict&) = default;
};

// A selector is compiled once, and runs once for each distinct device.
class DeviceSelector {
 public:
  explicit DeviceSelector(const std::string& expression);

  // Says what Berth cannot compile in the selector, or nothing. Only then may it be asked.
  [[nodiscard]] const std::string& unknown() const { return unknown_; }
  Verdict verdict_on(const Device& device);

 private:
  cel::Program program_;
  std::string unknown_;
  std::unordered_map<std::size_t, Verdict> verdicts_;  // The key is a device's fingerprint.
};

using SelectorCache = std::unordered_map<std::string, std::shared_ptr<DeviceSelector>>;
std::shared_ptr<DeviceSelector> selector_for(const std::string& expression, SelectorCache& cache);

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
  std::vector<const DeviceTaintRule*> taints{};
  bool is_complete = true;  // Every pool has all its slices.
  std::function<bool(const Device&, const ResourceClaim& by_other_than)> is_taken{};
};

struct Allocated {
  // The answer is `error` if a selector fails on a device that the search came to.
  Verdict verdict{};
  std::map<std::string, SharedAllocation> allocations{};  // The key is each claim's.
};

Allocated allocate(const Demand& demand, const Supply& supply);

}  // namespace berth::kube
