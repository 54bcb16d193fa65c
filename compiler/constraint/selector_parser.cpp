// Reads selectors, as strings or JSON, by Kubernetes' rules for labels. A string has this grammar:
//
//   selector    = [requirement {"," requirement}]
//   requirement = key | "!" key | key ("=" | "==" | "!=") [value] | key ("<" | ">") integer
//               | key ("in" | "notin") "(" [value] {"," [value]} ")"
//
// A value that is left out is the empty string.

#include "selector_parser.hpp"

#include <fmt/ranges.h>

#include "json_reader.hpp"

namespace berth::constraint {
namespace {

// ---- Labels

constexpr std::size_t name_bytes = 63;
constexpr std::size_t subdomain_bytes = 253;

bool is_lower_or_digit(char character) {
  return (character >= 'a' && character <= 'z') || (character >= '0' && character <= '9');
}

bool is_letter_or_digit(char character) {
  return is_lower_or_digit(character) || (character >= 'A' && character <= 'Z');
}

// The text must be plain characters, with `punctuation` allowed between the first and the last.
bool is_made_of(std::string_view text, bool (*is_plain)(char), std::string_view punctuation) {
  return !text.empty() && is_plain(text.front()) && is_plain(text.back()) &&
         std::ranges::all_of(text, [&](char character) {
           return is_plain(character) || punctuation.find(character) != std::string_view::npos;
         });
}

bool is_name(std::string_view text) {
  return text.size() <= name_bytes && is_made_of(text, is_letter_or_digit, "._-");
}

bool is_dns_subdomain(std::string_view text) {
  if (text.size() > subdomain_bytes) return false;
  while (true) {
    const auto dot = text.find('.');
    if (!is_made_of(text.substr(0, dot), is_lower_or_digit, "-")) return false;
    if (dot == std::string_view::npos) return true;
    text.remove_prefix(dot + 1);
  }
}

bool is_label_key(std::string_view text) {
  const auto slash = text.find('/');
  if (slash == std::string_view::npos) return is_name(text);
  return is_dns_subdomain(text.substr(0, slash)) && is_name(text.substr(slash + 1));
}

bool is_label_value(std::string_view text) {
  return text.empty() || is_name(text);
}

// These put the two rules in words, to follow "expected".
constexpr std::string_view a_label_key =
    "a label key (an optional lower-case domain and '/', then up to 63 letters, digits, '.', '_' "
    "or '-', with a letter or digit at each end)";
constexpr std::string_view a_label_value =
    "a label value (up to 63 letters, digits, '.', '_' or '-', with a letter or digit at each end)";

// Reads the bound of a comparison: digits alone, within int64.
std::optional<std::int64_t> label_number(std::string_view text) {
  return is_name(text) ? number_in_label(text) : std::nullopt;
}

using Test = Requirement::Test;

Requirement one_of(bool negated, std::vector<std::string> values) {
  sort_unique(values);
  return {.test = Test::values, .negated = negated, .values = std::move(values)};
}

// Returns the term for the nodes whose label `key` meets the requirement, and takes its values.
Term node_term(std::string_view key, Requirement&& requirement) {
  // These are in the order of Test.
  constexpr std::array subjects{Subject::label, Subject::label_key, Subject::label_above,
                                Subject::label_below};
  return {.subject = subjects.at(static_cast<std::size_t>(requirement.test)),
          .name = std::string(canonical_key(key)),
          .values = std::move(requirement.values),
          .number = requirement.number,
          .min = requirement.negated ? 0 : 1,
          .max = requirement.negated ? 0 : unbounded};
}

// ---- Selector strings

constexpr Alphabet selector_word_characters(0, " \t\r\n=!(),<>");

class SelectorParser {
 public:
  // A selector in brackets selects containers, and its bare words may be tags.
  SelectorParser(Scanner& scanner, bool in_brackets)
      : scanner_(scanner), in_brackets_(in_brackets) {}

  std::vector<Requirement> selector() {
    constexpr std::size_t usual_requirements = 3;
    std::vector<Requirement> requirements;
    requirements.reserve(usual_requirements);
    for (bool more = !at_close(); more; more = scanner_.accept(",")) {
      check_limit("terms in the selector", requirements.size() + 1, limits::expression_terms);
      requirements.push_back(requirement());
    }
    if (!at_close()) scanner_.fail_expecting(in_brackets_ ? "',' or ']'" : "',' or the end");
    return requirements;
  }

 private:
  [[nodiscard]] bool at_close() const {
    return in_brackets_ ? scanner_.next_is("]") : scanner_.at_end();
  }

  Requirement requirement() {
    const bool negated = scanner_.accept("!");
    const auto word = scanner_.expect_word(in_brackets_ ? "a label key or a tag" : "a label key");
    const bool is_bare = negated || at_close() || scanner_.at_end() || scanner_.next_is(",");
    const bool may_be_tag = in_brackets_ && is_bare && word != any_tag &&
                            word.size() <= limits::tag_bytes &&
                            word.find('/') == std::string_view::npos;
    if (!may_be_tag && !is_label_key(word)) scanner_.fail_expecting(word, a_label_key);
    Requirement parsed = is_bare ? Requirement{.negated = negated} : comparison();
    parsed.key = word;
    return parsed;
  }

