// Folds constants, from the leaves up. It reorders nothing but them, and leaves each last in its
// sum or product, where the assembler gets it for nothing.

#include <cmath>

#include "constraint/optimiser.hpp"
#include "formula.hpp"

namespace berth::score {
namespace {

// Within the range of a float.
double constant(double value) {
  constexpr double largest = std::numeric_limits<float>::max();
  if (std::abs(value) < std::numeric_limits<float>::min()) return 0;
  return std::clamp(value, -largest, largest);
}

bool is_number(const Formula& formula) {
  return formula.kind == Kind::number;
}

double combined(Kind kind, double so_far, const Formula& part) {
  if (kind == Kind::min) return std::min(so_far, part.number);
  if (kind == Kind::max) return std::max(so_far, part.number);
  if (kind == Kind::sum) return so_far + (part.inverse ? -part.number : part.number);
  if (!part.inverse) return so_far * part.number;
  return part.number == 0 ? 0 : so_far / part.number;
}

double neutral_for(Kind kind) {
  if (kind == Kind::sum || kind == Kind::product) return kind == Kind::sum ? 0 : 1;
  return (kind == Kind::min ? 1 : -1) * double{std::numeric_limits<float>::max()};
}

void fold_chain(Formula& chain) {
  const double neutral = neutral_for(chain.kind);
  double value = neutral;
  for (const Formula& part : chain.parts) {
    if (is_number(part)) value = constant(combined(chain.kind, value, part));
  }
  auto& parts = chain.parts;
  std::erase_if(parts, is_number);
  if (parts.empty() || (chain.kind == Kind::product && value == 0)) {
    chain = number(value);
  } else if (chain.kind == Kind::product && parts[0].inverse) {
    parts.insert(parts.begin(), number(value));
  } else {
    if (std::exchange(parts[0].inverse, false)) parts[0] = apply(Kind::negate, std::move(parts[0]));
    if (value != neutral) parts.push_back(number(value));
    if (parts.size() == 1) chain = Formula(std::move(parts[0]));
  }
}

void fold_unary(Formula& call) {
  if (!is_number(call.parts[0])) return;
  const double value = call.parts[0].number;
  if (call.kind == Kind::negate) {
    call = number(constant(-value));
  } else {
    call = number(call.kind == Kind::abs ? std::abs(value) : std::floor(value));
  }
}

void fold_test(Formula& call) {
  using TreeKind = constraint::Tree::Kind;
  call.test = optimise(std::move(call.test));
  if (call.test.kind == TreeKind::term || !call.test.children.empty()) return;
  call = number(call.test.kind == TreeKind::all_of ? 1 : 0);
}

// Its parts are folded. It is out of line, so that the function which recurses needs little stack.
[[gnu::noinline]] void fold_whole(Formula& formula) {
  const Kind kind = formula.kind;
  if (kind == Kind::number) formula.number = constant(formula.number);
  if (kind == Kind::holds) fold_test(formula);
  if (kind == Kind::abs || kind == Kind::negate || kind == Kind::floor) fold_unary(formula);
  if (kind == Kind::sum || kind == Kind::product || kind == Kind::min || kind == Kind::max)
    fold_chain(formula);
}

void fold(Formula& formula) {
  const bool is_inverse = formula.inverse;
  for (Formula& part : formula.parts) fold(part);
  fold_whole(formula);
  formula.inverse = is_inverse;
}

}  // namespace

Formula simplify(Formula formula) {
  fold(formula);
  return formula;
}

}  // namespace berth::score
