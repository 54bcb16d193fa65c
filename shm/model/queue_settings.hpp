#pragma once

// What a file of queues says about each, as the compiler reads it and the table keeps it.

#include <berth/quantity.hpp>

#include <algorithm>
#include <optional>
#include <vector>

namespace berth {

// Where a queue's applications may run.
struct PartitionAccess {
  std::string default_partition{};                       // for requests that name none
  std::optional<std::vector<std::string>> accessible{};  // no value: all

  [[nodiscard]] bool allows(std::string_view partition) const {
    return partition.empty() || !accessible ||
           std::find(accessible->begin(), accessible->end(), partition) != accessible->end();
  }

  friend bool operator==(const PartitionAccess&, const PartitionAccess&) = default;
};

// Percentages are in thousandths, as a Quantity is.
inline constexpr std::int64_t hundred_percent = 100'000;

// A queue's guarantee or its ceiling, as a file or a quota states it. Where several parts speak of
// one resource, a guarantee is the greatest of them and a ceiling the least.
struct Allotment {
  static constexpr std::string_view every_resource{};
  // A numerator and a denominator for each resource, so that a third of 12 is exactly 4.
  using Fractions = std::map<std::string, std::pair<std::int64_t, std::int64_t>, std::less<>>;

  Resources amounts{};
  Fractions of_parent{};
  Fractions of_cluster{};  // Of all that the schedulable nodes have.

  friend bool operator==(const Allotment&, const Allotment&) = default;
};

struct QueueSize {
  Allotment guaranteed{};
  Allotment ceiling{};

  friend bool operator==(const QueueSize&, const QueueSize&) = default;
};

// By the path from `root`.
using QueueSizes = std::map<std::string, QueueSize, std::less<>>;

}  // namespace berth
