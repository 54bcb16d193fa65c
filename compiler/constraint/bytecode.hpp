#pragma once

// A flat program over bitmap registers, one bit a node. The answer is left in register 0.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tree.hpp"

namespace berth::constraint {

// `r` is the instruction's register, and `x` its operand.
enum class Opcode : std::uint8_t {
  fill,           // r = every node if x is 1, no node if x is 0
  load,           // r = terms[x]
  and_term,       // r &= terms[x]
  or_term,        // r |= terms[x]
  fit,            // r &= terms[x], a resource, looking only at the nodes still in r
  and_register,   // r &= register x
  or_register,    // r |= register x
  invert,         // r = ~r
  skip_if_empty,  // if r has no node, go forward to instruction x
};

struct Instruction {
  Opcode opcode = Opcode::fill;
  std::uint16_t reg = 0;
  std::uint32_t operand = 0;
};
static_assert(sizeof(Instruction) == 8);

// Its terms stay in the trees that it was made from.
struct Program {
  std::vector<Instruction> code{};
  std::vector<std::reference_wrapper<const Term>> terms{};
  std::vector<std::uint32_t> required{};  // the terms that are parts of the top-level AND
  std::uint16_t registers = 1;
};

using Conjunct = std::reference_wrapper<const Tree>;

// Both compile trees as they are: optimise them first.
Program assemble(const Tree& tree);
Program assemble(Tree&& tree) = delete;
// Makes the program, which may be empty, require these too.
void extend(Program& program, std::span<const Conjunct> parts);

// One line an instruction.
std::string listing(const Program& program);

}  // namespace berth::constraint
