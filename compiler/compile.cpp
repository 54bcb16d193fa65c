#include <berth/compile.hpp>

#include <fmt/core.h>

#include "constraint/bytecode.hpp"
#include "constraint/optimiser.hpp"
#include "constraint/printer.hpp"
#include "constraint/selector_parser.hpp"
#include "score/bytecode.hpp"
#include "score/parser.hpp"

namespace berth::inline BERTH_ABI {
namespace {

std::string listing_of(constraint::Tree tree) {
  tree = optimise(std::move(tree));
  return listing(assemble(tree));
}

Compiled compiled(constraint::Tree tree, std::vector<std::string> warnings) {
  auto canonical = to_text(tree);
  return {std::move(canonical), listing_of(std::move(tree)), std::move(warnings)};
}

}  // namespace

Compiled compile_expression(std::string_view text, const std::vector<std::string>& levels) {
  auto parsed = constraint::parse_expression(text, {.levels = levels});
  return compiled(std::move(parsed.tree), std::move(parsed.warnings));
}

Compiled compile_spec(std::string_view text, const std::vector<std::string>& levels) {
  const constraint::ParseOptions options{.levels = levels};
  auto spec = constraint::parse_spec(text, options);
  Compiled result{.warnings = std::move(spec.warnings)};
  for (const auto& entry : spec.entries) {
    const auto heading = fmt::format("{}({})", entry.tag, entry.count);
    result.canonical += (result.canonical.empty() ? "" : ":") + heading;
    constraint::Tree tree;
    if (!entry.expression.empty()) {
      result.canonical += ',' + entry.expression;
      tree = parse_expression(entry.expression, options).tree;
    }
    result.listing += heading + '\n' + listing_of(std::move(tree));
  }
  return result;
}

Compiled compile_selector(std::string_view text) {
  return compiled(constraint::parse_selector(text), {});
}

Compiled compile_score(std::string_view text, const std::vector<std::string>& levels) {
  auto [formula, warnings] = score::parse_score(text, {.levels = levels});
  std::string canonical = to_text(formula);
  formula = simplify(std::move(formula));
  return {std::move(canonical), listing(assemble(formula)), std::move(warnings)};
}

}  // namespace berth::inline BERTH_ABI
