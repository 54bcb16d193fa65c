#pragma once

// Role-group documents: the roles of an application, and for each its groups of like instances.

#include <berth/quantity.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "constraint/tree.hpp"

namespace berth::roles {

// Of one document.
inline constexpr std::size_t max_groups = 1024;
inline constexpr std::size_t max_instances = 100'000;

// A constraint as written. It cannot be parsed until a table says which levels there are.
struct WrittenConstraint {
  std::string text{};
  std::string place{};  // "spark.yaml: line 7: worker.constraint"
};

// With all that it inherits from its role.
struct Group {
  std::string role{};
  std::string name{};
  std::string selector{};  // as in Request
  std::vector<WrittenConstraint> constraints{};
  std::optional<std::size_t> instances{};  // no value: `per_node` on every matching node
  std::size_t per_node = 1;
  std::string config = "{}";  // JSON with sorted keys, so equal configs are equal text
  Resources resources{};      // of one instance

  // Unique in the document, and no role's name.
  [[nodiscard]] std::string tag() const { return role + "-" + name; }
};

struct Document {
  std::vector<Group> groups{};  // as listed
  std::vector<std::string> warnings{};
};

// YAML or JSON. Errors and warnings name `source`, the line and the field.
Document read_document(std::string_view bytes, const std::string& source = "roles");

// The AND of the group's constraints. Adds what they draw to `warnings`.
constraint::Tree parse_constraints(const Group& group, std::span<const std::string> levels,
                                   std::vector<std::string>& warnings);

}  // namespace berth::roles
