#include "stackable.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include "constraint/selector_parser.hpp"
#include "json_writer.hpp"

namespace berth::roles {
namespace {

using document::Field;
using document::within;

constexpr std::string_view required_terms = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view preferred_terms = "preferredDuringSchedulingIgnoredDuringExecution";

std::string checked_selector(const Field& field, std::string json) {
  within(field, [&] { constraint::parse_selector(json); });
  return json;
}

std::vector<std::string> texts_in(const Field& list) {
  std::vector<std::string> texts;
  for (const Field& item : list.items()) texts.push_back(item.text());
  return texts;
}

// "all/[k=v,j in (a,b)]". Once it is checked, it has only the characters of labels.
std::string target_of(const Field& selector) {
  if (selector.is_null()) selector.refuse("is missing");
  checked_selector(selector, document::to_json(selector.value(), false));
  std::vector<std::string> tests;
  for (const Field& label : selector["matchLabels"].entries())
    tests.push_back(label.key() + '=' + label.text());
  for (const Field& each : selector["matchExpressions"].items()) {
    const std::string test = lower_case(each["operator"].text());
    const std::string key = each["key"].text();
    tests.push_back(test.ends_with("in") ? fmt::format("{} {} ({})", key, test,
                                                       fmt::join(texts_in(each["values"]), ","))
                                         : (test == "exists" ? "" : "!") + key);
  }
  return fmt::format("all/[{}]", fmt::join(tests, ","));
}

std::vector<Affinity> read_affinities(const Field& affinity, bool attracts,
                                      const StackableConfig::Place& place) {
  std::vector<Affinity> terms;
  for (const Field& term : affinity[required_terms].items()) {
    if (term["topologyKey"].text().empty()) term["topologyKey"].refuse("is missing");
    terms.push_back(
        {attracts, term["topologyKey"].text(), target_of(term["labelSelector"]), place(term)});
  }
  return terms;
}

void read_amount(const Field& field, const char* resource, Resources& resources) {
  if (field.is_null()) return;
  const std::string& text = field.text();
  resources[resource] = within(field, [&] { return Quantity(text); });
}

std::vector<JsonWriter> requirements_in(const Field& list) {
  std::vector<JsonWriter> all;
  for (const Field& each : list.items()) {
    all.push_back(json_object("key", each["key"].text(), "operator", each["operator"].text(),
                              "values", texts_in(each["values"])));
  }
  return all;
}

// The labels go into each of the terms, which are alternatives. An empty term matches nothing.
std::string node_selector_of(const StackableConfig& config) {
  std::vector<JsonWriter> labels;
  for (const Field& label :
       config.node_selector ? config.node_selector->entries() : std::vector<Field>()) {
    labels.push_back(
        json_object("key", label.key(), "operator", "In", "values", std::vector{label.text()}));
  }
  const auto as_selector = [](const std::vector<JsonWriter>& terms) {
    return json_object("nodeSelectorTerms", terms).line();
  };
  std::string alone =
      labels.empty() ? ""
                     : checked_selector(*config.node_selector,
                                        as_selector({json_object("matchExpressions", labels)}));
  if (!config.node_terms) return alone;
  checked_selector(*config.node_terms, document::to_json(config.node_terms->value(), false));
  std::vector<JsonWriter> terms;
  for (const Field& term : (*config.node_terms)["nodeSelectorTerms"].items()) {
    auto expressions = requirements_in(term["matchExpressions"]);
    const auto fields = requirements_in(term["matchFields"]);
    if (!expressions.empty() || !fields.empty())
      expressions.insert(expressions.end(), labels.begin(), labels.end());
    terms.push_back(json_object("matchExpressions", expressions, "matchFields", fields));
  }
  return as_selector(terms);
}

// "nameNodes" has pods that are labelled "namenode".
std::string component_of(const std::string& role) {
  if (role == "celeryExecutors") return "worker";
  return lower_case(role.ends_with('s') ? role.substr(0, role.size() - 1) : role);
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

// A pod asks for its least cpu, and for all the memory that it may use.
void StackableConfig::overlay(const Field& config, const Place& place,
                              std::vector<std::string>& warnings) {
  read_amount(config["resources"]["cpu"]["min"], "cpu", resources);
  read_amount(config["resources"]["memory"]["limit"], "memory", resources);
  for (const Field& part : config["affinity"].entries()) {
    if (part.is_null()) continue;
    if (part.key() == "nodeSelector") {
      node_selector = part;
      continue;
    }
    if (part.key() == "nodeAffinity") {
      node_terms =
          part[required_terms].is_null() ? std::nullopt : std::optional(part[required_terms]);
    } else if (part.key() == "podAffinity") {
      affinity = read_affinities(part, true, place);
    } else if (part.key() == "podAntiAffinity") {
      anti_affinity = read_affinities(part, false, place);
    } else {
      part.refuse(
          "unknown field; expected one of nodeSelector, nodeAffinity, podAffinity, "
          "podAntiAffinity");
    }
    for (const Field& entry : part.entries()) {
      if (entry.key() != required_terms && entry.key() != preferred_terms)
        entry.refuse(
            fmt::format("unknown field; expected {} or {}", required_terms, preferred_terms));
    }
    if (!part[preferred_terms].items().empty())
      warnings.push_back(place(part[preferred_terms]) + ": a preference does not place it");
  }
}

void apply_stackable(const Field& field, const Identity& identity, const StackableConfig& config,
                     Group& group) {
  if (const std::string selector = node_selector_of(config); !selector.empty()) {
    if (!group.selector.empty())
      field["selector"].refuse("config.affinity selects its nodes too: say it all there");
    group.selector = selector;
  }
  group.affinities = config.affinity;
  group.affinities.insert(group.affinities.end(), config.anti_affinity.begin(),
                          config.anti_affinity.end());
  for (const auto& [name, amount] : config.resources) group.resources[name] = amount;
  group.labels.insert({{"app.kubernetes.io/name", identity.product},
                       {"app.kubernetes.io/instance", identity.name},
                       {"app.kubernetes.io/component", component_of(group.role)},
                       {"app.kubernetes.io/role-group", group.name}});
  if (!group.instances && identity.runs_everywhere()) return;
  group.instances = group.instances.value_or(1);
  group.spreads_role = true;
}

}  // namespace berth::roles
