// Structured selectors. An error names its place by a path, such as matchExpressions[1].values.

#include <berth/error.hpp>
#include <berth/limits.hpp>

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <initializer_list>
#include <map>

#include "label_rules.hpp"
#include "names.hpp"
#include "selector_parser.hpp"

namespace berth::constraint {
namespace {

// A JSON value and where it stands. As in Kubernetes, one that is absent or null is empty.
class Value {
 public:
  using Fields = std::map<std::string_view, Value>;

  Value(std::optional<simdjson::dom::element> element, std::string path)
      : element_(element && !element->is_null() ? element : std::nullopt), path_(std::move(path)) {}

  [[nodiscard]] bool is_given() const { return element_.has_value(); }

  [[nodiscard]] std::string_view text() const {
    std::string_view text;
    if (element_ && element_->get(text) != simdjson::SUCCESS) fail("expected a string, in quotes");
    return text;
  }

  [[nodiscard]] std::vector<Value> items() const {
    if (!element_) return {};
    simdjson::dom::array array;
    if (element_->get(array) != simdjson::SUCCESS) fail("expected a list");
    std::vector<Value> items;
    for (const auto item : array) {
      items.emplace_back(item, fmt::format("{}[{}]", path_, items.size()));
    }
    return items;
  }

  [[nodiscard]] Fields entries() const {
    if (!element_) return {};
    simdjson::dom::object object;
    if (element_->get(object) != simdjson::SUCCESS) fail("expected an object");
    Fields entries;
    for (const auto [name, value] : object) {
      const bool is_new = entries.try_emplace(name, value, path_to(name)).second;
      if (!is_new) fail(quote(name) + " is given twice");
    }
    return entries;
  }

  // An entry for each of `names`. The object may have no others.
  [[nodiscard]] Fields fields(std::initializer_list<std::string_view> names) const {
    auto fields = entries();
    for (const auto& [name, value] : fields) {
      if (std::ranges::count(names, name) == 0) refuse_field(name, names);
    }
    for (const auto name : names) fields.try_emplace(name, std::nullopt, path_to(name));
    return fields;
  }

  [[noreturn]] void fail(std::string_view message) const {
    throw Error(ErrorCode::syntax, fmt::format("{}: {}", path_, message));
  }

  [[noreturn]] void fail_expecting(std::string_view expected, std::string_view found) const {
    fail(fmt::format("expected {}, found {}", expected, quote(found)));
  }

 private:
  [[nodiscard]] std::string path_to(std::string_view name) const {
    return fmt::format("{}.{}", path_, name);
  }

  [[noreturn]] void refuse_field(std::string_view name,
                                 std::initializer_list<std::string_view> names) const {
    std::string known;
    for (const auto each : names) known += fmt::format("{}{}", known.empty() ? "" : ", ", each);
    fail(fmt::format("unknown field {}: expected one of {}", quote(name), known));
  }

