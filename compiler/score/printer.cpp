#include <fmt/core.h>

#include "constraint/printer.hpp"
#include "formula.hpp"
#include "spelling.hpp"

namespace berth::score {
namespace {

bool needs_brackets(const Formula& part, Kind whole) {
  return part.kind == Kind::sum || (part.kind == Kind::product && whole != Kind::sum) ||
         (part.kind == Kind::negate && whole == Kind::negate);
}

void print(const Formula& formula, std::string& text);

void print_operand(const Formula& part, Kind whole, std::string& text) {
  if (!needs_brackets(part, whole)) return print(part, text);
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
  std::string_view function = "floor";
  for (const auto& [kind, name] : function_names) {
    if (kind == call.kind) function = name;
  }
  text.append(function).append(1, '(') += call.resource;
  const constraint::Term& term = call.test.term;
  if (call.kind == Kind::holds) text += to_text(call.test);
  if (call.kind == Kind::count) text.append(term.scope).append(1, ',') += target_text(term);
  for (const Formula& part : call.parts)
    print(part, text += &part == call.parts.data() ? "" : ", ");
  text += ')';
}

void print(const Formula& formula, std::string& text) {
  switch (formula.kind) {
    case Kind::number:
      text += fmt::format("{}", formula.number);
      return;
    case Kind::sum:
      return print_chain(formula, " + ", " - ", text);
    case Kind::product:
      return print_chain(formula, " * ", " / ", text);
    case Kind::negate:
      return print_operand(formula.parts[0], Kind::negate, text += '-');
    default:
      return print_call(formula, text);
  }
}

}  // namespace

std::string to_text(const Formula& formula) {
  std::string text;
  print(formula, text);
  return text;
}

}  // namespace berth::score
