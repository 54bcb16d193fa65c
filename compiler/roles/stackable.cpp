#include "stackable.hpp"

#include <fmt/ranges.h>

#include "json_writer.hpp"
#include "names.hpp"

namespace berth::roles {
namespace {

// ---- The parts of a pod template that decide where it may go

using document::Field;
using Texts = std::vector<std::string>;

constexpr std::string_view required_terms = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view preferred_terms = "preferredDuringSchedulingIgnoredDuringExecution";

Field either(const Field& first, const Field& otherwise) {
  return first.is_null() ? otherwise : first;
}

void refuse_others(const Field& map, const std::vector<std::string_view>& keys) {
  for (const Field& entry : map.entries()) {
    if (std::ranges::count(keys, entry.key()) == 0)
      entry.refuse(fmt::format("unknown field; expected one of {}", fmt::join(keys, ", ")));
  }
}

Texts texts_in(const Field& list) {
  return transformed(list.items(), &Field::text);
}

Resources with_amounts(Resources amounts, const Field& map) {
  for (const Field& entry : map.entries()) read_amount(entry, entry.key(), amounts);
  return amounts;
}

// A limit stands for a request that is missing.
Resources plus_requests(Resources total, const Field& container) {
  const Field sizes = container["resources"];
  const Resources requests = with_amounts(with_amounts({}, sizes["limits"]), sizes["requests"]);
  for (const auto& [name, amount] : requests) {
    const auto held = std::min(total[name].thousandths(), INT64_MAX - amount.thousandths());
    total[name] = Quantity::from_thousandths(held + amount.thousandths());
  }
  return total;
}

// Counts a pod as Kubernetes does: its containers and sidecars together, or an init container with
// the sidecars before it if that is more. `total` starts as the product's container's requests.
Resources pod_requests(const Field& spec, const std::string& product, Resources total) {
  auto containers = spec["containers"].items();
  std::erase_if(containers, [&](const Field& each) {
    if (each["name"].text() != product) return false;
    // The operator always requests cpu and memory, so a limit does not stand for those.
    Resources limits = with_amounts({}, each["resources"]["limits"]);
    for (const char* name : {"cpu", "memory"}) limits.erase(name);
    total.merge(limits);
    total = with_amounts(total, each["resources"]["requests"]);
    return true;
  });
  Resources sidecars;
  Resources peak;
  for (const Field& each : spec["initContainers"].items()) {
    for (const auto& [name, amount] : plus_requests(sidecars, each))
      peak[name] = std::max(peak[name], amount);
    if (each["restartPolicy"].text() != "Always") continue;
    sidecars = plus_requests(sidecars, each);
    containers.push_back(each);
  }
  for (const Field& each : containers) total = plus_requests(total, each);
  for (const auto& [name, amount] : peak) total[name] = std::max(total[name], amount);
  return with_amounts(total, spec["resources"]["requests"]);
}

JsonWriter requirement(const std::string& key, const std::string& test, const Texts& values) {
  return json_object("key", key, "operator", test, "values", values);
}

std::vector<JsonWriter> requirements_in(const Field& list) {
  return transformed(list.items(), [](const Field& at) {
    return requirement(at["key"].text(), at["operator"].text(), texts_in(at["values"]));
  });
}

// The labels go into each of the terms, which are alternatives. An empty term matches nothing.
std::string node_selector_of(const Field& labels, const Field& required) {
  std::vector<JsonWriter> by_label;
  for (const Field& label : labels.entries())
    by_label.push_back(requirement(label.key(), "In", {label.text()}));
  if (!required.is_null()) checked_selector(required, document::to_json(required.value(), false));
  std::vector<JsonWriter> terms;
  for (const Field& term : required["nodeSelectorTerms"].items()) {
    auto expressions = requirements_in(term["matchExpressions"]);
    const auto fields = requirements_in(term["matchFields"]);
    if (!expressions.empty() || !fields.empty())
      expressions.insert(expressions.end(), by_label.begin(), by_label.end());
    terms.push_back(json_object("matchExpressions", expressions, "matchFields", fields));
  }
  if (terms.empty() && !required.is_null()) required["nodeSelectorTerms"].refuse("is missing");
  if (terms.empty() && by_label.empty()) return "";
  if (terms.empty()) terms.push_back(json_object("matchExpressions", by_label));
  return checked_selector(labels, json_object("nodeSelectorTerms", terms).line());
}

// Returns "k in (a,b)". Once it is checked, it has only the characters of labels.
std::string label_test(const Field& field, const std::string& key, const std::string& test,
                       const Texts& values) {
  checked_selector(
      field, json_object("matchExpressions", std::vector{requirement(key, test, values)}).line());
  if (values.empty()) return (test == "Exists" ? "" : "!") + key;
  return fmt::format("{} {} ({})", key, lower_case(test), fmt::join(values, ","));
}

// Returns what a term asks of other pods' labels, given the pod's own.
Texts label_tests(const Field& term, const ContainerLabels& own) {
  const Field selector = term["labelSelector"];
  if (selector.is_null()) selector.refuse("is missing");
  checked_selector(selector, document::to_json(selector.value(), false));
  Texts tests;
  for (const Field& label : selector["matchLabels"].entries())
    tests.push_back(label_test(label, label.key(), "In", {label.text()}));
  for (const Field& each : selector["matchExpressions"].items()) {
    tests.push_back(
        label_test(each, each["key"].text(), each["operator"].text(), texts_in(each["values"])));
  }
  for (const auto& [list, test] :
       {std::pair{"matchLabelKeys", "In"}, {"mismatchLabelKeys", "NotIn"}}) {
    for (const Field& key : term[list].items()) {
      if (const auto label = own.find(key.text()); label != own.end())
        tests.push_back(label_test(key, label->first, test, {label->second}));
    }
  }
  return tests;
}

std::string target_of(Texts tests, const Texts& more) {
  tests.insert(tests.end(), more.begin(), more.end());
  return fmt::format("all/[{}]", fmt::join(tests, ","));
}

// Each of the terms counts only the pods that match them all, in the namespaces where all look.
void add_affinities(const std::vector<Field>& terms, bool attracts, Document& out, Group& group) {
  check_limit("terms of pod affinity", terms.size(), 64);  // Each repeats the tests of all.
  Texts tests;
  Texts spaces;
  for (const Field& term : terms) {
    std::ranges::move(label_tests(term, group.labels), std::back_inserter(tests));
    Texts names = texts_in(term["namespaces"]);
    if (names.empty()) names = {group.labels.at(namespace_label)};
    const Field selector = term["namespaceSelector"];
    if (selector.is_null()) spaces.push_back(label_test(term, namespace_label, "In", names));
    if (!selector.entries().empty())
      out.warn(selector, "selects every namespace, since a table does not have their labels");
  }
  for (const Field& term : terms) {
    if (term["topologyKey"].text().empty()) term["topologyKey"].refuse("is missing");
    group.affinities.push_back({attracts, term["topologyKey"].text(), target_of(tests, spaces),
                                out.place_of(term),
                                target_of(tests, {std::string("!") + namespace_label})});
  }
}

// To pass over these would place instances where Kubernetes does not.
void refuse_unread_rules(const Field& spec) {
  constexpr const char* why = "is a rule that role groups cannot keep: say it as an affinity";
  if (!spec["nodeName"].text().empty()) spec["nodeName"].refuse(why);
  for (const Field& rule : spec["topologySpreadConstraints"].items()) {
    if (rule["whenUnsatisfiable"].text() != "ScheduleAnyway") rule.refuse(why);
  }
}

// Gives the group, which has the operator's labels, its pods' other labels, resources and rules.
// `config` sizes the container named `product`, and the pod template `overrides` is laid over that.
void apply_pod_template(const Field& config, const Field& overrides, const std::string& product,
                        Document& out, Group& group) {
  const Field spec = overrides["spec"];
  refuse_unread_rules(spec);
  for (const Field& label : overrides["metadata"]["labels"].entries()) {
    if (!label.key().starts_with("berth/")) group.labels[label.key()] = label.text();
  }
  // The product asks for its least cpu, and for all the memory that it may use.
  read_amount(config["resources"]["cpu"]["min"], "cpu", group.resources);
  read_amount(config["resources"]["memory"]["limit"], "memory", group.resources);
  group.resources = pod_requests(spec, product, group.resources);

  const Field affinity = config["affinity"];
  refuse_others(affinity, {"nodeSelector", "nodeAffinity", "podAffinity", "podAntiAffinity"});
  const auto required = [&](std::string_view key) {
    for (const Field& part : {affinity[key], spec["affinity"][key]}) {
      refuse_others(part, {required_terms, preferred_terms});
      if (!part[preferred_terms].items().empty())
        out.warn(part[preferred_terms], "a preference does not place it");
    }
    return either(spec["affinity"][key][required_terms], affinity[key][required_terms]);
  };
  const std::string selector = node_selector_of(
      either(spec["nodeSelector"], affinity["nodeSelector"]), required("nodeAffinity"));
  if (!selector.empty() && !std::exchange(group.selector, selector).empty())
    either(affinity, spec).refuse("selects nodes, as does `selector`: say it all there");
  add_tolerations(spec["tolerations"], group);
  add_affinities(required("podAffinity").items(), true, out, group);
  for (const Field& term : required("podAntiAffinity").items())
    add_affinities({term}, false, out, group);
}

// ---- What the operators add

// The operators lay one pod template over another by these rules, as far as placement goes.
constexpr auto pod_rules = std::to_array<MergeRule>(
    {{"nodeSelector"}, {"containers", "name"}, {"initContainers", "name"}});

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
  const Texts usual{"cluster_manager", "data", "ingest", "remote_cluster_client"};
  for (const auto& each : listed.is_null() ? usual : texts_in(listed))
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
  if (const Field paused = operation["reconciliationPaused"]; kubectl_boolean(paused))
    paused.refuse("is true, so the operator would change nothing, and neither does Berth");
  const bool is_daemon_set =
      product == "opa" && role["roleConfig"]["workloadKind"].text() != "Deployment";
  group.instances = is_daemon_set ? std::nullopt : std::optional(group.instances.value_or(1));
  if (product == "superset" && component == "beat" && group.instances > 1U) group.instances = 1;
  if (kubectl_boolean(operation["stopped"])) group.instances = 0;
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
