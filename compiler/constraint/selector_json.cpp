// Structured selectors. An error names its place by a path, such as matchExpressions[1].values.

#include <berth/error.hpp>
#include <berth/limits.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <initializer_list>
#include <map>

#include "json_reader.hpp"
#include "label_rules.hpp"
#include "names.hpp"
#include "selector_parser.hpp"

namespace berth::constraint {
namespace {

[[noreturn]] void refuse_text(const JsonValue& where, std::string_view expected,
                              std::string_view found) {
  where.reject(fmt::format("{}, found {}", expected, quote(found)));
}

std::map<std::string_view, JsonValue> members_by_name(const JsonValue& object) {
  std::map<std::string_view, JsonValue> members;
  for (const JsonValue& each : object.members()) {
    if (!members.emplace(each.name(), each).second)
      object.refuse(quote(each.name()) + " is given twice");
  }
  return members;
}

void check_fields(const JsonValue& object, std::initializer_list<std::string_view> known) {
  for (const auto& [name, value] : members_by_name(object)) {
    if (std::ranges::count(known, name) > 0) continue;
    object.refuse(
        fmt::format("unknown field {}: expected one of {}", quote(name), fmt::join(known, ", ")));
  }
}

// Where a requirement stands, which decides what it may say.
enum class Context : std::uint8_t { label_selector, node_selector };

std::string label_value(const JsonValue& value) {
  if (!is_label_value(value.text())) refuse_text(value, a_label_value, value.text());
  return std::string(value.text());
}

// The API server takes any label value as a bound. One that is no integer matches no node.
Tree comparison(Subject subject, std::string_view key, std::string_view bound) {
  const auto number = label_number(bound);
  return number ? leaf(label_comparison(subject, key, *number)) : any_of({});
}

Tree label_requirement(const JsonValue& requirement, Context context) {
  check_fields(requirement, {"key", "operator", "values"});
  const auto key = requirement["key"].text();
  if (!is_label_key(key)) refuse_text(requirement["key"], a_label_key, key);
  const JsonValue list = requirement["values"];
  std::vector<std::string> values;
  for (const auto& item : list.items()) values.push_back(label_value(item));

  const auto op = requirement["operator"].text();
  const auto wanted = op == "In" || op == "Exists" ? Wanted::present : Wanted::absent;
  if (op == "In" || op == "NotIn") {
    if (values.empty()) list.refuse(fmt::format("{} needs at least one value", op));
    return leaf(label_term(Subject::label, key, wanted, std::move(values)));
  }
  if (op == "Exists" || op == "DoesNotExist") {
    if (!values.empty()) list.refuse(fmt::format("{} takes no values", op));
    return leaf(label_term(Subject::label_key, key, wanted));
  }
  if (context == Context::label_selector) {
    refuse_text(requirement["operator"], "In, NotIn, Exists or DoesNotExist", op);
  }
  if (op != "Gt" && op != "Lt") {
    refuse_text(requirement["operator"], "In, NotIn, Exists, DoesNotExist, Gt or Lt", op);
  }
  if (values.size() != 1) list.refuse(fmt::format("{} takes exactly one value", op));
  return comparison(op == "Gt" ? Subject::label_above : Subject::label_below, key, values.front());
}

Tree field_requirement(const JsonValue& requirement) {
  check_fields(requirement, {"key", "operator", "values"});
  const auto key = requirement["key"].text();
  if (key != "metadata.name") refuse_text(requirement["key"], "metadata.name", key);
  const auto op = requirement["operator"].text();
  if (op != "In" && op != "NotIn") refuse_text(requirement["operator"], "In or NotIn", op);
  const auto values = requirement["values"].items();
  if (values.size() != 1) requirement["values"].refuse("a field takes exactly one value");
  const auto name = values.front().text();
  if (!is_dns_subdomain(name)) refuse_text(values.front(), "a lower-case DNS name", name);
  return leaf(label_term(Subject::node_name, {}, op == "In" ? Wanted::present : Wanted::absent,
                         {std::string(name)}));
}

Tree label_selector(const JsonValue& labels, const JsonValue& expressions) {
  std::vector<Tree> parts;
  for (const auto& [key, value] : members_by_name(labels)) {
    if (!is_label_key(key)) refuse_text(labels, a_label_key, key);
    parts.push_back(leaf(label_term(Subject::label, key, Wanted::present, {label_value(value)})));
  }
  for (const auto& requirement : expressions.items()) {
    parts.push_back(label_requirement(requirement, Context::label_selector));
  }
  return all_of(std::move(parts));
}

Tree node_selector(const JsonValue& terms) {
  const auto items = terms.items();
  if (items.empty()) terms.refuse("expected at least one term");
  std::vector<Tree> alternatives;
  for (const auto& term : items) {
    check_fields(term, {"matchExpressions", "matchFields"});
    std::vector<Tree> parts;
    for (const auto& requirement : term["matchExpressions"].items()) {
      parts.push_back(label_requirement(requirement, Context::node_selector));
    }
    for (const auto& requirement : term["matchFields"].items()) {
      parts.push_back(field_requirement(requirement));
    }
    // Unlike an empty LabelSelector, an empty term matches nothing.
    if (!parts.empty()) alternatives.push_back(all_of(std::move(parts)));
  }
  return any_of(std::move(alternatives));
}

Tree selector(const JsonValue& root) {
  check_fields(root, {"matchLabels", "matchExpressions", "nodeSelectorTerms"});
  const JsonValue labels = root["matchLabels"];
  const JsonValue expressions = root["matchExpressions"];
  if (!members_by_name(root).contains("nodeSelectorTerms"))
    return label_selector(labels, expressions);
  if (labels || expressions) {
    root.refuse("nodeSelectorTerms cannot stand beside matchLabels or matchExpressions");
  }
  return node_selector(root["nodeSelectorTerms"]);
}

}  // namespace

std::string stored_selector(std::string_view text) {
  if (text.find('{') == std::string_view::npos) return std::string(text);
  simdjson::dom::parser parser;
  return simdjson::minify(parser.parse(text.data(), text.size()).value());
}

Tree parse_selector_json(std::string_view text) {
  check_limit("bytes in the selector", text.size(), limits::expression_bytes);
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (const auto error = parser.parse(text.data(), text.size()).get(root)) {
    throw Error(ErrorCode::syntax, fmt::format("selector {} is not valid JSON: {}", quote(text),
                                               simdjson::error_message(error)));
  }
  auto tree = selector(JsonValue(root, "selector", JsonValue::Manner::selector));
  std::size_t terms = 0;
  for_each_leaf(tree, [&terms](const Tree& /*leaf*/) { ++terms; });
  check_limit("terms in the selector", terms, limits::expression_terms);
  return tree;
}

}  // namespace berth::constraint
