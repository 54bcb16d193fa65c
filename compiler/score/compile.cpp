#include <berth/compile.hpp>

#include "bytecode.hpp"
#include "parser.hpp"

namespace berth::inline BERTH_ABI {

Compiled compile_score(std::string_view text, const std::vector<std::string>& levels) {
  auto [formula, warnings] = score::parse_score(text, {.levels = levels});
  std::string canonical = to_text(formula);
  formula = simplify(std::move(formula));
  return {std::move(canonical), listing(assemble(formula)), std::move(warnings)};
}

}  // namespace berth::inline BERTH_ABI
