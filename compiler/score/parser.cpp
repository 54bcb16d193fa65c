// Recursive descent, no deeper than limits::expression_depth, over this grammar:
//
//   sum     = product {("+" | "-") product}
//   product = factor {("*" | "/") factor}
//   factor  = {"-"} (number | "(" sum ")" | call)
//   call    = ("free" | "capacity" | "need") "(" resource ")"
//           | "count" "(" scope "," target ")" | "holds" "(" expression ")"
//           | ("min" | "max") "(" sum "," sum {"," sum} ")" | "abs" "(" sum ")"

#include "parser.hpp"

#include <berth/limits.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>

#include "names.hpp"
#include "spelling.hpp"

namespace berth::score {
namespace {

constexpr std::string_view a_value =
    "a number, '(' or a function (free, capacity, need, count, holds, min, max or abs)";

bool is_letter(char character) {
  return constraint::lower(character) >= 'a' && constraint::lower(character) <= 'z';
}

bool opens_number(std::string_view text) {
  return !text.empty() && ((text[0] >= '0' && text[0] <= '9') || text[0] == '.');
}

class ScoreParser {
 public:
  ScoreParser(std::string_view text, const constraint::ParseOptions& options)
      : state_{.scanner = {"score", text, word_characters}}, options_(options) {}

  ParsedScore run() && {
    Formula formula = sum(0);
    if (!scanner_.at_end()) scanner_.fail_expecting("'+', '-', '*', '/' or the end");
    return {std::move(formula), std::move(state_.warnings)};
  }

 private:
  Formula sum(std::size_t depth) {
    return chain(Kind::sum, "+", "-", &ScoreParser::product, depth);
  }
  Formula product(std::size_t depth) {
    return chain(Kind::product, "*", "/", &ScoreParser::factor, depth);
  }

  Formula chain(Kind kind, std::string_view plain, std::string_view inverted,
                Formula (ScoreParser::*part)(std::size_t), std::size_t depth) {
    Formula whole = (this->*part)(depth);
    if (!scanner_.next_is(plain) && !scanner_.next_is(inverted)) return whole;
    std::vector<Formula> parts;
    parts.reserve(2);
    parts.push_back(std::move(whole));
    for (;;) {
      const bool is_inverse = scanner_.accept(inverted);
      if (!is_inverse && !scanner_.accept(plain)) break;
      parts.emplace_back((this->*part)(depth)).inverse = is_inverse;
    }
    whole = {.kind = kind, .parts = std::move(parts)};
    return whole;
  }

  Formula factor(std::size_t depth) {
    bool is_negative = false;
    while (scanner_.accept("-")) is_negative = !is_negative;
    return is_negative ? apply(Kind::negate, value(depth)) : value(depth);
  }

  Formula value(std::size_t depth) {
    const std::string_view start = scanner_.rest();
    if (scanner_.accept("(")) {
      Formula inner = nested(start, depth);
      scanner_.expect(")", "an operator or ')'");
      return inner;
    }
    if (++state_.terms > limits::expression_terms) {
      past_limit(start, fmt::format("{} terms", limits::expression_terms));
    }
    return opens_number(start) ? literal() : call(depth);
  }

  Formula nested(std::string_view where, std::size_t depth) {
    if (depth == limits::expression_depth) {
      past_limit(where, fmt::format("{} levels of brackets", limits::expression_depth));
    }
    return sum(depth + 1);
  }

  Formula literal() {
    const std::string_view text = scanner_.rest();
    double parsed = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), parsed);
    if (error == std::errc::invalid_argument) scanner_.fail_expecting(a_value);
    if (error != std::errc() || parsed > std::numeric_limits<float>::max()) {
      scanner_.fail(text, "expected a number within the range of a float, 3.4e38",
                    ErrorCode::limit);
    }
    scanner_.accept({text.begin(), end});
    return number(parsed);
  }

  Formula call(std::size_t depth) {
    const std::string_view start = scanner_.rest();
    const std::string_view name(start.begin(), std::ranges::find_if_not(start, is_letter));
    const auto* function = std::ranges::find_if(function_names, [&](const auto& each) {
      return constraint::is_keyword(name, each.second);
    });
    if (function == function_names.end()) scanner_.fail_expecting(a_value);
    scanner_.accept(name);
    scanner_.expect("(", "'('");
    Formula made{.kind = function->first};
    read_arguments(made, start, depth);
    scanner_.expect(")", made.parts.empty() ? "')'" : "an operator or ')'");
    return made;
  }

  void read_arguments(Formula& made, std::string_view start, std::size_t depth) {
    switch (made.kind) {
      case Kind::count:
        made.test = leaf(parse_embedded_target(state_, options_));
        return;
      case Kind::holds:
        made.test = parse_embedded_expression(state_, options_);
        return;
      case Kind::abs:
        return made.parts.push_back(nested(start, depth));
      case Kind::min:
      case Kind::max:
        made.parts.push_back(nested(start, depth));
        scanner_.expect(",", "an operator, or ',' and another value");
        do made.parts.push_back(nested(start, depth));
        while (scanner_.accept(","));
        return;
      default:
        made.resource = resource();
    }
  }

  std::string_view resource() {
    const std::string_view name = scanner_.expect_word("a resource's name");
    if (name.size() > limits::name_bytes) {
      past_limit(name, fmt::format("{} bytes in a name", limits::name_bytes));
    }
    return name;
  }

  [[noreturn]] void past_limit(std::string_view where, std::string_view limit) const {
    scanner_.fail(where, fmt::format("expected at most {}", limit), ErrorCode::limit);
  }

  constraint::Embedding state_;
  constraint::Scanner& scanner_ = state_.scanner;
  constraint::ParseOptions options_;
};

}  // namespace

ParsedScore parse_score(std::string_view text, const constraint::ParseOptions& options) {
  ParsedScore parsed = ScoreParser(text, options).run();
  // What is stored is the canonical text, which may be several times longer and must parse again.
  if (text.size() > limits::expression_bytes / 8) {
    if (const std::string kept = to_text(parsed.formula); constraint::is_too_long(kept)) {
      check_limit("bytes in the canonical form of the score", kept.size(),
                  limits::expression_bytes);
    }
  }
  return parsed;
}

}  // namespace berth::score
