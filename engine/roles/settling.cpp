// This file settles what a document means on one table.

#include <fmt/core.h>

#include "incumbents.hpp"
#include "role_planner.hpp"

namespace berth::roles {
namespace {

using store::Snapshot;

std::string scope_of(const Snapshot& view, const Affinity& affinity) {
  const auto levels = table::levels(view);
  const auto level = std::ranges::find(levels, affinity.topology_key, &Level::label);
  if (level != levels.end()) return level->name;
  if (affinity.topology_key == "kubernetes.io/hostname") return "node";
  if (affinity.topology_key == "topology.kubernetes.io/rack") return "rack";
  throw Error(ErrorCode::not_found,
              fmt::format("{}: no level has the label {}: declare one with 'berth level'",
                          affinity.place, quote(affinity.topology_key)));
}

void qualify_roles(const Snapshot& view, std::string_view app, std::vector<Group>& groups) {
  using Role = std::pair<std::string, std::string>;  // The cluster, and the role's name.
  std::map<std::string, std::set<Role>> claims;      // by tag
  for (const Group& group : groups) {
    for (const auto& tag : {group.role, group.tag()})
      claims[tag].emplace(group.cluster, group.role);
  }
  // This is the cluster of each running role, by its tag. It is empty if the instances do not say.
  std::map<std::string, std::string> running;
  for (Incumbent& one : find_incumbents(view, app, {}))
    running.emplace(one.role, one.allocation.labels[cluster_label]);
  const auto runs_qualified = [&](const Role& role) {
    return running.contains(role.first + '.' + role.second);
  };
  std::set<Role> qualified;
  for (const auto& [tag, roles] : claims) {
    std::ranges::copy_if(roles, std::inserter(qualified, qualified.end()), runs_qualified);
    if (roles.size() == 1) continue;
    bool is_taken = false;
    for (const Role& role : roles) {
      const auto plain = running.find(role.second);
      const bool runs_plain = plain != running.end() && !runs_qualified(role) &&
                              (plain->second.empty() || plain->second == role.first);
      if (!runs_plain || std::exchange(is_taken, true)) qualified.insert(role);
    }
  }
  for (Group& group : groups) group.is_qualified = qualified.contains({group.cluster, group.role});
}

}  // namespace

Document settled(const store::Snapshot& view, std::string_view app, Document document) {
  if (!document.groups.empty() && !document.groups[0].cluster.empty())
    qualify_roles(view, app, document.groups);
  for (Group& group : document.groups) {
    for (const Affinity& each : group.affinities) {
      const std::string scope = scope_of(view, each);
      group.constraints.push_back(
          {each.attracts
               ? fmt::format("OR(with,{0},{1}:in,{0},{2})", scope, each.target, each.loose_target)
               : fmt::format("apart,{},{},{}", scope, each.target, each.loose_target),
           each.place});
    }
  }
  return document;
}

}  // namespace berth::roles
