#include "stackable.hpp"

#include <fmt/core.h>

#include <array>

#include "pod_template.hpp"

namespace berth::roles {
namespace {

using document::Field;

// How the operators lay one pod template over another, as far as that bears on placement.
constexpr auto pod_rules = std::to_array<MergeRule>(
    {{"nodeSelector"}, {"containers", "name"}, {"initContainers", "name"}});

bool is_true(const Field& field) {
  const auto literal =
      document::kubectl_literal({.kind = document::Value::Kind::plain, .text = field.text()});
  if (field.is_null() || literal == "true" || literal == "false") return literal == "true";
  field.refuse("expected true or false, not " + quote(field.text()));
}

// "nameNodes" has pods that are labelled "namenode".
std::string component_of(const std::string& product, const std::string& role) {
  if (role == "celeryExecutors") return "worker";
  const bool is_singular = !role.ends_with('s') || product == "opensearch";
  return lower_case(is_singular ? role : role.substr(0, role.size() - 1));
}

void add_labels(const StackableGroup& written, const std::string& product,
                const std::string& component, Group& group) {
  const Identity& identity = written.identity;
  group.labels.insert({{product_label, product},
                       {"app.kubernetes.io/instance", identity.name},
                       {"app.kubernetes.io/component", component},
                       {"app.kubernetes.io/role-group", group.name},
                       {namespace_label, identity.space.empty() ? "default" : identity.space}});
  if (product != "hdfs") group.labels["stackable.tech/vendor"] = "Stackable";
  if (product != "opensearch") return;
  const Field listed = Field(written.config)["nodeRoles"];
  std::vector<std::string> node_roles{"cluster_manager", "data", "ingest", "remote_cluster_client"};
  if (!listed.is_null()) node_roles.clear();
  for (const Field& each : listed.items()) node_roles.push_back(each.text());
  for (const auto& each : node_roles)
    group.labels["stackable.tech/opensearch-role." + each] = "true";
}

}  // namespace

std::string Identity::key() const {
  if (name.empty()) return "";
  return (product.empty() ? "" : product + '.') +
         (space.empty() || space == "default" ? "" : space + '.') + name;
}

Identity read_identity(const Field& resource) {
  const auto text_of = [](const Field& owner, const char* key) {
    return owner.is_map() && !owner[key].is_map() && !owner[key].is_list() ? owner[key].text() : "";
  };
  std::string kind = lower_case(text_of(resource, "kind"));
  if (kind.ends_with("cluster")) kind.resize(kind.rfind("cluster"));
  return {.product = kind,
          .space = text_of(resource["metadata"], "namespace"),
          .name = text_of(resource["metadata"], "name"),
          .is_stackables = text_of(resource, "apiVersion").find("stackable.") != std::string::npos};
}

void apply_stackable(const StackableGroup& written, Document& out, Group& group) {
  const auto& [identity, spec, role, field, config] = written;
  const std::string product =
      identity.product == "sparkhistoryserver" ? "spark-history" : identity.product;
  const std::string component = component_of(product, group.role);
  add_labels(written, product, component, group);

  // Superset's operator has these under `clusterConfig`.
  const Field operation =
      (spec["clusterOperation"].is_null() ? spec["clusterConfig"] : spec)["clusterOperation"];
  if (const Field paused = operation["reconciliationPaused"]; is_true(paused))
    paused.refuse("is true, so the operator would change nothing, and neither does Berth");
  const bool is_daemon_set =
      product == "opa" && role["roleConfig"]["workloadKind"].text() != "Deployment";
  group.instances = is_daemon_set ? std::nullopt : std::optional(group.instances.value_or(1));
  if (product == "superset" && component == "beat" && group.instances > 1U) group.instances = 1;
  if (is_true(operation["stopped"])) group.instances = 0;
  group.spreads_role = !is_daemon_set;

  auto pod = overlay(role["podOverrides"].value(), field["podOverrides"].value(), pod_rules);
  const std::string workload = fmt::format("{}-{}-{}", identity.name, component, group.name);
  for (const Field& object : spec["objectOverrides"].items()) {
    const Identity named = read_identity(object);
    if (object["apiVersion"].text() != "apps/v1" || named.name != workload) continue;
    if (!identity.space.empty() && named.space != identity.space) continue;
    pod = overlay(pod, object["spec"]["template"].value(), pod_rules);
    if (const Field replicas = object["spec"]["replicas"]; !replicas.is_null())
      group.instances = read_count(replicas, 0);
  }
  apply_pod_template(Field(config), Field(pod), product == "hdfs" ? component : product, out,
                     group);
}

}  // namespace berth::roles
