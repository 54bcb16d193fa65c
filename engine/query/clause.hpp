#pragma once

#include <berth/answer.hpp>

#include <cstdint>
#include <string>

#include "constraint/printer.hpp"
#include "guard_terms.hpp"

namespace berth::engine {

// One part of the AND that a node must pass.
struct Clause {
  using Kind = ReasonKind;

  Kind kind = Kind::expression;
  ConstraintLevel level = ConstraintLevel::request;
  std::string source{};
  std::string text{};     // as written; empty if it follows from the tree
  Tree tree{};            // with `self` and the newcomer worked in
  bool is_limit = false;  // a `notin` or an `at-most` on a tag
  constraint::Bounds bounds = constraint::Bounds::fixed;  // As written, if it is one term.

  [[nodiscard]] std::string wording() const {
    if (!text.empty()) return text;
    return kind == Kind::guard ? guard_text(guard_in(tree)) : to_text(tree);
  }
};

}  // namespace berth::engine
