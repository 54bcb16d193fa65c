#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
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

}  // namespace berth
