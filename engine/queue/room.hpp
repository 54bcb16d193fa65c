#pragma once

// What the nodes have free at some time, as plain amounts. Counting on those rules out most of the
// jobs that cannot start, for far less than a search costs. It is never too gloomy.

#include <berth/quantity.hpp>

#include "bitmap.hpp"

namespace berth::engine {

// The containers of one size that a job cannot do without.
struct SizeCount {
  Resources each;
  std::int64_t count = 0;
};

enum class Horizon : std::uint8_t { now, after_limits, empty_cluster };

// A container that has a limit, and when that ends.
struct Expiry {
  std::int64_t ms;
  store::Ref<table::AllocationRecord> container;
};

// In no order.
std::vector<Expiry> all_expiries(const Snapshot& view);

// It serves one snapshot, and reads each resource when it is first asked about.
class Room {
 public:
  Room(const Snapshot& view, Horizon horizon) : view_(view), horizon_(horizon) {}

  // In thousandths, by slot.
  const std::vector<std::int64_t>& of(const std::string& resource) { return column(resource).free; }
  bool may_hold(std::span<const SizeCount> job);

 private:
  struct FreeColumn {
    std::vector<std::int64_t> free;
    std::vector<Slot> not_full;
    std::int64_t most = 0;
  };

  const FreeColumn& column(const std::string& resource);
  bool may_hold(const SizeCount& size);

  const Snapshot& view_;
  Horizon horizon_;
  std::map<std::string, FreeColumn> columns_;
};

}  // namespace berth::engine