  Requirement comparison() {
    if (scanner_.accept("==") || scanner_.accept("=")) return one_of(false, {value()});
    if (scanner_.accept("!=")) return one_of(true, {value()});
    if (scanner_.accept(">")) return {.test = Test::above, .number = bound()};
    if (scanner_.accept("<")) return {.test = Test::below, .number = bound()};

    constexpr std::string_view an_operator = "an operator (=, ==, !=, <, >, in or notin) or ','";
    const auto word = scanner_.expect_word(an_operator);
    if (word != "in" && word != "notin") scanner_.fail_expecting(word, an_operator);
    return one_of(word == "notin", value_set());
  }

  std::string value() {
    const auto word = scanner_.accept_word();
    if (!is_label_value(word)) scanner_.fail_expecting(word, a_label_value);
    return std::string(word);
  }

  std::int64_t bound() {
    constexpr std::string_view expected = "a whole number from 0 to 2^63 - 1";
    const auto word = scanner_.expect_word(expected);
    if (const auto number = label_number(word)) return *number;
    scanner_.fail_expecting(word, expected);
  }

  std::vector<std::string> value_set() {
    scanner_.expect("(", "'(' and a list of values");
    std::vector values{value()};
    std::size_t trailing_commas = 0;
    while (scanner_.accept(",")) {
      values.push_back(value());
      trailing_commas = values.back().empty() ? trailing_commas + 1 : 0;
    }
    // Kubernetes reads commas in pairs, and wants a value after a pair.
    if (trailing_commas > 0 && trailing_commas % 2 == 0) scanner_.fail_expecting("a value");
    scanner_.expect(")", "',' or ')'");
    return values;
  }

  Scanner& scanner_;
  bool in_brackets_;
};

// ---- Selectors in JSON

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

// The place where a requirement stands decides what it may say.
enum class Context : std::uint8_t { label_selector, node_selector };

std::string label_value(const JsonValue& value) {
  if (!is_label_value(value.text())) refuse_text(value, a_label_value, value.text());
  return std::string(value.text());
}

Tree label_requirement(const JsonValue& requirement, Context context) {
  check_fields(requirement, {"key", "operator", "values"});
  const auto key = requirement["key"].text();
  if (!is_label_key(key)) refuse_text(requirement["key"], a_label_key, key);
  const JsonValue list = requirement["values"];
  std::vector<std::string> values = transformed(list.items(), label_value);

  const auto op = requirement["operator"].text();
  if (op == "In" || op == "NotIn") {
    if (values.empty()) list.refuse(fmt::format("{} needs at least one value", op));
    return leaf(node_term(key, one_of(op == "NotIn", std::move(values))));
  }
  if (op == "Exists" || op == "DoesNotExist") {
    if (!values.empty()) list.refuse(fmt::format("{} takes no values", op));
    return leaf(node_term(key, {.negated = op == "DoesNotExist"}));
  }
  if (context == Context::label_selector) {
    refuse_text(requirement["operator"], "In, NotIn, Exists or DoesNotExist", op);
  }
  if (op != "Gt" && op != "Lt") {
    refuse_text(requirement["operator"], "In, NotIn, Exists, DoesNotExist, Gt or Lt", op);
  }
  if (values.size() != 1) list.refuse(fmt::format("{} takes exactly one value", op));
  // The API server takes any label value as a bound. One that is no integer matches no node.
  const auto bound = label_number(values.front());
  if (!bound) return any_of({});
  return leaf(node_term(key, {.test = op == "Gt" ? Test::above : Test::below, .number = *bound}));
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
  Term term = node_term({}, one_of(op == "NotIn", {std::string(name)}));
  term.subject = Subject::node_name;
  return leaf(std::move(term));
}

Tree label_selector(const JsonValue& labels, const JsonValue& expressions) {
  std::vector<Tree> parts;
  for (const auto& [key, value] : members_by_name(labels)) {
    if (!is_label_key(key)) refuse_text(labels, a_label_key, key);
    parts.push_back(leaf(node_term(key, one_of(false, {label_value(value)}))));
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
    for (const auto& each : term["matchExpressions"].items())
      parts.push_back(label_requirement(each, Context::node_selector));
    for (const auto& each : term["matchFields"].items()) parts.push_back(field_requirement(each));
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

}  // namespace

Tree parse_selector(std::string_view text) {
  Scanner scanner("selector", text, selector_word_characters);
  if (scanner.next_is("{")) return parse_selector_json(text);
  auto requirements = SelectorParser(scanner, false).selector();
  Tree all;
  all.children.reserve(requirements.size());
  for (Requirement& each : requirements) {
    const std::string_view key = each.key;
    all.children.push_back({.kind = Tree::Kind::term, .term = node_term(key, std::move(each))});
  }
  return all;
}

std::vector<Requirement> parse_bracketed_selector(Scanner& scanner) {
  scanner.expect("[", "'['");
  auto requirements = SelectorParser(scanner, true).selector();
  scanner.expect("]", "']'");
  return requirements;
}

std::string stored_selector(std::string_view text) {
  if (text.find('{') == std::string_view::npos) return std::string(text);
  simdjson::dom::parser parser;
  return simdjson::minify(parser.parse(text.data(), text.size()).value());
}

}  // namespace berth::constraint
