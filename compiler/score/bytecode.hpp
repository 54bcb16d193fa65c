#pragma once

// A flat program over registers of floats, one for each node. The score is left in register 0.

#include "formula.hpp"

namespace berth::score {

// `r` is the instruction's register, and `x` its operand. Each result is then multiplied by the
// instruction's `scale`, and its `shift` is added: so constants cost nothing.
enum class Opcode : std::uint8_t {
  zero,      // r = 0
  free,      // r = what is free of resources[x]
  capacity,  // r = the capacity of resources[x]
  need,      // r = the request's resources[x]
  count,     // r = counts[x]
  holds,     // r = 1 where tests[x] holds, else 0
  keep,      // r = r
  abs,       // r = |r|
  floor,     // r = r, rounded down
  highest,   // r = the highest r of any node that passes. A binding makes it a constant
  add,       // r += register x
  multiply,  // r *= register x
  divide,    // r /= register x, or 0 where that is 0
  min,       // r = the lesser of r and register x
  max,       // r = the greater
};

struct Instruction {
  Opcode opcode = Opcode::zero;
  std::uint16_t reg = 0;
  std::uint32_t operand = 0;
  float scale = 1;
  float shift = 0;

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

// Its operands stay in the formula that it was made from.
struct Program {
  std::vector<Instruction> code;
  // Each once.
  std::vector<std::reference_wrapper<const std::string>> resources;
  std::vector<std::reference_wrapper<const constraint::Term>> counts;
  std::vector<std::reference_wrapper<const constraint::Tree>> tests;
  std::uint16_t registers = 1;
};

// Compiles the formula as it is: simplify it first.
Program assemble(const Formula& formula);
Program assemble(Formula&& formula) = delete;

// One line an instruction.
std::string listing(const Program& program);

}  // namespace berth::score
