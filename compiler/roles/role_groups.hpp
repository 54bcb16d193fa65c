#pragma once

// Role-group documents: the roles of an application, and for each its groups of like instances.

#include "constraint/tree.hpp"
#include "document/document.hpp"

namespace berth::roles {

// Of one document.
inline constexpr std::size_t max_groups = 1024;
inline constexpr std::size_t max_instances = 100'000;

// A constraint as written. It cannot be parsed until a table says which levels there are.
struct WrittenConstraint {
  std::string text{};
  std::string place{};  // "spark.yaml: line 7: worker.constraint"
};

// A required term of pod affinity. Its scope is the level, of some table, that has its key.
struct Affinity {
  bool attracts = true;
  std::string topology_key{};
  std::string target{};
  std::string place{};
  std::string loose_target{};  // the containers that count because they have no namespace
};

// Says which resource of a file an instance is of.
inline constexpr const char* cluster_label = "berth/cluster";
// An instance of a group that runs on every matching node has this. It belongs to its node.
inline constexpr const char* every_node_label = "berth/every-node";
// An instance of a Stackable resource has these two, as a pod that berth-kube places would.
inline constexpr const char* namespace_label = "berth/namespace";
inline constexpr const char* product_label = "app.kubernetes.io/name";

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
  // The config as merged key by key. Release 0.2.0 marked every instance with a hash of this.
  std::string plain_config = "{}";

  std::string cluster{};      // "hive.lake", if it is of a resource that has a name
  bool is_qualified = false;  // by its cluster, since another has a role of that name
  ContainerLabels labels{};   // of its instances
  std::vector<Affinity> affinities{};
  std::vector<Toleration> tolerations{};
  bool spreads_role = false;  // it takes the nodes that have the fewest of its role

  [[nodiscard]] std::string role_tag() const { return is_qualified ? cluster + '.' + role : role; }
  // Unique in its cluster, and no role's name.
  [[nodiscard]] std::string tag() const { return role_tag() + "-" + name; }
};

struct Document {
  std::vector<Group> groups{};  // as listed
  std::vector<std::string> warnings{};
  std::string source{};

  [[nodiscard]] std::string place_of(const document::Field& field) const {
    return source + ": " + field.place();
  }
  void warn(const document::Field& field, const std::string& what) {
    warnings.push_back(place_of(field) + ": " + what);
  }
};

// YAML or JSON. Errors and warnings name `source`, the line and the field.
Document read_document(std::string_view bytes, const std::string& source = "roles");

std::size_t read_count(const document::Field& field, std::size_t least);
void add_tolerations(const document::Field& list, Group& group);
// Returns `text`, or throws an error about `field` if it is no selector.
std::string checked_selector(const document::Field& field, std::string text);
void read_amount(const document::Field& field, const std::string& resource, Resources& amounts);

// The list under `key` merges by its items' `item_key`. With none, the value is replaced whole.
struct MergeRule {
  std::string_view key{};
  std::string_view item_key{};
};

// Merges maps key by key, at every depth, but where a rule says otherwise. Null changes nothing.
document::Value overlay(const document::Value& base, const document::Value& top,
                        std::span<const MergeRule> rules = {});

// The AND of the group's constraints. Adds what they draw to `warnings`.
constraint::Tree parse_constraints(const Group& group, std::span<const std::string> levels,
                                   std::vector<std::string>& warnings);

}  // namespace berth::roles
