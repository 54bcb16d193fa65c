#pragma once

// A score as a tree: arithmetic over what a node has.

#include "constraint/tree.hpp"

namespace berth::score {

// The default is 0.
struct Formula {
  enum class Kind : std::uint8_t {
    free,      // of `resource`, in whole units
    capacity,  // likewise
    need,      // likewise, of the request
    count,     // what the term `test` counts in the node's domain
    holds,     // 1 where `test` holds, else 0
    min,
    max,
    abs,
    floor,
    highest,  // of the part's values on the nodes that pass, or 0 if none does
    lowest,
    number,
    sum,      // of the parts, from left to right
    product,  // likewise. Division by zero gives 0
    negate,
  };

  Kind kind = Kind::number;
  double number = 0;
  std::string resource{};
  constraint::Tree test{};
  std::vector<Formula> parts{};
  bool inverse = false;  // as a part but the first: it is subtracted, or divides
};

using Kind = Formula::Kind;

inline Formula number(double value) {
  return {.number = value};
}

inline Formula inverse(Formula part) {
  part.inverse = true;
  return part;
}

inline Formula holds(constraint::Tree test) {
  return {.kind = Kind::holds, .test = std::move(test)};
}

inline Formula count(constraint::Term term) {
  return {.kind = Kind::count, .test = leaf(std::move(term))};
}

template <class... Parts>
Formula apply(Kind kind, Parts&&... parts) {
  Formula whole{.kind = kind};
  whole.parts.reserve(sizeof...(parts));
  (whole.parts.push_back(std::forward<Parts>(parts)), ...);
  return whole;
}

// Calls `visit` with each part that has none of its own, of a Formula or a const Formula.
template <class AnyFormula, class Visit>
void for_each_input(AnyFormula& formula, const Visit& visit) {
  if (formula.parts.empty()) visit(formula);
  for (auto& part : formula.parts) for_each_input(part, visit);
}

// Its canonical text, which parses back to the same.
std::string to_text(const Formula& formula);

// Works out all that is the same on every node, and for every request.
Formula simplify(Formula formula);

}  // namespace berth::score
