#pragma once

// What it takes to make a table match a role-group document, as plain values.

#include <berth/answer.hpp>
#include <berth/cluster.hpp>
#include <berth/export.hpp>
#include <berth/quantity.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::inline BERTH_ABI {

enum class RoleAction : std::uint8_t {
  keep,     // nothing changes
  add,      // to be started on `node`
  update,   // stays on its node with another config, so it wants a restart
  move,     // from `old_node` to `node`
  remove,   // no longer wanted on `old_node`
  missing,  // wanted, but fits nowhere. If it has an `old_node`, it loses that
};

// The enumerator's name.
constexpr std::string_view to_string(RoleAction action) noexcept {
  constexpr std::array names{"keep", "add", "update", "move", "remove", "missing"};
  return names.at(static_cast<std::size_t>(action));
}

struct RoleInstance {
  std::string id{};  // of its allocation: APP/ROLE-GROUP-N
  RoleAction action = RoleAction::keep;
  std::string node{};      // where it is to be, if anywhere
  std::string old_node{};  // the node that it leaves, if any
  std::string why{};       // it leaves
};

struct RoleGroupPlan {
  std::string role{};
  std::string name{};
  std::string config{};                    // JSON: the role's, overlaid with the group's
  Resources resources{};                   // of one instance
  std::vector<RoleInstance> instances{};   // by N
  std::optional<Explanation> shortfall{};  // if some are missing: why no more fit
  std::string cluster{};                   // of a resource that has a name: "hive.lake"
};

struct RolePlan {
  Version version = 0;                  // that it was made on or, once applied, that has its effect
  std::vector<RoleGroupPlan> groups{};  // the document's, then those that have left it
  std::vector<std::string> warnings{};

  // No instance is missing.
  [[nodiscard]] bool complete() const noexcept {
    for (const auto& group : groups) {
      if (group.shortfall) return false;
    }
    return true;
  }
};

}  // namespace berth::inline BERTH_ABI
