#pragma once

// The kinds of container that a table holds, as least-waste sees them: a size, and the nodes that
// it may use.

#include <berth/quantity.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "query/cache.hpp"
#include "query/plan.hpp"

namespace berth::engine {

struct Workload {
  // Beyond these, the rarest are left out.
  static constexpr std::size_t most_shapes = 1024;
  static constexpr std::size_t most_filters = 64;
  static constexpr std::size_t most_resources = 8;

  struct Shape {
    std::size_t size;
    std::size_t filter;
    std::uint64_t count;
  };

  [[nodiscard]] std::vector<std::int64_t> size_of(const Resources& needs) const;

  // The first is the principal one: the fullest of those that come in devices, or else of all.
  // Empty if no container uses any.
  std::vector<std::string> resources;
  std::vector<std::vector<std::int64_t>> sizes;  // thousandths of each; never none of the first
  std::vector<Plan> filters;
  std::vector<Shape> shapes;
  std::uint64_t containers = 0;  // all, a draft's included
};

// It visits every class.
Workload survey_workload(const Snapshot& view, Cache& cache);

}  // namespace berth::engine
