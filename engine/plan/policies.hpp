#pragma once

#include <berth/cluster.hpp>
#include <berth/request.hpp>

#include "queue_settings.hpp"
#include "table/index/guards.hpp"
#include "table/log/signals.hpp"

namespace berth::engine {

// Policies are all that the table says about one request. They change only with its policy stamps.
struct Policies {
  std::vector<std::string> levels{};
  std::vector<std::string> app_tags{};
  std::vector<Constraint> constraints{};
  std::vector<table::Guard> guards{};
  std::vector<Partition> partitions{};
  std::string queue{};  // The application's queue, once there are queue rules.
  PartitionAccess access{};
  // Each of these is true if any node has such a thing.
  bool has_partition = false;
  bool has_barring_taint = false;
  bool has_deterring_taint = false;

  friend bool operator==(const Policies&, const Policies&) = default;
};

// Returns the application that the request's containers will belong to.
std::string_view owner_of(const Request& request);

// The result points into both arguments.
table::Newcomer newcomer_for(const Request& request, const Policies& policies);

// Returns the levels' names in order of scope. A scope that is not in force has an empty name.
std::vector<std::string> level_names(const store::Snapshot& view);
// Returns the scope's name as it is stored. Throws unless the table has that scope.
std::string scope_name(const store::Snapshot& view, std::string_view text);
// Adds to `subjects` the policy subjects whose change could change the result.
Policies policies_for(const store::Snapshot& view, const Request& request,
                      std::vector<table::PolicySubject>& subjects);

}  // namespace berth::engine
