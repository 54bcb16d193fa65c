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

bool is_selector_word_character(char character) {
  constexpr std::string_view separators = " \t\r\n=!(),<>";
  return separators.find(character) == std::string_view::npos;
}

class SelectorParser {
 public:
  explicit SelectorParser(std::string_view text)
      : scanner_("selector", text, is_selector_word_character) {}

  Tree selector() {
    std::vector<Tree> requirements;
    for (bool more = !scanner_.at_end(); more; more = scanner_.accept(",")) {
      check_limit("terms in the selector", requirements.size() + 1, limits::expression_terms);
      requirements.push_back(leaf(requirement()));
    }
    if (!scanner_.at_end()) scanner_.fail_expecting("',' or the end");
    return all_of(std::move(requirements));
  }

 private:
  Term requirement() {
    if (scanner_.accept("!")) return label_term(Subject::label_key, key(), Wanted::absent);
    const auto name = key();
    if (scanner_.at_end() || scanner_.next_is(",")) {
      return label_term(Subject::label_key, name, Wanted::present);
    }
    if (scanner_.accept("==") || scanner_.accept("=")) {
      return label_term(Subject::label, name, Wanted::present, {value()});
    }
    if (scanner_.accept("!=")) return label_term(Subject::label, name, Wanted::absent, {value()});
    if (scanner_.accept(">")) return label_comparison(Subject::label_above, name, bound());
    if (scanner_.accept("<")) return label_comparison(Subject::label_below, name, bound());

    constexpr std::string_view an_operator = "an operator (=, ==, !=, <, >, in or notin) or ','";
    const auto word = scanner_.expect_word(an_operator);
    if (word != "in" && word != "notin") scanner_.fail_expecting(word, an_operator);
    return label_term(Subject::label, name, word == "in" ? Wanted::present : Wanted::absent,
                      value_set());
  }

  std::string_view key() {
    const auto word = scanner_.expect_word("a label key");
    if (!is_label_key(word)) scanner_.fail_expecting(word, a_label_key);
    return word;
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

  Scanner scanner_;
};

}  // namespace

Tree parse_selector_string(std::string_view text) {
  return SelectorParser(text).selector();
}

Tree parse_selector(std::string_view text) {
  const bool is_json = Scanner("selector", text, is_selector_word_character).next_is("{");
  return is_json ? parse_selector_json(text) : parse_selector_string(text);
}

}  // namespace berth::constraint
