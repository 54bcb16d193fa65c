#pragma once

// A role group compiled for one table: what its instances are, and the questions asked about them.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "query/query.hpp"
#include "roles/role_groups.hpp"

namespace berth::roles {

// Opens the tag that marks an allocation as an instance. A hash of its config follows.
inline constexpr std::string_view config_tag_prefix = "role-config.";

struct Shape {
  const Group* group;
  std::string config_tag;
  std::string plain_config_tag;
  engine::Query query;
  // What the document adds to the query: instancesPerNode, and other groups' limits on this one.
  std::vector<engine::Clause> extras{};
  std::vector<std::size_t> follows{};
  bool counts_containers = false;

  engine::Plan matching{};   // its selector, and what its constraint asks of the node itself
  engine::Plan own{};        // its selector and all of its constraint
  engine::Plan possible{};   // every clause that no placement can change
  engine::Plan inviting{};   // every clause but for resources
  engine::Plan admitting{};  // every clause, and the extras
};

// One for each group of the document. Adds what their constraints draw to `warnings`.
std::vector<Shape> compile_shapes(engine::Cache& cache, const store::Snapshot& view,
                                  const Document& document, std::string_view app,
                                  std::vector<std::string>& warnings);

}  // namespace berth::roles
