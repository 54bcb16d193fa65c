#pragma once

// YARN's constraint expressions and placement specs. Malformed text throws ErrorCode::syntax with
// the text, a caret and what was expected.

#include "scanner.hpp"
#include "tree.hpp"

namespace berth::constraint {

struct ParseOptions {
  std::span<const std::string> levels{};  // the scopes beside `node` and `rack`, in lower case
  bool global = false;                    // a bare tag then draws a warning
};

struct Parsed {
  Tree tree;  // as written, not optimised. A term with several targets is an AND of leaves
  std::vector<std::string> warnings;
};

struct SpecEntry {
  std::string tag;
  std::size_t count = 0;
  std::string expression;  // canonical; empty if the entry has none
};

struct ParsedSpec {
  std::vector<SpecEntry> entries;
  std::vector<std::string> warnings;
};

Parsed parse_expression(std::string_view text, const ParseOptions& options = {});

ParsedSpec parse_spec(std::string_view text, const ParseOptions& options = {});

// In lower case.
std::string parse_scope(std::string_view text, const ParseOptions& options = {});

// A tag term with default bounds, from a scope and a target such as "all/web" or "[app=web]".
Term parse_target(std::string_view scope, std::string_view target,
                  const ParseOptions& options = {});

// These read from a longer text as far as they can: an expression; or a scope, a comma and a
// target.
Tree parse_embedded_expression(Scanner& scanner, const ParseOptions& options);
Term parse_embedded_target(Scanner& scanner, const ParseOptions& options);

}  // namespace berth::constraint
