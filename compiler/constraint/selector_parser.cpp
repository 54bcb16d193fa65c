// Selector strings:
//
//   selector    = [requirement {"," requirement}]
//   requirement = key | "!" key | key ("=" | "==" | "!=") [value] | key ("<" | ">") integer
//               | key ("in" | "notin") "(" [value] {"," [value]} ")"
//
// A value that is left out is the empty string.

#include "selector_parser.hpp"

#include <berth/limits.hpp>

#include "label_rules.hpp"
#include "names.hpp"
#include "scanner.hpp"

namespace berth::constraint {
namespace {

constexpr Alphabet selector_word_characters(0, " \t\r\n=!(),<>");

class SelectorParser {
 public:
  // In brackets it is a selector of containers, whose bare words may be tags.
  SelectorParser(Scanner& scanner, bool in_brackets)
      : scanner_(scanner), in_brackets_(in_brackets) {}

  std::vector<Requirement> selector() {
    std::vector<Requirement> requirements;
    for (bool more = !at_close(); more; more = scanner_.accept(",")) {
      check_limit("terms in the selector", requirements.size() + 1, limits::expression_terms);
      requirements.push_back(requirement());
    }
    if (!at_close()) scanner_.fail_expecting(in_brackets_ ? "',' or ']'" : "',' or the end");
    return requirements;
  }

 private:
  using Test = Requirement::Test;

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

  static Requirement one_of(bool negated, std::vector<std::string> values) {
    sort_unique(values);
    return {.test = Test::values, .negated = negated, .values = std::move(values)};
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

Term node_term(Requirement requirement) {
  auto& [key, test, negated, values, number] = requirement;
  if (test == Requirement::Test::above) return label_comparison(Subject::label_above, key, number);
  if (test == Requirement::Test::below) return label_comparison(Subject::label_below, key, number);
  return label_term(test == Requirement::Test::word ? Subject::label_key : Subject::label, key,
                    negated ? Wanted::absent : Wanted::present, std::move(values));
}

}  // namespace

Tree parse_selector_string(std::string_view text) {
  Scanner scanner("selector", text, selector_word_characters);
  auto requirements = SelectorParser(scanner, false).selector();
  Tree all;
  all.children.reserve(requirements.size());
  for (Requirement& requirement : requirements) {
    all.children.push_back({.kind = Tree::Kind::term, .term = node_term(std::move(requirement))});
  }
  return all;
}

std::vector<Requirement> parse_bracketed_selector(Scanner& scanner) {
  scanner.expect("[", "'['");
  auto requirements = SelectorParser(scanner, true).selector();
  scanner.expect("]", "']'");
  return requirements;
}

Tree parse_selector(std::string_view text) {
  const bool is_json = Scanner("selector", text, selector_word_characters).next_is("{");
  return is_json ? parse_selector_json(text) : parse_selector_string(text);
}

}  // namespace berth::constraint
