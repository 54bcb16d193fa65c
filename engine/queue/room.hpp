#pragma once

// A Room is what the nodes have free at some time, as plain amounts. Counting on those rules out
// most jobs that cannot start, for far less than a search costs. It never rules out one that fits.

#include <berth/quantity.hpp>

#include "bitmap.hpp"

namespace berth::engine {

// This counts the containers of each size that a job cannot do without.
using SizeCounts = std::map<Resources, std::int64_t>;

enum class Horizon : std::uint8_t { now, after_limits, empty_cluster };

// An expiry is a container that has a limit, and the time at which that ends.
struct Expiry {
  std::int64_t ms;
  store::Ref<table::AllocationRecord> container;
};

// The result is in no order.
std::vector<Expiry> all_expiries(const Snapshot& view);

// A room serves one snapshot, and reads each resource when it is first asked about.
class Room {
 public:
  Room(const Snapshot& view, Horizon horizon) : view_(view), horizon_(horizon) {}

  // Returns the free amounts in thousandths, by slot.
  const std::vector<std::int64_t>& of(const std::string& resource) { return column(resource).free; }
  bool may_hold(const SizeCounts& job) {
    return std::ranges::all_of(job,
                               [&](const auto& each) { return holds(each.first, each.second); });
  }

 private:
  struct FreeColumn {
    std::vector<std::int64_t> free;
    std::vector<Slot> not_full;
    std::int64_t most = 0;
  };

  const FreeColumn& column(const std::string& resource);
  bool holds(const Resources& size, std::int64_t count);

  const Snapshot& view_;
  Horizon horizon_;
  std::map<std::string, FreeColumn> columns_;
};

}  // namespace berth::engine
