#include "selector.hpp"

#include <fmt/ranges.h>

#include <cctype>

#include "inventory/readers.hpp"
#include "json_reader.hpp"
#include "names.hpp"

namespace berth::kube {
namespace {

using Test = Requirement::Test;

// These are in the order of the enumerators.
constexpr std::array<std::string_view, 6> operator_names{"In",           "NotIn", "Exists",
                                                         "DoesNotExist", "Gt",    "Lt"};

bool has_label_characters(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char each) {
    return std::isalnum(each) != 0 || each == '-' || each == '_' || each == '.' || each == '/';
  });
}

Requirement read_requirement(const JsonValue& entry, bool of_nodes, bool is_stored) {
  const JsonValue name = entry["operator"];
  const auto known = std::span(operator_names).first(of_nodes ? operator_names.size() : 4);
  const auto found = std::ranges::find(known, name.text());
  if (found == known.end()) name.refuse(fmt::format("must be one of {}", fmt::join(known, ", ")));
  Requirement requirement{.key = label_text(entry["key"], entry["key"].required_string()),
                          .test = static_cast<Test>(found - known.begin())};
  auto& values = requirement.values;
  for (const JsonValue& value : entry["values"].items()) {
    const bool is_impossible = is_stored && !has_label_characters(value.text());
    values.push_back(is_impossible ? "berth.no-such-value" : label_text(value, value.string()));
  }
  sort_unique(values);
  if (values.empty() != (requirement.test == Test::exists || requirement.test == Test::missing)) {
    entry["values"].refuse(
        fmt::format("must {}be empty for {}", values.empty() ? "not " : "", *found));
  }
  return requirement;
}

std::string requirement_text(const Requirement& each) {
  if (each.values.empty()) return each.test == Test::missing ? '!' + each.key : each.key;
  const bool is_in = each.test == Test::in;
  if (each.values.size() == 1) return each.key + (is_in ? "=" : "!=") + each.values[0];
  return fmt::format("{} {} ({})", each.key, is_in ? "in" : "notin", fmt::join(each.values, ","));
}

std::string term_json(const Requirements& requirements) {
  std::array<std::vector<std::string>, 2> lists;  // The first has labels, and the second fields.
  for (const auto& [key, test, values, is_field] : requirements) {
    lists.at(is_field ? 1 : 0)
        .push_back(
            fmt::format(R"({{"key":"{}","operator":"{}","values":[{}]}})", key,
                        operator_names.at(static_cast<std::size_t>(test)),
                        values.empty() ? "" : fmt::format(R"("{}")", fmt::join(values, R"(",")"))));
  }
  return fmt::format(R"({{"matchExpressions":[{}],"matchFields":[{}]}})", fmt::join(lists[0], ","),
                     fmt::join(lists[1], ","));
}

}  // namespace

bool Requirement::admits(const std::string* value) const {
  if (value == nullptr) return test == Test::not_in || test == Test::missing;
  if (test == Test::exists || test == Test::missing) return test == Test::exists;
  if (test == Test::in || test == Test::not_in) {
    return std::ranges::binary_search(values, *value) == (test == Test::in);
  }
  const auto number = number_in_label(*value);
  const auto bound = number_in_label(values[0]);
  return number && bound && (test == Test::above ? *number > *bound : *number < *bound);
}

std::vector<std::string> read_strings(const JsonValue& list) {
  return transformed(list.items(), &JsonValue::string);
}

std::string label_text(const JsonValue& where, std::string text) {
  if (has_label_characters(text)) return text;
  where.refuse("has a character that a label cannot have: " + quote(text));
}

ContainerLabels::value_type read_label(const JsonValue& entry) {
  return {label_text(entry, inventory::checked_name(std::string(entry.name()))),
          label_text(entry, inventory::checked_value(entry.string()))};
}

ContainerLabels read_labels(const JsonValue& labels) {
  ContainerLabels found;
  for (const JsonValue& each : labels.members()) found.insert(read_label(each));
  return found;
}

Requirements equalities(const ContainerLabels& labels) {
  Requirements requirements;
  for (const auto& [key, value] : labels) requirements.push_back({.key = key, .values = {value}});
  return requirements;
}

Selector read_selector(const JsonValue& selector, bool is_stored) {
  if (!selector) return std::nullopt;
  Requirements requirements = equalities(read_labels(selector["matchLabels"]));
  for (const JsonValue& entry : selector["matchExpressions"].items()) {
    requirements.push_back(read_requirement(entry, false, is_stored));
  }
  return requirements;
}

Requirements read_node_term(const JsonValue& term, bool is_stored) {
  Requirements requirements;
  for (const bool is_field : {false, true}) {
    for (const JsonValue& entry : term[is_field ? "matchFields" : "matchExpressions"].items()) {
      requirements.emplace_back(read_requirement(entry, true, is_stored)).is_field = is_field;
    }
  }
  return requirements;
}

NodeTerms read_node_terms(const JsonValue& selector) {
  if (!selector) return {Requirements()};
  NodeTerms terms;
  for (const JsonValue& each : selector["nodeSelectorTerms"].items()) {
    Requirements term = read_node_term(each, true);
    for (Requirement& one : term) {
      if (one.is_field) one.key = node_name_label;
    }
    if (!term.empty()) terms.push_back(std::move(term));
  }
  return terms;
}

Requirement only_node(const std::string& name) {
  return {.key = node_name_label, .values = {name}, .is_field = true};
}

bool matches(const Requirements& requirements, const ContainerLabels& labels) {
  return std::ranges::all_of(requirements, [&](const Requirement& each) {
    return each.admits(find_in(labels, each.key));
  });
}

bool reaches(const NodeTerms& terms, const ContainerLabels& node) {
  return std::ranges::any_of(terms, [&](const Requirements& term) { return matches(term, node); });
}

std::string bracketed(const Requirements& requirements) {
  std::vector<std::string> parts;
  std::set<std::string> seen;
  for (const Requirement& each : requirements) {
    std::string text = requirement_text(each);
    if (seen.insert(text).second) parts.push_back(std::move(text));
  }
  return fmt::format("[{}]", fmt::join(parts, ","));
}

// An empty term matches nothing, so it must not be given the others' requirements.
std::string node_selector_text(const Requirements& required, const NodeTerms& terms) {
  if (terms.empty() && required.empty()) return {};
  std::vector<std::string> texts;
  for (Requirements term : terms) {
    if (!term.empty()) term.insert(term.begin(), required.begin(), required.end());
    texts.push_back(term_json(term));
  }
  if (terms.empty()) texts.push_back(term_json(required));
  return fmt::format(R"({{"nodeSelectorTerms":[{}]}})", fmt::join(texts, ","));
}

}  // namespace berth::kube
