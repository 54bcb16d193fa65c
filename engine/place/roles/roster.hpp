#pragma once

// The search finds nodes for a group; this says which instance goes to which.

#include <berth/role_plan.hpp>

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "incumbents.hpp"
#include "shape.hpp"

namespace berth::roles {

struct Roster {
  std::map<std::size_t, const Incumbent*> incumbents{};  // by number
  std::vector<std::string> new_nodes{};                  // one for each seat that was found
  std::size_t missing = 0;
};

struct Numbered {
  RoleInstance instance{};
  const Incumbent* incumbent = nullptr;  // that has its id now
};

// In order of number. Seats go first to instances that had to leave theirs, then to the lowest
// numbers that are free.
std::vector<Numbered> number_instances(const Shape& shape, const Roster& roster);

RoleInstance leaving(const Incumbent& one, RoleAction action, std::string new_node = {});

}  // namespace berth::roles
