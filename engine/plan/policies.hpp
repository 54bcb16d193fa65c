#pragma once

// What a request is merged with, as the table has it.

#include <berth/cluster.hpp>
#include <berth/request.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "partition_access.hpp"
#include "table/index/guards.hpp"
#include "table/log/signals.hpp"

namespace berth::engine {

// All that the table has to say about one request. It changes only with its policy stamps.
struct Policies {
  std::vector<std::string> levels{};
  std::vector<std::string> app_tags{};
  std::vector<Constraint> constraints{};
  std::vector<table::Guard> guards{};
  std::vector<Partition> partitions{};
  std::string queue{};  // the application's, once there are queue rules
  PartitionAccess access{};
  // Whether any node has one.
  bool has_partition = false;
  bool has_barring_taint = false;
  bool has_deterring_taint = false;

  friend bool operator==(const Policies&, const Policies&) = default;
};

// The application that the request's containers will belong to.
std::string_view owner_of(const Request& request);

// It views them both.
table::Newcomer newcomer_for(const Request& request, const Policies& policies);

// They are in the order of their scopes, and a scope that is not in force has an empty name.
std::vector<std::string> level_names(const store::Snapshot& view);
// As it is stored. Throws unless the table has that scope.
std::string scope_name(const store::Snapshot& view, std::string_view text);
// Adds to `subjects` those whose change could change the answer.
Policies policies_for(const store::Snapshot& view, const Request& request,
                      std::vector<table::PolicySubject>& subjects);

}  // namespace berth::engine
