#pragma once

// What Stackable's operators make of a role group.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "document/document.hpp"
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
  // Its operator makes a DaemonSet.
  [[nodiscard]] bool runs_everywhere() const { return product == "opa"; }
};

Identity read_identity(const document::Field& resource);

// What in a `config` decides placement. A group's replaces each of these whole.
struct StackableConfig {
  using Place = std::function<std::string(const document::Field&)>;

  void overlay(const document::Field& config, const Place& place,
               std::vector<std::string>& warnings);

  std::optional<document::Field> node_selector{};
  std::optional<document::Field> node_terms{};
  std::vector<Affinity> affinity{};
  std::vector<Affinity> anti_affinity{};
  Resources resources{};  // each by itself
};

// `field` is the group's, and `group` has all that it means in Berth's own dialect.
void apply_stackable(const document::Field& field, const Identity& identity,
                     const StackableConfig& config, Group& group);

}  // namespace berth::roles
