#pragma once

// What the tests of placement by example have in common.

#include <doctest/doctest.h>
#include <berth/producer.hpp>
#include <berth/scheduler.hpp>

#include <initializer_list>
#include <string>
#include <vector>

#include "support/scratch_table.hpp"

namespace berth::test {

// Sorted, with a blank between them.
std::string listed(std::vector<std::string> names);
std::string nodes_of(const Outcome& outcome);

struct Site {
  explicit Site(const CreateOptions& options = ScratchTable::small_rings()) : scratch(options) {}

  void add_rack(const std::string& rack, std::initializer_list<const char*> nodes,
                const Resources& capacity = {});
  // A container of the application "app", whatever the constraints say.
  void run(const std::string& id, const std::string& tag, const std::string& node);

  // A request of the application "app".
  static Request ask(const std::string& tag, const std::string& expression = {},
                     const Resources& resources = {}) {
    return {.app = "app", .tags = {tag}, .expression = expression, .resources = resources};
  }

  Member member(const Request& request, std::size_t count = 1, const std::string& node = {}) {
    return {.request = scheduler.prepare(request), .count = count, .node = node};
  }
  Outcome place(const Request& request, std::size_t count = 1, const PlaceOptions& options = {}) {
    return scheduler.place(scheduler.prepare(request), count, options);
  }

  // The nodes that pass, and the ids of the allocations, as listed() gives them.
  std::string passing(const Request& request);
  [[nodiscard]] std::string ids(const AllocationFilter& filter = {}) const;

  ScratchTable scratch;
  Table table = scratch.table();
  Producer producer{table};
  Scheduler scheduler{table, {.threads = 1, .seed = 1}};
};

}  // namespace berth::test
