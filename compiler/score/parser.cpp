// Reads and prints scores. Recursive descent goes no deeper than limits::expression_depth, over
// this grammar:
//
//   sum     = product {("+" | "-") product}
//   product = factor {("*" | "/") factor}
//   factor  = {"-"} (number | "(" sum ")" | call)
//   call    = ("free" | "capacity" | "need") "(" resource ")"
//           | "count" "(" scope "," target ")" | "holds" "(" expression ")"
//           | ("min" | "max") "(" sum "," sum {"," sum} ")" | "abs" "(" sum ")"

#include "parser.hpp"

#include <fmt/core.h>

#include "constraint/printer.hpp"

namespace berth::score {
namespace {

// These are in the order of Kind.
constexpr auto function_names =
    std::to_array<std::string_view>({"free", "capacity", "need", "count", "holds", "min", "max",
                                     "abs", "floor", "highest", "lowest"});

constexpr std::string_view a_value =
    "a number, '(' or a function (free, capacity, need, count, holds, min, max, abs, floor, "
    "highest or lowest)";

bool is_letter(char character) {
  return constraint::lower(character) >= 'a' && constraint::lower(character) <= 'z';
}

bool opens_number(std::string_view text) {
  return !text.empty() && ((text[0] >= '0' && text[0] <= '9') || text[0] == '.');
}

class ScoreParser {
 public:
  ScoreParser(constraint::Scanner& scanner, const constraint::ParseOptions& options)
      : scanner_(scanner), options_(options) {}

  // Each of these fills in an empty formula. None holds one, so the deepest text needs little
  // stack.
  void sum(Formula& whole, std::size_t depth) { chain(whole, Kind::sum, "+", "-", depth); }

 private:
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
    } else if (opens_number(start)) {
      whole.number = literal();
    } else {
      call(whole, depth);
    }
    if (is_negative) enclose(whole, Kind::negate);
  }

  void nested(Formula& whole, std::string_view where, std::size_t depth) {
    if (depth == limits::expression_depth)
      scanner_.fail_past_limit(where, depth, "levels of brackets");
    sum(whole, depth + 1);
  }

  [[gnu::noinline]] double literal() {
    const std::string_view text = scanner_.rest();
    scanner_.count_term(text);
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
    scanner_.count_term(start);
    const std::string_view name(start.begin(), std::ranges::find_if_not(start, is_letter));
    const auto* function = std::ranges::find_if(
        function_names, [&](auto each) { return constraint::is_keyword(name, each); });
    if (function == function_names.end()) scanner_.fail_expecting(a_value);
    scanner_.accept(name);
    scanner_.expect("(", "'('");
    made.kind = static_cast<Kind>(function - function_names.begin());
    read_arguments(made, start, depth);
    scanner_.expect(")", made.parts.empty() ? "')'" : "an operator or ')'");
  }

  void read_arguments(Formula& made, std::string_view start, std::size_t depth) {
    if (made.kind <= Kind::holds) return read_input(made);
    nested(made.parts.emplace_back(), start, depth);
    if (made.kind != Kind::min && made.kind != Kind::max) return;
    scanner_.expect(",", "an operator, or ',' and another value");
    do nested(made.parts.emplace_back(), start, depth);
    while (scanner_.accept(","));
  }

  [[gnu::noinline]] void read_input(Formula& made) {
    if (made.kind == Kind::count) {
      made.test = leaf(parse_embedded_target(scanner_, options_));
    } else if (made.kind == Kind::holds) {
      made.test = parse_embedded_expression(scanner_, options_);
    } else {
      const std::string_view name = scanner_.expect_word("a resource's name");
      scanner_.check_length(name, limits::name_bytes, "bytes in a name");
      made.resource = name;
    }
  }

  constraint::Scanner& scanner_;
  constraint::ParseOptions options_;
};

void print(const Formula& formula, std::string& text);

void print_operand(const Formula& part, Kind whole, std::string& text) {
  const bool needs_brackets = part.kind == Kind::sum ||
                              (part.kind == Kind::product && whole != Kind::sum) ||
                              (part.kind == Kind::negate && whole == Kind::negate);
  if (!needs_brackets) return print(part, text);
  print(part, text += '(');
  text += ')';
}

void print_chain(const Formula& chain, std::string_view plain, std::string_view inverse,
                 std::string& text) {
  for (const Formula& part : chain.parts) {
    if (&part != chain.parts.data()) text += part.inverse ? inverse : plain;
    print_operand(part, chain.kind, text);
  }
}

void print_call(const Formula& call, std::string& text) {
  const std::string_view function = function_names.at(static_cast<std::size_t>(call.kind));
  text.append(function).append(1, '(') += call.resource;
  const constraint::Term& term = call.test.term;
  if (call.kind == Kind::holds) text += to_text(call.test);
  if (call.kind == Kind::count) text.append(term.scope).append(1, ',') += target_text(term);
  for (const Formula& part : call.parts)
    print(part, text += &part == call.parts.data() ? "" : ", ");
  text += ')';
}

void print(const Formula& formula, std::string& text) {
  const Kind kind = formula.kind;
  if (kind == Kind::sum) return print_chain(formula, " + ", " - ", text);
  if (kind == Kind::product) return print_chain(formula, " * ", " / ", text);
  if (kind == Kind::negate) return print_operand(formula.parts[0], kind, text += '-');
  if (kind != Kind::number) return print_call(formula, text);
  text += fmt::format("{}", formula.number);
}

}  // namespace

ParsedScore parse_score(std::string_view text, const constraint::ParseOptions& options) {
  constraint::Scanner scanner("score", text, word_characters);
  ParsedScore parsed;
  ScoreParser(scanner, options).sum(parsed.formula, 0);
  scanner.expect_end("'+', '-', '*', '/' or the end");
  if (text.size() > limits::expression_bytes / 8) scanner.check_canonical(to_text(parsed.formula));
  parsed.warnings = scanner.take_warnings();
  return parsed;
}

std::string to_text(const Formula& formula) {
  std::string text;
  print(formula, text);
  return text;
}

}  // namespace berth::score
