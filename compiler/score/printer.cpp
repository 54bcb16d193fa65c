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

std::string operand_text(const Formula& part, Kind whole) {
  return needs_brackets(part, whole) ? fmt::format("({})", to_text(part)) : to_text(part);
}

std::string chain_text(const Formula& chain, std::string_view plain, std::string_view inverse) {
  std::string text;
  for (const Formula& part : chain.parts) {
    if (!text.empty()) text += part.inverse ? inverse : plain;
    text += operand_text(part, chain.kind);
  }
  return text;
}

std::string arguments_text(const Formula& call) {
  const constraint::Term& term = call.test.term;
  if (call.kind == Kind::holds) return to_text(call.test);
  if (call.kind == Kind::count) return fmt::format("{},{}", term.scope, target_text(term));
  std::string text = call.resource;
  for (const Formula& part : call.parts) text.append(text.empty() ? "" : ", ") += to_text(part);
  return text;
}

}  // namespace

std::string to_text(const Formula& formula) {
  switch (formula.kind) {
    case Kind::number:
      return fmt::format("{}", formula.number);
    case Kind::sum:
      return chain_text(formula, " + ", " - ");
    case Kind::product:
      return chain_text(formula, " * ", " / ");
    case Kind::negate:
      return fmt::format("-{}", operand_text(formula.parts[0], Kind::negate));
    default:
      break;
  }
  std::string_view function = "floor";
  for (const auto& [kind, name] : function_names) {
    if (kind == formula.kind) function = name;
  }
  return fmt::format("{}({})", function, arguments_text(formula));
}

}  // namespace berth::score
