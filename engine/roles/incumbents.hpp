#pragma once

// An incumbent is an instance that the application has already, and that may stay where it is.

#include <berth/role_plan.hpp>

#include <set>

#include "draft_site.hpp"

namespace berth::roles {

struct Incumbent {
  Allocation allocation{};
  Container container{};
  NodeIndex node = 0;
  std::string role{};
  std::string name{};  // The name of the instance's group.
  std::size_t number = 0;
  std::optional<std::size_t> group{};  // This is unset if the document no longer has the group.
  bool is_up_to_date = false;          // It has the description that its group has now.
  std::string why_leaving{};
  std::string held_by{};  // The instance should leave, but this strict budget cannot spare it.
  // Release 0.2.0 placed it, from a Stackable resource whose config has not changed since.
  bool is_inherited = false;

  [[nodiscard]] bool stays() const { return why_leaving.empty(); }
  [[nodiscard]] bool is_under_review() const { return stays() && held_by.empty(); }
};

bool is_instance(std::string id, const std::string& app, const std::vector<std::string>& tags);

// Returns the application's instances in order of role, group and number.
std::vector<Incumbent> find_incumbents(const store::Snapshot& view, std::string_view app,
                                       std::span<const Shape> shapes);

// Decides which incumbents must leave. The site then has only the others, each as its group now is.
void review(const store::Snapshot& view, std::span<Incumbent> incumbents,
            std::span<const Shape> shapes, DraftSite& site);

// The search finds nodes for a group; this says which instance goes to which.

struct Roster {
  std::map<std::size_t, const Incumbent*> incumbents{};  // by number
  std::multiset<std::string> new_nodes{};                // one for each seat that was found
  std::size_t missing = 0;
};

// Returns the instances by number. Seats go first to instances that had to leave theirs, then to
// the lowest numbers that are free.
std::map<std::size_t, RoleInstance> number_instances(const Shape& shape, Roster roster);

RoleInstance leaving(const Incumbent& one, RoleAction action, std::string new_node = {});

}  // namespace berth::roles
