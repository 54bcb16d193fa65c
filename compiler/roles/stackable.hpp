#pragma once

// What Stackable's operators make of a role group.

#include "role_groups.hpp"

namespace berth::roles {

// Of a custom resource.
struct Identity {
  std::string product{};  // "hive", of a HiveCluster
  std::string space{};
  std::string name{};
  bool is_stackables = false;

  // "hive.lake", or "hive.NAMESPACE.lake". Empty if it has no name.
  [[nodiscard]] std::string key() const;
};

Identity read_identity(const document::Field& resource);

// A group, and what it is part of.
struct StackableGroup {
  Identity identity;
  document::Field spec;
  document::Field role;
  document::Field group;
  document::Value config;  // the role's, overlaid with the group's
};

// `group` has all that it would mean under `selectors`.
void apply_stackable(const StackableGroup& written, Document& out, Group& group);

}  // namespace berth::roles
