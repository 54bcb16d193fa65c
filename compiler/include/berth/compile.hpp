#pragma once

// Checks a constraint and shows what it compiles to, without a table. Malformed text throws
// ErrorCode::syntax with the text, a caret and what was expected.

#include <berth/export.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace berth::inline BERTH_ABI {

struct Compiled {
  std::string canonical{};  // the text in its one spelling
  std::string listing{};    // the optimised bytecode, for people: its form is not promised
  std::vector<std::string> warnings{};
};

// "notin,rack,zk". `levels` are the scopes beside `node` and `rack`.
BERTH_API Compiled compile_expression(std::string_view text,
                                      const std::vector<std::string>& levels = {});

// "zk(3),notin,node,zk:hbase(5),in,rack,zk"
BERTH_API Compiled compile_spec(std::string_view text, const std::vector<std::string>& levels = {});

// "tier in (cache), !legacy", or the JSON text of a LabelSelector or {"nodeSelectorTerms": [...]}.
// Its canonical form is for people: the selector in the notation of expressions.
BERTH_API Compiled compile_selector(std::string_view text);

// "free(cpu) / capacity(cpu) - 0.1 * count(rack,web)"
BERTH_API Compiled compile_score(std::string_view text,
                                 const std::vector<std::string>& levels = {});

}  // namespace berth::inline BERTH_ABI
