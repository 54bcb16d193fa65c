#pragma once

#include <berth/answer.hpp>

#include <cstdint>
#include <optional>
#include <string>

#include "constraint/printer.hpp"
#include "guard_terms.hpp"
#include "table/guards.hpp"

namespace berth::engine {

// One part of the AND that a node must pass.
struct Clause {
  enum class Kind : std::uint8_t {
    expression,
    selector,
    partition,
    resource,
    spread,
    cordon,
    taint,
    exclusive,
    guard,
  };

  Kind kind = Kind::expression;
  ConstraintLevel level = ConstraintLevel::request;
  std::string source{};
  std::string text{};                          // as written; empty if that is how the tree prints
  Tree tree{};                                 // with `self` and the newcomer worked in
  bool is_limit = false;                       // a `notin` or an `at-most` on a tag
  std::optional<table::Guard> shared_guard{};  // if it stands for that guard of every other holder

  [[nodiscard]] std::string wording() const { return text.empty() ? to_text(tree) : text; }
};

}  // namespace berth::engine
