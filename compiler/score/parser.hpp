#pragma once

// Malformed text throws ErrorCode::syntax with the text, a caret and what was expected.

#include "constraint/expression_parser.hpp"
#include "formula.hpp"

namespace berth::score {

struct ParsedScore {
  Formula formula;  // as written
  std::vector<std::string> warnings;
};

ParsedScore parse_score(std::string_view text, const constraint::ParseOptions& options = {});

}  // namespace berth::score
