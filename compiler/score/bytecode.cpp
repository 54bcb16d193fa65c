#include "bytecode.hpp"

#include <fmt/core.h>

#include <cmath>

#include "constraint/bytecode.hpp"
#include "constraint/printer.hpp"

namespace berth::score {
namespace {

// A chain builds its value in one register, and borrows the next for each further part.
class ScoreAssembler {
 public:
  Program run(const Formula& formula) && {
    compute(formula, 0);
    return std::move(program_);
  }

 private:
  void compute(const Formula& formula, std::uint16_t reg) {
    program_.registers = std::max(program_.registers, static_cast<std::uint16_t>(reg + 1));
    if (!formula.parts.empty()) compute(formula.parts[0], reg);
    switch (formula.kind) {
      case Kind::number:
        emit(Opcode::zero, reg);
        return shift(formula.number);
      case Kind::free:
        return emit(Opcode::free, reg, resources_.number_of(formula.resource));
      case Kind::capacity:
        return emit(Opcode::capacity, reg, resources_.number_of(formula.resource));
      case Kind::need:
        return emit(Opcode::need, reg, resources_.number_of(formula.resource));
      case Kind::count:
        return emit(Opcode::count, reg, counts_.number_of(formula.test.term));
      case Kind::holds:
        return emit(Opcode::holds, reg, tests_.number_of(formula.test));
      case Kind::negate:
        return scale(-1);
      case Kind::abs:
        return emit(Opcode::abs, reg);
      case Kind::floor:
        return emit(Opcode::floor, reg);
      case Kind::highest:
        return emit(Opcode::highest, reg);
      case Kind::lowest:
        scale(-1);
        emit(Opcode::highest, reg);
        return scale(-1);
      default:
        for (const Formula& part : std::span(formula.parts).subspan(1))
          join(formula.kind, part, reg);
    }
  }

  void join(Kind chain, const Formula& part, std::uint16_t reg) {
    if (part.kind == Kind::number && !part.inverse) {
      if (chain == Kind::sum) return shift(part.number);
      if (chain == Kind::product) return scale(part.number);
    }
    const auto scratch = static_cast<std::uint16_t>(reg + 1);
    compute(part, scratch);
    if (chain == Kind::sum) {
      if (part.inverse) scale(-1);
      emit(Opcode::add, reg, scratch);
    } else if (chain == Kind::product) {
      emit(part.inverse ? Opcode::divide : Opcode::multiply, reg, scratch);
    } else {
      emit(chain == Kind::min ? Opcode::min : Opcode::max, reg, scratch);
    }
  }

  // Both go into the last instruction only where that rounds no differently: a difference that is
  // exactly 0 must stay so, since it may be a divisor.
  void scale(double factor) {
    if (factor != -1 && would_round()) emit(Opcode::keep, last().reg);
    last().scale *= static_cast<float>(factor);
    last().shift *= static_cast<float>(factor);
  }

  void shift(double addend) {
    if (would_round()) emit(Opcode::keep, last().reg);
    last().shift = static_cast<float>(addend);
  }

  Instruction& last() { return program_.code.back(); }
  bool would_round() { return std::abs(last().scale) != 1 || last().shift != 0; }

  void emit(Opcode opcode, std::uint16_t reg, std::uint32_t operand = 0) {
    program_.code.push_back({.opcode = opcode, .reg = reg, .operand = operand});
  }

  Program program_;
  constraint::Numbering<std::string> resources_{program_.resources, 0};
  constraint::Numbering<constraint::Term> counts_{program_.counts, 0};
  constraint::Numbering<constraint::Tree, constraint::TreeOrder> tests_{program_.tests, 0};
};

std::string argument_text(const Program& program, Opcode opcode, std::uint32_t x) {
  if (opcode == Opcode::free || opcode == Opcode::capacity || opcode == Opcode::need)
    return ", " + program.resources[x].get();
  if (opcode == Opcode::count)
    return fmt::format(", {},{}", program.counts[x].get().scope, target_text(program.counts[x]));
  if (opcode == Opcode::holds) return ", " + to_text(program.tests[x].get());
  return opcode >= Opcode::add ? fmt::format(", r{}", x) : "";
}

}  // namespace

Program assemble(const Formula& formula) {
  return ScoreAssembler().run(formula);
}

std::string listing(const Program& program) {
  // These are in the order of the enumerators.
  constexpr auto mnemonics = std::to_array<std::string_view>(
      {"zero", "free", "capacity", "need", "count", "holds", "keep", "abs", "floor", "highest",
       "add", "multiply", "divide", "min", "max"});
  std::string text;
  for (std::size_t i = 0; i < program.code.size(); ++i) {
    const auto [opcode, reg, operand, scale, shift] = program.code[i];
    text += fmt::format("{:>3}  {:<13} r{}{}", i, mnemonics.at(static_cast<std::size_t>(opcode)),
                        reg, argument_text(program, opcode, operand));
    if (scale != 1) text += fmt::format("  times {}", scale);
    if (shift != 0) text += fmt::format("  plus {}", shift);
    text += '\n';
  }
  return text;
}

}  // namespace berth::score