  std::optional<simdjson::dom::element> element_;
  std::string path_;
};

// Where a requirement stands, which decides what it may say.
enum class Context : std::uint8_t { label_selector, node_selector };

std::string label_value(const Value& value) {
  if (!is_label_value(value.text())) value.fail_expecting(a_label_value, value.text());
  return std::string(value.text());
}

// The API server takes any label value as a bound. One that is no integer matches no node.
Tree comparison(Subject subject, std::string_view key, std::string_view bound) {
  const auto number = label_number(bound);
  return number ? leaf(label_comparison(subject, key, *number)) : any_of({});
}

Tree label_requirement(const Value& requirement, Context context) {
  const auto fields = requirement.fields({"key", "operator", "values"});
  const auto key = fields.at("key").text();
  if (!is_label_key(key)) fields.at("key").fail_expecting(a_label_key, key);
  const auto& list = fields.at("values");
  std::vector<std::string> values;
  for (const auto& item : list.items()) values.push_back(label_value(item));

  const auto op = fields.at("operator").text();
  const auto wanted = op == "In" || op == "Exists" ? Wanted::present : Wanted::absent;
  if (op == "In" || op == "NotIn") {
    if (values.empty()) list.fail(fmt::format("{} needs at least one value", op));
    return leaf(label_term(Subject::label, key, wanted, std::move(values)));
  }
  if (op == "Exists" || op == "DoesNotExist") {
    if (!values.empty()) list.fail(fmt::format("{} takes no values", op));
    return leaf(label_term(Subject::label_key, key, wanted));
  }
  if (context == Context::label_selector) {
    fields.at("operator").fail_expecting("In, NotIn, Exists or DoesNotExist", op);
  }
  if (op != "Gt" && op != "Lt") {
    fields.at("operator").fail_expecting("In, NotIn, Exists, DoesNotExist, Gt or Lt", op);
  }
  if (values.size() != 1) list.fail(fmt::format("{} takes exactly one value", op));
  return comparison(op == "Gt" ? Subject::label_above : Subject::label_below, key, values.front());
}

Tree field_requirement(const Value& requirement) {
  const auto fields = requirement.fields({"key", "operator", "values"});
  const auto key = fields.at("key").text();
  if (key != "metadata.name") fields.at("key").fail_expecting("metadata.name", key);
  const auto op = fields.at("operator").text();
  if (op != "In" && op != "NotIn") fields.at("operator").fail_expecting("In or NotIn", op);
  const auto values = fields.at("values").items();
  if (values.size() != 1) fields.at("values").fail("a field takes exactly one value");
  const auto name = values.front().text();
  if (!is_dns_subdomain(name)) values.front().fail_expecting("a lower-case DNS name", name);
  return leaf(label_term(Subject::node_name, {}, op == "In" ? Wanted::present : Wanted::absent,
                         {std::string(name)}));
}

Tree label_selector(const Value& labels, const Value& expressions) {
  std::vector<Tree> parts;
  for (const auto& [key, value] : labels.entries()) {
    if (!is_label_key(key)) labels.fail_expecting(a_label_key, key);
    parts.push_back(leaf(label_term(Subject::label, key, Wanted::present, {label_value(value)})));
  }
  for (const auto& requirement : expressions.items()) {
    parts.push_back(label_requirement(requirement, Context::label_selector));
  }
  return all_of(std::move(parts));
}

Tree node_selector(const Value& terms) {
  const auto items = terms.items();
  if (items.empty()) terms.fail("expected at least one term");
  std::vector<Tree> alternatives;
  for (const auto& term : items) {
    const auto fields = term.fields({"matchExpressions", "matchFields"});
    std::vector<Tree> parts;
    for (const auto& requirement : fields.at("matchExpressions").items()) {
      parts.push_back(label_requirement(requirement, Context::node_selector));
    }
    for (const auto& requirement : fields.at("matchFields").items()) {
      parts.push_back(field_requirement(requirement));
    }
    // Unlike an empty LabelSelector, an empty term matches nothing.
    if (!parts.empty()) alternatives.push_back(all_of(std::move(parts)));
  }
  return any_of(std::move(alternatives));
}

Tree selector(const Value& root) {
  const auto fields = root.fields({"matchLabels", "matchExpressions", "nodeSelectorTerms"});
  const auto& labels = fields.at("matchLabels");
  const auto& expressions = fields.at("matchExpressions");
  if (!root.entries().contains("nodeSelectorTerms")) return label_selector(labels, expressions);
  if (labels.is_given() || expressions.is_given()) {
    root.fail("nodeSelectorTerms cannot stand beside matchLabels or matchExpressions");
  }
  return node_selector(fields.at("nodeSelectorTerms"));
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
  auto tree = selector(Value(root, "selector"));
  std::size_t terms = 0;
  for_each_leaf(tree, [&terms](const Tree& /*leaf*/) { ++terms; });
  check_limit("terms in the selector", terms, limits::expression_terms);
  return tree;
}

}  // namespace berth::constraint
