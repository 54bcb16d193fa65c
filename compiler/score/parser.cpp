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
    Formula formula;
    sum(formula, 0);
    if (!scanner_.at_end()) scanner_.fail_expecting("'+', '-', '*', '/' or the end");
    return {std::move(formula), std::move(state_.warnings)};
  }

 private:
  // Each of these fills in an empty formula. None holds one, so the deepest text needs little
  // stack.
  void sum(Formula& whole, std::size_t depth) { chain(whole, Kind::sum, "+", "-", depth); }

  void chain(Formula& whole, Kind kind, std::string_view plain, std::string_view inverted,
             std::size_t depth) {
    for (bool is_first = true;; is_first = false) {
      const bool is_inverse = !is_first && scanner_.accept(inverted);
      if (!is_first && !is_inverse && !scanner_.accept(plain)) return;
      Formula& part = is_first ? whole : whole.parts.emplace_back();
      kind == Kind::sum ? chain(part, Kind::product, "*", "/", depth) : factor(part, depth);
      part.inverse = is_inverse;
      if (is_first && (scanner_.next_is(plain) || scanner_.next_is(inverted))) enclose(whole, kind);
    }
  }

  [[gnu::noinline]] static void enclose(Formula& formula, Kind kind) {
    formula = apply(kind, std::move(formula));
  }

  void factor(Formula& whole, std::size_t depth) {
    bool is_negative = false;
    while (scanner_.accept("-")) is_negative = !is_negative;
    const std::string_view start = scanner_.rest();
    if (scanner_.accept("(")) {
      nested(whole, start, depth);
      scanner_.expect(")", "an operator or ')'");
    } else if (++state_.terms > limits::expression_terms) {
      past_limit(start, limits::expression_terms, "terms");
    } else if (opens_number(start)) {
      whole.number = literal();
    } else {
      call(whole, depth);
    }
    if (is_negative) enclose(whole, Kind::negate);
  }

  void nested(Formula& whole, std::string_view where, std::size_t depth) {
    if (depth == limits::expression_depth) past_limit(where, depth, "levels of brackets");
    sum(whole, depth + 1);
  }

  [[gnu::noinline]] double literal() {
    const std::string_view text = scanner_.rest();
    double parsed = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), parsed);
    if (error == std::errc::invalid_argument) scanner_.fail_expecting(a_value);
    if (error != std::errc() || parsed > std::numeric_limits<float>::max()) {
      scanner_.fail(text, "expected a number within the range of a float, 3.4e38",
                    ErrorCode::limit);
    }
    scanner_.accept({text.begin(), end});
    return parsed;
  }

  void call(Formula& made, std::size_t depth) {
    const std::string_view start = scanner_.rest();
    const std::string_view name(start.begin(), std::ranges::find_if_not(start, is_letter));
    const auto* function = std::ranges::find_if(function_names, [&](const auto& each) {
      return constraint::is_keyword(name, each.second);
    });
    if (function == function_names.end()) scanner_.fail_expecting(a_value);
    scanner_.accept(name);
    scanner_.expect("(", "'('");
    made.kind = function->first;
    read_arguments(made, start, depth);
    scanner_.expect(")", made.parts.empty() ? "')'" : "an operator or ')'");
  }

  void read_arguments(Formula& made, std::string_view start, std::size_t depth) {
    if (made.kind != Kind::abs && made.kind != Kind::min && made.kind != Kind::max)
      return read_input(made);
    nested(made.parts.emplace_back(), start, depth);
    if (made.kind == Kind::abs) return;
    scanner_.expect(",", "an operator, or ',' and another value");
    do nested(made.parts.emplace_back(), start, depth);
    while (scanner_.accept(","));
  }

  [[gnu::noinline]] void read_input(Formula& made) {
    if (made.kind == Kind::count) {
      made.test = leaf(parse_embedded_target(state_, options_));
    } else if (made.kind == Kind::holds) {
      made.test = parse_embedded_expression(state_, options_);
    } else {
      made.resource = resource();
    }
  }

  std::string_view resource() {
    const std::string_view name = scanner_.expect_word("a resource's name");
    if (name.size() > limits::name_bytes) {
      past_limit(name, limits::name_bytes, "bytes in a name");
    }
    return name;
  }

  [[noreturn, gnu::noinline]] void past_limit(std::string_view where, std::size_t limit,
                                              std::string_view units) const {
    scanner_.fail(where, fmt::format("expected at most {} {}", limit, units), ErrorCode::limit);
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
